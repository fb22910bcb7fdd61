"""A hook for Strands agents. It needs the `strands` extra."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Unpack, cast
from weakref import WeakSet

from strands import Agent, LocalAgent
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent, HookProvider, HookRegistry
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.types.content import ContentBlock, Message, SystemPrompt

from twotier.client import AsyncUser, User
from twotier.client._ids import Id
from twotier.frameworks._conversation import Conversation, Item, Options, check_options
from twotier.frameworks._turn import Turn, joined, words_in

__all__ = ["MemoryHook"]

_PAUSES = ("interrupt", "checkpoint")
# In the agent's state during a pause: the ids of what the user said. Strands writes a summary in
# the user's role with no mark, so a resumed run could not tell it from the question.
_ASKED = "twotier_asked"


class MemoryHook(HookProvider):
    """Gives the model its memory, and records each turn as it ends or pauses.

    `user` is a handle, or a function that gives one for a call's `invocation_state`. So is
    `session_id` an id or such a function.
    """

    def __init__(
        self,
        user: User | AsyncUser | Callable[[dict[str, Any]], User | AsyncUser],
        session_id: Id | Callable[[dict[str, Any]], Id],
        **options: Unpack[Options],
    ) -> None:
        self._user, self._session_id, self._options = user, session_id, check_options(options)
        self._agents: WeakSet[Agent] = WeakSet()

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(BeforeInvocationEvent, self._begin)
        registry.add_callback(AfterInvocationEvent, self._end)

    def _begin(self, event: BeforeInvocationEvent) -> None:
        if event.agent not in self._agents:
            # Middleware changes a copy of the prompt, where a hook could only change the history.
            event.agent.add_middleware(InvokeModelStage.Input, self._add_memory)
            self._agents.add(event.agent)
        state = event.invocation_state
        user = self._user(state) if callable(self._user) else self._user
        session_id = self._session_id(state) if callable(self._session_id) else self._session_id
        conversation = Conversation(user, session_id, "bedrock", self._options)
        state[self._key(event.agent)] = _Run(conversation, len(event.messages or []))

    async def _add_memory(self, call: InvokeModelContext) -> InvokeModelContext:
        run: _Run | None = call.invocation_state.get(self._key(call.agent))
        if run is None:
            return call
        if run.turn is None:
            run.turn = run.turn_of(call.agent)
            run.turn.context = await run.conversation.context(run.turn.query).wait_async()
        run.turn.follow(call.agent.messages)
        memory, messages = run.turn.build(call.messages)
        # Strands puts its cache point before these blocks, so the next turn can read that cache.
        added = len(messages[-1]["content"]) - len(call.messages[-1]["content"]) if messages else 0
        return call.replace(
            system_prompt=_followed_by(call.system_prompt, memory),
            messages=messages,
            dynamic_trailing_blocks=call.dynamic_trailing_blocks + max(added, 0),
        )

    async def _end(self, event: AfterInvocationEvent) -> None:
        run: _Run | None = event.invocation_state.pop(self._key(event.agent), None)
        if run is None or event.result is None:
            return
        # A resumed turn can end without another model call.
        turn = run.turn or (None if run.asked else run.turn_of(event.agent))
        if turn and event.result.stop_reason in _PAUSES:
            event.agent.state.set(_ASKED, turn.question_ids())
        elif event.agent.state.get(_ASKED) is not None:
            event.agent.state.delete(_ASKED)
        if turn:
            turn.follow(event.agent.messages)
            await run.conversation.save(turn.records()).wait_async()

    def _key(self, agent: object) -> str:
        """The agents of a graph or a swarm share one `invocation_state`."""
        return f"twotier_{id(self)}_{id(agent)}"


class _Turn(Turn[Message]):
    def id_of(self, message: Message) -> str:
        return message.get("tracking_id", "")

    def question_in(self, message: Message) -> str | None:
        is_result = any("toolResult" in block for block in message["content"])
        return words_in(message["content"]) if message["role"] == "user" and not is_result else None

    def with_memory(self, question: Message, memory: str) -> Message:
        return {**question, "content": [*question["content"], {"text": memory}]}

    def without_thinking(self, message: Message) -> Message | None:
        content = [block for block in message["content"] if not _is_thinking(block)]
        return {**message, "content": content} if content or not message["content"] else None

    def from_window(self, message: Item) -> Message:
        """Strands needs a result's `status`, which Converse lets one leave out."""
        content = [
            {"toolResult": {"status": "success", **b["toolResult"]}} if "toolResult" in b else b
            for b in message["content"]
        ]
        return cast("Message", message | {"content": content})

    def to_record(self, message: Message) -> Item:
        """Without `metadata`, which Strands fills with usage."""
        return {"role": message["role"], "content": message["content"]}


@dataclass(repr=False)
class _Run:
    conversation: Conversation
    asked: int
    """How many messages the app sent. None are sent to resume."""
    turn: _Turn | None = None

    def turn_of(self, agent: LocalAgent) -> _Turn:
        turn = _Turn(self.conversation, agent.messages, self.asked or 1)
        if not self.asked and (question_ids := agent.state.get(_ASKED)) is not None:
            turn.resume(question_ids)
        return turn


def _followed_by(system: SystemPrompt, memory: str) -> SystemPrompt:
    if not memory:
        return system
    return [*system, {"text": memory}] if isinstance(system, list) else joined(system, memory)


def _is_thinking(block: ContentBlock) -> bool:
    match block.get("reasoningContent"):
        case {"reasoningText": {"signature": _}} | {"redactedContent": _}:
            return True
    return False
