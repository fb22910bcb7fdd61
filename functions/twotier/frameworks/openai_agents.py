"""A session for the OpenAI Agents SDK. It needs the `openai-agents` extra."""

import inspect
import json
import logging
from dataclasses import replace
from typing import Any, Unpack, cast

from agents import RunConfig, Session, SessionSettings, TResponseInputItem, UserError
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.run_config import CallModelData, ModelInputData

from twotier.client import ApiError, AsyncUser, User
from twotier.client._ids import Id
from twotier.client.replies import Message
from twotier.frameworks._conversation import Conversation, Item, Options, check_options, start
from twotier.frameworks._turn import Prompt, joined, words_in
from twotier.models.basics import new_id

__all__ = ["MemorySession"]

_Items = list[TResponseInputItem]


class MemorySession:
    """Records a conversation. Run with both `session=session` and `session.run_config()`.

    The history is twotier's window, unless you give a session of your own as `history`.
    """

    def __init__(
        self,
        user: User | AsyncUser,
        session_id: Id,
        *,
        history: Session | None = None,
        **options: Unpack[Options],
    ) -> None:
        check_options(options)
        self._conversation = Conversation(user, session_id, "openai-responses", options)
        self._history = history
        self.session_id = self._conversation.session_id
        self.session_settings: SessionSettings | None = getattr(history, "session_settings", None)
        self._prompt: _Prompt | None = None
        self._has_config = False
        self._was_read = False
        self._is_down = False
        self._is_retry = False

    def run_config(self, config: RunConfig | None = None) -> RunConfig:
        """A copy of `config` that gives the model its memory.

        A session alone cannot: the SDK shows it neither the question nor the instructions.
        """
        base, self._has_config = config or RunConfig(), True

        async def begin(history: _Items, asked: _Items) -> _Items:
            if not self._was_read:
                raise UserError(
                    "This run_config is from another MemorySession, and would give the model that "
                    "session's memory. Pass session=session, run_config=session.run_config(). "
                    "If `as_tool` has a session, give it a run_config too."
                )
            self._was_read = False
            history = await self._begin(history, asked)
            combine = base.session_input_callback
            return await _result(combine(history, asked)) if combine else [*history, *asked]

        async def add_memory(call: CallModelData[Any]) -> ModelInputData:
            own_filter = base.call_model_input_filter
            data = await _result(own_filter(call)) if own_filter else call.model_data
            prompt = self._prompt or await self._fetch(data.input)  # a resumed run has no `begin`
            memory, items = prompt.build(data.input)
            return ModelInputData(items, joined(data.instructions, memory) or data.instructions)

        return replace(base, session_input_callback=begin, call_model_input_filter=add_memory)

    async def get_items(self, limit: int | None = None) -> _Items:
        """The history, which never holds memory."""
        if self._history is not None:
            items, self._is_down = await self._history.get_items(limit), False
        else:
            context = await self._conversation.context().wait_async()
            items, self._is_down = cast("_Items", context.messages if context else []), not context
        self._was_read = True
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: _Items) -> None:
        if self._history is not None:
            await self._history.add_items(items)
        if self._was_read and not self._has_config and items and items[0].get("role") == "user":
            logging.getLogger("twotier").warning(
                "twotier: a run gets no memory without run_config=session.run_config()."
            )
        said = [dict(item) for item in items if item.get("role") not in ("system", "developer")]
        if self._is_retry and said and said[0].get("role") == "user":
            del said[0]
        self._is_retry = False
        saving = self._conversation.save(map(_with_id, said))
        # While twotier is down, only a reply is waited for, and not every step before it.
        if self._is_down and not (said and said[-1].get("role") == "assistant"):
            saving.start()
        else:
            await saving.wait_async()

    async def pop_item(self) -> TResponseInputItem | None:
        """Also deletes what was learned only from it. Raises `ApiError` if that fails."""
        own = self._history and await self._history.get_items(1)

        async def delete_last(user: AsyncUser) -> Item | None:
            last = await anext(user.list_messages(self.session_id, order="desc"), None)
            # The app's history also holds items that are not recorded, such as reasoning.
            if last is None or not (own is None or (own and _is_same(_item(last), dict(own[0])))):
                return None
            await user.delete_message(self.session_id, last.id)
            return _item(last)

        item = await self._delete(delete_last)
        return await self._history.pop_item() if self._history else cast("Any", item)

    async def clear_session(self) -> None:
        """Also deletes what was learned only from it. Raises `ApiError` if that fails."""
        await self._delete(lambda user: user.delete_session(self.session_id))
        if self._history is not None:
            await self._history.clear_session()

    async def _delete(self, work: Any) -> Any:
        self._conversation.drop_unsaved()
        try:
            return await start(self._conversation.user, work)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    async def _begin(self, history: _Items, asked: _Items) -> _Items:
        context = (await self._fetch(asked)).context
        # The SDK saves a question before it calls the model, so a run that failed has left it.
        question = [dict(item) for item in asked if item.get("role") == "user"]
        last = context.messages[-1:] if context else []
        self._is_retry = len(question) == len(last) == 1 and _is_same(last[0], question[0])
        return history[:-1] if self._is_retry and self._history is None else history

    async def _fetch(self, items: _Items) -> "_Prompt":
        prompt = self._prompt = _Prompt()
        if not self._is_down:
            _, query = prompt.last_question(items)
            prompt.context = await self._conversation.context(query).wait_async()
            self._is_down = prompt.context is None
        return prompt


class _Prompt(Prompt[Any]):
    def question_in(self, message: Item) -> str | None:
        return words_in(message.get("content")) if message.get("role") == "user" else None

    def with_memory(self, question: Item, memory: str) -> Item:
        content = question["content"]
        if isinstance(content, str):
            return question | {"content": joined(memory, content)}
        return question | {"content": [{"type": "input_text", "text": memory}, *content]}

    def without_thinking(self, message: Item) -> Item | None:
        """OpenAI's own reasoning stays, since it refuses a reply whose reasoning is missing."""
        source = message.get("provider_data") or {}
        is_claudes = "thinking_blocks" in source or "claude" in str(source.get("model")).lower()
        return None if message.get("type") == "reasoning" and is_claudes else message


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _with_id(item: Item) -> Item:
    return item | {"id": new_id()} if item.get("id") in (None, FAKE_RESPONSES_ID) else item


def _item(message: Message) -> Item:
    match message.content:
        case [{"type": "tool_call", "id": call_id, "name": name, "input": given}, *_]:
            call = {"call_id": call_id, "name": name, "arguments": json.dumps(given)}
            return {"type": "function_call", **call}
        case [{"type": "tool_result", "id": call_id, "output": output}]:
            text = output if isinstance(output, str) else json.dumps(output)
            return {"type": "function_call_output", "call_id": call_id, "output": text}
    return {"role": message.role, "content": message.text}


def _is_same(one: Item, other: Item) -> bool:
    def essence(item: Item) -> tuple[Any, ...]:
        if "role" in item:
            return item["role"], words_in(item.get("content"))
        return "output" in item, item.get("call_id") or item.get("id")

    return essence(one) == essence(other)
