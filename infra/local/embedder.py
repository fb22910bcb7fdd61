"""A small embedding model that runs on the CPU, in place of a provider's."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
from tokenizers import Tokenizer, Truncation

from twotier.adapters.providers.table import TO_CHOOSE_EMBEDDINGS
from twotier.models.recall import Vector
from twotier.text.terms import keywords

from .errors import StartFailed

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MAX_TOKENS = 256  # What the model's authors cut at.
_LAST_LATIN_LETTER = "\u024f"


@dataclass(frozen=True)
class ModelFiles:
    weights: str
    tokenizer: str


def model_files() -> ModelFiles:
    """Downloads the model the first time. After that, it makes no network call."""
    return ModelFiles(_fetch("onnx/model_quantized.onnx"), _fetch("tokenizer.json"))


class LocalEmbedder:
    """Takes milliseconds a text and waits on nothing, so it has no use for a timeout."""

    name = "all-MiniLM-L6-v2"

    def __init__(self, files: ModelFiles | None = None) -> None:
        files = files or model_files()
        tokenizer = Tokenizer.from_file(files.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._session = _load(files.weights)

    def embed_query(self, text: str, timeout_seconds: float) -> Vector:
        return self._embed(text)

    def embed_documents(self, texts: Sequence[str], timeout_seconds: float) -> list[Vector]:
        # One by one: the quantised model scales by its whole input, so batch mates would leak in.
        return [self._embed(text) for text in texts]

    def _embed(self, text: str) -> Vector:
        """The model finds all emoji and other scripts alike, so their words stand for meaning."""
        vector, words = _unit(self._meaning(text)), keywords(text)
        if unread := [word for word in words if word[0] > _LAST_LATIN_LETTER]:
            share = len(unread) / len(words)
            spelling = _unit(sum(_direction(word, vector.size) for word in unread))
            vector = _unit((1 - share) * vector + share * spelling)
        return list(vector.tolist())

    def _meaning(self, text: str) -> Any:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        return self._session.run(None, inputs)[0][0].mean(axis=0)


def _direction(word: str, dimensions: int) -> Any:
    bits = hashlib.shake_128(word.encode()).digest(dimensions // 8)
    return np.unpackbits(np.frombuffer(bits, np.uint8)) - 0.5


def _unit(vector: Any) -> Any:
    return vector / np.linalg.norm(vector)


def _load(weights: str) -> Any:
    # Read when the library loads. Without it, the library reports its use to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Many handler processes share the cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def _fetch(filename: str) -> str:
    from httpx2 import HTTPError
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(_REPOSITORY, filename)
    if isinstance(cached, str):
        return cached
    click.echo(f"Downloading {filename} of the embedding model {_REPOSITORY} (once)", err=True)
    try:
        return hf_hub_download(_REPOSITORY, filename, token=False)
    except (OSError, HTTPError, errors.XetDownloadError) as error:
        raise StartFailed(
            f"Could not download the embedding model {_REPOSITORY} from Hugging Face: {error}\n"
            "Check the network and run the command again. Or embed with a provider: name"
            f" {TO_CHOOSE_EMBEDDINGS} in an --env-file."
        ) from error
