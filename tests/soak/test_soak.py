"""The long versions of tests/e2e/test_hardship.py. They print their figures."""

import pytest

import hardship
from hardship import dump_load
from support import Mount, run

__all__ = ["dump_load"]
MB = 1e6


@pytest.fixture
def idle(tmp_path):
    with Mount(tmp_path / "prof", patience=3600) as mount:
        yield mount


def test_a_thousand_kills(idle, dump_load):
    print(f"\nseed {hardship.SEED}:", dict(hardship.KillRounds(idle, dump_load).play(1000)))


def test_a_hundred_worker_crashes(idle, dump_load):
    tried, failed, lost = hardship.crash_workers(idle.start(), dump_load, 100, writers=8)
    print(f"\nof {tried} dumps by 8 writers, {failed} failed and {lost} were lost")


def test_a_million_dumps(idle, dump_load):
    passes = list(hardship.load_in_passes(idle.start(), dump_load, passes=10, dumps=100_000,
                                          writers=256, objects=100_000))
    for memory, store, slowest in passes:
        print(f"\nmemory {memory / MB:.0f} MB, store {store / MB:.0f} MB, "
              f"slowest dump {slowest:.2f} s", end="")
    for measure in (0, 1):
        assert passes[-1][measure] <= 1.25 * max(early[measure] for early in passes[:5])


@pytest.fixture
def disk(tmp_path):
    run("mkfs.ext4", "-q", "-b", 4096, "-m", 0, tmp_path / "image", "64M")
    with hardship.small_disk(tmp_path / "disk", "-o", "loop", tmp_path / "image") as path:
        yield path


def test_a_full_ext4_loses_nothing(disk):
    hardship.check_full_disk_loses_nothing(disk)


@pytest.mark.parametrize("mounted", [True, False])
def test_prune_makes_room_on_a_full_ext4(disk, mounted):
    hardship.check_prune_makes_room(disk, mounted)
