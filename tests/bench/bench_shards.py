"""The memory that pulling 1,000 shards takes, beside that of the merged result and of one shard,
and the memory that importing one large archive takes."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

import archive
import gcda
from measure import SCALE, Row, peak_megabytes
from support import GCC, GCDAFS, TESTS, gcdafs

SHARDS, OBJECTS, FUNCTIONS = 1000 * SCALE, 20, 20


def build_program(directory):
    directory.mkdir()
    names = [[f"f{number}_{index}" for index in range(FUNCTIONS)] for number in range(OBJECTS)]
    for number, functions in enumerate(names):
        (directory / f"object{number}.c").write_text("".join(
            f"int {name}(int x) {{ int sum = 0; while (x--) sum += x % 3 ? x : -1; return sum; }}\n"
            for name in functions))
    every = sum(names, [])
    (directory / "main.c").write_text(
        "".join(f"int {name}(int);\n" for name in every)
        + "int main(int argc, char **argv) {" + "".join(f"{name}(200);" for name in every) + "}\n")
    return GCC.build(directory, *sorted(directory.glob("*.c")))


def peak_megabytes_of(*arguments):
    """Of gcdafs alone. Its resource usage would include rclone, so /proc is read before it ends.

    It prints last, and a full pipe holds it there.
    """
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with subprocess.Popen([GCDAFS, *arguments], stdout=writer) as process, open(reader) as output:
        os.close(writer)
        while "pipe_write" not in Path(f"/proc/{process.pid}/wchan").read_text():
            assert process.poll() is None
            time.sleep(0.05)
        peak = peak_megabytes([process.pid])
        output.read()
        assert process.wait() == 0
    return peak


def export_shard(build, scratch, number, compiled_apart):
    """One run of the program. Compiling it again would change only the stamps."""
    plain = scratch / "plain"
    plain.mkdir(exist_ok=True)
    for path in build.glob("*.gc??") if compiled_apart or number == 0 else ():
        image = path.read_bytes()
        (plain / path.name).write_bytes(image[:8] + number.to_bytes(4, "little") + image[12:])
    gcdafs("export", plain, "--as", f"job-{number}", "-o", scratch / f"remote/{number}.gcdafs")


def pull_row(build, scratch, compiled_apart):
    remote, total = scratch / "remote", scratch / "total"
    remote.mkdir(parents=True)
    for number in range(SHARDS):
        export_shard(build, scratch, number, compiled_apart)
    pulling = peak_megabytes_of("pull", total, remote)
    assert gcda.read(total / "main.gcda").runs == SHARDS
    one_shard = peak_megabytes_of("import", scratch / "one", remote / "0.gcdafs")
    merged = peak_megabytes_of("status", total)
    return Row(f"memory to pull {SHARDS:,} shards, {'each its own' if compiled_apart else 'of one'} build",
               "`status` of the result + `import` of one", f"{pulling:.1f} MB",
               f"{merged:.1f} + {one_shard:.1f} MB", f"{pulling / (merged + one_shard):.2f}x",
               "at most 1x", pulling <= merged + one_shard)


def large_archive_row(scratch):
    """Its 1,000 notes files are padded with what compresses only to half."""
    plain, shard = scratch / "plain", scratch / "large.gcdafs"
    plain.mkdir(parents=True)
    samples = TESTS / "samples/gcc12/coverage"
    for number in range(1000):
        (plain / f"{number}.gcda").write_bytes((samples / "run-a.gcda").read_bytes())
        (plain / f"{number}.gcno").write_bytes(archive.padded_notes(
            (samples / "sample.gcno").read_bytes(), os.urandom(100_000).hex().encode()))
    gcdafs("export", plain, "-o", shard)
    peak, size = peak_megabytes_of("import", scratch / "total", shard), shard.stat().st_size / 1e6
    assert (scratch / "total/999.gcno").read_bytes() == (plain / "999.gcno").read_bytes()
    return Row("memory to import one large archive", "its size", f"{peak:.1f} MB", f"{size:.1f} MB",
               f"{peak / size:.2f}x", "at most 0.5x", peak <= size / 2)


def rows(scratch):
    program = build_program(scratch / "build")
    program.run()
    for compiled_apart in (False, True):
        yield pull_row(program.directory, scratch / str(compiled_apart), compiled_apart)
    yield large_archive_row(scratch / "large")
