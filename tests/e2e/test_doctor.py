"""`gcdafs doctor`: its verdicts against real mounts, and its forecasts against real dumps."""

import json
import os
import random
from pathlib import Path

import pytest

from installing import AS_NOBODY, NOBODY, WITHOUT_SYS_ADMIN, isolated, private_devices, public_directory
from support import CLANG, COVERAGE, GCC, GCDAFS, PGO, SAMPLES, gcdafs, gcdafs_json, run

USABLE = private_devices("666")
HELPER = '"$(command -v fusermount3)"'
NOT_SETUID = f"install -m 755 {HELPER} /dev/helper; mount --bind /dev/helper {HELPER}"
NOSUID = f"mount --bind -o nosuid {HELPER} {HELPER}"
NO_PATH = ("env", "PATH=/nowhere")


def checks(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def test_a_fit_machine(mounts, tmp_path):
    assert "both work here" in gcdafs("doctor", env={"TMPDIR": tmp_path}).stdout
    assert checks(gcdafs("doctor", "--json"))["trial mount"]["verdict"] == "ok"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("setup, user, failing, remedy", [
    (private_devices(None), ("env", "container=podman"), "device", "--device /dev/fuse"),
    (private_devices("600"), AS_NOBODY, "device", "chmod 666 /dev/fuse"),
    (USABLE, ("env", "container=podman", *WITHOUT_SYS_ADMIN), "permission", "--cap-add SYS_ADMIN"),
    (USABLE, ("env", "container=podman", *AS_NOBODY, "--no-new-privs"), "permission", "no-new-priv"),
    (f"{USABLE}; {NOT_SETUID}", AS_NOBODY, "fusermount3", "chmod u+s"),
    (f"{USABLE}; {NOSUID}", AS_NOBODY, "fusermount3", "remount,suid"),
], ids=["no device", "closed device", "no capability", "no new privileges", "not setuid", "nosuid"])
def test_names_what_stops_a_mount(as_root, prefix, setup, user, failing, remedy):
    command = (*isolated(setup), *user, prefix / "bin/gcdafs")
    found = checks(run(*command, "doctor", "--json", status=1))
    assert [name for name in found if found[name]["verdict"] == "failed"] == [failing]
    text = run(*command, "doctor", status=1).stdout
    assert remedy in text and "'gcdafs run DIR -- COMMAND' needs none" in text
    with public_directory() as directory:
        directory.chmod(0o777)
        assert remedy in run(*command, "mount", directory / "prof", status=1).stderr


def test_the_trial_mount_finds_what_no_check_foresees(as_root):
    wrong_device = isolated(f"{private_devices(None)}; ln /dev/null /dev/fuse")
    result = run(*wrong_device, GCDAFS, "doctor", "--json", status=1)
    assert "Invalid argument" in checks(result)["trial mount"]["finding"] and result.stderr == ""


def test_a_missing_helper(as_root, prefix):
    result = run(*isolated(USABLE), *AS_NOBODY, *NO_PATH, prefix / "bin/gcdafs", "doctor", status=1)
    assert "install the package fuse3" in result.stdout


@pytest.mark.parametrize("line, allowed", [("#user_allow_other", False), (" user_allow_other ", True)])
def test_user_allow_other(as_root, prefix, line, allowed):
    setup = f"{USABLE}; echo '{line}' >/dev/conf; mount --bind /dev/conf /etc/fuse.conf"
    user = (*isolated(setup), *AS_NOBODY)
    found = checks(run(*user, prefix / "bin/gcdafs", "doctor", "--json"))
    assert found["trial mount"]["verdict"] == "ok"
    assert found["user_allow_other"]["verdict"] == ("ok" if allowed else "note")
    with public_directory() as directory:
        os.chown(directory, NOBODY, NOBODY)
        result = run(*user, "sh", "-c", '"$0" mount --allow-other "$1" && "$0" unmount "$1"',
                     prefix / "bin/gcdafs", directory, status=0 if allowed else 1)
        assert allowed or found["user_allow_other"]["remedy"] in result.stderr


def forecast(report):
    return {Path(directory, name) for directory, entry in report["directories"].items()
            for name in entry["files"]}


def check_forecast(program, root, **env):
    report = gcdafs_json("doctor", program.path, env=env, cwd=root)
    program.run(env=env, cwd=root)
    written = set(root.rglob("*.gcda"))
    assert written and forecast(report) == written
    for path in written:
        path.unlink()
    return report


def test_names_the_compiler_and_foresees_the_dumps(compiler, tmp_path):
    build = tmp_path / "a é"
    build.mkdir()
    # Its constant ends in "@", and lies right before the next object's path.
    (build / "first.c").write_text("double first(double x) { return x * 10.0; }\n")
    program = compiler.build(build, "first.c", "branches.c", link=["-s"])
    report = check_forecast(program, tmp_path)
    name, = report["compilers"]
    assert name.startswith(f"{'clang' if compiler.is_clang else 'GCC'} {compiler.major}.")
    assert report["objects"] == 2 and not report["static"]
    check_forecast(program, tmp_path, GCOV_PREFIX=tmp_path / "prof")
    check_forecast(program, tmp_path, GCOV_PREFIX="relative/", GCOV_PREFIX_STRIP=2)
    check_forecast(program, tmp_path, GCOV_PREFIX=tmp_path / "prof", GCOV_PREFIX_STRIP=99)
    check_forecast(program, tmp_path, GCOV_PREFIX_STRIP=2)


@pytest.mark.parametrize("flags, advice", [
    (("-static",), "static"), (("-static-pie",), "static"), (("-no-pie", "-flto"), "To collect"),
    (("-fprofile-dir=relative",), "is relative")])
def test_other_ways_to_build(tmp_path, flags, advice):
    program = GCC.build(tmp_path, "branches.c", flags=(*PGO, *flags))
    assert advice in " ".join(check_forecast(program, tmp_path)["advice"])


def test_a_shared_library(each_runtime, tmp_path):
    library = each_runtime.build(tmp_path, "branches.c", flags=(*COVERAGE, "-fPIC"), link=["-shared"])
    report = gcdafs_json("doctor", library.path)
    assert forecast(report) == {tmp_path / "branches.gcda"} and not report["static"]


def test_says_what_lies_at_the_destination(program, mount):
    def doctor(status):
        return gcdafs("doctor", program.path, env={"GCOV_PREFIX": mount}, status=status).stdout

    assert doctor(0).split()[-2:] == ["mount", str(program.gcda(mount))]
    mount.kill()
    assert "dead mount" in doctor(1)
    mount.start().unmount()
    assert "not mounted" in doctor(0)


def test_programs_that_write_no_gcda(tmp_path):
    assert "not instrumented" in gcdafs("doctor", GCDAFS, status=1).stdout
    program = CLANG.build(tmp_path, "branches.c", flags=["-fprofile-instr-generate"])
    assert ".profraw" in gcdafs("doctor", program.path).stdout


@pytest.mark.parametrize("flags", [("-pg",), ("-pg", "-static"), ("-pg", *COVERAGE)], ids=" ".join)
def test_a_program_with_pg(tmp_path, flags):
    program = GCC.build(tmp_path, "branches.c", flags=flags, link=["-s"])
    report = gcdafs_json("doctor", program.path)
    assert report["pg"] and report["instrumented"] == ("--coverage" in flags)
    assert "GMON_OUT_PREFIX" in " ".join(report["advice"])
    assert "gmon.out" in gcdafs("doctor", program.path).stdout
    other = GCC.build(tmp_path, "branches.c", flags=(*flags[1:], *COVERAGE))
    assert not gcdafs_json("doctor", other.path)["pg"]


@pytest.mark.parametrize("machine", ["powerpc", "s390x"])
def test_a_big_endian_program(machine, tmp_path):
    report = gcdafs_json("doctor", SAMPLES / "big-endian" / machine, env={"GCOV_PREFIX": tmp_path})
    assert report["big_endian"] and report["compilers"] == ["GCC 12.2"]
    assert forecast(report) == {tmp_path / "src/sample/bare.gcda"}


@pytest.mark.parametrize("word, name", [(b"R704", "4.7"), (b"*804", "4.8"), (b"*306", "6.3"),
                                        (b"*57A", "7.5"), (b"*58A", "8.5"), (b"*403", "3.4")])
def test_an_old_program(compilers, tmp_path, word, name):
    """Up to GCC 11, the record of an object starts alike."""
    program = compilers["gcc-11"].build(tmp_path, "branches.c")
    program.run()
    version = program.gcda("/").read_bytes()[4:8]
    program.path.write_bytes(program.path.read_bytes().replace(version, word))
    report = gcdafs_json("doctor", program.path)
    assert report["compilers"] == [f"GCC {name}"] and forecast(report) == {program.gcda("/")}
    assert report["unknown_version"] or name != "3.4"


def test_refuses_what_is_no_binary(program, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(program.path.read_bytes()[:5000])
    for path, cause in [("missing", "No such file"), ("pipe", "not a file"), ("empty", "not an ELF"),
                        ("build/branches.c", "script"), ("build/branches.o", "not linked"),
                        ("cut", "cut short")]:
        assert cause in gcdafs("doctor", tmp_path / path, status=1).stderr


def test_a_damaged_binary_gets_an_answer(program):
    whole = program.path.read_bytes()
    chance = random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole)
        for _ in range(40):  # in the section table
            damaged[-chance.randrange(1, 2000)] = chance.choice([0, 1, 4, 0x7F, 0xFF])
        program.path.write_bytes(damaged)
        assert gcdafs("doctor", program.path, status=None).returncode in (0, 1)
