"""Installed copies of gcdafs, the recipes of the manual, and machines that lack things."""

import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from manual import DOCS, sections
from support import GCDAFS, PROGRAMS, TESTS, run

SOURCE = TESTS.parent
BUILD = GCDAFS.parent.parent
BUILD_FILES = {"make": "Makefile", "cmake": "CMakeLists.txt", "meson": "meson.build",
               "automake": "Makefile.am"}

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
WITHOUT_SYS_ADMIN = ("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin")


def configured_prefix():
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(option["value"] for option in options if option["name"] == "prefix")


def stage(directory):
    """Installs the build under test below `directory`, and returns its prefix there."""
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", directory)
    return directory / configured_prefix().lstrip("/")


def private_devices(fuse_mode):
    """Shell lines for `isolated` that make a new /dev, with no FUSE device if the mode is None."""
    fuse = f"mknod -m {fuse_mode} /dev/fuse c 10 229" if fuse_mode else ":"
    return f"mount -t tmpfs -o mode=755 dev /dev; mknod -m 666 /dev/null c 1 3; {fuse}"


def isolated(setup):
    """The start of a command line that runs in a mount namespace of its own, after `setup`."""
    return ("unshare", "--mount", "sh", "-ec", setup + '\nexec "$@"', "sh")


@contextmanager
def public_directory():
    """A temporary directory that other users can reach, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="gcdafs-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


def recipe_blocks(title, page):
    """The code blocks under a heading of a page in docs/, each with its language.

    The page's own title gives the blocks that it starts with.
    """
    blocks, = (blocks for heading, blocks in sections(DOCS / page) if heading == title)
    return blocks


def recipe(title, page):
    """The code under a heading, by language. Blocks of one language are joined."""
    blocks = recipe_blocks(title, page)
    return {language: "".join(code for other, code in blocks if other == language) for language, _ in blocks}


def job_script(title, name, page):
    """The commands of one job in a section's GitHub Actions or GitLab CI file."""
    pipeline = yaml.safe_load(recipe(title, page)["yaml"])
    job = pipeline.get("jobs", pipeline)[name]
    return "".join(job.get("script") or [step.get("run", "") for step in job["steps"]])


class Project:
    """A copy of a directory in tests/programs, and a shell that finds the gcdafs installed under `prefix`."""

    def __init__(self, path, prefix, name="calc"):
        self.path = Path(shutil.copytree(PROGRAMS / name, path, dirs_exist_ok=True))
        self.prefix = prefix
        if name == "calc":
            (self.path / "Makefile").write_text(recipe("make", "per-test.md")["make"])

    def __truediv__(self, name):
        return self.path / name

    def commit(self):
        """Makes a git repository of it, in which $BASE is this commit."""
        self.shell("git init; git add .; git -c user.name=x -c user.email=x@example.org commit -m Start; git tag base")

    def shell(self, script, wrapper=(), env=None, **options):
        env = {"PATH": f"{self.prefix}/bin:{os.environ['PATH']}", "CCACHE_DIR": self / "ccache", "BASE": "base",
               **(env or {})}
        unmount = "trap 'fusermount3 -uqz prof 2>/dev/null || :' EXIT\n"
        return run(*wrapper, "sh", "-ec", unmount + script, cwd=self.path, env=env, **options)

    def follow(self, title, page, **options):
        """Writes the build file that stands under a heading, if any, and runs the `sh` blocks there."""
        blocks = recipe(title, page)
        for language in blocks.keys() & BUILD_FILES.keys():
            (self / BUILD_FILES[language]).write_text(blocks[language])
        return self.shell(blocks["sh"], **options)
