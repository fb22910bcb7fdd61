"""Anthropic, Bedrock, Gemini and OpenAI on loopback, so that the real SDKs run in tests.

with FakeAnthropic(chat=lambda system, messages: "Hello.") as claude:
    settings = Settings(anthropic_api_key=claude.key, anthropic_base_url=claude.url)
    claude.queue(529, REFUSAL)  # the next two calls fail
    hold = claude.hold(only="structured")  # then hold.wait_until_in_flight(), hold.release()
"""

from tests.support.fake_anthropic import FakeAnthropic, breakpoints
from tests.support.fake_bedrock import FakeBedrock
from tests.support.fake_gemini import FakeGemini, bag_of_words
from tests.support.fake_model import (
    BREAK_OFF,
    CUT_OFF,
    DROP,
    END_EARLY,
    HANG,
    REFUSAL,
    TRICKLE,
    Raw,
    Status,
    Stop,
)
from tests.support.fake_openai import FakeOpenAI

__all__ = [
    "BREAK_OFF",
    "CUT_OFF",
    "DROP",
    "END_EARLY",
    "HANG",
    "REFUSAL",
    "TRICKLE",
    "FakeAnthropic",
    "FakeBedrock",
    "FakeGemini",
    "FakeOpenAI",
    "Raw",
    "Status",
    "Stop",
    "bag_of_words",
    "breakpoints",
]
