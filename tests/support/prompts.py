"""Reads the extractor's prompt, for stand-ins of the model."""

import json
import re

STRING = r'"(?:[^"\\]|\\.)*"'


def texts(prompt, heading):
    """The labels and the text of each item in a section."""
    sections = dict(section.partition("\n")[::2] for section in prompt.split("\n\n"))
    return [
        (line.partition('"')[0].split(), json.loads(strings[-1]))
        for line in sections.get(f"# {heading}", "").splitlines()
        if (strings := re.findall(STRING, line))
    ]


def new_user_messages(prompt):
    """Their texts, by number."""
    shown = texts(prompt, "Messages")
    return {int(labels[0]): text for labels, text in shown if {"new", "user"} <= set(labels)}
