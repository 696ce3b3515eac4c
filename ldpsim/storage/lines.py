"""Messages as text, with one integer a line, from clients in any language."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldpsim.arrays import Ints
from ldpsim.errors import FormatError
from ldpsim.files import PathLike, reading

_BLOCK = 1 << 20
_LONGEST_LINE = 256
_MESSAGE = re.compile(r'"?\+?(\d{1,18})(?:\.0*)?"?', re.ASCII)
_FINGERPRINT = re.compile(r"#\s*(?:fingerprint:?\s*)?([0-9a-f]{32})")
# Two shorter files may be equal by chance.
_DISTINCTIVE_BYTES = 256


@dataclass(frozen=True)
class Lines:
    """The messages of some lines, in no order, with −1 for a line that holds none."""

    messages: Ints
    fingerprints: frozenset[str]


def batch_of(path: PathLike) -> str:
    """A name for the file's batch, so that the same file or a copy is not counted twice."""
    with reading(path), Path(path).open("rb") as file:
        content, status = hashlib.file_digest(file, "sha256"), Path(path).stat()
    if status.st_size < _DISTINCTIVE_BYTES:
        content.update(b"%d %d %d" % (status.st_dev, status.st_ino, status.st_mtime_ns))
    return content.hexdigest()[:32]


def read_lines(path: PathLike) -> Iterator[Lines]:
    """The file, a megabyte at a time. Empty lines and those that start with # are passed over."""
    with reading(path), Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        block, rest = file.read(_BLOCK), ""
        if '"fingerprint":' in block[:_LONGEST_LINE] or "\0" in block[:4]:
            raise FormatError("this is neither UTF-8 text nor a whole transcript or tally")
        while block:
            *lines, rest = (rest + block).split("\n")
            # Cut short, a line that is too long is still no message.
            rest = rest if len(rest) <= _LONGEST_LINE else "?" * _LONGEST_LINE
            yield _parse(lines)
            block = file.read(_BLOCK)
        yield _parse([rest])


def _parse(lines: list[str]) -> Lines:
    messages, counts, fingerprints = [], [], set()
    for line, count in Counter(lines).items():
        if named := _FINGERPRINT.fullmatch(line := line.strip()):
            fingerprints.add(named[1])
        elif line and not line.startswith("#"):
            found = _MESSAGE.fullmatch(line)
            messages.append(int(found[1]) if found else -1)
            counts.append(count)
    repeated = np.repeat(np.array(messages, np.int64), np.array(counts, np.int64))
    return Lines(repeated, frozenset(fingerprints))
