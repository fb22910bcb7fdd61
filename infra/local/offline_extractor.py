"""Extraction by rules."""

import re

from twotier.models.chat import Usage
from twotier.models.extraction import (
    Extraction,
    ExtractionRequest,
    FactProposal,
    MemoryProposal,
    Proposals,
)

_FACTS = {
    "name": r"(?:I'm|I am|[Mm]y name is) ([A-Z]\w+)$",
    "diet": r"(?:I'm|I am) (?:a )?(vegan|vegetarian|pescatarian)$",
    "location": r"I (?:now )?live in (.+)",
    "employer": r"I (?:now )?work (?:at|for) (.+)",
}


class OfflineExtractor:
    name = "offline"

    def extract(self, request: ExtractionRequest, timeout_seconds: float) -> Extraction:
        facts, memories = [], []
        for message in request.messages:
            if not message.is_new or message.role != "user":
                continue
            for clause in re.split(r"[.!,] |[.!]$| and (?=I\b)", message.text):
                if not re.match(r"(?:I|My)\b", clause) or "?" in clause:
                    continue
                sources, link = [message.number], None
                for key, pattern in _FACTS.items():
                    if found := re.match(pattern, clause):
                        facts.append(FactProposal(key=key, value=found[1], sources=sources))
                        link = key
                memories.append(MemoryProposal(text=f"{clause}.", sources=sources, fact=link))
        summary = None
        if request.summary:
            texts = [request.summary.previous or "", *(m.text for m in request.summary.messages)]
            summary = " ".join(texts)[-1200:]
        proposals = Proposals(reason="Rules.", facts=facts, memories=memories, summary=summary)
        return Extraction(proposals, Usage())
