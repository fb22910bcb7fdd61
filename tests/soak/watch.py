"""Stands in for the models, and reads every prompt and reply for words that do not belong there."""

import re
from collections import deque

from tests.soak.ledger import DELETED
from tests.support.fake_model import emptiest
from tests.support.prompts import new_user_messages, texts
from twotier.models.basics import group_key

_SUMMARY_WORDS = 40


class Watch:
    def __init__(self, dependencies, ledger, findings):
        self._ledger, self._findings = ledger, findings
        dependencies.claude.chat, dependencies.claude.structured = self._chat, self._extract
        for fake in (dependencies.claude, dependencies.embeddings):
            fake.requests = deque(maxlen=0)

    def reply(self, reader, path, sent_at, text):
        for write, part in set(self._ledger.words_in(text)):
            where = f"{write.word(part)} in a reply of {path}"
            self._check_reader(reader, write, part, sent_at, where)
            if self._ledger.was_forgotten_by(sent_at, write):
                self._findings.add("returned", where)
            # Only here, since Redis may lag behind a delete and a recall reads none of it.
            elif path == "/v1/recall" and self._ledger.fate(write, part, sent_at) == DELETED:
                self._findings.add("undeleted", where)

    def _check_reader(self, reader, write, part, since, where):
        readable = {reader.owner, *map(group_key, reader.reads)}
        scope = write.scope
        if readable.isdisjoint(self._ledger.owners(write, since)):
            self._findings.add("crossed", f"{where} for {reader}")
        if part != "f" and scope.agent and reader.agent not in (scope.agent, "*"):
            self._findings.add("strayed", f"{where} for {reader}")
        if scope.incognito and not (reader.incognito and reader.session):
            self._findings.add("exposed", f"{where} for {reader}")

    def _chat(self, system, messages):
        question, _ = self._ledger.words_in(messages[-1]["text"])[-1]
        for write, part in set(self._ledger.words_in(f"{system} {messages}")):
            where = f"{write.word(part)} in a chat's prompt"
            self._check_reader(question.scope, write, part, question.sends[0].start, where)
        return question.text("a")

    def _extract(self, system, prompt, schema):
        """Learns a memory and a fact from each question, and finds no repeats."""
        self._check_extraction(prompt)
        answer = emptiest(schema, schema) | {"reason": "Copied."}
        if "memories" not in answer:  # a check or a rewording
            return answer
        for number, text in new_user_messages(prompt).items():
            for write, _ in self._ledger.words_in(text):  # none in the worker's own test sentence
                answer["memories"].append({"text": write.text("m"), "sources": [number]})
                fact = {"key": write.topic, "value": write.text("f"), "sources": [number]}
                answer["facts"].append(fact)
        older = texts(prompt, "Previous summary") + texts(prompt, "Messages to summarise")
        words = " ".join(text for _, text in older).split()
        return answer | {"summary": " ".join(words[-_SUMMARY_WORDS:]) or None} | _digests(prompt)

    def _check_extraction(self, prompt):
        words = self._ledger.words_in(prompt)
        writes = {write for write, _ in words}
        where = f"{sorted(write.number for write in writes)} in an extraction's prompt"
        # It may have been built before a merge.
        owners = [self._ledger.owners(write, 0) for write in writes]
        if owners and not set.intersection(*owners):
            self._findings.add("crossed", where)
        if len({write.scope.agent for write, part in words if part != "f"} - {None}) > 1:
            self._findings.add("strayed", where)
        if any(write.scope.incognito for write in writes):
            self._findings.add("exposed", where)


def _digests(prompt):
    """A session's title and digest are the word of the first message that is shown of it."""
    messages = prompt.partition("# Messages\n")[2].partition("\n\n")[0]
    first = re.findall(r"^Session (\d+)\n.*?(mk\w+)", messages, re.MULTILINE | re.DOTALL)
    return {"digests": [{"session": int(n), "title": word, "text": word} for n, word in first]}
