"""An extractor for tests of the code's half: each message spells out what should be proposed.

    "diet=vegan"          sets a fact, with a memory that restates it
    "diet="               unsets it
    "+has a kayak"        adds a memory
    "+sold it>has a kayak"  adds one that replaces another
    "...@2024-03-12"      holds until that day

Several are joined with ";". A summary is the texts that it covers, joined with " | ".
"""

from tests.support.app import ScriptedExtractor


def notation_extractor():
    return ScriptedExtractor(_propose)


def _propose(request):
    facts, memories = [], []
    shown = {memory.text: memory.number for memory in request.memories}
    for message in request.messages:
        for claim in message.text.split(";") if message.is_new else []:
            claim, _, ends_on = claim.strip().partition("@")
            cited = {"sources": [message.number], "ends_on": ends_on or None}
            if claim.startswith("+"):
                text, _, old = claim[1:].partition(">")
                earlier = [n for n, memory in enumerate(memories, 1) if memory["text"] == old]
                rivals = {
                    "replaces": shown.get(old),
                    "replaces_proposal": max(earlier, default=None),
                }
                memories.append({"text": text, **rivals, **cited})
            elif "=" in claim:
                key, _, value = claim.partition("=")
                facts.append({"key": key, "value": value or None, **cited})
                if value:
                    memories.append({"text": f"{key} is {value}", "fact": key, **cited})
    return {"facts": facts, "memories": memories, "summary": _summary(request.summary)}


def _summary(wanted):
    if wanted is None:
        return None
    return " | ".join(filter(None, [wanted.previous, *(m.text for m in wanted.messages)]))
