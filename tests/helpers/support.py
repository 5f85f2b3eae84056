"""Runs gcdafs, mounts it, and builds and runs instrumented programs."""

import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
PROGRAMS = TESTS / "programs"
SAMPLES = TESTS / "samples"
GCDAFS = Path(os.environ.get("GCDAFS", TESTS.parent / "build/tools/gcdafs")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gcdafs"

COVERAGE = ("-O0", "--coverage")
PGO = ("-O2", "-fprofile-generate")


def environment(additions):
    return os.environ | {name: str(value) for name, value in additions.items()}


def run(*command, status=0, env=None, **options):
    """Runs a command with `env` added, and checks its exit status unless `status` is None."""
    command = [word if isinstance(word, bytes) else str(word) for word in command]
    result = subprocess.run(command, env=environment(env or {}), capture_output=True, text=True,
                            errors="surrogateescape", **options)
    assert status in (None, result.returncode), (
        f"{command} exited with {result.returncode}\n{result.stdout}{result.stderr}")
    return result


def gcdafs(*arguments, **options):
    return run(GCDAFS, *arguments, **options)


def gcdafs_json(*arguments, **options):
    return json.loads(gcdafs(*arguments, "--json", **options).stdout)


def parallel(function, items, jobs=8):
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(function, items))


def eventually(condition):
    """The daemon acts on its own clock, which gives no event to wait for."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def profiles(view, suffix=".gcda"):
    """The bytes of each profile file in a view or a plain directory, by relative path."""
    root = Path(view)
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*" + suffix)}


def sample(name, case="gcc12/coverage"):
    return (SAMPLES / case / f"{name}.gcda").read_bytes()


def run_all(commands, jobs, **options):
    """Runs many command lines of plain words, `jobs` at a time. They must leave stderr empty."""
    lines = "".join(" ".join(map(str, command)) + "\n" for command in commands)
    assert run("xargs", "-P", jobs, "-L", 1, "env", input=lines, **options).stderr == ""


def lcov_report(directory, *options):
    """What lcov captures in a directory: {source: sorted records}."""
    trace = run("lcov", "-q", "-c", "-d", directory, "--rc", "lcov_branch_coverage=1", *options,
                "-o", "-").stdout
    report = {}
    for record in trace.splitlines():
        if record.startswith("SF:"):
            records = report.setdefault(record[3:], [])
        elif record.startswith(("DA:", "FN:", "FNDA:", "BRDA:")):
            records.append(record)
    return {source: sorted(records) for source, records in report.items()}


def gcovr_report(directory, root, *options):
    """What gcovr finds in a directory for the sources below `root`: {source: lines}."""
    result = run("gcovr", "--json", "-r", root, *options, directory)
    return {file["file"]: file["lines"] for file in json.loads(result.stdout)["files"]}


def dump(path, image):
    """Writes `image` with the open flags of a compiler's runtime."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0) as file:
        file.write(image)


@dataclass(frozen=True)
class Compiler:
    name: str
    cc: str
    gcov: tuple

    def __str__(self):
        return self.name

    @property
    def is_clang(self):
        return self.name.startswith("clang")

    @property
    def major(self):
        return int(self.name.split("-")[1])

    @property
    def has_histogram(self):
        """Its summaries then depend on the order of runs."""
        return not self.is_clang and self.major < 9

    def annotate(self, profile, cwd):
        """What gcov prints for a .gcda file, sources included."""
        if self.is_clang or self.major >= 9:
            return run(*self.gcov, "-t", profile, cwd=cwd)
        with tempfile.TemporaryDirectory() as scratch:  # It can only write files where it runs.
            for source in Path(cwd).glob("*.[ch]"):
                shutil.copy2(source, scratch)
            result = run(*self.gcov, Path(cwd) / profile, cwd=scratch)
            result.stdout = "".join(path.read_text() for path in Path(scratch).glob("*.gcov"))
        return result

    def build(self, directory, *sources, flags=COVERAGE, link=(), name=None):
        """Compiles each source to an object in `directory` and links them.

        A source that `directory` lacks is copied there, from tests/programs if it is relative.
        """
        directory.mkdir(parents=True, exist_ok=True)
        names = [Path(source).name for source in sources]
        for source, local in zip(sources, names):
            if not (directory / local).exists():
                shutil.copy2(PROGRAMS / source, directory)
        objects = [Path(local).with_suffix(".o") for local in names]
        path = directory / (name or objects[0].stem)
        run(self.cc, *flags, "-c", *names, cwd=directory)
        run(self.cc, *flags, *objects, *link, "-o", path, cwd=directory)
        return Program(self, path, objects[0].stem)


@dataclass(frozen=True)
class Program:
    compiler: Compiler
    path: Path
    stem: str  # of its first source

    @property
    def directory(self):
        return self.path.parent

    def run(self, *arguments, into=None, label=None, env=None, **options):
        """Runs the program with its profiles sent below `into`. It must leave stderr empty."""
        env = dict(env or {})
        if into is not None:
            env["GCOV_PREFIX"] = os.fspath(into)
        if label is not None:
            env["GCDAFS_LABEL"] = label
        result = run(self.path, *arguments, env=env, **options)
        assert result.stderr == ""
        return result

    def gcda(self, view, stem=None):
        """Where `run(into=view)` puts an object's profile."""
        return Path(view) / self.directory.relative_to("/") / f"{stem or self.stem}.gcda"

    def use_flags(self, view):
        """The flags that compile with what `run(into=view)` left, and that fail without it."""
        if self.compiler.major >= 9:
            return f"-fprofile-use={view}", "-Werror", "-Wmissing-profile"
        assert self.gcda(view).exists()
        return f"-fprofile-use={self.gcda(view).parent}", "-Werror"

    def lines(self, view, stem=None):
        """What gcov makes of an object in `view`: {source line, stripped: count}."""
        result = self.compiler.annotate(self.gcda(view, stem), self.directory)
        assert "mismatch" not in result.stderr
        rows = [[cell.strip() for cell in row.split(":", 2)] for row in result.stdout.splitlines()]
        return {row[2]: 0 if row[0] == "#####" else int(row[0].rstrip("*"))
                for row in rows if len(row) == 3 and row[0] != "-" and row[1].isdigit()}


def conda_gcc(major):
    prefix = CACHE / f"gcc-{major}/bin/{os.uname().machine}-conda-linux-gnu-"
    return Compiler(f"gcc-{major}", f"{prefix}gcc", (f"{prefix}gcov",))


GCC = Compiler("gcc-12", "gcc-12", ("gcov-12",))
CLANG = Compiler("clang-19", "clang-19", ("llvm-cov-19", "gcov"))
CONDA_GCCS = [conda_gcc(major) for major in
              ((7, 8, 9, 10, 13, 14, 15, 16) if os.environ.get("GCDAFS_COMPILERS") == "all"
               else (7, 16))]
GCCS = sorted([Compiler("gcc-11", "gcc-11", ("gcov-11",)), GCC, *CONDA_GCCS],
              key=lambda compiler: compiler.major)
COMPILERS = [*GCCS, Compiler("clang-14", "clang-14", ("llvm-cov-14", "gcov")), CLANG]


class Mount(os.PathLike):
    """A profile directory and its daemon. Use it as a path, and in a `with` to clean up."""

    # A caller of a hung daemon cannot be killed, so the watchdog is a process of its own. It
    # fires after `patience` seconds, or as soon as the test process is gone.
    WATCHDOG = 'read -rt "$1"; kill -KILL "$2"; fusermount3 -uz "$3"'

    def __init__(self, path, patience=120):
        self.path = Path(path)
        self.patience = patience
        self.pid = None

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def __truediv__(self, name):
        return self.path / name

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        try:
            if self.pid and not self._has_ended(0):
                self.unmount()
        finally:
            if self.pid:
                self.kill()
            run("fusermount3", "-uz", self.path, status=None)

    def start(self, *arguments, **options):
        """Runs `gcdafs mount`, whose result is kept in `started`."""
        self.started = gcdafs("mount", self.path, *arguments, timeout=self.patience, **options)
        return self.watch()

    def watch(self):
        """Takes charge of the daemon that serves the directory, however it was started."""
        status = self.status()
        self.pid = status["pid"]
        self._processes = [os.pidfd_open(status[key]) for key in ("pid", "worker_pid")]
        self._watchdog = subprocess.Popen(
            ["bash", "-c", self.WATCHDOG, "watchdog", str(self.patience), str(self.pid), self.path],
            stdin=subprocess.PIPE, start_new_session=True)
        return self

    def command(self, name, *arguments, **options):
        return gcdafs(name, self.path, *arguments, **options)

    def json(self, name, *arguments, **options):
        return gcdafs_json(name, self.path, *arguments, **options)

    def status(self):
        return self.json("status", timeout=self.patience)

    def snapshot(self, name):
        self.command("snapshot", name)
        return self.path / ".snapshots" / name

    def content_id(self, snapshot):
        return next(row["content_id"] for row in self.json("snapshots") if row["name"] == snapshot)

    def unmount(self):
        self.command("unmount")
        self.wait()

    def kill(self, number=signal.SIGKILL):
        """Signals the daemon and waits for its end. SIGKILL leaves a dead mount, as a crash does."""
        if not self._has_ended(0):
            signal.pidfd_send_signal(self._processes[0], number)
        self.wait()

    def wait(self):
        assert self._has_ended(self.patience), "the daemon did not end"
        self._watchdog.kill()
        self._watchdog.communicate()
        for process in self._processes:
            os.close(process)
        self.pid = None

    def _has_ended(self, timeout):
        return all(select.select([process], [], [], timeout)[0] for process in self._processes)
