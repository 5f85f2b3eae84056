"""A `sum_max` that has passed 32 bits, and so would make GCC take all code for hot."""

import struct

import pytest

import gcda
from offline import build, follow_check
from support import COVERAGE, PGO, dump, gcdafs, gcdafs_json

FULL = 2**32 - 1
SOURCES = {"main.c": "long hot(long); int main(void) { return hot(54321) < 0; }",
           "hot.c": "volatile long s; long hot(long n) { while (n--) s++; return s; }"}


def run_past_32_bits(directory, flags=PGO):
    """Leaves the files of a run whose loop went round 2^32 times more, without taking that long."""
    build(directory, SOURCES, flags=flags).run()
    path = directory / "hot.gcda"
    hottest = max(gcda.read(path).arcs)
    before, _, after = path.read_bytes().rpartition(struct.pack("<q", hottest))
    path.write_bytes(before + struct.pack("<q", 2**32 + hottest) + after)
    assert gcda.read(path).sum_max == hottest < 2**32 < max(gcda.read(path).arcs)
    return hottest


def sum_max(view):
    return {path.stem: gcda.read(path).sum_max for path in view.glob("*.gcda")}


@pytest.mark.parametrize("pgo", [True, False])
def test_a_view_repairs_all_objects_of_that_program_and_no_others(mount, tmp_path, pgo):
    left = run_past_32_bits(tmp_path / "long", PGO if pgo else COVERAGE)
    build(tmp_path / "other", {"other.c": "int main(void) {}"}, flags=PGO).run()
    for name in ("other/other", "long/main", "long/hot"):
        assert FULL not in sum_max(mount.path).values()
        dump(mount / f"{name.split('/')[1]}.gcda", (tmp_path / f"{name}.gcda").read_bytes())
    expected = {"other": 1} | dict.fromkeys(("main", "hot"), FULL if pgo else left)
    assert sum_max(mount.path) == sum_max(mount.snapshot("trained")) == expected
    assert sum_max(mount / ".labels/default") == expected
    mount.command("export", "-o", tmp_path / "all.gcdafs")
    gcdafs("merge", "-o", tmp_path / "merged", tmp_path / "all.gcdafs")
    mount.unmount()
    assert sum_max(mount.path) == sum_max(tmp_path / "merged") == expected


def test_check_has_plain_files_repaired(tmp_path):
    run_past_32_bits(tmp_path)
    [fault] = gcdafs_json("check", tmp_path, status=1)["findings"]
    assert (fault["kind"], fault["object"]) == ("sum-max-wrapped", "hot.gcda")
    assert follow_check(".", cwd=tmp_path) == ["gcdafs run . -- true"]
    assert sum_max(tmp_path) == {"main": FULL, "hot": FULL}
    assert [note["kind"] for note in gcdafs_json("check", tmp_path)["findings"]] == ["sum-max-capped"]


@pytest.mark.parametrize("pgo", [True, False])
def test_merge_repairs_the_plain_files_of_that_program(tmp_path, pgo):
    (tmp_path / "plain").mkdir()
    left = run_past_32_bits(tmp_path / "plain/long", PGO if pgo else COVERAGE)
    build(tmp_path / "plain/other", {"other.c": "int main(void) {}"}, flags=PGO).run()
    gcdafs("merge", "-o", "merged", "plain", "2,plain", cwd=tmp_path)
    assert sum_max(tmp_path / "merged/long") == dict.fromkeys(("main", "hot"), FULL if pgo else 3 * left)
    assert sum_max(tmp_path / "merged/other") == {"other": 3}
