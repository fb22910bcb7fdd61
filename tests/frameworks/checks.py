"""What the tests of the three adapters say and look for."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
QUESTION = "Weather for my kayak trip?"
TOOL_TURN = [f"user: {QUESTION}", "assistant: tool_call", "tool: tool_result", "assistant: Noted."]


def transcript(user, session_id="s"):
    return [f"{m.role}: {m.text or m.content[0]['type']}" for m in user.list_messages(session_id)]


def teach(user):
    """Leaves York for the stable part of memory, and Kestrel for QUESTION to recall."""
    user.set_fact("location", "York")
    user.remember("Is planning a kayak trip in a kayak called Kestrel.")


def run_example(name):
    """Also checks that the docs show the code that is run."""
    path = ROOT / "examples/python" / name
    assert (
        path.read_text().partition("import os\n\n")[2] in (ROOT / "docs/frameworks.md").read_text()
    )
    runpy.run_path(str(path), run_name="__main__")
