"""The gmon.PID files of -pg programs, with gprof as the oracle."""

import contextlib
import os
import shutil
import signal
import struct
import sys

import pytest

from support import GCC, eventually, gcdafs, gcdafs_json, parallel, profiles, run, sample

BINS = 20 + 1 + 40  # where they start: after the header, a tag and the histogram's head


def build(directory, name="sampled"):
    return GCC.build(directory, "sampled.c", flags=("-O0", "-pg"), name=name)


def sample_into(directory, program, *arguments, **options):
    program.run(*arguments, env={"GMON_OUT_PREFIX": os.path.join(directory, "gmon")}, **options)


def flat_profile(program, *files):
    """{function: (seconds, calls)}"""
    rows = [row.split() for row in run("gprof", "-b", "-p", program.path, *files).stdout.splitlines()]
    return {row[-1]: (float(row[2]), int(row[3])) for row in rows
            if len(row) == 7 and row[3].isdigit()}


@pytest.fixture
def sampled(tmp_path):
    return build(tmp_path / "build")


@pytest.fixture
def images(sampled, tmp_path):
    """Three real runs, as files."""
    plain = tmp_path / "plain"
    plain.mkdir()
    for calls in (1, 20, 300):
        sample_into(plain, sampled, calls, 20_000_000)
    return sorted(plain.iterdir())


def test_runs_fold_into_one_file_per_program(mount, sampled, tmp_path):
    other = build(tmp_path / "other", "other")
    parallel(lambda calls: sample_into(mount, sampled, calls, label=f"mod{calls % 2}"), range(1, 41))
    snapshot = mount.snapshot("forty")
    sample_into(mount, sampled, 1000)
    sample_into(mount, other, 7)

    assert sorted(os.listdir(mount)) == ["other", "sampled"]
    assert flat_profile(other, mount / "other/gmon.out")["leaf"][1] == 7
    for view, calls in ((mount, 1820), (snapshot, 820), (mount / ".labels/mod1", 400)):
        assert flat_profile(sampled, view / "sampled/gmon.out")["leaf"][1] == calls
    assert mount.status()["runs"] == 41
    mount.kill()
    mount.start().unmount()
    assert flat_profile(sampled, mount / "sampled/gmon.out")["leaf"][1] == 1820


def test_merging_gives_what_gprof_makes_of_the_separate_files(sampled, images, tmp_path):
    gcdafs("merge", "-o", tmp_path / "gmon.out", *images)
    assert flat_profile(sampled, tmp_path / "gmon.out") == flat_profile(sampled, *images)
    assert (run("gprof", "-b", "-q", sampled.path, tmp_path / "gmon.out").stdout
            == run("gprof", "-b", "-q", sampled.path, *images).stdout)


def test_counts_do_not_wrap(sampled, images, tmp_path):
    sample_into(images[0].parent, sampled, 4000, 400_000_000)  # Short runs may get no sample.
    images = sorted(images[0].parent.iterdir())
    seconds = sum(flat_profile(sampled, image)["spin"][0] for image in images)
    assert seconds > 0
    weight = 20_000_000  # takes bins past 16 bits, and calls past 32
    gcdafs("merge", "-o", tmp_path / "gmon.out", *(f"{weight},{image}" for image in images))
    merged = flat_profile(sampled, tmp_path / "gmon.out")
    assert merged["leaf"][1] == 4321 * weight
    assert merged["spin"][0] == pytest.approx(seconds * weight, rel=0.01)


def test_a_program_killed_before_it_closes_the_file_adds_nothing(mount, images):
    image = images[0].read_bytes()
    histogram_end = BINS + 2 * struct.unpack_from("I", image, 37)[0]
    script = ("import os, sys; flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW;"
              f"os.write(os.open(sys.argv[1], flags), {image[:histogram_end]!r}); os.kill(os.getpid(), 9)")
    run(sys.executable, "-c", script, mount / "gmon.1", status=-signal.SIGKILL)
    mount.unmount()
    assert not list(mount.path.rglob("gmon*"))
    assert mount.status()["rejected"] == 1


def test_a_copied_file_stays_a_file(mount, images):
    run("cp", images[0], mount)
    assert (mount / images[0].name).read_bytes() == images[0].read_bytes()


def test_a_file_cut_short_is_named(images, tmp_path):
    images[0].write_bytes(images[0].read_bytes()[:-3])
    assert "cut short" in gcdafs("merge", "-o", tmp_path / "gmon.out", *images, status=1).stderr


def test_shards_of_samples_add_up(mounts, sampled, tmp_path):
    for calls in (1, 20):
        shard = mounts(f"shard-{calls}").start()
        sample_into(shard, sampled, calls)
        gcdafs("import", tmp_path / "all", shard, shard)
    merged, = (tmp_path / "all").rglob("gmon.out")
    assert 21 in [calls for _, calls in flat_profile(sampled, merged).values()]


def test_check_accepts_samples_beside_coverage(images, program, tmp_path):
    program.run(3)
    shutil.copy(images[0], program.directory / "gmon.out")
    report = gcdafs_json("check", program.directory)
    assert (report["objects"], report["findings"], report["objects_without_notes"]) == (2, [], 0)


def test_carry_leaves_samples_out(images, program, tmp_path):
    refusal = gcdafs("carry", "-o", tmp_path / "gmon.out", *images[:2], status=1)
    assert "cannot be carried" in refusal.stderr and not (tmp_path / "gmon.out").exists()
    program.run(3)
    shutil.copy(images[0], program.directory / "gmon.out")
    result = gcdafs("carry", "-o", tmp_path / "out", program.directory, program.directory)
    assert "gmon.out is left out" in result.stderr and "(100.0%)" in result.stdout
    assert profiles(tmp_path / "out") == profiles(program.directory)
    assert not (tmp_path / "out/gmon.out").exists()


def test_samples_have_records_but_no_functions(mount, images):
    shown = gcdafs_json("show", images[0])
    assert shown["functions"] == 0 and shown["file"]["functions"] == []
    assert list(shown["file"]["records"]) == ["arcs", "samples", "calls"]
    assert not gcdafs_json("diff", *images[:2], status=None)["equal"]
    shutil.copy(images[2], mount / "gmon.out")
    shutil.copy(images[2], images[2].parent / "gmon.out")
    assert gcdafs_json("diff", mount, images[2].parent)["equal"]


def test_a_mount_takes_no_format_under_the_name_of_another(mount, images):
    def write(name, image, flags):
        descriptor = os.open(mount / name, flags | os.O_CREAT)
        with contextlib.suppress(OSError):
            os.write(descriptor, image)
        with contextlib.suppress(OSError):
            os.close(descriptor)

    for name, image in (("x.gcda", images[0].read_bytes()), ("gmon.out", sample("run-a"))):
        write(name, image, os.O_RDWR)  # as a runtime
        write(name, image, os.O_WRONLY | os.O_TRUNC)  # as cp
        write("staged", image, os.O_WRONLY | os.O_TRUNC)
        with pytest.raises(OSError, match="Invalid argument"):
            os.rename(mount / "staged", mount / name)
    write("y.gcda", sample("run-a"), os.O_RDWR)
    with pytest.raises(OSError, match="Invalid argument"):
        os.rename(mount / "y.gcda", mount / "gmon.out")
    eventually(lambda: mount.status()["rejected"] == 6)
    assert sorted(os.listdir(mount)) == ["staged", "y.gcda"]


def test_commands_take_no_format_under_the_name_of_another(images, tmp_path):
    out = tmp_path / "x.gcda"
    assert "not in the format" in gcdafs("merge", "-o", out, *images, status=1).stderr
    assert not out.exists()
    shutil.copy(images[0], out)
    assert "is a gmon.out file" in gcdafs("show", out, status=1).stderr
