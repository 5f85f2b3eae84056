"""Stores of released formats, which every later version must open whole.

Run this file once for each new format, as `stores.py NUMBER`, and commit what it writes to
tests/stores. Never make an existing one again.
"""

import hashlib
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

from llvm import FRONT_END, IR, LLVM_19, RAW, train
from support import CLANG, GCC, PGO, TESTS, Mount, dump, gcdafs, sample

STORES = TESTS / "stores"


def keep_profile(work):
    """Copies the profile to where `pack_kept` finds it, without what a running daemon leaves."""
    shutil.copytree(work / "prof", work / "kept/prof", symlinks=True,
                    ignore=shutil.ignore_patterns("socket", "daemon.log"))


def pack_kept(work, name):
    with tarfile.open(STORES / f"{name}.tar.xz", "x:xz") as archive:
        archive.add(work / "kept", arcname=".")


def files_below(view):
    return {str(path.relative_to(view)): os.readlink(path) if path.is_symlink()
            else hashlib.sha256(path.read_bytes()).hexdigest()
            for path in sorted(view.rglob("*")) if path.is_symlink() or path.is_file()}


def contents(mount):
    """All that a user can read from a mount."""
    snapshots = sorted(set(os.listdir(mount / ".snapshots")) - {"latest"})
    views = [Path("."), *(Path(".snapshots", name) for name in snapshots)]
    return {
        "files": {str(view / below): files_below(mount / view / below)
                  for view in views for below in (".", ".labels", ".builds")},
        "settings": mount.json("set"),
        "log": [[line[key] for key in ("time", "kind", "command", "label", "objects")]
                for line in mount.json("log")],
    }


def fill(mount, work):
    """Uses every kind of entry, counter and change, and leaves the last of them in the journal."""
    mount.start("--set", "weight.b/c=3", "--set", "snapshot-every=0")
    mount.command("set", "--match", "pgo/*", "policy=peak")
    GCC.build(work / "gcc/idle", "branches.c")
    for flags, label in ((("-O0", "--coverage"), "a"), (("-O1", "--coverage"), "b/c")):
        GCC.build(work / "gcc", "branches.c", flags=flags).run(10, into=mount, label=label)
    edited = GCC.build(work / "edited", "branches.c")
    edited.run(0, into=mount, label="before the edit")
    with open(work / "edited/branches.c", "a") as source:
        source.write("int added(void) { return 1; }\n")
    GCC.build(work / "edited", "branches.c").run(3, into=mount, label="after the edit")
    CLANG.build(work / "clang", "branches.c").run(7, into=mount)
    GCC.build(work / "pgo", "workloads.c", flags=PGO).run("alpha", 50, into=mount / "pgo")
    GCC.build(work / "pg", "sampled.c", flags=["-pg"]).run(5, env={"GMON_OUT_PREFIX": mount / "gmon"})
    (work / "llvm").mkdir()
    source = Path(shutil.copy(RAW / "src/sample.c", work / "llvm"))
    for name, flags in (("covered", FRONT_END), ("trained", IR)):
        program = LLVM_19.build(work / "llvm" / name, *flags, source=source)
        train(program, mount / name / "%m.profraw", 3, 8, label="b/c")
    cases = ["gcc9/topn-overflow", "gcc10/topn-overflow", "gcc16/topn-overflow",
             "gcc16/conditions-paths"]
    for case in cases:
        dump(mount / f"{case.replace('/', '-')}.gcda", sample("run-a", case))
    (mount / "large").write_bytes(bytes(range(256)) * 600)
    os.utime(mount / "large", (10**9, 10**9))  # a time that tar keeps exactly
    (mount / "link").symlink_to("large")
    mount.snapshot("first")
    gcdafs("export", mount, "-o", work / "kept/shard.gcdafs")
    mount.command("reset", "--label", "a")
    mount.unmount()
    for name in ("gcc", "edited", "clang", "pgo", "pg", "llvm"):
        shutil.rmtree(work / name)
    mount.start().snapshot("second")
    for case in cases:
        dump(mount / f"{case.replace('/', '-')}.gcda", sample("run-b", case))
    (mount / "large").rename(mount / "moved")
    (mount / "small").write_text("only in the journal")
    mount.kill()


def make(number):
    work = Path("/tmp/gcdafs-store")  # stored with the notes, so it says nothing of this machine
    (work / "kept").mkdir(parents=True)
    try:
        with Mount(work / "prof") as mount:
            fill(mount, work)
        keep_profile(work)
        with Mount(work / "prof") as mount:
            expected = contents(mount.start())
        (work / "kept/expected.json").write_text(json.dumps(expected, indent=1))
        pack_kept(work, f"format-{number}")
    finally:
        shutil.rmtree(work)


if __name__ == "__main__":
    make(int(sys.argv[1]))
