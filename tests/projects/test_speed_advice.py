"""The advice of `check` on Lua, judged by instruction counts, and the lines of docs/pgo.md for Rust."""

import re
from pathlib import Path

from installing import Project, stage
from lua import build_lua
from offline import follow_check
from support import CLANG, GCC, gcdafs, parallel, run

WORKLOADS = sorted((Path(__file__).parent / "workloads").glob("*.lua"))


def instructions(lua):
    def count(script):
        report = run("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null", lua, script)
        return int(re.search(r"I +refs: +([\d,]+)", report.stderr)[1].replace(",", ""))

    return dict(zip((script.stem for script in WORKLOADS), parallel(count, WORKLOADS, jobs=2)))


def with_and_without_advice(compiler, tmp_path, capsys):
    """The instructions of each workload without PGO, with plain PGO, and after following `check`."""
    top = tmp_path / "lua"
    profile = tmp_path / "prof" if compiler.is_clang else top
    use = [f"-fprofile-use={profile}"] if compiler.is_clang else ["-fprofile-use", "-Werror=missing-profile"]
    figures = {"no PGO": instructions(build_lua(compiler.cc, top, []))}

    lua = build_lua(compiler.cc, top, ["-fprofile-generate"])
    gcdafs("run", profile, "--", lua, "-v", cwd=top)  # as Lua's own `make test` does
    for script in WORKLOADS:
        gcdafs("run", profile, "--label", script.stem, "--", lua, script, cwd=top)
    figures["plain PGO"] = instructions(build_lua(compiler.cc, top, use))

    typed = follow_check(profile, cwd=tmp_path)
    figures["advised PGO"] = instructions(build_lua(compiler.cc, top, use))
    with capsys.disabled():
        print("", compiler, *typed, *(f"{name:12} {counts}" for name, counts in figures.items()), sep="\n")
    return figures.values()


def more_than(counts, others):
    return {workload for workload in counts if counts[workload] > others[workload]}


def test_with_gcc_no_workload_stays_slower_than_without_pgo(tmp_path, capsys):
    none, plain, advised = with_and_without_advice(GCC, tmp_path, capsys)
    assert more_than(plain, none), "plain PGO does no harm here, so this shows nothing"
    assert not more_than(advised, none)


def test_with_clang_the_short_workloads_gain_and_none_loses(tmp_path, capsys):
    none, plain, advised = with_and_without_advice(CLANG, tmp_path, capsys)
    assert not more_than(advised, none)
    assert more_than(advised, plain) <= {"long"}


def test_the_lines_for_rust(tmp_path):
    project = Project(tmp_path / "trainee", stage(tmp_path / "installed"), "trainee")
    assert "gcdafs set prof policy=balanced" in project.follow("Rust", "pgo.md").stdout
    drowned = (project / "target/release/program").read_bytes()
    project.shell('gcdafs set prof policy=balanced; RUSTFLAGS="-Cprofile-use=$PWD/prof/default.profdata" '
                  "cargo build --release")
    assert (project / "target/release/program").read_bytes() != drowned
