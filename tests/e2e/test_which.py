"""`which` against what gcov says for each label."""

import shutil

import pytest

from offline import NOTED_PGO, build, for_cxx, gcov_lines, train, which
from support import CLANG, COVERAGE, GCC, PROGRAMS, gcdafs, gcdafs_json, parallel, run

AWKWARD = r"""#include <stdlib.h>
#include "inline.h"
#define TWICE(x) do { if (x) sink++; if (x > 3) sink--; } while (0)
volatile int sink;
static int one(int x) { return x + 1; } static int two(int x) { return x ? one(x) : 2; }
int main(int argc, char **argv) {
    int n = atoi(argv[1]);
    for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) if (j & 1) sink++; else continue;
    for (int i = 0;
         i < n && clamp(i) < 5;
         i++) TWICE(i);
    sink = two(n) +
           (n > 4 ? one(n)
                  : two(0));
    switch (n % 3) { case 0: sink++; case 1: sink++; break;
    default: again: if (sink++ < 40) goto again; }
    if (n == 2)
        exit(0);
    return 0;
}
"""
INLINE = """static inline __attribute__((always_inline)) int clamp(int x) {
    if (x > 6)
        return 6;
    return x;
}
"""
TEMPLATES = r"""#include <stdlib.h>
namespace util {
template <class T> struct Stack {
    T top = 0;
    void push(const T &item) { for (int i = 0; i < 2; i++) top += item; }
    T operator[](int) const {
        return top;
    }
    T operator*() { return top; }
    template <class U> T operator<<(U by) { return top << by; }
};
namespace { int parse(const char *text) { return atoi(text); } int parse(char **v) { return parse(v[1]); } }
template <class T> T twice(T x) { if (x > 8) throw 1; return x + x; }
}
int main(int, char **argv) {
    util::Stack<int> ints; util::Stack<long> longs;
    auto both = [&](int i) { ints.push(i); if (i & 1) longs.push(i); };
    try {
        for (int i = util::parse(argv); i > 0; i--) both(util::twice(i) / 2);
    } catch (int) { return *longs; }
    return 0 * (ints[0] + ints[1] + *ints + (ints << 1) + (ints << 1L));
}
"""


def check_lines(mount, program, sources):
    labels = {"two": 2, "seven": 7, "a/b c": 9}
    for label, argument in labels.items():
        program.run(argument, into=mount, label=label)
    for source in sources:
        expected = {label: gcov_lines(program.compiler,
                                      program.gcda(mount / ".labels" / label.replace("/", "%2F")),
                                      source, program.directory) for label in labels}
        lines = sorted(expected["two"])
        found = parallel(lambda line: which(mount, f"{source}:{line}"), lines, 2)
        assert lines and dict(zip(lines, found)) == {
            line: {label: counts[line] for label, counts in expected.items() if counts[line]}
            for line in lines}


def test_lines_equal_gcov(mount, tmp_path, compiler):
    program = build(tmp_path / "build", {"awkward.c": AWKWARD, "inline.h": INLINE}, compiler)
    check_lines(mount, program, ["awkward.c"] if compiler.is_clang else ["awkward.c", "inline.h"])


def test_lines_of_optimised_code_equal_gcov(mount, tmp_path):
    program = build(tmp_path / "build", {"awkward.c": AWKWARD, "inline.h": INLINE}, flags=NOTED_PGO)
    check_lines(mount, program, ["awkward.c"])


@pytest.mark.parametrize("runtime", [GCC, CLANG], ids=str)
def test_lines_of_templates_equal_gcov(mount, tmp_path, runtime):
    check_lines(mount, build(tmp_path / "build", {"stack.cc": TEMPLATES}, for_cxx(runtime)),
                ["stack.cc"])


@pytest.mark.parametrize("name, text", [("awkward.c", AWKWARD), ("stack.cc", TEMPLATES)],
                         ids=["c", "templates"])
def test_clang_with_a_gcc_version_word_keeps_its_own_line_rule(mount, tmp_path, name, text):
    flags = (*COVERAGE, "-Xclang", "-coverage-version=B11*")  # the default from clang 21 on
    runtime = CLANG if name.endswith(".c") else for_cxx(CLANG)
    check_lines(mount, build(tmp_path / "build", {name: text, "inline.h": INLINE}, runtime, flags),
                [name])


def test_cxx_names_as_people_type_them(tmp_path):
    program = build(tmp_path / "build", {"stack.cc": TEMPLATES}, for_cxx(GCC))
    profile = train(program, tmp_path / "prof", "4")
    calls = {"push": 6, "Stack::push": 6, "util::Stack<long>::push": 2, "::util::*::pu?h": 6,
             "Stack<int>::push(const int &)": 4, "_ZN4util5StackIiE4pushERKi": 4,
             "operator[]": 2, "Stack::operator[](int)": 2, "operator*": 1, "util::parse": 2,
             "parse(const char *)": 1, "twice": 4, "twice<int>(int)": 4, "main()": 1,
             "Stack::operator<<": 2, "operator<<(long)": 1}
    assert {name: which(profile, name)["default"] for name in calls} == calls
    assert "no function ush" in gcdafs("which", profile, "ush", status=1).stderr


def test_functions_by_label_whatever_the_weights(mount, program):
    program.run(5, into=mount, label="five")
    program.run(1, "word", into=mount, label="word")
    mount.snapshot("early")
    program.run(2, into=mount, label="five")
    mount.command("set", "policy=peak", "weight.five=7", "weight.word=0")
    assert which(mount, "on_even") == {"five": 4, "word": 1}
    assert which(mount, "on_*") == {"five": 7, "word": 2}
    assert which(mount / ".labels/five", "on_even") == {"five": 4}
    assert which(mount / ".snapshots/early", "on_odd") == {"five": 2}
    assert mount.command("which", "on_word").stdout.split() == ["CALLS", "LABEL", "1", "word"]
    mount.unmount()
    assert which(mount, "on_even") == {"five": 4, "word": 1}
    assert which(f"{mount}@early", "on_even") == {"five": 3, "word": 1}


def test_file_lists_the_labels_that_ran_any_of_it(mount, tmp_path):
    program = build(tmp_path / "build", {"awkward.c": AWKWARD, "inline.h": INLINE})
    program.run(0, into=mount, label="without")
    program.run(3, into=mount, label="with")
    assert which(mount, "--file", "inline.h").keys() == {"with"}
    assert which(mount, "--file", program.directory / "awkward.c").keys() == {"with", "without"}
    assert which(mount, "one", "--file", "build/awkward.c") == {"with": 1}


def test_a_source_is_found_above_its_object_if_the_notes_do_not_say_where(tmp_path):
    for name, rounds in (("one", "4"), ("two", "6")):
        (tmp_path / name / "obj").mkdir(parents=True)
        shutil.copy(PROGRAMS / "branches.c", tmp_path / name)
        run(CLANG.cc, *COVERAGE, "-c", "branches.c", "-o", "obj/branches.o", cwd=tmp_path / name)
        run(CLANG.cc, *COVERAGE, "obj/branches.o", "-o", "program", cwd=tmp_path / name)
        run(tmp_path / name / "program", rounds, env={"GCOV_PREFIX": tmp_path / "prof"})
    assert which(tmp_path / "prof", "one/branches.c:8") == {"default": 2}
    assert which(tmp_path / "prof", tmp_path / "two/branches.c:8") == {"default": 3}


def test_an_ambiguous_file_is_refused(tmp_path):
    for name, rounds in (("one", "4"), ("two", "6")):
        train(GCC.build(tmp_path / name, "branches.c"), tmp_path / "prof", rounds)
    query = (tmp_path / "prof", "branches.c:8")
    assert "give more of its path" in gcdafs("which", *query, status=1).stderr
    assert which(*query, cwd=tmp_path / "one") == {"default": 2}
    assert which(tmp_path / "prof", "two/branches.c:8") == {"default": 3}


def test_code_that_is_missing_or_never_ran(tmp_path, program):
    profile = train(program, tmp_path / "prof", "1")
    assert gcdafs_json("which", profile, "on_word") == {
        "functions": ["on_word"], "labels": [], "stale_labels": 0, "edited_sources": []}
    assert "no code at branches.c:1" in gcdafs("which", profile, "branches.c:1", status=1).stderr
    gcdafs("which", profile, "branches.c:0", status=2)
    gcdafs("which", profile, status=2)
    moved = program.directory.rename(tmp_path / "moved")
    assert "-ftest-coverage" in gcdafs("which", profile, "main", status=1).stderr
    assert which(profile, "main", "--notes", moved) == {"default": 1}


def test_ranges_and_several_queries_add_up(mount, tmp_path):
    program = build(tmp_path / "build", {"awkward.c": AWKWARD, "inline.h": INLINE})
    for label, argument in {"two": 2, "seven": 7, "line\nbreak": 0}.items():
        program.run(argument, into=mount, label=label)
    counts = {label: gcov_lines(GCC, program.gcda(mount / ".labels" / label), "awkward.c", program.directory)
              for label in ("two", "seven")}
    found = which(mount, "awkward.c:1-12")
    assert {label: found[label] for label in counts} == {
        label: sum(count for line, count in counts[label].items() if line <= 12) for label in counts}
    assert which(mount, "awkward.c:18", "one") == {"two": 2, "seven": 2}
    assert which(mount, "--file", "inline.h", "--file", "awkward.c").keys() == found.keys()
    assert mount.command("which", "one", "--plain").stdout == "seven\ntwo\n"
    assert mount.command("which", "main", "--null").stdout == "line\nbreak\0seven\0two\0"
    assert "no code at awkward.c:1-4" in mount.command("which", "main", "awkward.c:1-4", status=1).stderr
    for wrong in (["awkward.c:5-4"], ["awkward.c:5-"], ["main", "--diff=-"], ["main", "--unaffected"]):
        mount.command("which", *wrong, status=2)
