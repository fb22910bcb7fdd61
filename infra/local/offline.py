"""What the local stack uses in place of a language model when it has no key."""

from .offline_chat import OfflineChat
from .offline_extractor import OfflineExtractor

__all__ = ["OfflineChat", "OfflineExtractor"]
