"""Reading, taking and keeping snapshots."""

import itertools
import os
import shutil

import gcda
from measure import SCALE, compare, cost
from support import GCC, PGO, Mount, dump, gcdafs_json, run, sample
from workloads import object_source, small_objects


def reading(work, snapshot, plain, read, **target):
    """`read(view)` returns what it found, which must be the same in `snapshot()` and `plain`."""
    found = set()

    def timed(view):
        return cost(lambda: found.add(read(view)))

    row = compare(work, "plain directory", lambda: timed(snapshot()), lambda: timed(plain), **target)
    assert len(found) == 1
    return row


def gcov_reading(scratch):
    workload = small_objects()
    build = workload.command[0].parent
    with Mount(scratch / "gcov").start() as mount:
        workload.repeat(2, into=mount, count=4)
        snapshot = mount.snapshot("trained") / build.relative_to("/")
        plain = shutil.copytree(snapshot, scratch / "gcov-plain")
        names = [path.name for path in plain.glob("*.gcda")]

        def read(view):
            text = run(*GCC.gcov, "-t", *(view / name for name in names), cwd=build).stdout
            assert "        4:" in text
            return text

        def unread():
            return mount.snapshot(f"unread-{next(numbers)}") / build.relative_to("/")

        numbers, work = itertools.count(), f"gcov reading {len(names)} objects of a snapshot"
        yield reading(work, lambda: snapshot, plain, read, at_most=1.1)
        yield reading(work + ", for the first time", unread, plain, read)


def compiler_reading(scratch, objects=20):
    build = scratch / "build"
    build.mkdir()
    names = [f"object{number}.c" for number in range(objects)]
    for number, name in enumerate(names):
        (build / name).write_text(object_source(number, 6, 4))
    (build / "main.c").write_text("int entry0(int); int main(void) { entry0(1); }\n")
    with Mount(scratch / "pgo").start() as mount:
        GCC.build(build, "main.c", *names, flags=(*PGO, f"-fprofile-dir={mount}")).run()
        snapshot = mount.snapshot("trained")
        plain = shutil.copytree(snapshot, scratch / "pgo-plain")

        def read(view):
            run(GCC.cc, "-O2", f"-fprofile-use={view}", "-Werror=missing-profile", "-c", *names,
                cwd=build)
            return (build / "object0.o").read_bytes()

        return reading(f"`-fprofile-use` reading {objects} objects of a snapshot", lambda: snapshot,
                       plain, read, at_most=1.1)


def distinct_objects(directory, count):
    """Each has a stamp of its own, so that the store cannot share them."""
    image = sample("run-a")
    files = {f"{number % 100}/{number}.gcda": image[:8] + number.to_bytes(4, "little") + image[12:]
             for number in range(count)}
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return files


def taking(scratch):
    files = distinct_objects(scratch / "many-plain", 20_000 * SCALE)
    changed = list(files)[::101][:len(files) // 100]
    shutil.copytree(scratch / "many-plain", scratch / "many")
    taken = []
    with Mount(scratch / "many", patience=3600).start() as mount:
        mount.snapshot("first")

        def snapshot():
            for name in changed:
                dump(mount / name, files[name])
            taken.append(mount / ".snapshots" / f"round-{len(taken)}")
            return cost(taken[-1].mkdir)

        def copy():
            shutil.rmtree(scratch / "copy", ignore_errors=True)
            result = cost(lambda: run("cp", "-a", scratch / "many-plain", scratch / "copy"))
            os.sync()  # or the next snapshot's fsync would pay for this copy
            return result

        row = compare(f"snapshot of {len(files):,} objects, 1% changed", "`cp -a`", snapshot, copy,
                      faster=20)
        for number, view in enumerate(taken):
            assert gcda.read(view / changed[-1]).runs == number + 2
            assert (view / "1/1.gcda").read_bytes() == files["1/1.gcda"]
    return row


def store_with_snapshots(mount, count):
    files = distinct_objects(mount.path, 400)
    names = list(files)
    mount.start()
    for number in range(count):
        name = names[number % len(names)]
        dump(mount / name, files[name])
        (mount / ".snapshots" / f"number-{number}").mkdir()
    mount.unmount()


def mounting(scratch):
    count = 1000 * SCALE

    def start(mount):
        result = cost(lambda: mount.command("mount"))
        mount.watch().unmount()
        return result

    with Mount(scratch / "old", patience=3600) as old, Mount(scratch / "young") as young:
        store_with_snapshots(old, count)
        store_with_snapshots(young, 1)
        row = compare(f"mounting a store with {count:,} snapshots", "the same with 1",
                      lambda: start(old), lambda: start(young), at_most=1.5)
        assert f"number-{count - 1}" in str(gcdafs_json("snapshots", old))
    return row


def rows(scratch):
    yield from gcov_reading(scratch)
    for measure in (compiler_reading, taking, mounting):
        yield measure(scratch)
