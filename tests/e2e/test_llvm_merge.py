"""`merge` of LLVM's raw and indexed files, against llvm-profdata."""

import re
import shutil
import struct

import pytest

from llvm import (FRONT_END, IR, LLVM_14, LLVM_19, RAW, index_version, raw_files, runs_of, train)
from support import SAMPLES, gcdafs, gcdafs_json, run

# The version that each case's compiler reads rightly.
VERSIONS = {"clang18-cov": 11, "clang19-cov": 12, "clang19-vtables": 12, "clang21-cov": 12} | {
    case: 7 for case in (
        "clang14-cov", "clang14-entry", "clang14-i386", "clang14-pgo", "clang17-cov", "clang17-pgo",
        "clang18-pgo", "clang19-bytes", "clang19-cs", "clang19-i386", "clang19-pgo",
        "clang19-plainnames", "clang19-shared", "clang21-pgo", "clang22-pgo", "clang23-pgo",
        "rustc1.95-cov", "rustc1.95-pgo")}


def merge(output, *inputs, **options):
    gcdafs("merge", "-o", output, *inputs, **options)
    return output


@pytest.mark.parametrize("case", VERSIONS)
def test_samples_give_what_llvm_profdata_does(case, tmp_path):
    llvm = LLVM_14 if case.startswith("clang14") else LLVM_19
    expected = (RAW / case / "merged.proftext").read_text()
    index = merge(tmp_path / "out", *runs_of(case)) / "default.profdata"
    assert (llvm.text(index), index_version(index)) == (expected, VERSIONS[case])

    theirs = RAW / case / "merged.profdata"
    if theirs.exists() and index_version(theirs) <= 12:
        for options in ([], ["--showcs"]):
            assert llvm.summary(index, *options) == llvm.summary(theirs, *options)
    if theirs.exists() and case != "rustc1.95-cov":  # That stays in version 13, which is too new.
        assert llvm.text(merge(tmp_path / "again.profdata", theirs)) == expected

    if case not in ("clang19-bytes", "clang14-entry"):  # A byte cannot say how often.
        raw = merge(tmp_path / "all.profraw", *runs_of(case))
        assert merge(tmp_path / "raw.profdata", raw).read_bytes() == index.read_bytes()
        if re.match("clang(14|17|19|21|22)|rust", case):
            reader = LLVM_14 if case.startswith("clang17") else llvm
            assert reader.text(*raw_files(tmp_path / "out")) == reader.text(raw) == reader.text(index)


def test_hashes_that_clang_22_may_have_cut(tmp_path):
    """One long function does not tell clang 22 from 19, so the file must suit both."""
    index = merge(tmp_path / "22.profdata", *runs_of("clang22-cov"))
    hashes = [int(found) for found in re.findall(r"main\n# Func Hash:\n(\d+)", LLVM_19.text(index))]
    assert index_version(index) == 12 and len(hashes) == 16
    for case in ("clang21-cov", "clang22-cov"):
        text = (RAW / case / "merged.proftext").read_text()
        assert int(re.search(r"main\n# Func Hash:\n(\d+)", text)[1]) in hashes
    assert merge(tmp_path / "again.profdata", index).read_bytes() == index.read_bytes()

    newest = merge(tmp_path / "23.profdata", *runs_of("clang23-cov"))
    theirs = merge(tmp_path / "theirs.profdata", RAW / "clang22-cov/merged.profdata")
    assert index_version(newest) == 13 and newest.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("llvm", [LLVM_14, LLVM_19], ids=str)
@pytest.mark.parametrize("flags", [IR, FRONT_END], ids=["ir", "front-end"])
def test_compiler_and_llvm_cov_see_no_difference(llvm, flags, tmp_path):
    mcdc = ["-fcoverage-mcdc"] if flags == FRONT_END and llvm.major >= 18 else []
    program = llvm.build(tmp_path / "program", *flags, *mcdc)
    train(program, tmp_path / "runs/%p.profraw", 1, 2, 3, 7)
    ours = merge(tmp_path / "ours.profdata", tmp_path / "runs")
    theirs = llvm.merge(tmp_path / "theirs.profdata", *raw_files(tmp_path / "runs"))
    objects = [llvm.build(tmp_path / "use.o", "-O2", "-c", "-Werror", *use).read_bytes()
               for use in ([f"-fprofile-use={ours}"], [f"-fprofile-use={theirs}"], [])]
    assert objects[0] == objects[1] != objects[2]
    if flags == FRONT_END:
        assert llvm.export(ours, program) == llvm.export(theirs, program)


def test_weights_policies_and_mixed_inputs(tmp_path):
    one, two, three = runs_of("clang19-pgo")
    out = tmp_path / "out.profdata"
    assert LLVM_19.text(merge(out, f"3,{one}", two)) == LLVM_19.text(one, one, one, two)
    assert LLVM_19.text(merge(out, out, three)) == LLVM_19.text(one, one, one, two, three)
    stages = [RAW / "clang19-pgo/merged.profdata", *runs_of("clang19-cs")]
    theirs = LLVM_19.merge(tmp_path / "theirs.profdata", *stages)
    assert LLVM_19.text(merge(out, *stages)) == LLVM_19.text(theirs)
    assert LLVM_19.summary(out, "--showcs") == LLVM_19.summary(theirs, "--showcs")
    merge(out, "--policy", "balanced", one, three)
    light, heavy = (int(re.search(r"Total count: (\d+)", LLVM_19.summary(raw))[1]) for raw in (one, three))
    assert LLVM_19.text(out) == LLVM_19.text(*[one] * round(heavy / light), three)
    shutil.copy(one, tmp_path / "any.name")
    (tmp_path / "empty.profraw").touch()
    assert LLVM_19.text(merge(out, tmp_path / "any.name", tmp_path / "empty.profraw")) == LLVM_19.text(one)


def test_each_directory_has_the_index_of_all_below_it(tmp_path):
    files = {"a/1.profraw": runs_of("clang19-pgo")[0], "a/2.profraw": runs_of("clang19-pgo")[1],
             "b/c/1.profraw": runs_of("clang19-shared")[0]}
    for name, sample in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sample, tmp_path / "in" / name)
    outcome = gcdafs_json("merge", "-o", tmp_path / "out", tmp_path / "in")
    assert outcome["objects"] == 3
    for below in ("", "a", "b", "b/c"):
        inputs = [sample for name, sample in files.items() if name.startswith(below)]
        assert LLVM_19.text(tmp_path / "out" / below / "default.profdata") == LLVM_19.text(*inputs)
    # The merged files would count twice beside those that they came from.
    assert "no part of the result" in gcdafs("merge", "-o", tmp_path / "in", tmp_path / "in", status=1).stderr


def test_every_truncation_is_named_and_adds_nothing(tmp_path):
    good = runs_of("clang19-pgo")[0]
    names = []
    for whole in (runs_of("clang19-pgo")[1], runs_of("clang14-cov")[0], RAW / "clang19-pgo/merged.profdata"):
        image = whole.read_bytes()
        for size in range(1, len(image)):
            names.append(f"{len(names)}.profraw")
            (tmp_path / names[-1]).write_bytes(image[:size])
    (tmp_path / "second.profraw").write_bytes(runs_of("clang19-shared")[0].read_bytes()[:-8])
    names.append("second.profraw")
    refused = gcdafs("merge", "-o", "out.profdata", good, *names, cwd=tmp_path, status=1)
    assert not (tmp_path / "out.profdata").exists()
    assert sorted(re.findall(r"(\S+): cut short", refused.stderr)) == sorted(names)
    merge("out.profdata", "--skip-bad", good, *names, cwd=tmp_path)
    assert LLVM_19.text(tmp_path / "out.profdata") == LLVM_19.text(good)


def altered(at, word):
    image = bytearray(runs_of("clang19-pgo")[0].read_bytes())
    struct.pack_into("<Q", image, at, word)
    return image


@pytest.mark.parametrize("image, cause", [
    (runs_of("clang19-temporal")[0].read_bytes(), "temporal"),
    (runs_of("clang19-correlated")[0].read_bytes(), "correlated"),
    (altered(8, 12), "version 12"),
    (altered(0, 0x8172666f72706cff), "big-endian"),
    (altered(24, 1 << 60), "cut short"),
    (altered(160, 12345), "names of the module"),
    (altered(176, 1 << 40), "malformed record"),
    (b"a line of text, and no profile\n", "not a profile file: it starts with text"),
    (bytes(64), "not a profile file: it starts with zeros"),
    (b"\x7fELF" + bytes(60), "not a profile file: it is a program"),
    (b"\x1f\x8b" + bytes(62), "not a profile file$"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_cannot_be_merged_is_named(image, cause, tmp_path):
    (tmp_path / "odd.profraw").write_bytes(image)
    stderr = gcdafs("merge", "-o", "out", "odd.profraw", cwd=tmp_path, status=1).stderr
    assert re.search(f"odd.profraw: .*{cause}", stderr, re.M) and not (tmp_path / "out").exists()


def test_limits_and_kinds(tmp_path):
    run("truncate", "-s", "257M", tmp_path / "huge.profraw")
    out = tmp_path / "out.profdata"
    assert "256 MiB" in gcdafs("merge", "-o", out, tmp_path / "huge.profraw", status=1).stderr
    kinds = [runs_of("clang19-pgo")[0], runs_of("clang19-cov")[0]]
    assert "in another way" in gcdafs("merge", "-o", out, *kinds, status=1).stderr
    gcov = SAMPLES / "gcc12/coverage/run-a.gcda"
    assert "format" in gcdafs("merge", "-o", out, kinds[0], gcov, status=1).stderr
    assert "format" in gcdafs("merge", "-o", tmp_path / "x.gcda", kinds[0], status=1).stderr
    assert not out.exists()
