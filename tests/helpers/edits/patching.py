"""Asks `which --diff` about a patch, and then builds it to see which tests really go otherwise.

What the tests do is taken from plain runs and the compiler's own gcov, without gcdafs.
"""

import difflib
import json
import os
import subprocess
import tempfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import gcda
from edits.mutations import mutate
from reports import counted
from support import environment, gcdafs, parallel

LIMITS = ("prlimit", "--cpu=2", f"--as={1 << 30}", f"--fsize={1 << 24}", "--core=0")
HEADER_SIZE = 32  # With GCC 12 it has the stamp, and a maximum over the whole program.


@dataclass
class Outcome:
    result: tuple  # the exit status and the output
    files: dict  # compressed, by path


@dataclass
class Verdict:
    answer: dict
    named: set
    tried: set  # the labels that were run with the patch
    changed: set


def unified_diff(before, after):
    return "".join(line for name in after for line in difflib.unified_diff(
        before[name].splitlines(keepends=True), after[name].splitlines(keepends=True),
        f"a/{name}", f"b/{name}"))


def line_moves(before, after):
    """For each line that stays, its new number by its old one."""
    blocks = difflib.SequenceMatcher(None, before.split("\n"), after.split("\n"), False).get_matching_blocks()
    return {block.a + n + 1: block.b + n + 1 for block in blocks for n in range(block.size)}


def counters(images):
    """Those of the functions that ran, whichever object holds them."""
    return sorted((ident, function.cfg_checksum, function.counters[gcda.ARCS]) for image in images.values()
                  for ident, function in gcda.parse(image).functions.items()
                  if any(function.counters[gcda.ARCS]))


class Suite:
    """A built tree. `tests` gives each label's command, and `make` returns whether it has built."""

    def __init__(self, tree, scratch, compiler, tests, make):
        self.tree, self.scratch, self.compiler, self.tests, self.make = tree, scratch, compiler, tests, make
        lines = "".join(f"GCDAFS_LABEL={label} {command}\n" for label, command in tests.items())
        gcdafs("run", scratch / "labels", "--", "xargs", "-P", os.cpu_count(), "-L", 1, "env",
               input=lines, cwd=tree, status=None)  # A test may fail.
        gcdafs("snapshot", scratch / "labels", "base")
        self.notes = self.read_notes()
        self.before = self.run(tests)

    def read_notes(self):
        return {path.with_suffix(".gcda"): path.read_bytes() for path in self.tree.rglob("*.gcno")}

    def run_one(self, label):
        with tempfile.TemporaryDirectory(dir=self.scratch) as prefix, tempfile.TemporaryFile() as output:
            status = subprocess.run([*LIMITS, "env", *self.tests[label].split()], cwd=self.tree,
                                    stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                    env=environment({"GCOV_PREFIX": prefix})).returncode
            output.seek(0)
            return Outcome((status, output.read()),
                           {"/" / path.relative_to(prefix): zlib.compress(path.read_bytes(), 1)
                            for path in Path(prefix).rglob("*.gcda")})

    def run(self, labels):
        return dict(zip(labels, parallel(self.run_one, labels, len(os.sched_getaffinity(0)))))

    def lines(self, images, notes):
        with tempfile.TemporaryDirectory(dir=self.scratch) as directory:
            paths = [Path(directory, f"{number}.gcda") for number in range(len(images))]
            for path, (original, image) in zip(paths, images.items()):
                path.write_bytes(image)
                path.with_suffix(".gcno").write_bytes(notes[original])
            found = Counter()
            for place, count in counted(self.compiler, paths, cwd=self.tree).items():
                if len(place) == 2:
                    found[self.tree / place[0], place[1]] += count
            return found

    def difference(self, old, new, notes, moves):
        """Something in which the outcomes differ, or None."""
        if old.result != new.result or old.files.keys() != new.files.keys():
            return old.result, new.result
        both = {path: [zlib.decompress(outcome.files[path]) for outcome in (old, new)]
                for path in old.files if old.files[path] != new.files[path]}
        old_images, new_images = ({path: pair[side] for path, pair in both.items()
                                   if pair[0][HEADER_SIZE:] != pair[1][HEADER_SIZE:]} for side in (0, 1))
        if counters(old_images) == counters(new_images):
            return None
        # In another flow graph, only the lines can be compared.
        was, now = self.lines(old_images, self.notes), self.lines(new_images, notes)
        kept = {(path, moves[path].get(line) if path in moves else line): count
                for (path, line), count in was.items()}
        return next(((place, kept[place], count) for place, count in now.items()
                     if kept.get(place, count) != count), None)

    def ask(self, patch):
        return json.loads(gcdafs("which", f"{self.scratch}/labels@base", "--diff", "-", "--json",
                                 input=patch, cwd=self.tree).stdout)

    def judge(self, texts, sample=None):
        """Tries new texts for some files, and then puts the old ones back. None if they do not build.

        With `sample`, it runs only so many of the labels that are named.
        """
        before = {name: (self.tree / name).read_text() for name in texts}
        patch = unified_diff(before, texts)
        answer = self.ask(patch)
        named = {row["label"] for row in answer["labels"]}
        print(patch, answer["reasons"], len(named), "named")
        try:
            for name, text in texts.items():
                (self.tree / name).write_text(text)
            assert self.ask(patch) == answer, "it must not matter whether the patch is applied"
            if not self.make():
                return None
            spread = sorted(named)[::max(1, len(named) // sample) if sample else 1]
            after = self.run([label for label in self.tests if label not in named or label in spread])
            notes = self.read_notes()
            moves = {self.tree / name: line_moves(before[name], texts[name]) for name in texts}
            changes = {label: found for label in after
                       if (found := self.difference(self.before[label], after[label], notes, moves))}
            for label in changes.keys() - named:
                print("not named:", label, changes[label])
            return Verdict(answer, named, set(after), set(changes))
        finally:
            for name, text in before.items():
                (self.tree / name).write_text(text)

    def judge_random_patch(self, sources, chance, sample=None):
        while True:
            texts = {}
            name = chance.choice(sources)
            for _ in range(chance.choice([1, 1, 1, 2, 3])):
                name = chance.choice([name, name, chance.choice(sources)])
                texts[name] = mutate(texts.get(name) or (self.tree / name).read_text(), chance)
            if verdict := self.judge(texts, sample):
                return verdict
