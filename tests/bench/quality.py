"""Evidence recall@10: how much of each question's evidence the top ten hits cover."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import numpy as np
from tokenizers import Tokenizer

from tests.bench.baselines import Cosine, Mem0
from tests.bench.product import Product
from tests.bench.report import at_least, at_most, progress, table
from tests.bench.signals import gains
from twotier.local.embedder import model_files

_STORES = ("both", "messages", "memories")


def measure(bench):
    url = bench.postgres.create_database()
    with ExitStack() as stack:
        product = stack.enter_context(closing(Product(url, bench.embed)))
        cosine = stack.enter_context(closing(Cosine(url, bench.embed)))
        _load(bench.conversations, product, cosine)
        # Each takes a user and a query, and gives (text, source ids) for each hit.
        systems = {
            "twotier": _twotier(product),
            "twotier, embedder down": _twotier(product, vector=None),
        }
        if bench.peers:
            mem0 = stack.enter_context(closing(Mem0(bench.peer_python, bench.folder, url, cosine)))
            systems |= _peers(product, cosine, mem0)
        found = {
            name: {store: _ask(bench.conversations, store, search) for store in _STORES}
            for name, search in systems.items()
        }
        recall = {
            name: {store: _recall(answers).mean() for store, answers in stores.items()}
            for name, stores in found.items()
        }
        tables = {"quality": _comparison(found, recall), "quality-targets": _targets(found, recall)}
        if bench.signals:
            score = partial(_score_ranking, bench.conversations, product)
            tables["signals"] = gains(bench.signals, score)
    return tables, recall


def _load(conversations, product, cosine):
    progress("Embedding and storing the conversations")
    for talk in conversations:
        held = (talk.messages + talk.memories, talk.messages, talk.memories)
        for store, rows in zip(_STORES, held, strict=True):
            product.add(f"{store}-{talk.name}", rows)
            cosine.add([(f"{store}-{talk.name}", rows)])
    progress("Asking the questions")


def _peers(product, cosine, mem0):
    return {
        "plain cosine": lambda user, text: cosine.search(user, product.query(text).vector),
        "mem0": lambda user, text: mem0.search(user, text, product.query(text).vector)[0],
    }


def _twotier(product, ranking=None, **query):
    def search(user, text):
        hits = product.search(user, replace(product.query(text), **query), ranking)
        return [(hit.text, [source.message_id for source in hit.sources]) for hit in hits]

    return search


def _ask(conversations, store, search):
    return [
        (question, search(f"{store}-{talk.name}", question.text))
        for talk in conversations
        for question in talk.questions
    ]


def _recall(answers):
    covered = (({name for _, names in hits for name in names}, q.evidence) for q, hits in answers)
    return np.array([100 * len(names & evidence) / len(evidence) for names, evidence in covered])


def _tokens(answers):
    tokenizer = Tokenizer.from_file(model_files().tokenizer)
    tokenizer.padding = tokenizer.truncation = None
    encode = tokenizer.compile().encode
    # Less the two marks that it puts around a text.
    return np.mean([sum(len(encode(text).ids) - 2 for text, _ in hits) for _, hits in answers])


def _comparison(found, recall):
    rows = [
        [name, *(f"{recall[name][s]:.1f} ({_tokens(stores[s]):.0f} tokens)" for s in _STORES)]
        for name, stores in found.items()
    ]
    questions = len(found["twotier"]["both"])
    header = [f"Recall@10, {questions} questions", "Memories and messages", "Messages", "Memories"]
    return table(header, rows)


def _targets(found, recall):
    ours, answers = recall["twotier"], found["twotier"]
    rows = [
        ["Recall@10, memories and messages", *at_least(ours["both"], 81.9)],
        ["Recall@10, messages", *at_least(ours["messages"], 80.5)],
        ["Tokens in the top ten, both", *at_most(_tokens(answers["both"]), 450, "{:.0f}")],
        ["Tokens in the top ten, messages", *at_most(_tokens(answers["messages"]), 450, "{:.0f}")],
    ]
    return table(["Measure", "Result", "Target"], rows)


def _score_ranking(conversations, product, ranking):
    search = _twotier(product, ranking)

    def recall(talk):
        return sum(_recall(_ask([talk], store, search)) for store in ("both", "messages")) / 2

    return {"Recall@10": {talk.name: recall(talk) for talk in conversations}}
