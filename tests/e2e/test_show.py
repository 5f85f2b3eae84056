"""`show`, and the forms that a PROFILE takes."""

import os
import pty
import subprocess

import pytest

import gcda
from offline import names, train
from support import GCC, GCDAFS, SAMPLES, environment, gcdafs, gcdafs_json

KINDS = dict(zip(("arcs", "interval", "pow2", "topn", "indirect-call", "average", "ior",
                  "first-run-time", "conditions", "paths"), range(gcda.ARCS, 1 << 25, 1 << 17)))


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*/native-abc.gcda")),
                         ids=lambda path: str(path.parent.relative_to(SAMPLES)))
def test_one_file_shows_every_record(path):
    shown, expected = gcdafs_json("show", path)["file"], gcda.read(path)
    assert (shown["stamp"], shown["runs"]) == (expected.stamp, expected.runs)
    assert [function["ident"] for function in shown["functions"]] == list(expected.functions)
    for function, real in zip(shown["functions"], expected.functions.values()):
        records = {KINDS[kind]: counters for kind, counters in function["records"].items()}
        assert records.keys() == real.counters.keys()
        for tag, counters in records.items():
            if tag not in gcda.VALUE_LISTS:
                assert counters == real.counters[tag]
            elif expected.major >= 11:
                assert [(-site["total"] if site["lossy"] else site["total"],
                         {pair["value"]: pair["count"] for pair in site["values"]})
                        for site in counters] == real.counters[tag]


def test_summary(tmp_path, each_runtime):
    program = each_runtime.build(tmp_path / "build", "branches.c", "multiples.c")
    profile = train(program, tmp_path / "prof", "10", "31")
    shown = gcdafs_json("show", profile)
    arcs = [arc for path in profile.rglob("*.gcda") for arc in gcda.read(path).arcs]
    assert shown["compilers"] == ["clang" if each_runtime.is_clang else "GCC 12.2"]
    assert [shown[key] for key in ("runs", "objects", "objects_reached", "functions",
                                   "functions_reached")] == [2, 2, 1, 5, 3]
    assert (shown["counters"], shown["counters_reached"]) == (len(arcs), sum(map(bool, arcs)))
    assert [(row["function"], row["calls"]) for row in shown["hottest_functions"]] == [
        ("main", 2), ("on_even", 21), ("on_odd", 20)]
    assert names(gcdafs_json("show", profile, "--top", 1)["hottest_functions"]) == ["main"]
    text = gcdafs("show", program.gcda(profile)).stdout
    assert "3 of 4 reached (75.0%)" in text and "on_odd at branches.c:11, 20 calls" in text


def test_code_that_never_ran_counts(program):
    program.run(2)
    GCC.build(program.directory, "workloads.c")
    shown = gcdafs_json("show", program.directory)
    assert (shown["objects"], shown["functions"], shown["functions_reached"]) == (2, 10, 3)


def test_a_damaged_file_is_named_and_the_rest_shown(tmp_path, program):
    profile = train(program, tmp_path / "prof", "2")
    (profile / "bad\033[2J.gcda").write_bytes(b"")
    result = gcdafs("show", profile, status=1)
    assert r"bad\x1b[2J.gcda: empty" in result.stderr
    assert "on_even" in result.stdout
    assert "no .gcda files" in gcdafs("show", program.directory, status=1).stderr
    assert "No such file" in gcdafs("show", tmp_path / "missing", status=1).stderr


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_and_bars_only_on_a_terminal(tmp_path, program, no_color):
    profile = train(program, tmp_path / "prof", "2")
    assert not {"\033", "█"} & set(gcdafs("show", profile).stdout)
    ours, theirs = pty.openpty()
    subprocess.run([GCDAFS, "show", profile], stdout=theirs, check=True,
                   env=environment({"NO_COLOR": no_color}))
    os.write(theirs, b"END")
    text = b""
    while not text.endswith(b"END"):
        text += os.read(ours, 4096)
    assert ("\033" in text.decode()) == ("█" in text.decode()) == (not no_color)


def test_every_form_of_profile(mount, program):
    def labels(profile):
        return {row["label"]: row["runs"] for row in gcdafs_json("show", profile)["labels"]}

    program.run(9, into=mount, label="a")
    mount.snapshot("one")
    program.run(3, into=mount, label="b")
    program.run(3, into=mount, label="b")
    assert labels(mount) == labels(program.gcda(mount).parent) == {"a": 1, "b": 2}
    assert labels(mount / ".labels/b") == {"b": 2}
    assert labels(mount / ".snapshots/latest") == labels(f"{mount}@one") == {"a": 1}
    assert gcdafs_json("show", program.gcda(mount))["runs"] == 3
    mounted = gcdafs_json("show", mount)
    mount.unmount()
    assert gcdafs_json("show", mount) == mounted
    assert labels(f"{mount}@latest") == {"a": 1}
    assert "two" in gcdafs("show", f"{mount}@two", status=1).stderr

    program.run(1, into=mount)  # behind the store's back
    assert gcdafs_json("show", mount)["runs"] == 4
    program.gcda(mount).unlink()
    gcdafs("show", mount, status=1)
