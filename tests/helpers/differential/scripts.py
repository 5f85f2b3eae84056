"""Makes a script from a seed, predicts its labels, and shrinks it."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from support import CLANG, COMPILERS, GCC

from . import differences
from .steps import (FAR_FROM_DIR, IN_ANY_TREE, IN_THE_ORIGINAL, LABELS_STAY, ONLY_UNDER_RUN, Steps)

TREE, ALIAS, COPY = "/top/tree", "/top/alias", "/top/copy"
GCC_11 = next(compiler for compiler in COMPILERS if compiler.name == "gcc-11")
TOOLCHAINS = [*[(GCC, "--coverage")] * 4, (GCC, "-O1 -fprofile-generate -ftest-coverage"),
              (GCC_11, "--coverage"), (CLANG, "--coverage")]


def block(opening, lines):
    return "".join(f"{line}\n" for line in (f"{opening} <<'END'", *lines, "END"))


@dataclass(frozen=True)
class Part:
    """Steps that start in the directory `here`, under one `run` on `directory` or under none."""
    steps: tuple
    here: str = TREE
    directory: str = None
    label: str = None

    def text(self):
        lines = [step.text for step in self.steps]
        if not self.directory:
            return block(f"outside {self.here}", lines)
        option = f" --label {self.label}" if self.label else ""
        text = block(f"under {self.here} {self.directory}{option}", lines)
        if self.here == COPY:
            text = f"[ -d {COPY} ] || cp -a {TREE} {COPY}\n{text}"
        if self.directory == differences.FAR_DIR:
            text = (block(f"outside {TREE}", [f"{differences.BEFORE_A_REBUILD}; rm -rf {TREE}; build"])
                    + text + block(f"outside {TREE}", [differences.BRING_BACK]))
        return text

    def labels_after(self, labels):
        """The runs of each label in the tree's store, given those before. None means unknown."""
        for step in self.steps:
            if step.resets:
                # Unless gcdafs sees the removal, it may take the next file for the old one, grown.
                labels = Counter() if self.directory else None
            elif labels is None or step.runs is None:
                labels = None
            else:
                labels = labels + Counter(self.directory and (label or self.label) or "default"
                                          for label in step.runs)
        return labels


@dataclass(frozen=True)
class Script:
    seed: int
    filesystem: str
    toolchain: tuple
    parts: tuple

    def text(self):
        compiler, flags = self.toolchain
        text = (f"# seed: {self.seed}\n# filesystem: {self.filesystem}\n"
                f"start {compiler.cc} '{' '.join(compiler.gcov)}' '{flags}'\n")
        labels, one_store = Counter(), True
        for part in self.parts:
            text += part.text()
            labels = part.labels_after(labels)
            one_store &= part.directory in (None, TREE, ALIAS)
            if part.directory:
                text += "echo '$ look /top'; look /top\n"
            if part.directory and one_store and labels:
                text += f"labels '{' '.join(f'{name}={labels[name]}' for name in sorted(labels))}'\n"
        return text

    def without(self, places):
        """Leaves out the steps at these (part, step) numbers, and the parts that had no others."""
        parts = [replace(part, steps=tuple(step for index, step in enumerate(part.steps)
                                           if (number, index) not in places))
                 for number, part in enumerate(self.parts)]
        return replace(self, parts=tuple(
            part for number, part in enumerate(parts) if part.steps or (number, None) not in places))

    def places(self):
        return [(number, index) for number, part in enumerate(self.parts)
                for index in (*range(len(part.steps)), None)]


def generate(seed, filesystem):
    chance = random.Random(f"{seed} {filesystem}")
    toolchain = chance.choice(TOOLCHAINS)
    maker = Steps(chance, toolchain[0])
    # Few labels could be predicted if every script moved files about.
    gentle = chance.random() < 0.25

    def some(kinds, most):
        kinds = LABELS_STAY if gentle else kinds
        return tuple(kind(maker) for kind in
                     chance.choices(list(kinds), list(kinds.values()), k=chance.randint(1, most)))

    def under_run():
        here, directory = chance.choice([(TREE, TREE)] * 9 + [(ALIAS, TREE), (TREE, ALIAS)] + (
            [] if gentle else [(TREE, "/top")] * 2 + [(COPY, COPY), (COPY, "/top"), (TREE, differences.FAR_DIR)]))
        if directory == differences.FAR_DIR:
            steps = some(FAR_FROM_DIR, 12)
        elif here == COPY:
            steps = some(IN_ANY_TREE, 12)
        else:
            steps = some(IN_THE_ORIGINAL | ONLY_UNDER_RUN, 24)
            steps += (maker.rebuild_last(),) if not gentle and chance.random() < 0.1 else ()
        return Part(steps, here, directory, chance.choice([None, "unit", "system"]))

    parts = []
    for _ in range(chance.randint(1, 4)):
        parts += [Part(some(IN_THE_ORIGINAL, 4))] if chance.random() < 0.6 else []
        parts.append(under_run())
    return Script(seed, filesystem, toolchain, tuple(parts))


def shrink(script, fails):
    """Leaves out ever shorter stretches of steps, as long as `fails(script)` holds."""
    length = len(script.places())
    while length > 1:
        length = (length + 1) // 2
        end = len(script.places())
        while end > 0:
            start = max(end - length, 0)
            shorter = script.without(script.places()[start:end])
            if shorter != script and fails(shorter):
                script = shorter
            end = start
    return script
