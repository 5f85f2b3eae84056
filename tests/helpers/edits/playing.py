"""Edits a project, reruns what is stale, and compares the result with a clean run of everything."""

import re
import shutil
from pathlib import Path

import gcda
from edits.project import TESTS, Project
from reports import counted, unequal, with_notes
from support import gcdafs, run

LABELS = [str(number) for number in range(TESTS)]
EACH_TEST = ("sh", "-ec", "for test; do GCDAFS_LABEL=$test ./program $test; done", "sh")


def layout(path):
    """All of a file but its counts."""
    profile = gcda.read(path)
    return path.read_bytes()[:16 if profile.major >= 12 else 12], profile.placeholders, [
        (ident, function.line_checksum, function.cfg_checksum, len(function.counters[gcda.ARCS]))
        for ident, function in profile.functions.items()]


class Trial:
    """Collects in the build tree, or else on `mount`."""

    def __init__(self, directory, compiler, level, seed, mount=None):
        self.tree, self.clean = directory / "tree", directory / "clean"
        self.compiler, self.level, self.mount = compiler, level, mount
        # Even at -O0, GCC aligns the stack by whether it has compiled the callee yet. Then a moved
        # function really is other code.
        self.flags = [level, "--coverage", *([] if compiler.is_clang else ["-fno-ipa-stack-alignment"])]
        self.project = Project(seed)
        self.inputs = {}
        self.tree.mkdir()
        self.objects = self.make()
        self.rerun(LABELS)

    def make(self):
        """Compiles what make would, and returns those objects' .gcda files."""
        files = self.project.files()
        for name, text in files.items():
            if not (self.tree / name).exists() or (self.tree / name).read_text() != text:
                (self.tree / name).write_text(text)

        def included(name):
            return files[name] + "".join(map(included, re.findall('#include "(.*)"', files[name])))

        inputs = {name: (self.project.flags(name), included(name)) for name in sorted(files)
                  if not name.endswith(".h")}
        rebuilt = [name for name in inputs if inputs[name] != self.inputs.get(name)]
        self.inputs = inputs
        for name in rebuilt:
            run(self.compiler.cc, *self.flags, *inputs[name][0], "-c", name, cwd=self.tree)
        run(self.compiler.cc, "--coverage", *(name.split(".")[0] + ".o" for name in inputs), "-lstdc++",
            "-o", "program", cwd=self.tree)
        return [(self.tree / name).with_suffix(".gcda") for name in rebuilt]

    def stale(self):
        return gcdafs("stale", self.mount or self.tree).stdout.split()

    def rerun(self, labels):
        gcdafs("run", self.mount or self.tree, "--replace", "--", *EACH_TEST, *labels, cwd=self.tree,
               env=self.mount and {"GCOV_PREFIX": self.mount})

    def shown(self, objects):
        return [Path(f"{self.mount or ''}{path}") for path in objects]

    def counted(self, objects):
        return counted(self.compiler, objects, cwd=self.tree)

    def step(self, *edits):
        for edit in edits:
            self.project.edit(edit)
        rebuilt = self.make()
        shutil.rmtree(self.clean, ignore_errors=True)
        run(*EACH_TEST, *LABELS, cwd=self.tree, env={"GCOV_PREFIX": self.clean})
        dumped = dict(zip(self.objects, with_notes(self.objects, self.clean)))
        clean = self.counted(list(dumped.values()))
        assert any(clean.values())

        stale = self.stale()
        print(edits, "stale:", *stale)
        self.rerun([])
        shown = {path: dumped[own] for own, path in zip(rebuilt, self.shown(rebuilt)) if path.exists()}
        assert [place for place, count in self.counted(shown).items() if count > clean[place]] == []
        assert [layout(path) for path in shown] == [layout(path) for path in shown.values()]
        if self.level == "-O0" and set(edits) <= {"comment", "move"}:
            assert stale == []

        if stale:
            self.rerun(stale)
            assert self.stale() == []
        assert unequal(self.counted(self.shown(self.objects)), clean) == {}

    def switch_and_back(self):
        """Builds another branch, on which something is stale, and then the first again."""
        first, before = self.project.state, self.counted(self.shown(self.objects))
        self.project.state = Project("another branch").state
        self.make()
        self.rerun([])
        assert self.stale()
        self.project.state = first
        self.make()
        assert self.stale() == []
        self.rerun([])
        assert unequal(self.counted(self.shown(self.objects)), before) == {}
