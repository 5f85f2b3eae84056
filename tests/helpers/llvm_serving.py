"""Builds requests.c, a server with a library, and checks what `flush` takes from such a server."""

from llvm import raw_files
from serving import serving
from support import PROGRAMS, gcdafs, gcdafs_json, run

# Has the program $1 work five times, and then sends it the signal $2.
KILL = """mkfifo in out; "$1" <>in >out & exec 4<out; read -r _ <&4
          echo 5 >in; read -r _ <&4; kill -"$2" $!; wait"""


def build_requests(llvm, directory, *flags):
    source = PROGRAMS / "requests.c"
    library = llvm.build(directory / "library.so", *flags, "-shared", "-fPIC", "-DLIBRARY", source=source)
    return llvm.build(directory / "requests", *flags, "-s", "-Wl,--no-as-needed", library, source=source)


def calls_by_label(directory, function="work"):
    return {row["label"]: row["count"] for row in gcdafs_json("which", directory, function)["labels"]}


def flush_between_workloads(llvm, program, directory):
    """Gives the labels a, b and c. With the rest of the run they must add up to a run without gcdafs."""
    prof, workloads = directory / "prof", {"a": 2, "b": 40, "c": 600}
    with serving(prof, program, options=["--strict"], cwd=directory) as service:
        for label, requests in workloads.items():
            service.serve(requests)
            assert gcdafs("flush", prof, "--as", label).stdout == "flushed 1 process\n"
        service.serve(1)
        assert service.finish()[0] == 0
    run(program, input="2\n40\n600\n1\n", env={"LLVM_PROFILE_FILE": directory / "plain/%m.profraw"})
    assert llvm.text(*raw_files(prof / directory.relative_to("/"))) == llvm.text(*raw_files(directory / "plain"))
    return prof, workloads | {"default": 1}
