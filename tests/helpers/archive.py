"""Takes archives apart and puts them together as docs/archive-format.md describes, to make bad ones."""

import hashlib
import io
import zlib

MAGIC = b"\x89gcdafs\n"
FORMAT = 2
HEAD, NOTES, OBJECT = 1, 2, 3


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def read_number(stream):
    byte = stream.read(1)[0]
    return byte if byte < 128 else byte - 128 + (read_number(stream) << 7)


def text(value):
    return number(len(value) + 1) + value + b"\0"


def records(archive):
    """[(kind, content)]"""
    assert archive.startswith(MAGIC + number(FORMAT))
    assert hashlib.sha256(archive[:-32]).digest() == archive[-32:]
    stream, found = io.BytesIO(archive[len(MAGIC) + 1:]), []
    while kind := read_number(stream):
        size = read_number(stream)
        found.append((kind, zlib.decompress(stream.read(read_number(stream)))))
        assert len(found[-1][1]) == size
    return found


def assemble(parts, version=FORMAT, claimed_size=None, pack=zlib.compress):
    body = MAGIC + number(version)
    for kind, content in parts:
        packed = pack(content)
        body += number(kind) + number(claimed_size or len(content)) + number(len(packed)) + packed
    return body + b"\0" + hashlib.sha256(body + b"\0").digest()


def renamed(content, path):
    """The record of an object, under another path."""
    stream = io.BytesIO(content)
    stream.read(read_number(stream))
    return text(path) + stream.read()


def padded_notes(notes, padding):
    """GCC 12's notes, with `padding` added to the name of the compile directory."""
    length = int.from_bytes(notes[16:20], "little")
    return (notes[:16] + (length + len(padding)).to_bytes(4, "little")
            + notes[20:19 + length] + padding + notes[19 + length:])
