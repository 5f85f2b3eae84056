"""Streams from -fprofile-info-section, with `gcov-tool merge-stream` as the oracle."""

import os
import shutil
import struct
import subprocess

import pytest

import gcda
from installing import Project
from offline import which
from skipping import require
from support import COVERAGE, GCDAFS, conda_gcc, gcdafs, gcdafs_json, profiles, run

COMPILER = conda_gcc(16)


def build(directory, flags=COVERAGE):
    require(shutil.which(COMPILER.cc), f"{COMPILER}, which `tools/dev test` installs")
    return COMPILER.build(directory, "multiples.c", "streamer.c",
                          flags=(*flags, "-fprofile-info-section=infos"))


@pytest.fixture
def firmware(tmp_path):
    return build(tmp_path / "build")


def capture(firmware, path, *limits):
    path.write_bytes(b"".join(subprocess.check_output([firmware.path, str(limit)])
                              for limit in limits))
    return path


def piped(stream, *arguments, **options):
    return run("sh", "-c", 'cat "$0" | "$@"', stream, GCDAFS, *arguments, **options)


def calls(profile):
    return which(profile, "multiples.c:9")


@pytest.mark.parametrize("flags", [COVERAGE, (*COVERAGE, "-fcondition-coverage")])
def test_runs_add_up_as_in_gcov_tool(tmp_path, flags):
    firmware = build(tmp_path / "build", flags)
    stream = capture(firmware, tmp_path / "uart.bin", 0, 10, 7)
    gcdafs("merge", "-o", tmp_path / "file", stream)
    piped(stream, "merge", "-o", tmp_path / "pipe", "--policy", "balanced", "-")
    run("bash", "-c", '"$0" export <(cat "$1") -o "$2/"', GCDAFS, stream, tmp_path / "exported")
    for limit in (0, 10, 7):  # Given several runs at once, it keeps only one.
        run(COMPILER.gcov[0] + "-tool", "merge-stream", capture(firmware, stream, limit))
    expected = profiles(firmware.directory)
    assert len(expected) == 2
    for out in ("file", "pipe", "exported"):
        assert profiles(firmware.gcda(tmp_path / out).parent) == expected
    assert firmware.lines("/")["count++;"] == 7


def test_every_command_takes_one(firmware, tmp_path):
    stream = capture(firmware, tmp_path / "uart.bin", 10)
    shown = gcdafs_json("show", stream)
    assert shown["objects"] == 2 and shown["hottest_functions"][0]["source"]
    assert piped(stream, "show", "-").stdout == gcdafs("show", stream).stdout
    assert "0 faults" in piped(stream, "check", "-").stdout
    assert "are equal" in piped(stream, "diff", "-", stream).stdout
    assert list(calls(stream).values()) == [10]
    piped(stream, "carry", "-o", tmp_path / "carried", "-", stream)
    assert sum(gcda.read(firmware.gcda(tmp_path / "carried")).arcs) > 10
    piped(stream, "export", "-", "-o", tmp_path / "a.gcdafs")
    gcdafs("import", tmp_path / "all", tmp_path / "a.gcdafs", stream)
    assert calls(tmp_path / "all") == {"default": 10}


def test_a_new_stream_adds_and_a_repeated_one_does_not(firmware, tmp_path):
    store, stream = tmp_path / "all", tmp_path / "uart.bin"
    for label, limit, news in [("a", 10, 1), ("a", 7, 1), ("a", 10, 0), ("b", 10, 1)]:
        capture(firmware, stream, limit)
        assert gcdafs_json("import", store, stream, "--label", label)["new"] == news
        assert "0 had something new" in piped(stream, "import", store, "-", "--label", label).stdout
    assert calls(store) == {"a": 17, "b": 10}
    gcdafs("set", store, "weight.b=3")
    gcdafs("merge", "-o", tmp_path / "out", store)
    assert firmware.lines(tmp_path / "out")["if (number % 3 == 0)"] == 47
    gcdafs("reset", store, "--label", "b")
    assert "--revive" in gcdafs("import", store, stream, "--label", "b").stderr
    assert calls(store) == {"a": 17}


def test_the_commands_of_the_manual(firmware, prefix, tmp_path):
    project = Project(tmp_path / "project", prefix)
    capture(firmware, project / "uart.bin", 10)
    assert "multiples.c" in project.follow("Bare metal", "devices.md").stdout
    assert calls(project / "all") == {"board-a": 10}


@pytest.mark.parametrize("label", ["default", "board"])
def test_a_growing_log_counts_each_run_once(firmware, tmp_path, label):
    store, stream = tmp_path / "all", tmp_path / "uart.bin"
    gcdafs("import", store, capture(firmware, stream, 10), "--label", "other")
    gcdafs("import", store, capture(firmware, stream, 7), "--label", label)
    for limits in [(10,), (10, 10), (10, 10, 0), (10, 10, 0, 7, 3), (10, 10, 0, 7, 3)]:
        piped(capture(firmware, stream, *limits), "import", store, "-", "--label", label)
        assert calls(store) == {"other": 10, label: 7 + sum(limits)}

    # It may also be imported between two objects of a run, of which the first then stays the same.
    whole = capture(firmware, stream, 5).read_bytes()
    for part in (whole[:whole.index(whole[:4], 1)], whole):
        stream.write_bytes(part)
        gcdafs("import", tmp_path / "halves", stream, "--label", label)
    assert "are equal" in gcdafs("diff", tmp_path / "halves", stream).stdout


def test_an_older_copy_of_a_log_adds_nothing(firmware, tmp_path):
    store = tmp_path / "all"
    older, newer = capture(firmware, tmp_path / "old.bin", 10), capture(firmware, tmp_path / "new.bin", 10, 7)
    assert "adds nothing" not in gcdafs("import", store, newer, "--label", "a").stderr
    for stream in (older, newer):
        assert "under another --label" in gcdafs("import", store, stream, "--label", "a").stderr
    gcdafs("import", store, older, "--label", "b")
    assert calls(store) == {"a": 17, "b": 10}
    gcdafs("reset", store, "--label", "a")
    gcdafs("import", store, older, "--label", "a", "--revive")
    assert calls(store) == {"a": 10, "b": 10}


def test_a_growing_log_is_imported_under_a_name(firmware, mount, tmp_path):
    for limits in [(10,), (10, 7), (10, 7)]:
        stream = capture(firmware, tmp_path / "uart.bin", *limits)
        piped(stream, "import", mount, "-", "--as", "log", "--label", "board")
        assert calls(mount) == {"board": sum(limits)}
    assert firmware.lines(mount / ".labels/board")["count++;"] == 7


def test_labels_for_plain_directories(program, tmp_path):
    store, copy = tmp_path / "all", tmp_path / "copy"
    for label, news in [("a", 1), ("b", 1), ("b", 1)]:
        program.run(into=copy)
        assert gcdafs_json("import", store, copy, "--label", label)["new"] == news
    assert gcdafs_json("import", store, copy, "--label", "b")["new"] == 0
    assert which(store, "main") == {"a": 1, "b": 3}
    assert "labels of its own" in gcdafs("import", tmp_path / "x", store, "--label", "c",
                                         status=1).stderr
    assert "1 to" in gcdafs("import", store, copy, "--label", "", status=2).stderr


def test_bad_streams_are_named_and_add_nothing(firmware, tmp_path):
    whole = capture(firmware, tmp_path / "uart.bin", 10).read_bytes()
    rebuilt = capture(build(firmware.directory), tmp_path / "uart.bin", 10).read_bytes()
    letters = bytes(ord("a") + half for byte in whole for half in (byte % 16, byte // 16))
    for content, cause in [
            (whole[:-4], f"cut short at byte {len(whole) - 4}"),
            (whole + whole[:20], "cut short"),
            (whole + b"reboot\r\n", f"at byte {len(whole)}"),
            (whole + rebuilt, "another build"),
            (whole.replace(b".gcda\0", b".conf\0"), "not that of a .gcda file"),
            (whole[:8] + struct.pack("<I", 1 << 31) + whole[12:], "limit of 4096 bytes"),
            (whole.replace(whole[4:8], b"*403"), "version '304*', which is unknown"),
            (whole.hex().encode(), "encoded as text"),
            (b"booting\n" + whole.hex(" ").upper().encode(), "encoded as text"),
            (letters, "encoded as text")]:
        (tmp_path / "bad.bin").write_bytes(content)
        assert cause in gcdafs("show", tmp_path / "bad.bin", status=1).stderr
        assert cause in piped(tmp_path / "bad.bin", "import", tmp_path / "all", "-", status=1).stderr
    assert not (tmp_path / "all").exists()
    assert "empty" in gcdafs("show", "-", input="", status=1).stderr
    assert "not a stream" in gcdafs("show", "-", input="hello", status=1).stderr


def test_a_stream_past_the_limit_is_refused(firmware, tmp_path):
    stream = capture(firmware, tmp_path / "uart.bin", 10)
    os.truncate(stream, 1 << 40)
    assert "limit of 256 MiB" in gcdafs("show", stream, status=1).stderr
    assert "limit of 256 MiB" in piped(stream, "show", "-", status=1).stderr


def test_names_stay_inside_the_output(firmware, tmp_path):
    whole = capture(firmware, tmp_path / "uart.bin", 10).read_bytes()
    image = whole[12 + struct.unpack_from("<I", whole, 8)[0]:]
    name = b"../a/./../x.gcda\0"
    (tmp_path / "uart.bin").write_bytes(whole[:8] + struct.pack("<I", len(name)) + name + image)
    gcdafs("merge", "-o", tmp_path / "deep/out", tmp_path / "uart.bin")
    assert (tmp_path / "deep/out/x.gcda").exists() and not (tmp_path / "deep/x.gcda").exists()
