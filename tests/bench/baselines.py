"""What twotier is measured against: a bare cosine query, and mem0 on pgvector."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psycopg
from pgvector import Vector
from pgvector.psycopg import register_vector

from tests.support.loopback import LoopbackServer

_PACKAGES = ("mem0ai==2.2.1", "psycopg[binary,pool]", "matplotlib")
PEER = Path(__file__).with_name("peer.py")


class Cosine:
    """The usual tutorial: one table, a B-tree on the user, and an exact sort by distance."""

    def __init__(self, url, embed):
        self._embed = embed
        self.db = psycopg.connect(url, autocommit=True, prepare_threshold=None)
        register_vector(self.db)
        self.db.execute(
            """
            CREATE TABLE cosine (
                user_id text, text text, sources text[], embedding vector(384)
            );
            CREATE INDEX cosine_by_user ON cosine (user_id)
            """
        )

    def add(self, writes):
        with self.db.cursor().copy("COPY cosine FROM STDIN") as copy:
            for user_id, rows in writes:
                for row in rows:
                    vector = Vector(self._embed(row.embedded_text)).to_text()
                    sources = [name for _, name in row.sources]
                    copy.write_row((user_id, row.embedded_text, sources, vector))

    def search(self, user_id, vector, limit=10):
        """(text, source ids) of the best."""
        return self.db.execute(
            """SELECT text, sources FROM cosine WHERE user_id = %s
               ORDER BY embedding <=> %s::vector LIMIT %s""",
            [user_id, Vector(vector), limit],
        ).fetchall()

    def close(self):
        self.db.close()


class Mem0:
    """mem0 in a process of its own, over a copy of the rows that `cosine` holds, in their order."""

    def __init__(self, python, folder, url, cosine):
        self._embedder = OpenAiEmbeddings(None).__enter__()  # never called: vectors are handed in
        self._process = subprocess.Popen(
            [python, "-P", PEER, "serve", url],
            env=peer_environment(folder, self._embedder.url),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.search("nobody", "It makes its table on first use.", [1.0] * 384)
        cosine.db.execute("CREATE INDEX mem0_by_user ON mem0 ((payload->>'user_id'))")
        self.copy(cosine)

    @staticmethod
    def copy(cosine, user_id=None):
        """In bulk, with the payload that `Memory.add(infer=False)` writes."""
        cosine.db.execute(
            """
            INSERT INTO mem0 SELECT gen_random_uuid(), embedding, jsonb_build_object(
                'data', text, 'text_lemmatized', text, 'hash', md5(text), 'role', 'user',
                'user_id', user_id, 'created_at', now(), 'updated_at', now(), 'sources', sources
            ) FROM cosine WHERE user_id = coalesce(%s, user_id)
            """,
            [user_id],
        )

    def search(self, user_id, text, vector, limit=10):
        """(text, source ids) of the best, and the seconds that `Memory.search` took."""
        print(json.dumps([user_id, text, vector, limit]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()
        self._embedder.__exit__()


class OpenAiEmbeddings(LoopbackServer):
    """The route that mem0's default embedder calls."""

    def __init__(self, embed):
        super().__init__()
        self._embed = embed

    def serve(self, request, exchange):
        vectors = [{"embedding": self._embed(text).tolist()} for text in request.body["input"]]
        exchange.send_json(200, {"data": vectors})


def peer_python(folder):
    """An environment that holds mem0 and matplotlib, made on first use."""
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists() or installed.read_text() != str(_PACKAGES):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, *_PACKAGES], check=True)
        installed.write_text(str(_PACKAGES))
    return python


def peer_environment(folder, embedder_url):
    """No telemetry, no key, and nowhere to call but loopback."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MEM0_DIR": str(folder / "mem0"),
        "MEM0_TELEMETRY": "False",
        "OPENAI_API_KEY": "unused",
        "OPENAI_BASE_URL": embedder_url,
    }
