"""Decides who a request is from, and whether they may make another."""

from collections.abc import Mapping
from functools import cached_property

from twotier.bootstrap import Services
from twotier.handlers.auth.authenticator import Authenticator
from twotier.models.basics import Caller


class Gate:
    def __init__(self, services: Services) -> None:
        self._services = services

    @cached_property
    def _authenticator(self) -> Authenticator:
        return Authenticator(self._services.settings)

    def admit(self, headers: Mapping[str, str]) -> Caller:
        caller = self._authenticator.authenticate(headers)
        if not caller.trusted and self._services.settings.requests_per_minute:
            self._services.rate_limit.count(caller.user)
        return caller
