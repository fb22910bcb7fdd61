"""Middleware for the agents of LangChain and LangGraph. It needs the `langchain` extra."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired, Unpack
from weakref import WeakKeyDictionary

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import Runtime
from langgraph.types import Command

from twotier.client import AsyncUser, User
from twotier.client._ids import Id
from twotier.frameworks._conversation import Conversation, Item, Options, check_options
from twotier.frameworks._turn import Turn, joined
from twotier.models.basics import new_id

__all__ = ["MemoryMiddleware"]


class _RunKey(str):
    """Stands for a run's turn in its state, which apps stream. The turn lives as long as it."""


class _State(AgentState[Any]):
    twotier_run: NotRequired[Annotated[str, UntrackedValue, PrivateStateAttr]]


class MemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Gives the model its memory, and records each turn as it ends. List it first.

    `user` is a handle, or a function that gives one for a run's `Runtime`. So is `session_id`
    an id or such a function. It defaults to the run's `thread_id`.
    """

    state_schema = _State

    def __init__(
        self,
        user: User | AsyncUser | Callable[[Runtime[Any]], User | AsyncUser],
        session_id: Id | Callable[[Runtime[Any]], Id] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._user, self._session_id, self._options = user, session_id, check_options(options)
        self._turns: WeakKeyDictionary[str, _Turn] = WeakKeyDictionary()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        key, turn, is_new = self._turn(request.state, request.runtime)
        if is_new:
            turn.context = turn.conversation.context(turn.query).wait()
        response = handler(turn.added_to(request))
        return ExtendedModelResponse(response, Command(update={"twotier_run": key}))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        key, turn, is_new = self._turn(request.state, request.runtime)
        if is_new:
            turn.context = await turn.conversation.context(turn.query).wait_async()
        response = await handler(turn.added_to(request))
        return ExtendedModelResponse(response, Command(update={"twotier_run": key}))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        _, turn, _ = self._turn(state, runtime)
        turn.conversation.save(turn.records()).wait()

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        _, turn, _ = self._turn(state, runtime)
        await turn.conversation.save(turn.records()).wait_async()

    def _turn(self, state: Any, runtime: Runtime[Any]) -> tuple[str, "_Turn", bool]:
        """The run's key, its turn, and whether that has just begun."""
        key = state.get("twotier_run")
        if isinstance(key, _RunKey) and key in self._turns:
            self._turns[key].follow(state["messages"])
            return key, self._turns[key], False
        user = self._user(runtime) if callable(self._user) else self._user
        conversation = Conversation(user, self._session(runtime), "openai", self._options)
        key = _RunKey(new_id())
        self._turns[key] = _Turn(conversation, state["messages"])
        return key, self._turns[key], True

    def _session(self, runtime: Runtime[Any]) -> Id:
        if self._session_id is not None:
            return self._session_id(runtime) if callable(self._session_id) else self._session_id
        thread_id: Id | None = get_config().get("configurable", {}).get("thread_id")
        if thread_id is None:
            raise ValueError(
                'twotier needs a session. Run the agent with {"configurable": {"thread_id": ...}}, '
                "or give MemoryMiddleware a session_id."
            )
        return thread_id


class _Turn(Turn[BaseMessage]):
    def added_to(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        memory, messages = self.build(request.messages)
        system = request.system_message
        if (
            memory
            and system is None
            and messages
            and isinstance(first := messages[0], SystemMessage)
        ):
            system, messages = first, messages[1:]  # some providers take only one
        if memory:
            system = system or SystemMessage("")
            system = system.model_copy(update={"content": _together(system.content, memory)})
        sent: list[AnyMessage] = messages  # type: ignore[assignment]
        return request.override(system_message=system, messages=sent)

    def id_of(self, message: BaseMessage) -> str:
        return message.id or ""

    def question_in(self, message: BaseMessage) -> str | None:
        # LangChain marks the summary that it writes in the user's role.
        is_users = (
            isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
        )
        return str(message.text) if is_users else None

    def with_memory(self, question: BaseMessage, memory: str) -> BaseMessage:
        return question.model_copy(update={"content": _together(memory, question.content)})

    def without_thinking(self, message: BaseMessage) -> BaseMessage | None:
        if not isinstance(message, AIMessage) or not any(map(_is_thinking, message.content)):
            return message
        content = [block for block in message.content if not _is_thinking(block)]
        is_empty = not content and not message.tool_calls
        return None if is_empty else message.model_copy(update={"content": content})

    def from_window(self, message: Item) -> BaseMessage:
        return convert_to_messages([message])[0]

    def to_record(self, message: BaseMessage) -> Item | None:
        """From the standard blocks: LangChain's own conversion raises on some providers' blocks."""
        content = [part for block in message.content_blocks if (part := _part(dict(block)))]
        match message:
            case HumanMessage() if self.question_in(message) is not None:
                return {"role": "user", "content": content, "name": message.name}
            case ToolMessage():
                return {"role": "tool", "content": content, "tool_call_id": message.tool_call_id}
            case AIMessage():
                calls = [
                    {"id": c["id"] or "", "function": {"name": c["name"], "arguments": c["args"]}}
                    for c in message.tool_calls
                ]
                return {"role": "assistant", "content": content, "tool_calls": calls}
        return None


def _together(*contents: str | list[Any]) -> str | list[Any]:
    """Blocks stay as they are, with any cache marks."""
    texts = [content for content in contents if isinstance(content, str)]
    if len(texts) == len(contents):
        return joined(*texts)
    lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents)
    return [block for blocks in lists for block in blocks]


def _is_thinking(block: Any) -> bool:
    """As Anthropic, Bedrock and LangChain shape it. OpenAI's has no signature, and has to stay."""
    match block:
        case {"type": "thinking" | "redacted_thinking" | "reasoning_content"}:
            return True
        case {"type": "reasoning", "extras": {"signature": _}}:
            return True
        case {"type": "non_standard", "value": value}:
            return _is_thinking(value)
    return False


def _part(block: dict[str, Any]) -> Item | None:
    match block:
        case {"type": "text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "image"}:
            url = block.get("url") or f"data:{block.get('mime_type') or 'image/*'},"
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "file" | "audio" | "video" | "text-plain"}:
            return {"type": "file", "file": {"filename": block.get("extras", {}).get("filename")}}
    return None
