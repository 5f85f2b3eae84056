"""Counts per label and object, as the witness recorded them and as a directory shows them."""

import functools
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import gcda
from support import profiles
from trees import TREE


@dataclass
class Tally:
    """The sum of an object's dumps."""
    runs: int = 0
    arcs: Counter = field(default_factory=Counter)  # by function and index, without zeros

    def add(self, other):
        self.runs += other.runs
        self.arcs.update(other.arcs)


# Most dumps of most objects are alike.
@functools.lru_cache(maxsize=4096)
def tally_of(image):
    profile = gcda.parse(image)
    return Tally(profile.runs, Counter({
        (ident, index): count for ident, function in profile.functions.items()
        for index, count in enumerate(function.counters.get(gcda.ARCS, ())) if count}))


def shown(directory):
    """{object: Tally} of a directory that corresponds to TREE."""
    return {name: tally_of(image) for name, image in profiles(directory).items()}


def shown_by_label(mount, below):
    """{label: {object: Tally}} of a mount, in which the path `below` corresponds to TREE."""
    return {unquote(view.name): shown(view / below) for view in (mount / ".labels").iterdir()}


def images(record):
    """The objects and images in one of the witness's files."""
    offset = 0
    while offset < len(record):
        end = record.index(0, offset)
        size, = struct.unpack_from("=I", record, end + 1)
        yield record[offset:end].decode(), record[end + 5:end + 5 + size]
        offset = end + 5 + size


class Witnessed:
    """What witness.c recorded in a directory."""

    def __init__(self, records):
        self.dumped = Counter()  # processes, by label
        self.silent = Counter()  # those that started and never dumped
        self.by_label = defaultdict(lambda: defaultdict(Tally))
        self.total = defaultdict(Tally)
        for file in records.iterdir():
            label = file.name.split(" ", 1)[1].replace("\\", "/")
            record = file.read_bytes()
            (self.dumped if record else self.silent)[label] += 1
            for path, image in images(record):
                name = object_name(path)
                run = Tally(1, tally_of(image).arcs)
                self.by_label[label][name].add(run)
                self.total[name].add(run)


@functools.cache
def object_name(path):
    return str(Path(path).resolve().relative_to(TREE))


def agrees(found, witnessed, slack):
    """Counters only grow, and each run may have added `slack` since the witness read them."""
    if found is None or witnessed is None or found.runs != witnessed.runs:
        return False
    excess = found.arcs.total() - witnessed.arcs.total()
    return found == witnessed or (found.arcs >= witnessed.arcs and excess <= slack * found.runs)


def differences(found, witnessed, slack):
    """A line for each object whose tallies differ. pytest is too slow to explain a failed `==`."""
    def describe(tally):
        return f"{tally.runs} runs and {tally.arcs.total()} counts" if tally else "nothing"

    return [f"{name} has {describe(found.get(name))}, not {describe(witnessed.get(name))}"
            for name in sorted(found.keys() | witnessed.keys())
            if not agrees(found.get(name), witnessed.get(name), slack)]
