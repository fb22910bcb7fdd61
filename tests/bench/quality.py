"""Evidence recall@10: how much of each question's evidence the top ten hits cover."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from tokenizers import Tokenizer

from tests.bench.baselines import Cosine, Mem0
from tests.bench.product import Product
from tests.bench.report import at_least, at_most, progress, table
from twotier.adapters.postgres.search.ranking import Ranking
from twotier.local.embedder import model_files

_STORES = ("both", "messages", "memories")
_SIGNALS = ("meaning", "date", "speaker", "context", "substance", "asking", "repeat")


def measure(bench):
    url = bench.postgres.create_database()
    with closing(Product(url, bench.embed)) as product, closing(Cosine(url, bench.embed)) as cosine:
        _load(bench.conversations, product, cosine)
        with closing(Mem0(bench.peer_python, bench.folder, url, cosine)) as mem0:
            found = {
                name: {store: _ask(bench.conversations, store, search) for store in _STORES}
                for name, search in _systems(product, cosine, mem0).items()
            }
        recall = {
            name: {store: _recall(answers).mean() for store, answers in stores.items()}
            for name, stores in found.items()
        }
        tables = {"quality": _comparison(found, recall), "quality-targets": _targets(found, recall)}
        if not bench.quick:
            tables["signals"] = _signals(bench.conversations, product)
    return tables, recall


def _load(conversations, product, cosine):
    progress("Embedding and storing the conversations")
    for talk in conversations:
        held = (talk.messages + talk.memories, talk.messages, talk.memories)
        for store, rows in zip(_STORES, held, strict=True):
            product.add(f"{store}-{talk.name}", rows)
            cosine.add([(f"{store}-{talk.name}", rows)])
    progress("Asking the questions")


def _systems(product, cosine, mem0):
    """Each takes a user and a query, and gives (text, source ids) for each hit."""
    return {
        "twotier": _twotier(product),
        "twotier, embedder down": _twotier(product, vector=None),
        "plain cosine": lambda user, text: cosine.search(user, product.query(text).vector),
        "mem0": lambda user, text: mem0.search(user, text, product.query(text).vector)[0],
    }


def _twotier(product, weights=None, **query):
    def search(user, text):
        hits = product.search(user, replace(product.query(text), **query), **weights or {})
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
        ["Recall@10, memories and messages", *at_least(ours["both"], 80)],
        ["Recall@10, messages", *at_least(ours["messages"], 73)],
        ["Tokens in the top ten, both", *at_most(_tokens(answers["both"]), 450, "{:.0f}")],
        ["Tokens in the top ten, messages", *at_most(_tokens(answers["messages"]), 450, "{:.0f}")],
    ]
    return table(["Measure", "Result", "Target"], rows)


def _mean_of_two_stores(conversations, product, **weights):
    search = _twotier(product, weights)
    return sum(_recall(_ask(conversations, store, search)) for store in ("both", "messages")) / 2


def _signals(conversations, product):
    """Leaves one conversation out: the others choose a weight, and it alone is scored."""
    talk_of = np.array([n for n, talk in enumerate(conversations) for _ in talk.questions])
    shipped, rows = _mean_of_two_stores(conversations, product), []
    for signal in _SIGNALS:
        progress(f"Varying the weight of {signal}")
        weight = getattr(Ranking(), signal)
        off, raised = (
            _mean_of_two_stores(conversations, product, **{signal: value})
            for value in (0, min(2 * weight, 1))
        )
        choices, held_out, helped = [off, shipped, raised], [], 0
        for n in range(len(conversations)):
            chosen = max(choices, key=lambda scores, n=n: scores[talk_of != n].sum())
            held_out += list(chosen[talk_of == n])
            helped += chosen[talk_of == n].mean() > off[talk_of == n].mean()
        figures = (f"{np.mean(scores):.1f}" for scores in (off, held_out))
        rows.append([f"`{signal}`", *figures, f"{helped} of {len(conversations)}"])
    return table(["Signal", "Without it", "Weight chosen on the others", "Helped in"], rows)
