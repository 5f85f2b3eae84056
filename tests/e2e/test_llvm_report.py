"""`report` and `which` from coverage mappings, against `llvm-cov export`."""

import shutil
import struct

import pytest

from llvm import FRONT_END, IR, LLVM_14, LLVM_19, raw_files, train
from llvm_cov import check_conditions, exported, reported
from support import PROGRAMS, gcdafs, gcdafs_json, run


def build(llvm, directory, *flags):
    """Gives a program, and the library that it finds by its run path."""
    if not directory.exists():
        shutil.copytree(PROGRAMS / "mapped", directory)
    library = llvm.build(directory / "lib/libshapes.so", *FRONT_END, *flags, "-fPIC", "-shared",
                         source=directory / "library.cc")
    program = llvm.build(directory / "program", *FRONT_END, *flags, "-Wl,--no-as-needed,-rpath,$ORIGIN/lib",
                         "-Llib", "-lshapes", "-lstdc++", source=directory / "main.cc")
    return program, library


def unmapped(profile, *options):
    return gcdafs_json("report", profile, *options)["doubts"]["unmapped_programs"]


def labels_of(profile, *query):
    return {row["label"]: row["count"] for row in gcdafs_json("which", profile, *query)["labels"]}


@pytest.mark.parametrize("llvm, flags", [(LLVM_14, []), (LLVM_19, ["-fcoverage-mcdc"])], ids=["14", "19"])
def test_plain_files_give_the_counts_of_llvm_cov(llvm, flags, tmp_path):
    program, library = build(llvm, tmp_path / "source", *flags)
    runs = tmp_path / "runs"
    train(program, runs / "%p-%m.profraw", 1, 3, 7)
    index = llvm.merge(tmp_path / "theirs.profdata", *raw_files(runs))
    expected = exported(llvm, index, program, library)
    assert len(expected) == 3 and all(file["branches"] for file in expected.values())
    assert reported(runs, "--binary", program) == expected
    assert reported(index, "--binary", program, "--binary", library) == expected
    assert "give the program with --binary" in gcdafs("report", runs, status=1).stderr
    assert reported(runs, "--binary", library) == expected  # The program lies in the same tree.
    program.unlink()
    assert len(unmapped(runs, "--binary", library)) == len(unmapped(index, "--binary", library)) == 1


def test_the_conditions_that_are_covered_are_those_of_llvm_cov(tmp_path):
    check_conditions(LLVM_19, tmp_path, seed=0)


def test_labels_in_every_output(mount, tmp_path):
    binaries = build(LLVM_19, tmp_path / "source")
    for label, argument in {"one": 1, "three": 3, "seven": 7}.items():
        train(binaries[0], mount / "%m.profraw", argument, label=label)
    assert reported(mount) == exported(LLVM_19, mount / "default.profdata", *binaries)
    gcdafs("report", mount, "--per-label", "--lcov", tmp_path / "all.info", "--html", tmp_path / "html",
           "--cobertura", tmp_path / "all.xml", "--fail-under", 80)
    assert (tmp_path / "html/index.html").exists() and "shapes.h" in (tmp_path / "all.xml").read_text()
    sections = (tmp_path / "all.info").read_text().split("end_of_record\n")
    lines = {}
    for label in ("one", "three", "seven"):
        expected = exported(LLVM_19, mount / f".labels/{label}/default.profdata", *binaries)
        assert reported(mount, "--label", label) == reported(mount / f".labels/{label}") == expected
        lines[label] = expected[str(tmp_path / "source/shapes.h")]["lines"]
        [section] = [text for text in sections if f"TN:{label}\nSF:shapes.h" in text]
        assert [row for row in section.split() if row.startswith("DA:")] == [
            f"DA:{line},{count}" for line, count in lines[label].items()]
    for line in lines["one"]:
        assert labels_of(mount, f"shapes.h:{line}") == {
            label: counts[line] for label, counts in lines.items() if counts[line]}
    assert labels_of(mount, "main.cc:15") == {"seven": 1}
    assert labels_of(mount, "used_by_one", "--file", "shapes.h") == {"three": 1}
    assert labels_of(mount, "--file", "library.cc") == {"one": 1, "three": 1, "seven": 1}
    assert "no code at main.cc:18" in gcdafs("which", mount, "main.cc:18", status=1).stderr

    [header] = [file for file in gcdafs_json("report", mount)["files"] if file["file"] == "shapes.h"]
    assert [(f["name"], f["instances"], f["execution_count"]) for f in header["functions"]] == [
        ("larger", 2, 8), ("used_by_one(int)", 1, 1), ("used_by_none(int)", 1, 0)]


def test_programs_that_are_gone_are_named(mount, tmp_path):
    source = tmp_path / "source"
    program, library = build(LLVM_19, source)
    train(program, mount / "%m.profraw", 1)
    before = reported(mount)

    moved = library.rename(tmp_path / "moved.so")
    assert unmapped(mount) == [str(library)]
    gcdafs("report", mount, "--fail-under", 1, status=3)
    assert str(library) in gcdafs("which", mount, "main.cc:9", status=3).stderr
    assert reported(mount, "--binary", moved) == before

    program.unlink()
    assert unmapped(mount, "--binary", moved) == [str(program)]


def test_each_program_has_its_own_main(mount, tmp_path):
    for name in ("first", "second"):
        source = tmp_path / f"{name}.c"
        source.write_text(f"int {name}(void) {{ return 0; }}\nint main(void) {{ return {name}(); }}\n")
        train(LLVM_19.build(tmp_path / name, *FRONT_END, source=source), mount / "%m.profraw", 1, label=name)
    assert labels_of(mount, "second.c:2") == {"second": 1}


def test_a_program_without_counters_counts_as_missed(mount, tmp_path):
    """`cargo test` makes one of each main.rs that has no tests."""
    (tmp_path / "idle.c").write_text("static int unused(void) { return 1; }\n"
                                     "__attribute__((no_profile_instrument_function)) int main(void) {}\n")
    idle = LLVM_19.build(tmp_path / "idle", *FRONT_END, source=tmp_path / "idle.c")
    train(idle, mount / "%m.profraw", 1, 2)
    assert reported(mount.snapshot("idle"))[str(tmp_path / "idle.c")]["functions"] == {("unused", 1): 0}
    assert LLVM_19.text(mount / "default.profdata") == LLVM_19.text(*raw_files(mount)) == ""
    busy = LLVM_19.build(tmp_path / "busy", *FRONT_END)
    train(busy, mount / "%m.profraw", 1)
    assert reported(mount) == exported(LLVM_19, mount / "default.profdata", idle, busy)
    gcdafs("check", mount)
    for program in (idle, busy):
        assert "missing" not in gcdafs("run", tmp_path / "ran", "--", program, 1).stderr
    assert reported(tmp_path / "ran") == reported(mount)


def test_binaries_of_no_use_are_refused(tmp_path):
    program = LLVM_19.build(tmp_path / "program", *FRONT_END)
    train(program, tmp_path / "runs/%m.profraw", 1)

    def refusal(binary):
        return gcdafs("report", tmp_path / "runs", "--binary", binary, status=1).stderr

    def with_word(section, offset, word):
        run("objcopy", f"--dump-section={section}={tmp_path}/section", program, tmp_path / "edited")
        content = bytearray(program.read_bytes())
        struct.pack_into("<I", content, content.index((tmp_path / "section").read_bytes()) + offset, word)
        (tmp_path / "edited").write_bytes(content)
        return tmp_path / "edited"

    assert "No such file" in refusal(tmp_path / "missing")
    (tmp_path / "cut").write_bytes(program.read_bytes()[:5000])
    for binary in (LLVM_19.build(tmp_path / "for-pgo", *IR), tmp_path / "cut", tmp_path):
        assert "no whole program or shared library" in refusal(binary)
    assert "has version 99" in refusal(with_word("__llvm_covmap", 12, 98))
    assert "is damaged" in refusal(with_word("__llvm_covfun", 8, 2 ** 31))
