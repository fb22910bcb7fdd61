"""Which call a tool's result answers."""

from typing import Generic, TypeVar

Place = TypeVar("Place")


class WaitingCalls(Generic[Place]):
    """The calls that have no result yet, oldest first, each known by a place of the caller's."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[object, list[Place]]] = {}

    def __bool__(self) -> bool:
        return bool(self._calls)

    def places(self) -> list[Place]:
        return [place for _, places in self._calls.values() for place in places]

    def add(self, call_id: str, reply: object, place: Place) -> None:
        """Some servers give all the calls of a reply one id. A later reply takes the id over."""
        if call_id not in self._calls or self._calls[call_id][0] is not reply:
            self._calls[call_id] = (reply, [])
        self._calls[call_id][1].append(place)

    def answer(self, call_id: str | None = None) -> Place | None:
        """Takes the oldest call of this id, or with no id the oldest of all."""
        call_id = call_id or next(iter(self._calls), "")
        if call_id not in self._calls:
            return None
        _, places = self._calls[call_id]
        if len(places) == 1:
            del self._calls[call_id]
        return places.pop(0)
