"""clang's own instrumentation, with llvm-profdata as the oracle."""

import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from support import CACHE, SAMPLES, run

RAW = SAMPLES / "llvm"
IR = ("-O2", "-fprofile-generate")
FRONT_END = ("-O0", "-fprofile-instr-generate", "-fcoverage-mapping")


@dataclass(frozen=True)
class Llvm:
    major: int

    def __str__(self):
        return f"llvm-{self.major}"

    def tool(self, name):
        """Debian's, or else conda-forge's."""
        return (shutil.which(f"{name}-{self.major}") if self.major in (14, 19)
                else CACHE / f"clang-{self.major}/bin/{name}")

    def build(self, path, *flags, source=RAW / "src/sample.c"):
        path.parent.mkdir(parents=True, exist_ok=True)
        run(self.tool("clang"), *flags, source.name, "-o", path, cwd=source.parent)
        return path

    def merge(self, output, *inputs):
        run(self.tool("llvm-profdata"), "merge", "-j", 1, "-o", output, *inputs)
        return output

    def text(self, *inputs):
        """All counts and values of the merged files."""
        vtables = ["--keep-vtable-symbols"] if self.major >= 19 else []
        return run(self.tool("llvm-profdata"), "merge", "-j", 1, "--text", *vtables, *inputs).stdout

    def summary(self, index, *options):
        return run(self.tool("llvm-profdata"), "show", "--detailed-summary", *options, index).stdout

    def export(self, index, *programs):
        return run(self.tool("llvm-cov"), "export", f"-instr-profile={index}",
                   *[f"-object={program}" for program in programs]).stdout


LLVM_14, LLVM_19 = Llvm(14), Llvm(19)


def runs_of(case):
    return sorted((RAW / case).glob("run?.profraw"))


def raw_files(directory):
    return sorted(Path(directory).glob("*.profraw"))


def index_version(path):
    return struct.unpack_from("<I", Path(path).read_bytes(), 8)[0]


def train(program, pattern, *arguments, label=None, **options):
    """Runs a program once for each argument. It must leave stderr empty."""
    env = {"LLVM_PROFILE_FILE": pattern} | ({"GCDAFS_LABEL": label} if label else {})
    for argument in arguments:
        assert run(program, argument, env=env, **options).stderr == ""
