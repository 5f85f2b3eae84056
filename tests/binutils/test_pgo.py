"""PGO of binutils from a snapshot: equal to the runtime's merge, and reproducible."""

import random
import re
import resource
import shutil
import statistics
import subprocess
from pathlib import Path

import gcda
from binutils import ROOT, compile_tree, differing, instrumented, keep_programs, training
from support import Mount, profiles, run_all

TREE = ROOT / "pgo"


def optimise(flag):
    """Returns the objects compiled with a profile, and the names of those that had none."""
    messages = compile_tree("pgo", "-O2", flag)
    assert not re.search("mismatch|does not match|corrupt|profile for function", messages)
    missing = re.findall(r"([^#/']+)\.gcda' profile count data file not found", messages)
    return profiles(TREE, ".o"), sorted(missing)


def lost_values(image):
    profile = gcda.parse(image)
    return any(total < 0 for tag in gcda.VALUE_LISTS for total, _ in profile.counters(tag))


def test_a_snapshot_gives_the_code_of_the_runtimes_merge(tmp_path):
    # Profiles hold addresses, so ASLR is off and the two prefixes are equally long.
    commands = [("setarch", "-R", *command) for command in training(instrumented("pgo"))]
    run_all(commands, 1, env={"GCOV_PREFIX": tmp_path / "plain"})
    native = tmp_path / "plain" / TREE.relative_to("/")
    shutil.copytree(native, TREE, dirs_exist_ok=True)
    expected, never_linked = optimise("-fprofile-use")

    with Mount(tmp_path / "mount", patience=3600).start() as mount:
        run_all(commands, 16, env={"GCOV_PREFIX": mount})
        objects, missing = optimise(f"-fprofile-use={mount.snapshot('trained')}")
    assert missing == never_linked

    trained = {str(Path(name).with_suffix(".o")): image for name, image in profiles(native).items()}
    exact = {name for name, image in trained.items() if not lost_values(image)}
    different = {name for name in trained if objects[name] != expected[name]}
    print(f"\n{len(trained) - len(different)} of {len(trained)} trained objects are identical;",
          f"the runtime lost values in {len(trained) - len(exact)}")
    assert len(exact) > 50 and not different & exact


def cpu_seconds(directory):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    for arguments in (["objdump", "-d"], ["readelf", "-aW", "-wf"]):
        subprocess.run([directory / arguments[0], *arguments[1:], shutil.which("bash")],
                       stdout=subprocess.DEVNULL, check=True)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def test_ten_trainings_give_one_binary(tmp_path):
    commands = training(instrumented("pgo"))
    files, contents, binaries = [], set(), []
    for number in range(10):
        with Mount(tmp_path / f"training-{number}", patience=3600).start() as mount:
            random.Random(number).shuffle(commands)
            run_all(commands, 1 + 3 * number, env={"GCOV_PREFIX": mount})
            if number == 0:
                optimise(f"-fprofile-use={mount}")
                ordinary = keep_programs("pgo", tmp_path / "ordinary")
            mount.command("set", "reproducible=yes")
            files.append(profiles(mount.snapshot("trained")))
            contents.add(mount.content_id("trained"))
            assert differing(files[0], files[-1]) == []
            if number in (0, 9):  # the rest would feed the compiler the same bytes again
                optimise(f"-fprofile-use={mount}/.snapshots/trained")
                reproducible = keep_programs("pgo", tmp_path / "reproducible")
                binaries.append(profiles(reproducible, ""))
    assert len(contents) == 1 and differing(*binaries) == []

    ratios = [cpu_seconds(reproducible) / cpu_seconds(ordinary) for _ in range(41)]
    low, median, high = statistics.quantiles(ratios)
    print(f"\nwith reproducible=yes the optimised programs take {median:.3f} times the CPU time",
          f"(quartiles {low:.3f} to {high:.3f})")
