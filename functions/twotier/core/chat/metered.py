"""Counts a chat model's call towards the user's allowance, however the call ends."""

import time
from collections.abc import Generator, Iterator

from twotier.core.allowance import Meter, is_unpaid
from twotier.core.chat.pace import Piece
from twotier.models.chat import Completion, Prompt


def metered(written: Iterator[Piece], prompt: Prompt, meter: Meter) -> Generator[Piece]:
    """A call that fails or is cut off reports no usage, so its prompt and text so far count."""
    started, text, usage, is_paid = time.monotonic(), "", None, True
    try:
        for piece in written:
            if isinstance(piece, Completion):
                text, usage = piece.text, piece.usage
            else:
                text += piece
            yield piece
    except Exception as error:
        is_paid = bool(text) or not is_unpaid(error, time.monotonic() - started)
        raise
    finally:
        if is_paid:
            meter.count_call(usage, [prompt.system, *(m.text for m in prompt.messages), text])
