"""Shards that meet in an object store add up to what one machine would have collected."""

import importlib.util
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from s3 import WEED, s3_server
from sftp import sftp_server
from sharding import ODD, collect
from skipping import require
from support import GCDAFS, environment, gcdafs, gcdafs_json, parallel, profiles, run


@pytest.fixture(autouse=True)
def rclone(tmp_path, monkeypatch):
    require(shutil.which("rclone"), "rclone")
    (tmp_path / "rclone.conf").touch()
    monkeypatch.setenv("RCLONE_CONFIG", str(tmp_path / "rclone.conf"))


@pytest.fixture
def s3(tmp_path, monkeypatch):
    require(WEED.exists(), "SeaweedFS, which `tools/dev test` installs with micromamba")
    with s3_server(tmp_path / "s3") as settings:
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        yield "s3:shards/run-1"


def kill_a_push(directory, remote):
    """Slows the upload down, and kills gcdafs and rclone once it has begun."""
    slow = environment({"RCLONE_BWLIMIT": "100B", "RCLONE_LOG_LEVEL": "INFO", "RCLONE_STATS": "50ms"})
    with subprocess.Popen([GCDAFS, "push", directory, remote], env=slow, stderr=subprocess.PIPE,
                          text=True, start_new_session=True) as push:
        assert any("Transferring" in line for line in push.stderr)
        os.killpg(push.pid, signal.SIGKILL)


def test_eight_machines_over_s3_equal_one(s3, program, tmp_path):
    single, total = tmp_path / "single", tmp_path / "total"
    machines = [tmp_path / f"machine-{number}" for number in range(8)]

    def work(machine, rounds):
        program.run(rounds, into=single)
        return collect(machine, program, rounds, label=f"test-{rounds % 3}")

    parallel(lambda number: gcdafs("push", work(machines[number], 10 + number), s3), range(8))
    assert gcdafs_json("pull", total, s3)["new"] == 8
    assert profiles(total) == profiles(single) != {}

    first, second = machines[:2]
    kill_a_push(work(first, 100), s3)
    assert gcdafs_json("pull", total, s3).items() >= {"shards": 8, "new": 0}.items()

    for machine in (first, second, first):
        gcdafs("pull", machine, s3)
        gcdafs("push", work(machine, 1000), s3)
    for directory in (total, second):
        assert gcdafs_json("pull", directory, s3)["shards"] == 8
        assert profiles(directory) == profiles(single)


def test_a_killed_push_spares_the_shard_on_a_disk(program, tmp_path):
    machine, remote = collect(tmp_path / "machine", program, 2), tmp_path / "remote"
    gcdafs("push", machine, remote)
    kill_a_push(collect(machine, program, 20), remote)
    gcdafs("pull", tmp_path / "total", remote)
    assert program.lines(tmp_path / "total")[ODD] == 1


@pytest.mark.parametrize("kind", ["rclone", "asyncssh"])
def test_pushing_again_over_sftp_replaces_the_shard(program, tmp_path, kind):
    require(importlib.util.find_spec("asyncssh"), "python3-asyncssh")
    machine, total = tmp_path / "machine", tmp_path / "total"
    with sftp_server(tmp_path / "server", kind) as env:
        for rounds in (2, 20):
            result = gcdafs("push", collect(machine, program, rounds), "sftp:run", env=env)
            assert result.stderr == ""
        gcdafs("pull", total, "sftp:run", env=env)
    assert len(os.listdir(tmp_path / "server/root/run")) == 1
    assert program.lines(total)[ODD] == 11


def test_a_push_that_must_delete_the_old_shard_leaves_no_gap(program, tmp_path):
    machine, remote = collect(tmp_path / "machine", program, 2), tmp_path / "remote"
    shard = gcdafs_json("push", machine, remote)["shard"]
    # This rclone cannot rename onto a file, and is cut short once it has deleted the old shard.
    (tmp_path / "rclone").write_text(f"""#!/bin/bash
        [[ $* == *--no-check-dest* ]] && exit 1
        [[ ${{!#}} == "{shard}" ]] && rm "{shard}" && exit 1
        exec {shutil.which("rclone")} "$@"
    """)
    (tmp_path / "rclone").chmod(0o755)
    gcdafs("push", collect(machine, program, 20), remote, status=1,
           env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    gcdafs("pull", tmp_path / "total", remote)
    assert program.lines(tmp_path / "total")[ODD] == 11
    gcdafs("push", collect(machine, program, 200), remote)
    gcdafs("pull", tmp_path / "anew", remote)
    assert program.lines(tmp_path / "anew")[ODD] == 111


def test_a_push_after_a_reset_is_a_new_shard(mount, program, tmp_path):
    remote = "-odd; $(name)"
    for rounds in (2, 20):
        mount.command("reset")
        program.run(rounds, into=mount)
        mount.command("push", "--", remote, cwd=tmp_path)
    assert "--revive" in mount.command("pull", tmp_path / remote).stderr
    assert program.lines(mount)[ODD] == 10
    gcdafs("pull", tmp_path / "total", tmp_path / remote)
    assert program.lines(tmp_path / "total")[ODD] == 11


def test_a_damaged_shard_is_named_and_the_others_count(program, tmp_path):
    remote, scratch = tmp_path / "remote", tmp_path / "scratch"
    scratch.mkdir()
    shard = gcdafs_json("push", collect(tmp_path / "machine", program, 2), remote)["shard"]
    (remote / "0.gcdafs").write_bytes(Path(shard).read_bytes()[:-9])
    (remote / "README").write_text("not a shard")
    result = gcdafs("pull", tmp_path / "total", remote, status=1, env={"TMPDIR": scratch})
    assert f"{remote}/0.gcdafs" in result.stderr and "README" not in result.stderr
    assert program.lines(tmp_path / "total")[ODD] == 1
    assert list(scratch.iterdir()) == []


def test_what_stops_a_pull_is_named(tmp_path):
    total = tmp_path / "total"
    assert "holds no shards" in gcdafs("pull", total, tmp_path, status=1).stderr
    assert "'rclone lsjson' failed" in gcdafs("pull", total, "unknown:x", status=1).stderr
    assert "cannot run rclone" in run(GCDAFS, "pull", total, tmp_path, status=1,
                                      env={"PATH": tmp_path}).stderr
    assert not total.exists()
