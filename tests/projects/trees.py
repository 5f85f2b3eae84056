"""The projects' instrumented build trees. They are built once, cached, and used through overlayfs."""

import hashlib
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from sources import ROOT, source
from support import COVERAGE, GCC, TESTS, run

HERE = Path(__file__).resolve().parent
# Programs hold the paths of their profiles. So trees appear at a fixed place, and at one that
# other users can reach, unlike the cache.
STAGE = Path("/run/gcdafs-projects")
TREE = STAGE / "tree"
RECORDS = STAGE / "records"
PACKAGING = STAGE / "packaging"


@contextmanager
def mounted(directory, *arguments):
    run("mount", *arguments, directory)
    try:
        yield directory
    finally:
        run("umount", "--lazy", directory)


@contextmanager
def staged(scratch, *arguments):
    """Makes `scratch` appear as STAGE, and mounts TREE in it with the arguments given."""
    assert not STAGE.is_mount(), f"another run uses {STAGE}; if none does, unmount it with -R"
    STAGE.mkdir(exist_ok=True)
    scratch.chmod(0o755)
    with mounted(STAGE, "--bind", scratch):
        TREE.mkdir()
        PACKAGING.symlink_to(TESTS.parent / "tools/packaging")
        with mounted(TREE, *arguments):
            yield
    STAGE.rmdir()


def compile_tree(project):
    witness = TREE / "witness.o"
    run(GCC.cc, "-O2", "-fPIC", "-fvisibility=hidden", f'-DRECORDS="{RECORDS}"', "-c",
        HERE / "witness.c", "-o", witness)
    run(HERE / project / "build", cwd=TREE, env={
        "CC": GCC.cc, "CXX": GCC.cc.replace("gcc", "g++"), "MAKEFLAGS": f"-j{os.cpu_count()}",
        "COVERAGE": " ".join(COVERAGE), "PACKAGING": PACKAGING,
        "LINK_COVERAGE": f"--coverage -Wl,{witness},--wrap=__gcov_init,--wrap=getenv"})
    for profile in TREE.rglob("*.gcda"):
        profile.unlink()


def built(project, scratch):
    """A project's tree in the cache. It is built again when its recipe has changed."""
    tree = ROOT / "trees" / project
    stamp = tree / "recipe.sha256"
    recipe = [HERE / "witness.c", HERE / project / "build", *(HERE / project).glob("*.cmake")]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, recipe))).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(source(project), tree, symlinks=True)
        with staged(scratch, "--bind", tree):
            compile_tree(project)
        stamp.write_text(digest)
    return tree


def overlaid(tree, scratch):
    """A context in which TREE is a fresh, writable copy of a built tree."""
    for name in ("upper", "work"):
        (scratch / name).mkdir()
    return staged(scratch, "-t", "overlay", "overlay", "-o",
                  f"lowerdir={tree},upperdir={scratch}/upper,workdir={scratch}/work")
