"""What a default context shows of a user's chats with an assistant, beside its baselines."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from tests.bench.assistant_chats import context, store
from tests.bench.baselines import Cosine, Mem0
from tests.bench.locomo import Row
from tests.bench.product import run_apps, search_with
from tests.bench.report import at_least, at_most, progress, table
from tests.bench.signals import gains, mean
from tests.bench.small_talk import PLEASANTRIES, UNRELATED
from twotier.text.passages import passages

_PREFERENCE = "stated_preference"
_SMALL_BUDGET = 1000
# By `max_tokens`: about how many characters a full block has.
_ROOM = {None: 5500, _SMALL_BUDGET: 2750}
_BASELINE_HITS = 50

# Each measure's row, the form of its figures, and its target.
_MEASURES = {
    "Evidence": ("Evidence in the context, the long chats' questions", "{:.1f}", at_least, 70),
    "Small": (f"The same with `max_tokens: {_SMALL_BUDGET}`", "{:.1f}", at_least, 58),
    "Preference": ("A stated preference, when advice is asked for", "{:.1f}", at_least, 93),
    "Literal": ("The literal answer is in the block", "{:.1f}", at_least, 85),
    "Assistant": ("Evidence that the assistant wrote", "{:.1f}", at_least, 20),
    "Unrelated": ("Characters recalled for an unrelated question", "{:,.0f}", at_most, 600),
    "Pleasantry": ("Characters recalled for a pleasantry", "{:,.0f}", at_most, 0),
    "Size": ("Characters in the block, the long chats' questions", "{:,.0f}", None, None),
    "Prose": ("The assistant's share of the text recalled for them", "{:.0f}%", None, None),
}
_SIGNAL_MEASURES = ("Evidence", "Preference", "Literal", "Assistant", "Unrelated")


@dataclass(frozen=True)
class Block:
    text: str
    recalled: list[tuple[str | None, str]]
    """The role and text of each thing that the query brought into it."""

    def characters(self, role=None):
        return sum(len(text) for by, text in self.recalled if role in (None, by))


def measure(bench):
    url, chats = bench.postgres.create_database(), bench.chats
    with run_apps(bench, url) as make_app:
        app = make_app()
        for chat in chats:
            progress(f"Embedding and storing {chat.name}")
            store(app, chat, keep="transcript")
        progress("Asking twotier")
        scores = {"twotier": _score(chats, partial(_twotier_block, app))}
        if bench.peers:
            scores |= _score_peers(bench, url)
        tables = {"chats": _comparison(scores), "chats-kinds": _by_kind(scores)}
        if bench.signals:
            tables["chats-signals"] = gains(bench.signals, partial(_score_ranking, chats, make_app))
    return tables, None


def _score_ranking(chats, make_app, ranking):
    app = make_app()
    app.services.search = search_with(app.services.database, ranking)
    scores = _score(chats, partial(_twotier_block, app), every_measure=False)
    return {name: scores[name] for name in _SIGNAL_MEASURES if name in scores}


def _score_peers(bench, url):
    progress("Asking plain cosine and mem0")
    with closing(Cosine(url, bench.embed)) as cosine:
        cosine.add((chat.name, _passage_rows(chat)) for chat in bench.chats)
        with closing(Mem0(bench.peer_python, bench.folder, url, cosine)) as mem0:

            def from_cosine(user, text):
                return cosine.search(user, bench.embed(text), _BASELINE_HITS)

            def from_mem0(user, text):
                return mem0.search(user, text, bench.embed(text).tolist(), _BASELINE_HITS)[0]

            return {
                "plain cosine": _score(bench.chats, partial(_filled_block, from_cosine)),
                "mem0": _score(bench.chats, partial(_filled_block, from_mem0)),
            }


def _twotier_block(app, chat, text, **request):
    reply = context(app, chat, text, **request)
    items = reply["recalled"] + reply["digests"]
    return Block(reply["system"], [(item.get("role"), item["text"]) for item in items])


def _passage_rows(chat):
    return [
        Row(session, message.id, None, message.content[start:end], None, ((session, message.id),))
        for session, messages in chat.sessions.items()
        for message in messages
        for start, end in passages(message.content)
    ]


def _filled_block(search, chat, text, max_tokens=None):
    """A baseline's best passages, each that still fits in the room."""
    hits, left = [], _ROOM[max_tokens]
    for passage, [source] in search(chat.name, text):
        if len(passage) <= left:
            hits.append((chat.messages[source].role, passage))
            left -= len(passage) + 1
    return Block("\n".join(passage for _, passage in hits), hits)


def _score(chats, system, every_measure=True):
    """{measure: {user: figures}}. `system(chat, text, max_tokens=...)` gives a Block."""
    scores = defaultdict(lambda: defaultdict(list))
    for chat in chats:
        for name, figure in _figures(chat, partial(system, chat), every_measure):
            scores[name][chat.name].append(figure)
    return dict(scores)


def _figures(chat, ask, every_measure):
    """Yields (measure, figure). A kind of question is the measure ("kind", its name)."""
    for text in UNRELATED:
        yield "Unrelated", ask(text).characters()
    for text in PLEASANTRIES if every_measure else ():
        yield "Pleasantry", ask(text).characters()
    for question in chat.questions:
        if question.evidence:
            yield from _question_figures(chat, question, ask, every_measure)


def _question_figures(chat, question, ask, every_measure):
    block = ask(question.text)
    shown = chat.evidence.shown(question, block.text)
    percent = 100 * fmean(shown.values())
    yield ("kind", question.kind), percent
    if question.kind == _PREFERENCE:
        yield "Preference", percent
        return
    yield "Evidence", percent
    for is_shown in chat.evidence.literal_answers(question, block.text):
        yield "Literal", 100 * is_shown
    for name, is_shown in shown.items():
        if chat.messages[name].role == "assistant":
            yield "Assistant", 100 * is_shown
    yield "Size", len(block.text)
    if block.characters():
        yield "Prose", 100 * block.characters("assistant") / block.characters()
    if every_measure:
        small = ask(question.text, max_tokens=_SMALL_BUDGET)
        yield "Small", 100 * fmean(chat.evidence.shown(question, small.text).values())


def _comparison(scores):
    ours, *baselines = scores.values()
    rows = []
    for name, (label, form, judge, target) in _MEASURES.items():
        if name in ours:
            figure = mean(ours[name])
            result, goal = judge(figure, target, form) if judge else (form.format(figure), "")
            others = (form.format(mean(s[name])) if name in s else "" for s in baselines)
            rows.append([label, result, *others, goal])
    return table(["Measure", *scores, "Target"], rows)


def _by_kind(scores):
    ours, rows = scores["twotier"], []
    for key in sorted(key for key in ours if key not in _MEASURES):
        questions = sum(map(len, ours[key].values()))
        rows.append([f"`{key[1]}`", questions, *(f"{mean(s[key]):.1f}" for s in scores.values())])
    return table(["Evidence in the context, by kind", "Questions", *scores], rows)
