"""Taking and keeping snapshots."""

import shutil

import gcda
from measure import SCALE, compare, cost
from support import Mount, dump, gcdafs_json, run, sample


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
            return cost(lambda: run("cp", "-a", scratch / "many-plain", scratch / "copy"))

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
    yield taking(scratch)
    yield mounting(scratch)
