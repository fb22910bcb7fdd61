"""Opens what the user named: files, stdin, and the conversations in an export's zip or folder."""

import io
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO
from zipfile import BadZipFile, ZipFile

import click

from twotier.cli.importing import csv_file, json_file
from twotier.cli.importing.entries import Entry, UnknownFormat
from twotier.cli.importing.notices import Notices
from twotier.errors import InvalidInput

_HEAD_CHARS = 100_000
_ZIP = b"PK\x03\x04"
_MAX_ZIP_DEPTH = 2  # an export may hold its conversations in zips of their own
_CONVERSATIONS = re.compile(r"conversations([-_ ]?\(?\d+\)?)?\.json|conversations.*\.zip", re.I)
_NOT_UTF8 = "is not UTF-8. Save the file as UTF-8 text, which a spreadsheet calls CSV UTF-8."
_UNDECODED = re.compile("[\udc80-\udcff]")


class Sources:
    def __init__(self, paths: Iterable[str], notices: Notices) -> None:
        self._paths, self._notices = list(paths), notices
        self.name = ""
        """Of the file that is being read."""

    def __iter__(self) -> Iterator[Iterator[Entry]]:
        """The entries of each file, which must be read before the next is asked for."""
        for path in self._paths:
            self.name = "<stdin>" if path == "-" else path
            files = [path]
            if path != "-" and (folder := Path(path)).is_dir():
                inside = (f.relative_to(folder).as_posix() for f in folder.rglob("*"))
                files = [str(folder / name) for name in _wanted(inside)]
            for file in files:
                with _readable(), click.open_file(file, "rb") as stream, _seekable(stream) as data:
                    yield from self._opened("<stdin>" if file == "-" else file, data)

    def _opened(self, name: str, data: IO[bytes], depth: int = 0) -> Iterator[Iterator[Entry]]:
        self.name = name
        self._notices.file = f"{name}: " if self._paths != [name] and name != "<stdin>" else ""
        start = data.read(len(_ZIP))
        data.seek(0)
        if start != _ZIP:
            text = io.TextIOWrapper(data, json.detect_encoding(start), errors="surrogateescape")
            yield _entries(text, self._notices)
            return
        if depth == _MAX_ZIP_DEPTH:
            raise UnknownFormat
        with ZipFile(data) as archive:
            for member in _wanted(archive.namelist()):
                try:
                    stream = archive.open(member)
                except RuntimeError:
                    cause = "has a password, or a rare compression. Unzip it, and import that."
                    raise InvalidInput(cause) from None
                with stream:
                    yield from self._opened(f"{name}/{member}", stream, depth + 1)


def _wanted(names: Iterable[str]) -> list[str]:
    """An export's conversations, or else the one file that someone has compressed."""
    files = {
        name: path
        for name in sorted(names)
        if (path := PurePosixPath(name.replace("\\", "/"))).suffix
        and not name.endswith("/")
        and not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    }
    found = [name for name, path in files.items() if _CONVERSATIONS.fullmatch(path.name)]
    if not found and len(files) != 1:
        raise UnknownFormat
    return found or list(files)


def _entries(text: IO[str], notices: Notices) -> Iterator[Entry]:
    with _readable():
        head = text.read(_HEAD_CHARS)
        text.seek(0)
        if json_file.is_chat_export(head):
            yield from json_file.read_long_list(text)
        elif json_file.is_json(head):
            yield from json_file.read(_lines(text), notices)
        elif head.strip():
            yield from csv_file.read(head, _lines(text), notices)


def _lines(text: IO[str]) -> Iterator[str]:
    for number, line in enumerate(text, start=1):
        if _UNDECODED.search(line):
            raise InvalidInput(f"line {number}: {_NOT_UTF8}")
        yield line


@contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    if stream.seekable() and stream.tell() == 0:
        yield stream
        return
    with TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InvalidInput(_NOT_UTF8) from None
    except (BadZipFile, zlib.error, EOFError):
        raise InvalidInput("the zip is damaged or cut short. Download it again.") from None
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror or error}.") from None
