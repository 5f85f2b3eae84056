"""The lines of docs/reproducible.md, on Lua."""

import os
import re
import shlex
import shutil

import pytest

from installing import AS_NOBODY, NOBODY, public_directory, recipe, stage
from lua import FLAGS, copy_lua
from support import TESTS, gcdafs_json, profiles, run

# The headings under which the page trains and carries, and the profile that it checks in.
WAYS = {"gcc": ("A reproducible package", "Keep the profile over an edit", "profile"),
        "clang": ("With clang", "Over an edit with clang", "program.profdata")}
FULL, SHORT = 40, 2
MAKEFILE = f"""CPPFLAGS = {shlex.join(FLAGS)} $(EXTRA)
SIZE = {FULL}
lua: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))
\t$(CC) $(CFLAGS) $(EXTRA) $(LDFLAGS) $^ -lm -o $@
check: lua
\tGCDAFS_LABEL=mixed ./lua mixed.lua $(SIZE)
"""
# It gives luaV_execute, the interpreter's loop, a shortcut for multiplying an integer by itself.
EDIT = ("      vmcase(OP_MUL) {\n", """      vmcase(OP_MUL) {
        if (GETARG_B(i) == GETARG_C(i) && ttisinteger(vRB(i))) {
          lua_Integer factor = ivalue(vRB(i));
          pc++; setivalue(s2v(ra), intop(*, factor, factor));
          vmbreak;
        }
""")


@pytest.fixture(scope="module")
def prefix():
    with public_directory() as directory:
        yield stage(directory)


def new_tree(directory):
    copy_lua(directory)
    (directory / "Makefile").write_text(MAKEFILE)
    shutil.copy(TESTS / "projects/mixed.lua", directory)
    return directory


def shell(script, tree, prefix, wrapper=(), extra=""):
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "MAKEFLAGS": "-j2", "EXTRA": extra, "HOME": tree}
    return run(*wrapper, "sh", "-ec", script, cwd=tree, env=env)


def lines_under(title):
    return recipe(title, "reproducible.md")["sh"]


def instructions(tree):
    result = run("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=cachegrind.out",
                 "./lua", "mixed.lua", FULL, cwd=tree)
    return int(re.search(r"I +refs: +([\d,]+)", result.stderr)[1].replace(",", ""))


@pytest.mark.parametrize("compiler", WAYS)
def test_fill_over_an_edit_of_the_hottest_function_is_near_a_retraining(tmp_path, prefix, compiler):
    train, carry, checked_in = WAYS[compiler]
    tree = new_tree(tmp_path / "lua")
    shell(lines_under(train), tree, prefix)
    hottest = gcdafs_json("show", tree / "training")["hottest_functions"][0]["function"]
    assert hottest == "luaV_execute"
    machine = tree / "lvm.c"
    machine.write_text(machine.read_text().replace(*EDIT))

    carrying = lines_under(carry).replace("TESTS=test_twice", f"SIZE={SHORT}")
    counted = {}
    print("", *re.findall(r"^(?:Carried|Filled).*", shell(carrying, tree, prefix).stdout, re.M), sep="\n")
    counted["carry --fill"] = instructions(tree)
    report = gcdafs_json("carry", "-o", "scratch", checked_in, "short", cwd=tree)
    assert (report["retrain"][0]["function"], report["retrain"][0]["reason"]) == (hottest, "changed")
    shell(carrying[carrying.index("gcdafs carry"):].replace("--fill", ""), tree, prefix)
    counted["carry"] = instructions(tree)
    shell(lines_under(train), tree, prefix)
    counted["retrained"] = instructions(tree)
    shell(f"make -B CC={compiler} CFLAGS=-O2", tree, prefix)
    counted["no PGO"] = instructions(tree)
    for way, count in counted.items():
        print(f"{compiler:6}{way:13}{count:13,} instructions {count / counted['retrained']:.4f}")
    assert counted["carry --fill"] <= 1.02 * counted["retrained"] < counted["no PGO"]
    assert counted["carry --fill"] < counted["carry"]


@pytest.mark.parametrize("compiler, flags", [("gcc", "-flto -gno-record-gcc-switches"), ("clang", "-flto")])
def test_two_builds_without_root_are_identical(prefix, compiler, flags):
    train, _, checked_in = WAYS[compiler]
    made = []
    with public_directory() as top:
        for name in ("one", "somewhere/else-1.0"):
            tree = new_tree(top / name)
            run("chown", "-R", f"{NOBODY}:{NOBODY}", tree)
            listed = shell(lines_under(train) + lines_under("Keep the labels too"), tree, prefix,
                           (*AS_NOBODY, "fakeroot"), f"{flags} -g -ffile-prefix-map={tree}=.")
            assert "[-W" not in listed.stderr and os.stat(tree / "lua").st_uid == NOBODY
            made.append({"program": (tree / "lua").read_bytes(),
                         "archive": (tree / "training.gcdafs").read_bytes(),
                         "content id": re.search(r"^trained .* ([0-9a-f]{16})\b", listed.stdout, re.M)[1],
                         "profile": profiles(tree / checked_in) or (tree / checked_in).read_bytes()})
            assert gcdafs_json("show", tree / "training.gcdafs")["hottest_functions"][0]["function"] == "luaV_execute"
    assert [what for what in made[0] if made[0][what] != made[1][what]] == []
