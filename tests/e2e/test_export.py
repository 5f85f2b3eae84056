"""Archives hold all of a profile and nothing unsound; plain exports suit the compiler."""

import os
import zlib

import pytest

import archive
from llvm import IR, LLVM_19
from sharding import ODD, collect, export
from support import GCC, PGO, PROGRAMS, TESTS, gcdafs, gcdafs_json, profiles, run


@pytest.fixture
def labelled(mount, program):
    program.run(10, into=mount, label="small")
    program.run(1000, "word", into=mount, label="large")
    return mount


def test_an_archive_is_a_profile_like_its_directory(labelled, program, tmp_path):
    labelled.command("set", "policy=balanced")
    shard = export(labelled, tmp_path / "any-name")
    for key in ("labels", "hottest_functions"):
        assert gcdafs_json("show", shard)[key] == labelled.json("show")[key]
    gcdafs("diff", shard, labelled)
    gcdafs("check", shard)
    assert gcdafs("which", shard, "on_word").stdout == labelled.command("which", "on_word").stdout
    files = export(shard, f"{tmp_path}/files/")
    for suffix in (".gcda", ".gcno"):
        assert profiles(files, suffix) == profiles(labelled, suffix) != {}
    gcdafs("merge", "-o", tmp_path / "merged", "--policy", "sum", shard)
    assert program.lines(tmp_path / "merged")[ODD] == 505


def test_unchanged_counts_export_to_the_same_bytes(labelled, tmp_path):
    first = export(labelled, tmp_path / "first").read_bytes()
    assert export(labelled.snapshot("s"), tmp_path / "snapshot").read_bytes() == first
    labelled.unmount()
    assert export(labelled, tmp_path / "at-rest").read_bytes() == first
    assert export(tmp_path / "first", tmp_path / "again").read_bytes() == first


@pytest.mark.parametrize("out", ["one.gcdafs", "one/"])
def test_one_label_of_one_snapshot(labelled, program, tmp_path, out):
    labelled.snapshot("s")
    program.run(10, into=labelled, label="small")
    export(f"{labelled}@s", f"{tmp_path}/{out}", "--label", "small")
    gcdafs("import", tmp_path / "all", tmp_path / out)
    assert program.lines(tmp_path / "all").items() >= {ODD: 5, "on_word();": 0}.items()
    refused = gcdafs("export", labelled, "--label", "none", "-o", f"{tmp_path}/{out}", status=1)
    assert "'none'" in refused.stderr


@pytest.mark.parametrize("in_place", [False, True], ids=["prefix", "build-tree"])
def test_flat_names_are_what_profile_use_asks_for(tmp_path, in_place):
    program = GCC.build(tmp_path / "build", "branches.c", flags=PGO)
    if in_place:
        trained = program.directory
        gcdafs("run", trained, "--", program.path, 100)
    else:
        trained = collect(tmp_path / "prof", program, 100)
    flat = export(trained, f"{tmp_path}/flat/", "--names", "flat")
    run(GCC.cc, "-O2", f"-fprofile-use={flat}", "-Werror=missing-profile", "-c", "branches.c",
        cwd=program.directory)
    tree = export(flat, f"{tmp_path}/tree/", "--names", "tree")
    assert program.gcda(tree).read_bytes() == next(iter(profiles(flat).values()))


@pytest.mark.parametrize("trained_with_it", [True, False])
def test_flat_names_follow_the_prefix_path(tmp_path, trained_with_it):
    def compile_in(tree, *flags):
        (tree / "obj").mkdir(parents=True)
        for source, text, target in (("a.c", "int f(void); int main(void) { return f(); }", "obj/a.o"),
                                     ("b.c", "int f(void) { return 0; }", "b.o")):
            (tree / source).write_text(text)
            run(GCC.cc, "-O2", *flags, "-c", source, "-o", target, cwd=tree)

    one, other = tmp_path / "one", tmp_path / "other"
    flags = (f"-fprofile-prefix-path={one}", f"-fprofile-dir={tmp_path}/prof") if trained_with_it else ()
    compile_in(one, *PGO, *flags)
    run(GCC.cc, *PGO, "obj/a.o", "b.o", cwd=one)
    gcdafs("run", tmp_path / "prof", "--", one / "a.out")
    flat = ("export", "prof", "-o", "flat/", "--names", "flat")
    if not trained_with_it:
        assert "outside" in gcdafs(*flat, "--prefix-path", "other", cwd=tmp_path, status=1).stderr
    gcdafs(*flat, *(() if trained_with_it else ("--prefix-path", "one/")), cwd=tmp_path)
    assert profiles(tmp_path / "flat").keys() == {"obj#a.gcda", "b.gcda"}
    compile_in(other, f"-fprofile-use={tmp_path}/flat", f"-fprofile-prefix-path={other}", "-Werror=missing-profile")


def test_a_failed_export_leaves_the_old_archive(program, tmp_path):
    program.run(10, into=tmp_path / "plain")
    (tmp_path / "out").mkdir()
    shard = export(tmp_path / "plain", tmp_path / "out/shard.gcdafs")
    before = shard.read_bytes()
    os.truncate(program.gcda(tmp_path / "plain"), 30)
    assert "cut short" in gcdafs("export", tmp_path / "plain", "-o", shard, status=1).stderr
    assert [path.read_bytes() for path in shard.parent.iterdir()] == [before]


@pytest.mark.parametrize("scratch", [".", "missing"])
def test_a_record_that_takes_many_reads_comes_back_whole(tmp_path, scratch):
    (tmp_path / "plain").mkdir()
    samples = TESTS / "samples/gcc12/coverage"
    files = {"x.gcda": (samples / "run-a.gcda").read_bytes(),
             "x.gcno": archive.padded_notes((samples / "sample.gcno").read_bytes(),
                                            os.urandom(300_000).hex().encode())}
    for name, content in files.items():
        (tmp_path / "plain" / name).write_bytes(content)
    gcdafs("import", tmp_path / "total", tmp_path / "plain", env={"TMPDIR": tmp_path / scratch})
    shard = export(tmp_path / "total", tmp_path / "shard.gcdafs")
    export(shard, f"{tmp_path}/shown/")
    assert {path.name: path.read_bytes() for path in tmp_path.glob("shown/*")} == files


def unsound_archives(good):
    """(what the message must name, archive). A sound object comes before each bad one."""
    head, notes, (kind, content) = archive.records(good)
    sound = [head, notes, (kind, archive.renamed(content, b"!.gcda"))]

    def at(path):
        return archive.assemble([*sound, (kind, archive.renamed(content, path))])

    yield "not a gcdafs archive", b""
    yield "cut short", good[:-1]
    yield "checksum", good[:100] + bytes([good[100] ^ 1]) + good[101:]
    yield "newer gcdafs", archive.assemble(sound, version=archive.FORMAT + 1)
    yield "past the limit", archive.assemble(sound, claimed_size=1 << 40)
    yield "decompressed", archive.assemble(sound, claimed_size=5)
    for parts in (sound, [(head[0], os.urandom(200_000))]):  # A long stream is read in pieces.
        for pack in (lambda plain: zlib.compress(plain)[:-1], lambda plain: zlib.compress(plain[1:]),
                     lambda plain: zlib.compress(plain + b"!")):
            yield "decompressed", archive.assemble(parts, pack=pack)
    yield "records are malformed", archive.assemble(sound, pack=lambda plain: b"")
    yield "out of order", archive.assemble(sound[1:])
    yield "repeated", at(b"!.gcda")
    for path in (b"../x.gcda", b"a/../../x.gcda", b"/x.gcda", b".gcdafs/x.gcda", b"x.c",
                 b"x" * 2000 + b".gcda"):
        yield "not a path", at(path)
    yield "lacks its notes", archive.assemble([head, (kind, content)])
    other_notes = (notes[0], notes[1].replace(b"on_odd", b"on_add"))
    yield "lacks its notes", archive.assemble([head, other_notes, (kind, content)])
    yield "no .gcno file", archive.assemble([head, (notes[0], b"text" * 10)])
    yield "is malformed", archive.assemble([*sound, (kind, content[:-1])])
    yield "malformed counts", archive.assemble([*sound, (kind, content[:-1] + b"\x80")])


def test_an_unsound_archive_is_named_and_adds_nothing(mount, program, tmp_path):
    program.run(10, into=tmp_path / "shard")
    (program.directory / "branches.o").unlink()  # Then the object's record ends with its counts.
    good = export(tmp_path / "shard", tmp_path / "good").read_bytes()
    bad = tmp_path / "bad.gcdafs"
    for cause, content in unsound_archives(good):
        bad.write_bytes(content)
        assert cause in mount.command("import", bad, status=1).stderr
        assert cause in gcdafs("show", bad, status=1).stderr
        assert list(mount.path.iterdir()) == []
    gcdafs("import", tmp_path / "new", bad, status=1)
    assert not (tmp_path / "new").exists()

    assert mount.json("import", bad, tmp_path / "good", status=1)["refused"] == 1
    assert program.lines(mount)[ODD] == 5
    assert list((mount / ".gcdafs").glob("import-*")) == []


def test_a_file_that_is_named_like_an_index_is_one(tmp_path):
    program = LLVM_19.build(tmp_path / "build", *IR, source=PROGRAMS / "workloads.c")
    gcdafs("run", "prof", "--", program, "a", 100, cwd=tmp_path)
    gcdafs("snapshot", tmp_path / "prof", "trained")
    gcdafs("export", "prof@trained", "-o", "program.profdata", cwd=tmp_path)
    assert (tmp_path / "program.profdata").read_bytes() == (tmp_path / "prof/default.profdata").read_bytes()
    assert "would pass for" in gcdafs("export", "prof", "-o", "x.profraw", cwd=tmp_path, status=2).stderr
