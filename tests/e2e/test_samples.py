"""Seconds and calls of -pg programs by function and line, with gprof and addr2line as oracles."""

import collections
import os
import random
import re
import shutil
import struct

import pytest

from installing import Project
from offline import build, for_cxx
from running import shell_under_run, summary, under_run
from support import CLANG, GCC, gcdafs, gcdafs_json, run

WORK = """#include <stdlib.h>
volatile long sink;
static long mix(long x) {
    for (int i = 0; i < 20; i++)
        x = x * 6364136223846793005 + (x >> 7);
    return x;
}
__attribute__((noinline)) long fib(int n) { return n < 2 ? n : sink + fib(n - 1) * fib(n - 2); }
__attribute__((noinline)) void spin(long n) {
    for (long i = 0; i < n; i++)
        sink += mix(i);
}
__attribute__((noinline)) void rare(void) { sink--; }
int main(int argc, char **argv) {
    spin(atol(argv[1]));
    sink = fib(10);
    if (argc > 2) rare();
    return 0;
}
"""
HEAD = struct.Struct("=20sxQQI")  # up to the number of bins
BINS = HEAD.size + 20


def sampled(directory, *flags, source=WORK, compiler=GCC, name="work.c"):
    return build(directory, {name: source}, compiler, ("-g", "-pg", *flags))


def profile_of(program, samples_at, *arguments):
    """A real run's file, in which the bin at each address has `samples_at(address)`."""
    program.run(*arguments or [1], cwd=program.directory)
    path = program.directory / "gmon.out"
    image = bytearray(path.read_bytes())
    _, low, high, bins = HEAD.unpack_from(image)
    starts = [low + index * ((high - low) // 2) // bins * 2 for index in range(bins)]
    struct.pack_into(f"={bins}H", image, BINS, *map(samples_at, starts))
    path.write_bytes(image)
    return path


def extents(program):
    """{function: the range of its addresses}"""
    rows = [row.split() for row in run("nm", "-S", program.path).stdout.splitlines()]
    return {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
            for row in rows if len(row) == 4 and row[2] in "tTW"}


def within(program, **samples):
    """For profile_of: so many samples in one bin, well inside each of these functions."""
    places = {extents(program)[name][8]: count for name, count in samples.items()}
    taken = set()

    def samples_at(address):
        reached = [place for place in places if place <= address and place not in taken]
        taken.update(reached)
        return sum(places[place] for place in reached)

    return samples_at


def shown(profile, *options):
    return gcdafs_json("show", profile, "--top", 10000, *options)["samples"]


def calls(profile):
    return {row["function"]: row["calls"] for row in shown(profile)["functions"] if row["calls"]}


def changes(*arguments):
    answer = gcdafs_json("diff", *arguments, status=1)
    return answer, {row["function"]: row for row in answer["samples"]["functions"]["top"]}


@pytest.mark.parametrize("compiler, flags", [(GCC, ["-O0"]), (GCC, ["-O2", "-no-pie"]), (CLANG, ["-O1"])],
                         ids=["gcc", "gcc-fixed", "clang"])
def test_functions_have_the_seconds_and_calls_of_gprof(compiler, flags, tmp_path):
    program = sampled(tmp_path, *flags, compiler=compiler)
    own = [extents(program)[name] for name in ("fib", "spin", "rare", "main")]
    dice = random.Random(1)
    path = profile_of(program, lambda at: dice.randrange(50) * any(at in span for span in own), 77, 1)
    rows = [row.split() for row in run("gprof", "-b", "-p", program.path, path).stdout.splitlines()[5:]]
    ours = {row["function"]: row for row in shown(path, "--binary", program.path)["functions"]}
    assert len(rows) >= 4 and set(ours) == {row[-1] for row in rows}
    for row in rows:
        assert ours[row[-1]]["seconds"] == pytest.approx(float(row[2]), rel=0.005, abs=0.01)
        assert ours[row[-1]]["calls"] == (int(row[3]) if len(row) == 7 else None)
    assert (ours["fib"]["calls"], ours["fib"]["recursive_calls"], ours["fib"]["line"]) == (1, 176, 8)


def test_lines_have_the_seconds_of_their_addresses(tmp_path):
    program = sampled(tmp_path, "-O2")
    code = [*extents(program)["spin"], *extents(program)["fib"]]
    path = profile_of(program, lambda at: 4)  # one for each byte
    places = run("addr2line", "-e", program.path, *map(hex, code)).stdout
    expected = collections.Counter(map(int, re.findall(r"work\.c:(\d+)", places)))
    lines = {row["line"]: row["seconds"] * 100 for row in shown(path, "--binary", program.path)["lines"]
             if row["function"] in ("spin", "fib")}
    assert set(lines) == set(expected) >= {5, 8, 11}
    for line in (4, 5, 10, 11):  # The padding after a function counts for its last line.
        assert lines[line] == pytest.approx(expected[line], abs=2)


def test_time_in_a_system_header_counts_for_the_line_that_calls_it(tmp_path):
    source = """#include <algorithm>
namespace shop { int stock[999];
__attribute__((noinline)) long count(int wanted) {
    return std::count(stock, stock + wanted, 7);
} }
int main(int argc, char **) { return shop::count(argc) > 0; }
void dropped() { shop::count(3); }
"""
    program = sampled(tmp_path, "-O2", "-ffunction-sections", "-Wl,--gc-sections", source=source,
                      compiler=for_cxx(GCC), name="shop.cc")
    code = extents(program)["_ZN4shop5countEi"]
    tables = shown(profile_of(program, lambda at: at in code), "--binary", program.path)
    assert (tables["functions"][0]["function"], tables["lines"][0]["line"]) == ("shop::count(int)", 4)
    assert {os.path.basename(row["source"]) for row in tables["lines"]} == {"shop.cc"}


def test_diff_tells_inlined_from_not_run_and_chance_from_change(tmp_path):
    a, b = sampled(tmp_path / "a", "-O1", "-fno-inline"), sampled(tmp_path / "b", "-O3")
    body = run("addr2line", "-fe", b.path, *map(hex, extents(b)["spin"])).stdout.split("\n")[::2]
    copy = [at for at, name in zip(extents(b)["spin"], body) if name == "mix"]
    inside = [at for at in copy if at + 4 in copy][:4]  # One bin starts at one of these.
    in_fib = within(b, fib=110)
    files = (profile_of(a, within(a, mix=400, fib=100), 5, 1),
             profile_of(b, lambda at: in_fib(at) + 100 * (at in inside), 5))
    answer, rows = changes(*files, "--binary", a.path, "--binary", b.path)
    assert (rows["mix"]["seconds_a"], rows["mix"]["seconds_b"]) == pytest.approx((4, 1))
    assert (rows["mix"]["state_b"], rows["mix"]["inlined_into_b"], rows["mix"]["calls_a"]) == ("inlined", "spin", 5)
    assert rows["mix"]["remarks"] == ["inlined in B"] and "spin" not in rows
    assert rows["rare"]["remarks"] == ["did not run in B"]
    assert rows["fib"]["remarks"] == ["within error"]
    assert rows["fib"]["seconds_error"] == pytest.approx(2 * 210 ** 0.5 / 100, rel=1e-4)
    assert answer["samples"]["time_overlap"] == pytest.approx(100 / 500 + 100 / 210, rel=1e-4)
    assert answer["overlap"] == pytest.approx(2 / 3, rel=1e-4)  # of the calls, without those of `mix`

    run("strip", "--strip-debug", b.path)
    _, rows = changes(*files, "--binary", a.path, "--binary", b.path)
    assert "inlined or not run in B" in rows["mix"]["remarks"] and rows["spin"]["seconds_b"] == pytest.approx(1)


def test_files_without_their_program_are_compared_by_address(tmp_path):
    program = sampled(tmp_path, "-O0")
    shutil.move(profile_of(program, within(program, spin=50)), tmp_path / "gmon.1")
    path = profile_of(program, within(program, fib=50))
    assert changes(tmp_path / "gmon.1", path)[0]["overlap"] == 0
    result = gcdafs("show", path)
    assert "0.50 seconds" in result.stdout and "give its program with --binary" in result.stderr
    other = sampled(tmp_path / "other", "-O3")
    assert "is the program that wrote" in gcdafs("show", path, "--binary", other.path, status=1).stderr


def test_run_collects_processes_that_share_a_directory(tmp_path):
    program, prof = sampled(tmp_path, "-O0"), tmp_path / "prof"
    result = shell_under_run(prof, 'for n in $(seq 20); do GCDAFS_LABEL=odd$((n % 2)) ./work $n & done; wait; '
                                   'gprof -b -p work | grep -q " fib$"; rm work', cwd=tmp_path)
    assert summary(result) == (20, 1, 0, 0) and not program.path.exists()
    gcdafs("export", "-o", tmp_path / "shard.gcdafs", prof)
    for profile in (prof, tmp_path / "shard.gcdafs"):
        assert calls(profile) == {"mix": 210, "fib": 20, "spin": 20}
    assert {row["label"]: row["count"] for row in gcdafs_json("which", prof, "mix")["labels"]} == {
        "odd0": 110, "odd1": 100}


def test_the_file_that_a_run_leaves_in_the_directory_does_not_count_twice(tmp_path):
    sampled(tmp_path, "-O0")
    under_run(".", "./work", 7, cwd=tmp_path)
    assert (tmp_path / "gmon.out").exists() and shown(tmp_path)["calls"] == 7 + 2
    assert calls(tmp_path / "work.samples")["mix"] == 7  # The program has the usual name.


def test_import_keeps_the_names_of_a_plain_file(tmp_path):
    program = sampled(tmp_path / "build", "-O0")
    path = profile_of(program, within(program, spin=50), 3)
    expected = shown(path, "--binary", program.path)["lines"]
    gcdafs("import", tmp_path / "prof", program.directory, "--binary", program.path)
    program.path.unlink()
    assert shown(tmp_path / "prof")["lines"] == expected != []


def test_run_on_a_mount_takes_each_process_once(mount, tmp_path):
    program = sampled(tmp_path / "build", "-O0")
    for env in ({}, {"GMON_OUT_PREFIX": mount / "gmon"}):
        under_run(mount, program.path, 3, env=env, cwd=program.directory, options=["--strict"])
    assert calls(mount)["mix"] == 6


@pytest.mark.parametrize("end, flags, cause", [("_exit(0)", [], "ended by _exit"),
                                               ("return 0", ["-static"], "statically linked")])
def test_run_names_a_process_whose_samples_it_lacks(end, flags, cause, tmp_path):
    program = sampled(tmp_path, *flags, source=f"#include <unistd.h>\nint main(void) {{ {end}; }}")
    result = under_run(tmp_path / "prof", program.path, cwd=tmp_path, options=["--strict"], status=None)
    assert result.returncode != 0 and cause in result.stderr


def test_a_program_that_is_replaced_while_it_runs_gets_no_wrong_names(tmp_path):
    source = WORK.replace("    return 0;", '    return system("mv work old; cp other/work work");')
    sampled(tmp_path, "-O0", source=source)
    sampled(tmp_path / "other", "-O0", source=source.replace("mix", "max"))
    under_run("prof", "./work", 3, cwd=tmp_path)
    assert not shown(tmp_path / "prof")["programs"][0]["has_names"]
    assert "mix" in [row["function"] for row in shown(tmp_path / "prof", "--binary", tmp_path / "old")["functions"]]


@pytest.mark.parametrize("way", ["run", "mount"])
def test_two_builds_of_one_size_never_add_up(way, mounts, tmp_path):
    prof = mounts().start() if way == "mount" else tmp_path / "prof"
    sizes = set()
    for label, depth in (("old", "fib(10)"), ("new", "fib(11)")):
        program = sampled(tmp_path / "build", "-O0", source=WORK.replace("fib(10)", depth))
        sizes.add(extents(program)["main"])
        if way == "mount":
            program.run(4, label=label, env={"GMON_OUT_PREFIX": prof / "gmon"})
        else:
            under_run(prof, program.path, 4, options=["--label", label], cwd=tmp_path)
    gcdafs("set", prof, "rebuild=add")
    assert len(sizes) == 1 and calls(prof)["mix"] == 4
    assert "leaves out 1 run of another build" in gcdafs("show", prof).stderr
    recursion = [next(row["recursive_calls"] for row in shown(prof / ".labels" / label)["functions"]
                      if row["function"] == "fib") for label in ("old", "new")]
    assert recursion == [176, 286]
    assert gcdafs("stale", prof).stdout == ""
    for label in ("old", "new"):
        gcdafs("merge", "-o", tmp_path / label, prof / ".labels" / label)
    refusal = gcdafs("merge", "-o", tmp_path / "both", tmp_path / "old", tmp_path / "new", status=1).stderr
    assert "cannot be added" in refusal and "carry" not in refusal


def test_which_tells_sources_of_one_name_apart(tmp_path):
    for name, rounds in (("one", 3), ("two", 5)):
        program = sampled(tmp_path / name, "-O0")
        run("strip", "-o", tmp_path / f"{name}.stripped", program.path)
        under_run(tmp_path / "prof", tmp_path / f"{name}.stripped", rounds, cwd=tmp_path)
    question = (tmp_path / "prof", "mix", "--binary", tmp_path / "one/work", "--binary", tmp_path / "two/work")
    assert gcdafs_json("which", *question)["labels"][0]["count"] == 8
    assert gcdafs_json("which", *question, "--file", "two/work.c")["labels"][0]["count"] == 5
    assert "give more of its path" in gcdafs("which", *question, "--file", "work.c", status=1).stderr


def test_a_report_of_samples_is_no_coverage(tmp_path):
    program = sampled(tmp_path, "-O0")
    path = profile_of(program, within(program, spin=50))
    for options in ([], ["--lcov", tmp_path / "out"], ["--html", tmp_path / "out", "--fail-under", 1]):
        assert "tell no coverage" in gcdafs("report", path, "--binary", program.path, *options, status=1).stderr
    assert not (tmp_path / "out").exists()


def test_the_page_of_the_manual(tmp_path, prefix):
    outputs = [Project(tmp_path / str(number), prefix, "primes").follow(title, "sampling.md").stdout
               for number, title in enumerate(["Finding where the time goes", "Compare two builds",
                                               "Compare kinds of work", "Files that you already have"])]
    assert "primes.c:" in outputs[0] and (tmp_path / "0/time/index.html").exists()
    assert re.search(r"999998 .*inlined in B +primes.c:7 +is_prime", outputs[1])
    assert re.search(r"999998 +large\n.* 998 +small\n", outputs[2])
    assert re.search(r" 2996 +primes.c:7 +is_prime", outputs[3])
