"""What the local stack uses in place of a language model when it has no key."""

from .chat import OfflineChat
from .extractor import OfflineExtractor

__all__ = ["OfflineChat", "OfflineExtractor"]
