"""Stored data lasts."""

import json

import pytest

from stores import STORES, contents, files_below
from support import gcdafs, run


@pytest.fixture(params=sorted(path.name for path in STORES.glob("*.tar.xz")))
def expected(request, tmp_path):
    run("tar", "-xf", STORES / request.param, "--no-same-owner", "-C", tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def test_a_released_store_opens_whole(expected, mounts, tmp_path):
    assert list(tmp_path.glob("prof/.gcdafs/journal-*"))
    mount = mounts("prof").start()
    assert mount.started.stderr == ""
    found = contents(mount)
    assert found["files"] == expected["files"] and found["log"] == expected["log"]
    for scope in ("all", "globs"):
        assert found["settings"][scope].items() >= expected["settings"][scope].items()
    mount.command("verify")
    mount.unmount()
    assert files_below(mount.start().path) == expected["files"]["."]


def test_a_released_archive_imports_whole(expected, mounts, tmp_path):
    gcdafs("import", tmp_path / "new", tmp_path / "shard.gcdafs")
    new, old = mounts("new").start(), mounts("prof").start() / ".snapshots/first"
    for below in (".labels", ".builds"):
        assert files_below(new / below) == files_below(old / below) != {}
