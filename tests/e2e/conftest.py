"""Fixtures for tests on real mounts with real compilers."""

import os
import shutil
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("support", "hardship", "gcda")

from installing import public_directory, stage
from skipping import require
from support import CLANG, COMPILERS, GCC, GCCS, Mount


@pytest.fixture(autouse=True)
def clean_environment(tmp_path_factory, monkeypatch):
    """Hides the user's gcov settings, and fails a test in which any sanitizer reported."""
    for name in ("GCOV_PREFIX", "GCOV_PREFIX_STRIP", "GCDAFS_LABEL", "CCACHE_DISABLE"):
        monkeypatch.delenv(name, raising=False)
    logs = tmp_path_factory.mktemp("sanitizer")
    # Beside ASan, GCC's UBSan ignores log_path, so it aborts and ASan logs that.
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={logs}/report:handle_abort=1")
    monkeypatch.setenv("UBSAN_OPTIONS", f"log_path={logs}/report:halt_on_error=1:abort_on_error=1")
    monkeypatch.setenv("TSAN_OPTIONS", f"log_path={logs}/report")
    monkeypatch.setenv("G_DEBUG", "fatal-criticals")
    monkeypatch.setenv("G_SLICE", "always-malloc")
    yield
    reports = "".join(report.read_text() for report in logs.iterdir())
    if reports:
        pytest.fail(reports, pytrace=False)


@pytest.fixture
def mounts(tmp_path, clean_environment):
    """Makes Mounts that are not started yet: `mounts("name").start("--policy", "peak")`."""
    require(os.access("/dev/fuse", os.R_OK | os.W_OK) and shutil.which("fusermount3"),
            "fusermount3 and access to /dev/fuse")
    with ExitStack() as stack:
        yield lambda name="prof": stack.enter_context(Mount(tmp_path / name))


@pytest.fixture
def mount(mounts):
    """A running mount with default settings."""
    return mounts().start()


def installed(compiler):
    require(shutil.which(compiler.cc), f"{compiler}, which `tools/dev test` installs")
    return compiler


@pytest.fixture(params=COMPILERS, ids=str)
def compiler(request):
    """Each compiler in turn."""
    return installed(request.param)


@pytest.fixture(params=GCCS, ids=str)
def each_gcc(request):
    return installed(request.param)


@pytest.fixture(params=[GCC, CLANG], ids=str)
def each_runtime(request):
    """One GCC and one clang."""
    return installed(request.param)


@pytest.fixture
def compilers():
    """All compilers at once, by name: `compilers["gcc-11"]`."""
    return {compiler.name: installed(compiler) for compiler in COMPILERS}


@pytest.fixture
def program(tmp_path):
    """branches.c, built by GCC for coverage in a directory of its own."""
    return installed(GCC).build(tmp_path / "build", "branches.c")


@pytest.fixture
def as_root():
    """For tests that change users or make mount namespaces."""
    require(os.geteuid() == 0, "root")


@pytest.fixture(scope="session")
def prefix():
    """Where `meson install` has put a copy of the build under test, which any user can run."""
    with public_directory() as directory:
        yield stage(directory)
