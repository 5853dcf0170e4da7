"""Files, plain or gzipped, as text."""

import gzip
import json
import zlib
from collections.abc import Iterator
from io import BufferedIOBase, BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any

from isopter.errors import InputError
from isopter.io.binary import name_binary
from isopter.io.limits import MAX_LINE_CHARACTERS, check_bytes, check_samples

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_GZIP_MAGIC = b"\x1f\x8b"
_START_BYTES = 512
_BLOCK_BYTES = 8 * 2**20
_PIECE_CHARACTERS = 2**24
_BINARY = "binary data; the file is damaged, or is not a text file"


def check_file(path: Path) -> None:
    """Refuse what is not a file, an empty file, and one past the size limit."""
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder, not a file' if path.is_dir() else 'no such file'}")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    check_bytes(path, path.stat().st_size)


def read_start(path: Path, size: int) -> bytes:
    """The first bytes of a file, as stored."""
    check_file(path)
    with path.open("rb") as file:
        return file.read(size)


def is_empty(path: Path) -> bool:
    """Whether a file holds nothing but white space, once it is unpacked."""
    return not (path.stat().st_size and read_bytes(path).strip())


def read_text(path: Path) -> str:
    """A whole file, with every line ending in ``\\n``."""
    import chardet

    content = read_bytes(path)
    if what := name_binary(path, content[:_START_BYTES]):
        raise InputError(f"{path}: this is {what}")
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) or 1)["encoding"]
    if encoding is None:
        raise InputError(f"{path}: {_BINARY}")
    text = TextIOWrapper(BytesIO(content), encoding, errors="replace").read()
    if (place := text.find("\0")) >= 0:
        raise InputError(f"{path}, line {line_at(text, place)}: {_BINARY}")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    if len(text) > MAX_LINE_CHARACTERS and text.find("\n", 0, MAX_LINE_CHARACTERS) < 0:
        raise InputError(f"{path}, line 1: the line is over the limit of {MAX_LINE_CHARACTERS:,} characters")
    return text


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object."""
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON, or cut off ({error.msg})") from error
    except RecursionError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path}, line 1: expected a JSON object")
    return content


def line_at(text: str, place: int) -> int:
    """The number of the line that holds the character ``text[place]``."""
    return text.count("\n", 0, place) + 1


def pieces(text: str, start: int, stop: int) -> Iterator[str]:
    """``text[start:stop]`` in runs of whole lines. Parsed one by one, only their numbers pile up."""
    while (end := text.find("\n", start + _PIECE_CHARACTERS, stop - 1) + 1) > 0:
        yield text[start:end]
        start = end
    yield text[start:stop]


def read_bytes(path: Path) -> bytes:
    """A whole file, unpacked if it is gzipped."""
    zipped = read_start(path, len(_GZIP_MAGIC)) == _GZIP_MAGIC
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            return _read_within_limits(path, file)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: the gzip data are cut off or damaged ({error})") from error


def _read_within_limits(path: Path, file: BufferedIOBase) -> bytes:
    content, lines = BytesIO(), 0
    while block := file.read(_BLOCK_BYTES):
        content.write(block)
        lines += block.count(b"\n")
        check_bytes(path, content.tell())
        check_samples(path, lines)
    return content.getvalue()
