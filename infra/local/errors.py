"""Failures of the local stack itself."""

from twotier.errors import TwotierError


class StartFailed(TwotierError):
    """A part of the local stack could not be installed or started."""


class SqsRefused(TwotierError):
    """The local SQS answered a call with an error."""
