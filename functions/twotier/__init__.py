"""Memory for chat apps and agents. Apps start with `from twotier import Client`."""

__all__ = ["ApiError", "AsyncClient", "AsyncUser", "Client", "User"]

# Every Lambda function imports this package, so the client loads only when it is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from twotier.client import ApiError, AsyncClient, AsyncUser, Client, User
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'twotier' has no attribute {name!r}")
        import twotier.client

        return getattr(twotier.client, name)

    def __dir__():
        return [*globals(), *__all__]
