"""From the bytes that were sent to the files in them, within stated sizes."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from webapp.refusals import Refusal
from webapp.runtime.turns import let_others_run

MEGABYTE = 1024 * 1024
MOST_SENT = 300 * MEGABYTE
MOST_UNPACKED = 600 * MEGABYTE
MOST_LINES = 2_000_000
MOST_FILES = 100
PIECE = 128 * 1024
_LARGEST_ZIP_DIRECTORY = 128 * 1024  # zipfile reads all of it at once, and parses it without a pause
_DAMAGED = (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)


def too_large() -> Refusal:
    sizes = f"{MOST_SENT // MEGABYTE} MB, {MOST_UNPACKED // MEGABYTE} MB unpacked, and {MOST_LINES:,} lines"
    return Refusal("too_large", f"A statement may have at most {sizes}.")


def cut_short() -> Refusal:
    return Refusal("statement_cut_short", "The file is cut short or damaged. Download it again.")


def unreadable(cause: str) -> Refusal:
    return Refusal("statement_unreadable", cause, cause=cause)


def spoiled(line: int) -> Refusal:
    message = f"A spreadsheet has changed this file, as line {line} shows. Send it as the provider gives it."
    return Refusal("statement_spoiled", message, line=line)


@contextmanager
def spooled(pieces: Iterable[bytes]) -> Iterator[IO[bytes]]:
    """In a file with no name, so that buyers' details do not outlive the reading."""
    with TemporaryFile() as file:
        for piece in pieces:
            if file.tell() + len(piece) > MOST_SENT:
                raise too_large()
            file.write(piece)
            let_others_run()
        yield file


def files_in(sent: IO[bytes]) -> Iterator[io.BufferedReader]:
    left = _Allowance()
    for file in _unpacked(sent):
        yield io.BufferedReader(_Measured(file, left), 64 * 1024)


def _unpacked(sent: IO[bytes]) -> Iterator[Any]:
    sent.seek(0)
    start = sent.read(4)
    sent.seek(0)
    if start.startswith(b"\x1f\x8b"):
        yield gzip.GzipFile(fileobj=sent, mode="rb")
    elif start == b"PK\x03\x04":
        yield from _unzipped(sent)
    elif start == b"\xd0\xcf\x11\xe0":  # .xls
        raise spoiled(1)
    else:
        yield sent


def _unzipped(sent: IO[bytes]) -> Iterator[IO[bytes]]:
    try:
        archive = ZipFile(_SmallReads(sent))
        members = archive.infolist()
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):  # .xlsx or .ods
            raise spoiled(1)
        if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_UNPACKED:
            raise too_large()
        for member in members:
            # The other methods unpack a piece of any size at once.
            if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise unreadable("The zip has a password, or is packed in an unusual way.")
            yield archive.open(member)
    except (*_DAMAGED, NotImplementedError, ValueError, OSError, OverflowError):
        raise cut_short() from None


class _SmallReads:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable

    def read(self, size: int = -1) -> bytes:
        if size > _LARGEST_ZIP_DIRECTORY:
            raise too_large()
        return self._file.read(size)


class _Allowance:
    def __init__(self) -> None:
        self.bytes = MOST_UNPACKED


class _Measured(io.RawIOBase):
    """Counts what is really unpacked, whatever the archive claims, and takes turns meanwhile."""

    def __init__(self, file: IO[bytes], left: _Allowance) -> None:
        self._file, self._left = file, left
        self._rest = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._rest.readinto(buffer) or self._unpack_more().readinto(buffer)

    def _unpack_more(self) -> io.BytesIO:
        let_others_run()
        try:
            piece = self._file.read(32 * 1024)
        except _DAMAGED:
            raise cut_short() from None
        self._left.bytes -= len(piece)
        if self._left.bytes < 0:
            raise too_large()
        self._rest = io.BytesIO(piece)
        return self._rest
