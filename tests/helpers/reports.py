"""The line and branch counts that the compiler's own tool finds, for comparing two directories."""

import json
import re
from collections import Counter
from pathlib import Path

from support import run


def gcc_files(compiler, objects, **options):
    """What gcov says of each source of each object."""
    result = run(*compiler.gcov, "-b", "-j", "-t", *objects, **options)
    assert "mismatch" not in result.stderr, result.stderr
    return [file for line in result.stdout.splitlines() for file in json.loads(line)["files"]]


def counted_by_gcc(compiler, objects, **options):
    for file in gcc_files(compiler, objects, **options):
        for line in file["lines"]:
            place = file["file"], line["line_number"]
            yield place, line["count"]
            for index, branch in enumerate(line["branches"]):
                yield (*place, line.get("function_name"), index), branch["count"]


def counted_by_clang(compiler, objects, **options):
    result = run(*compiler.gcov, "-b", "-c", "-t", *objects, **options)
    assert not re.search("mismatch|not match|nvalid", result.stderr), result.stderr
    for row in result.stdout.splitlines():
        if found := re.match(r" +-: +0:Source:(.*)", row):
            source = found[1]
        elif found := re.match(r" *(\d+|#+): *(\d+):", row):
            place = source, int(found[2])
            yield place, int(found[1].strip("#") or 0)
        elif found := re.match(r"branch +(\d+) (?:taken (\d+)|never)", row):
            # A header's line lists the two-way branches of as many instances as the object has.
            index = int(found[1]) % 2 if source.endswith(".h") else int(found[1])
            yield (*place, None, index), int(found[2] or 0)


def counted(compiler, objects, **options):
    """The sum over these .gcda files, by (source, line) and by (source, line, function, branch)."""
    total = Counter()
    read = counted_by_clang if compiler.is_clang else counted_by_gcc
    for place, count in read(compiler, objects, **options) if objects else ():
        total[place] += count
    return total


def with_notes(objects, prefix):
    """Where a run with this GCOV_PREFIX has put the objects. Links their notes beside them."""
    moved = [Path(f"{prefix}{path}") for path in objects]
    for path, original in zip(moved, objects):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".gcno").symlink_to(original.with_suffix(".gcno"))
    return moved


def unequal(found, expected):
    return {place: (found[place], expected[place]) for place in found.keys() | expected.keys()
            if found[place] != expected[place]}
