"""Which groups a caller's search may take in."""

from dataclasses import replace

from twotier.errors import Forbidden
from twotier.models.basics import Caller, group_key
from twotier.models.scopes import SearchScope


def permitted(caller: Caller, scope: SearchScope) -> SearchScope:
    """The scope with each group once, and without the one that the request acts on anyway."""
    for position, group in enumerate(scope.groups):
        if not caller.trusted and group not in caller.groups:
            raise Forbidden(
                f"groups.{position}: your token does not name this group. Leave it out, or add it "
                "to the claim that TWOTIER_JWT_GROUPS_CLAIM names."
            )
    others = [group for group in dict.fromkeys(scope.groups) if group_key(group) != caller.user]
    return replace(scope, groups=others)
