"""Parts an answer from the proposals that refer to something that the model was not shown."""

from twotier.models.extraction import (
    ExtractionRequest,
    FactProposal,
    ForgetProposal,
    MemoryProposal,
    Proposals,
    renumbered,
)


def well_cited(request: ExtractionRequest, answer: Proposals) -> tuple[Proposals, str | None]:
    """The answer without such proposals, and what was wrong with the first of them."""
    messages = {message.number for message in request.messages}
    memories = {None, *(memory.number for memory in request.memories)}
    positions = {None, *range(1, len(answer.memories) + 1)}

    def flaw(proposal: FactProposal | MemoryProposal | ForgetProposal) -> str | None:
        sources = [proposal.source] if isinstance(proposal, ForgetProposal) else proposal.sources
        if not (sources and messages.issuperset(sources)):
            return "A proposal cites no message, or one that the model was not shown."
        if isinstance(proposal, ForgetProposal) and not memories.issuperset(proposal.memories):
            return "A request to forget names a memory that the model was not shown."
        if isinstance(proposal, MemoryProposal) and proposal.replaces not in memories:
            return "A proposal replaces a memory that the model was not shown."
        if isinstance(proposal, MemoryProposal) and proposal.replaces_proposal not in positions:
            return "A proposal replaces another that the answer does not hold."
        return None

    valid = {
        "facts": [fact for fact in answer.facts if not flaw(fact)],
        "memories": renumbered({n: m for n, m in enumerate(answer.memories, 1) if not flaw(m)}),
        "forget": [asked for asked in answer.forget if not flaw(asked)],
    }
    flaws = [*map(flaw, answer.facts), *map(flaw, answer.memories), *map(flaw, answer.forget)]
    return answer.model_copy(update=valid), next(filter(None, flaws), None)
