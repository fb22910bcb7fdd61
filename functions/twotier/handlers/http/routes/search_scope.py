"""The fields that narrow or widen a search, in a context, a recall and a chat."""

from pydantic import Field

from twotier.models.basics import Input
from twotier.models.scopes import AgentOrAll, Filter, Groups, SearchScope


class ScopedRequest(Input):
    agent: AgentOrAll | None = Field(
        None, description="Also search this agent's memory, or with \"*\" every agent's."
    )
    filter: Filter | None = Field(None, description="Only what has this metadata.")
    groups: Groups | None = Field(None, description="Also search these groups.")

    def scope(self) -> SearchScope:
        return SearchScope(self.agent, self.filter or {}, self.groups or ())
