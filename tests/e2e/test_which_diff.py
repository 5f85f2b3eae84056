"""`which --diff` on worked patches and random ones, against what then really changes."""

import fnmatch
import random
import shutil
import sys

import pytest

from edits.patching import unified_diff
from edits.shop import shop
from support import CLANG, GCC, GCCS, gcdafs, gcdafs_json, run

HELPER = "static int more(int value)\n{\n    return value + 1;\n}\n\n"
# The file, pairs of old and new text, how far that reaches, and globs for the labels.
C_CASES = {
    "a line": ("shop.c", "score -= 5", "score -= 4", "line", "grade7"),
    "a line without braces": ("shop.c", "bonus() + 1", "bonus() + 2", "line", "grade20"),
    "a line after a return": ("shop.c", "return score;", "return -score;", "line", "grade[137]"),
    "another way to end": ("shop.c", "return score;", "for (;;) return score;", "function", "grade*"),
    "a condition": ("shop.c", "score == 1", "score == 3", "line", "grade[13]"),
    "a callee": ("shop.c", "(void)\n{\n    return 2", "(void)\n{\n    return 4", "line", "grade20"),
    "a new line": ("shop.c", "score -= 5;", "score -= 5;\nscore++;", "line", "grade7 where1"),
    "a line that takes another's condition": ("shop.c", "        value++;", "value--; value++;", "line", "check?"),
    "a macro that outlasts its condition": ("shop.c", "value++;", "BOTH(value);", "line", "check?"),
    "a dropped break": ("shop.c", "rates[0];\n        break;", "rates[0];\n", "line", "price0"),
    "a case": ("shop.c", "case 2:", "case 3:", "line", "price?"),
    "a case in a macro": ("shop.c", "ON(1)", "ON(2)", "function", "code?"),
    "a declaration that is jumped over": ("shop.c", "int extra;", "char extra;", "line", "price[123]"),
    "the top of an endless loop": ("shop.c", "while (1) {", "while (1) { sum++;", "line", "total[03]"),
    "a label": ("shop.c", "sum *= 2;\ndone:", "done:\nsum++;", "function", "total*"),
    "two places": ("shop.c", "sum = -1", "sum = -2", "value *= 3", "value *= 4", "line", "price3 check?"),
    "a comment": ("shop.c", "    return score;", "\treturn score; /* as it is */", "none", ""),
    "a comment that moves __LINE__": ("shop.c", "int check", "// More.\nint check", "line", "where1"),
    "a comment around code": ("shop.c", "    if (value)\n        value++;", "/*  if (value)\n  value++; */",
                              "line", "check?"),
    "a new static function": ("shop.c", "int where(int value)\n{\n    if (value)\n        HERE();\n",
                              HELPER + "int where(int value)\n{\n    if (value)\n        return more(1);\n",
                              "line", "where1"),
    "a static function's head": ("shop.c", "static int bonus", "static long bonus", "file", "[!h]*"),
    "an inline function": ("shop.h", "value / 2", "value / 3", "line", "grade1 half4"),
    "a macro": ("shop.h", "LIMIT 10", "LIMIT 6", "all", "*"),
    "a macro in a function": ("shop.c", "    value *= 3;", "#undef HERE\n#define HERE() value++", "all", "*"),
    "a table": ("shop.c", "{3, 5, 8}", "{4, 5, 8}", "all", "*"),
}
CXX_CASES = {
    "a constructor's list": ("basket.cc", "spare(1)", "spare(2)", "function", "f?"),
    "an operator": ("basket.cc", "count == other", "count != other", "line", "f?"),
    "a branch": ("basket.cc", "basket.count = 5;", "basket.count = 4;", "line", "f9"),
    "a return that costs all a copy": ("basket.cc", "basket.count = 5;", "return Basket(5);", "function", "f?"),
    "one instance of a template": ("basket.cc", "value *= 8", "value *= 9", "function", "[il]1"),
    "a lambda": ("basket.cc", "2 * number", "3 * number", "line", "a?"),
    "a handler": ("basket.cc", "-thrown", "thrown", "line", "a2"),
    "a case that joins the next": ("basket.cc", "return shop::attempt(number);", "", "line", "*"),
    "constexpr": ("basket.cc", "12 * count", "13 * count", "all", "*"),
    "a member": ("basket.cc", "int count, spare", "char count, spare", "all", "*"),
}


def edited(suite, name, *pairs):
    text = (suite.tree / name).read_text()
    for old, new in zip(pairs[::2], pairs[1::2]):
        assert text.count(old) == 1
        text = text.replace(old, new)
    return {name: text}


def patch_for(suite, name, *pairs):
    return unified_diff({name: (suite.tree / name).read_text()}, edited(suite, name, *pairs))


def named(suite, patch, *options, profile="labels", cwd=None):
    result = gcdafs("which", suite.scratch / profile, "--diff", "-", *options, input=patch, cwd=cwd or suite.tree)
    return set(result.stdout.split()), result.stderr


GRADE7 = C_CASES["a line"][:3]


@pytest.mark.parametrize("cxx", [False, True], ids=["c", "c++"])
def test_worked_patches(tmp_path, cxx):
    suite = shop(tmp_path, cxx=cxx)
    for case, (*edit, reach, globs) in (CXX_CASES if cxx else C_CASES).items():
        verdict = suite.judge(edited(suite, *edit))
        expected = {label for glob in globs.split() for label in fnmatch.filter(suite.tests, glob)}
        assert (case, verdict.answer["reasons"][0]["reach"], verdict.named) == (case, reach, expected)
        assert verdict.changed <= verdict.named, case


@pytest.mark.parametrize("compiler, level", [(GCC, "-O0"), (GCC, "-O2"), (CLANG, "-O2")], ids=str)
def test_random_patches(tmp_path, compiler, level):
    suite = shop(tmp_path, compiler, level)
    chance = random.Random(f"{compiler} {level}")
    verdicts = [suite.judge_random_patch(["shop.c"], chance) for _ in range(6)]
    assert [each.changed - each.named for each in verdicts] == [set()] * len(verdicts)
    assert any(each.changed and each.named != each.tried for each in verdicts)


@pytest.mark.parametrize("gcc", [GCCS[0], GCCS[-1]], ids=str)
def test_lines_are_trusted_only_without_optimisation(tmp_path, gcc):
    for level, reach in (("-O0", "line"), ("-Og", "file")):
        suite = shop(tmp_path / level, gcc, level)
        assert [row["reach"] for row in suite.ask(patch_for(suite, *GRADE7))["reasons"]] == [reach]


def test_a_function_that_the_optimiser_has_folded_away(tmp_path):
    suite = shop(tmp_path, level="-O2")
    verdict = suite.judge(edited(suite, *C_CASES["a callee"][:3]))
    assert verdict.changed == {"grade20"} and "grade20" in verdict.named and "half4" not in verdict.named
    assert "-O0" in named(suite, patch_for(suite, *C_CASES["an inline function"][:3]))[1]


def test_clang_counts_nothing_of_a_function_that_exit_cuts_short(tmp_path):
    suite = shop(tmp_path, CLANG)
    assert named(suite, patch_for(suite, *GRADE7))[0] == {"grade7"}
    verdict = suite.judge(edited(suite, "shop.c", '"leaving', '"going'))
    assert verdict.changed == {"leave0", "leave1", "leave2"} <= verdict.named


def test_a_header_that_code_without_counters_includes(tmp_path):
    suite = shop(tmp_path, plain=["main.c"])
    verdict = suite.judge(edited(suite, *C_CASES["an inline function"][:3]))
    assert "half4" in verdict.changed and verdict.answer["all"]
    assert verdict.answer["reasons"][0]["reason"].endswith("main.c")


def test_patches_as_git_and_diff_write_them(tmp_path):
    suite = shop(tmp_path)
    original = shutil.copytree(suite.tree, tmp_path / "original")

    def git(*arguments):
        return run("git", "-c", "user.name=x", "-c", "user.email=x@example.org", *arguments, cwd=suite.tree).stdout

    git("init"), git("add", "*.[ch]"), git("commit", "-m", "Start")
    (suite.tree / "shop.c").write_text(edited(suite, *GRADE7)["shop.c"])
    git("commit", "-am", "Change")
    patches = [git("diff", "HEAD~", *options) for options in ([], ["-U0"], ["--no-prefix"])] + [
        git("format-patch", "--stdout", "-1"), git("show").replace("\n", "\r\n"),
        run("diff", "-ru", "-x.git", "original", "tree", cwd=tmp_path, status=1).stdout,
        run("diff", "-u", original / "shop.c", "shop.c", cwd=suite.tree, status=1).stdout[:-1]]
    assert [named(suite, patch)[0] for patch in patches] == [{"grade7"}] * len(patches)
    assert named(suite, patches[0], cwd=tmp_path)[0] == {"grade7"}
    assert named(suite, patches[0], "--unaffected")[0] == suite.tests.keys() - {"grade7"}
    assert named(suite, "") == (set(), "gcdafs: the patch is empty\n")

    git("mv", "shop.c", "läden.c")
    labels, said = named(suite, git("diff", "HEAD~"))
    assert "läden.c: it is renamed; so all labels that ran the file" in said and "half4" not in labels
    for change, reason in ((("rm", "-f", "main.c"), "main.c: it is deleted"), (("add", "shop"), "shop: it is new")):
        git(*change)
        labels, said = named(suite, git("diff", "HEAD~"))
        assert labels == suite.tests.keys() and f"{reason}; so all labels" in said
    refusal = gcdafs("which", tmp_path / "labels", "--diff", "-", input=patches[0][:-30], status=1)
    assert refusal.stdout == "" and "standard input:" in refusal.stderr and "cut short" in refusal.stderr


def test_a_profile_from_another_checkout(tmp_path):
    suite = shop(tmp_path)
    patch, texts = patch_for(suite, *GRADE7), edited(suite, *GRADE7)
    gcdafs("export", tmp_path / "labels", "-o", tmp_path / "base.gcdafs")
    moved = suite.tree.rename(tmp_path / "moved")
    (moved / "shop.c").write_text(texts["shop.c"])
    assert named(suite, patch, profile="base.gcdafs", cwd=moved)[0] == {"grade7"}
    assert "no such file here" in named(suite, patch, profile="base.gcdafs", cwd=tmp_path)[1]

    (moved / "main.c").write_text((moved / "main.c").read_text().replace("10", "16"))
    labels, said = named(suite, patch, profile="base.gcdafs", cwd=moved)
    assert labels == suite.tests.keys() and "main.c: it has changed since it was compiled" in said
    (moved / "shop.c").write_text(texts["shop.c"] + "int other;\n")
    assert "not known to be of its text" in named(suite, patch, profile="base.gcdafs", cwd=moved)[1]


def test_a_patch_that_is_built_already(tmp_path):
    suite = shop(tmp_path)
    patch = patch_for(suite, *GRADE7)
    (suite.tree / "shop.c").write_text(edited(suite, *GRADE7)["shop.c"])
    assert suite.make()
    labels, said = named(suite, patch)
    assert labels == {"grade1", "grade3", "grade7", "grade20"} and "stale" in said
    for label in labels:
        gcdafs("run", tmp_path / "labels", "--replace", "--label", label, "--", *suite.tests[label].split(),
               cwd=suite.tree)
    assert named(suite, patch)[0] == {"grade7"}


def test_labels_whose_counts_prove_nothing(tmp_path):
    suite = shop(tmp_path)
    patch = patch_for(suite, *GRADE7)

    def collect(*options, script):
        gcdafs("run", tmp_path / "labels", *options, "--", "sh", "-c", f"{script}; true", cwd=suite.tree)

    # The limit is at least a second, in which a fast processor finishes. So most of it is used up first.
    late = "import os, sys, time\nwhile time.process_time() < 0.8: pass\nos.execv(sys.argv[1], sys.argv[1:])"
    collect("--label", "half4", script=f"ulimit -t 1; {sys.executable} -c '{late}' ./shop total 2000000000")
    labels, said = named(suite, patch)
    assert labels == {"grade7", "half4"} and "1 label is named for processes that left no exact counts" in said
    assert named(suite, patch, profile="labels@base")[0] == {"grade7"}
    collect("--replace", "--label", "half4", script=suite.tests["half4"])
    assert named(suite, patch)[0] == {"grade7"}

    collect("--label", "half4", script="ulimit -c 0; ulimit -f 0; stdbuf -o0 ./shop leave 1 >full")
    assert named(suite, patch)[0] == {"grade7"}
    gcdafs("set", tmp_path / "labels", "unfinished=none")
    assert named(suite, patch)[0] == {"grade7", "half4"}

    collect(script="./shop grade 8")
    assert gcdafs_json("which", tmp_path / "labels", "--diff", "-", input=patch)["all"]
    gcdafs("reset", tmp_path / "labels")
    assert "no counts" in gcdafs("which", tmp_path / "labels", "--diff", "-", input=patch, status=1).stderr


def test_other_languages_go_by_file(tmp_path):
    solver = "module heat\nreal :: rate = 2\ncontains\nsubroutine step(x)\nx = x + 1\nx = x * rate\nend subroutine\nend module\n"
    (tmp_path / "heat.f90").write_text(solver)
    (tmp_path / "main.f90").write_text("use heat\nx = 1\nif (command_argument_count() > 0) call step(x)\nend\n")
    run("gfortran", "--coverage", "heat.f90", "main.f90", "-o", "heat", cwd=tmp_path)
    gcdafs("run", ".", "--", "sh", "-c", "GCDAFS_LABEL=idle ./heat; GCDAFS_LABEL=step ./heat 1", cwd=tmp_path)
    for old, new, labels in (("x * rate", "x / rate", "step\n"), ("rate = 2", "rate = 3", "idle\nstep\n")):
        patch = unified_diff({"heat.f90": solver}, {"heat.f90": solver.replace(old, new)})
        assert gcdafs("which", ".", "--diff", "-", input=patch, cwd=tmp_path).stdout == labels
