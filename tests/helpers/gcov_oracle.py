"""Compares `gcdafs report --unfiltered` with the compiler's own gcov."""

import functools
import json
import os
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from support import gcdafs_json, run


class Counts:
    """By (source, line), and by (source, symbol). Those of a line's branches are a list."""

    def __init__(self):
        self.lines, self.functions = Counter(), Counter()
        self.branches, self.conditions = defaultdict(list), defaultdict(list)


def natural(count):
    """gcov lets counts go negative after longjmp or fork, and prints some without the sign."""
    return int(count) if 0 <= int(count) < 1 << 63 else 0


def read_json(text, counts, locate):
    for file in json.loads(text)["files"]:
        source = locate(file["file"])
        for function in file["functions"]:
            counts.functions[source, function["name"]] += natural(function["execution_count"])
        for line in file["lines"]:
            place = source, line["line_number"]
            counts.lines[place] += natural(line["count"])
            counts.branches[place] += [natural(branch["count"]) for branch in line["branches"]]
            counts.conditions[place] += [
                (term not in decision["not_covered_true"], term not in decision["not_covered_false"])
                for decision in line.get("conditions", ()) for term in range(decision["count"] // 2)]


def read_intermediate(text, counts, locate):
    for row in text.splitlines():
        kind, _, rest = row.partition(":")
        fields = rest.split(",")
        if kind == "file":
            source = locate(rest)
        elif kind == "function":
            counts.functions[source, fields[-1]] += natural(fields[-2])
        elif kind == "lcount":
            counts.lines[source, int(fields[0])] += natural(fields[1])
        elif kind == "branch":
            counts.branches[source, int(fields[0])].append(fields[1] == "taken")


def read_annotated_branches(text, locate):
    branches = defaultdict(list)
    for row in text.split("\n"):
        if found := re.match(r" +-: +0:Source:(.*)", row):
            source = locate(found[1])
        elif found := re.match(r" *(?:-?\d+|#####|=====)\*?: *(\d+):", row):
            place = source, int(found[1])
        elif found := re.match(r"branch +\d+ (?:taken (-?\d+)|never)", row):
            branches[place].append(natural(found[1] or 0))
    return branches


def files_written(compiler, options, notes):
    run(*compiler.gcov, options, notes.name, cwd=notes.parent)
    paths = list(notes.parent.glob("*.gcov"))
    text = "".join(path.read_bytes().decode(errors="replace") for path in paths)
    for path in paths:
        path.unlink()
    return text


def by_gcov(compiler, notes):
    """What gcov finds in one object. It was compiled in the directory of its notes."""
    counts = Counts()

    @functools.cache
    def locate(name):
        return os.path.realpath(notes.parent / name)

    if not compiler.is_clang and compiler.major >= 9:
        options = ["-bt", "--json-format"] + ["--conditions"] * (compiler.major >= 14)
        read_json(run(*compiler.gcov, *options, notes, cwd=notes.parent).stdout, counts, locate)
        return counts
    # One form has no counts for branches. The other lacks what lies past the end of a source, and
    # in GCC 8 the last templates of a file, so there it is only known which branches were taken.
    read_intermediate(files_written(compiler, "-bi", notes), counts, locate)
    for place, counted in read_annotated_branches(files_written(compiler, "-bcx", notes), locate).items():
        if len(counted) >= len(counts.branches[place]):
            counts.branches[place] = counted
    return counts


def by_gcdafs(profile):
    counts = Counts()
    report = gcdafs_json("report", profile, "--unfiltered")
    for file in report["files"]:
        source = os.path.join(report["root"], file["file"])
        for function in file["functions"]:
            counts.functions[source, function["symbol"]] += function["execution_count"]
        for line in file["lines"]:
            place = source, line["line_number"]
            counts.lines[place] += line["count"]
            counts.branches[place] += [branch["count"] for branch in line["branches"]]
            counts.conditions[place] += [(term["true"], term["false"])
                                         for term in line.get("conditions", ())]
    return counts


def by_gcdafs_alone(notes):
    if notes.with_suffix(".gcda").exists():
        return by_gcdafs(notes.with_suffix(".gcda"))
    with tempfile.TemporaryDirectory(dir=notes.parent) as directory:
        return by_gcdafs(Path(shutil.copy(notes, directory)).parent)


def differing(kind, found, expected):
    return [(kind, key, found.get(key), expected.get(key))
            for key in sorted(found.keys() | expected.keys()) if found.get(key) != expected.get(key)]


def by_size(lists):
    """The functions that share a line come in another order."""
    return {place: sorted(counts) for place, counts in lists.items() if counts}


def compare(compiler, tree):
    """Returns the differences, and how many counts of each kind were compared.

    Lines and functions are compared in sum over the tree. Branches are compared object by object,
    since gcov does not add them up.
    """
    total, differences, compared = Counts(), [], Counter()
    for notes in sorted(Path(tree).rglob("*.gcno")):
        expected = by_gcov(compiler, notes)
        total.lines.update(expected.lines)
        total.functions.update(expected.functions)
        if not expected.lines:
            continue
        found = by_gcdafs_alone(notes)
        for place, taken in expected.branches.items():
            if taken and isinstance(taken[0], bool):
                found.branches[place] = list(map(bool, found.branches[place]))
        for kind in ("branches", "conditions"):
            lists = by_size(getattr(expected, kind))
            differences += differing(f"{kind} in {notes.name}", by_size(getattr(found, kind)), lists)
            compared[kind] += sum(map(len, lists.values()))
    found = by_gcdafs(tree)
    for kind in ("lines", "functions"):
        differences += differing(kind, getattr(found, kind), getattr(total, kind))
        compared[kind] = len(getattr(total, kind))
    return differences, compared
