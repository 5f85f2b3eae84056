"""After an edit of one function, only the tests that ran it are stale, and they restore the report."""

import os
import random
import re
import shutil
import statistics

import pytest

from conftest import FIGURES
from reports import counted, gcc_files, unequal, with_notes
from single_tests import CLEAN, RECIPES, link_without_witness, make
from support import GCC, GCDAFS, gcdafs, run
from test_projects import DETERMINISTIC
from trees import STAGE, TREE, built, overlaid

EDITS = 20
CHEAP = 300_000  # bytes of an object file that is quick to compile
RAN = STAGE / "ran"
# The edit tells by itself which tests run it: each makes a directory.
# If it could throw, that would change the flow graphs of its callers too.
DECLARATIONS = """\
__attribute__((nothrow)) char *edit_getenv(const char *) __asm__("getenv");
__attribute__((nothrow)) int edit_mkdir(const char *, unsigned) __asm__("mkdir");
"""
EDIT = 'static int seen_{0};\nif (!seen_{0}++)\n    edit_mkdir(edit_getenv("EDIT_{0}"), 0700);\n'


class Session:
    """A tree whose tests have all run, and the edits to it so far."""

    def __init__(self, name):
        self.name, self.recipe = name, RECIPES[name]
        self.random = random.Random(1)
        self.shares = []
        link_without_witness(self.recipe)
        self.tests = dict(self.recipe.tests())
        self.objects = [notes.with_suffix(".gcda") for notes in sorted(TREE.rglob("*.gcno"))]
        self.run(self.tests, GCDAFS, "run", TREE, "--")

    def run(self, labels, *wrapper, env=None):
        lines = "".join(" ".join([*(f"EDIT_{n}={RAN}/{n}/{label}" for n in range(EDITS)),
                                  f"GCDAFS_LABEL={label}", self.tests[label]]) + "\n" for label in labels)
        run(*wrapper, "xargs", "-r", "-P", os.cpu_count(), "-L", 1, "env", input=lines, cwd=TREE, env=env)

    def choose_function(self):
        """The source and the line of the opening brace, of a function that some test runs."""
        cheap = [path for path in self.objects if path.with_suffix(".o").stat().st_size < CHEAP]
        found = []
        for file in gcc_files(GCC, cheap, cwd=TREE):
            source = TREE / file["file"]
            if not re.fullmatch(rf"{TREE}/src/(?!lexer\.c$|parser\.c$).*\.c(pp)?", str(source)):
                continue
            lines = source.read_text().splitlines()
            for function in file["functions"]:
                head = range(function["start_line"], function["end_line"])
                brace = next((n for n in head if "{" in lines[n - 1]), None)
                if function["execution_count"] and brace and lines[brace - 1].endswith("{"):
                    found.append((source, brace, function["demangled_name"]))
        return self.random.choice(sorted(found))

    def counted(self, objects):
        return counted(GCC, objects, cwd=TREE)


@pytest.fixture(scope="module", params=["jq", "yaml-cpp"])
def session(request, tmp_path_factory):
    tree = built(request.param, tmp_path_factory.mktemp("build"))
    with overlaid(tree, tmp_path_factory.mktemp("edits")):
        session = Session(request.param)
        yield session
    if session.shares:
        FIGURES.append(f"{session.name}: over {len(session.shares)} edits, a median of "
                       f"{statistics.median(session.shares):.1%} of {len(session.tests)} tests had to run")


@pytest.mark.parametrize("number", range(EDITS))
def test_an_edit_reruns_the_tests_that_ran_the_function(session, number):
    source, brace, name = session.choose_function()
    lines = source.read_text().splitlines(keepends=True)
    lines.insert(brace, EDIT.format(number))
    source.write_text(DECLARATIONS + "".join(lines))
    make(session.recipe)

    shutil.rmtree(CLEAN, ignore_errors=True)
    (RAN / str(number)).mkdir(parents=True)
    session.run(session.tests, env={"GCOV_PREFIX": CLEAN})
    ran = set(os.listdir(RAN / str(number)))
    stale = set(gcdafs("stale", TREE).stdout.splitlines())
    session.run(sorted(stale), GCDAFS, "run", TREE, "--replace", "--")
    session.shares.append(len(stale) / len(session.tests))
    print(f"\n{source.name}, {name[:60]}: {len(ran)} ran it, {len(stale)} stale")

    clean = session.counted(with_notes(session.objects, CLEAN))
    exact = re.compile(DETERMINISTIC[session.name])
    assert any(count for place, count in clean.items() if exact.search(place[0]))
    assert {place: counts for place, counts in unequal(session.counted(session.objects), clean).items()
            if exact.search(place[0])} == {}
    assert ran and ran <= stale and len(stale) <= 1.1 * len(ran)
    assert gcdafs("stale", TREE).stdout == ""
