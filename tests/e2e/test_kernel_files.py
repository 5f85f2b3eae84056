"""The files of Linux's debugfs and of Zephyr, which have no summary and no end mark."""

import shutil
import struct

import pytest

import gcda
from support import CLANG, GCC, dump, gcdafs, gcdafs_json, run


def as_from_kernel(image, keeps_checksum=False):
    """The same counts as a kernel writes them, and the offset of its last function."""
    has_checksum = gcda.parse(image).major >= 12
    offset, unit = (16, 1) if has_checksum else (12, 4)
    out = image[:offset] if keeps_checksum else image[:12].ljust(offset, b"\0")
    while tag := struct.unpack_from("<I", image, offset)[0]:
        length = struct.unpack_from("<i", image, offset + 4)[0]
        payload = image[offset + 8:][:max(length, 0) * unit]
        offset += 8 + len(payload)
        if tag == gcda.FUNCTION:
            last = len(out)
        if tag not in (gcda.SUMMARY, gcda.PROGRAM_SUMMARY):
            out += struct.pack("<2I", tag, abs(length)) + payload.ljust(abs(length) * unit, b"\0")
    return out, last


def kernel_tree(compiler, tmp_path, **options):
    """A program, what gcov makes of one run, and that run in a tree like debugfs."""
    program = compiler.build(tmp_path / "build", "branches.c")
    program.run("5")
    lines = program.lines("/")
    image, _ = as_from_kernel(program.gcda("/").read_bytes(), **options)
    program.gcda("/").unlink()
    path = program.gcda(tmp_path / "debugfs")
    path.parent.mkdir(parents=True)
    path.write_bytes(image)
    path.with_suffix(".gcno").symlink_to(program.directory / "branches.gcno")
    return program, lines, tmp_path / "debugfs"


@pytest.mark.parametrize("keeps_checksum", [False, True], ids=["linux", "zephyr"])
def test_commands_read_them(compiler, tmp_path, keeps_checksum):
    program, lines, tree = kernel_tree(compiler, tmp_path, keeps_checksum=keeps_checksum)
    assert gcdafs_json("check", tree)["faults"] == 0
    assert gcdafs_json("show", tree)["functions_reached"] == 3
    gcdafs("merge", "-o", tmp_path / "twice", tree, tree)
    assert program.lines(tmp_path / "twice") == {line: 2 * count for line, count in lines.items()}
    gcdafs("import", tmp_path / "all", tree, "--label", "board")
    assert gcdafs_json("check", tmp_path / "all")["faults"] == 0
    gcdafs("export", tmp_path / "all", "-o", f"{tmp_path}/out/")
    assert program.lines(tmp_path / "out") == lines


def test_at_rest_and_copied_into_a_mount(each_runtime, mounts, tmp_path):
    program, lines, tree = kernel_tree(each_runtime, tmp_path)
    shutil.copytree(tree, tmp_path / "rest")
    at_rest, copied = mounts("rest").start(), mounts("copied").start()
    run("cp", "-r", f"{tree}/.", copied)
    for mount in (at_rest, copied):
        assert program.lines(mount) == lines
        mount.kill()
        mount.start().command("import", tree)
        assert program.lines(mount) == {line: 2 * count for line, count in lines.items()}
        assert mount.json("log", "--kind", "reject") == []


def test_a_cut_dump_does_not_pass_for_one(each_runtime, mount, tmp_path):
    program = each_runtime.build(tmp_path / "build", "branches.c")
    program.run("5")
    whole = program.gcda("/").read_bytes()
    cut = whole[:whole.rindex(struct.pack("<2I", gcda.FUNCTION, 3 if each_runtime is CLANG else 12))]
    program.gcda("/").write_bytes(cut)
    assert "cut short" in gcdafs("show", program.directory, status=1).stderr
    program.gcda(mount).parent.mkdir(parents=True)
    run("cp", program.gcda("/"), program.gcda(mount), status=1)
    dump(program.gcda(mount), cut)
    assert not program.gcda(mount).exists()


def test_what_only_notes_or_the_checksum_can_tell(tmp_path):
    program, _, tree = kernel_tree(CLANG, tmp_path / "clang")
    (program.directory / "branches.gcno").unlink()
    assert "needs its .gcno" in gcdafs("show", tree, status=1).stderr

    program = GCC.build(tmp_path / "gcc", "branches.c")
    program.run()
    image, last = as_from_kernel(program.gcda("/").read_bytes(), keeps_checksum=True)
    program.gcda("/").write_bytes(image[:last])
    assert f"cut short at byte {last}" in gcdafs("show", program.directory, status=1).stderr
