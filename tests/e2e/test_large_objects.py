"""Objects of a megabyte or so, which take paths of their own through the spool and the mount."""

import mmap
import os
import random
import struct

import pytest

import gcda
from hardship import crash_worker, half_a_dump, image_of, times
from running import same_as_plain, summary, under_run
from skipping import require
from support import CLANG, GCC, dump, parallel, profiles, run

PIECES = [4, 4096, 1001, 1 << 20]  # GCC 12, GCC 11, and writes that end in the middle of a word


def patchy_image(seed, functions=40):
    """Stretches of zeros of every length and alignment, between counters that all differ."""
    generator = random.Random(seed)

    def arcs():
        for _ in range(generator.randint(1, 12)):
            yield from [0] * generator.choice([0, 1, 7, 8, 9, 16, 500, 1023, 1024, 5000])
            yield from (generator.getrandbits(40) + 1 for _ in range(generator.choice([1, 2, 300])))
        yield from [0] * generator.choice([0, 8, 2000])

    return image_of(*(list(arcs()) for _ in range(functions)))


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    """The library takes dumps only from a program that has a runtime. This one's has no counts."""
    program = GCC.build(tmp_path_factory.mktemp("replay"), "replay_dump.c", flags=(),
                        link=["-Wl,-u,__gcov_init,-u,__gcov_exit", "-lgcov"])
    return program.path


@pytest.mark.parametrize("piece", PIECES)
@pytest.mark.parametrize("make", [lambda: patchy_image(1), lambda: image_of(range(1, 400_000))],
                         ids=["patchy", "larger than a ring"])
def test_run_takes_every_byte(replay, tmp_path, piece, make):
    (tmp_path / "image").write_bytes(image := make())
    result = under_run(tmp_path / "prof", replay, piece, tmp_path / "image",
                       *(tmp_path / "prof" / f"{name}.gcda" for name in "xyy"))
    assert summary(result)[:3] == (1, 2, 0)
    assert (tmp_path / "prof/x.gcda").read_bytes() == image
    assert gcda.read(tmp_path / "prof/y.gcda").arcs == times(image, 2)


def test_zeros_count_towards_the_limit_of_size(replay, tmp_path):
    with open(tmp_path / "image", "wb") as file:
        file.write(image_of([1])[:-16] + struct.pack("<I", 256 << 20))
        file.truncate(257 << 20)
    result = under_run(tmp_path / "prof", replay, 1 << 20, tmp_path / "image",
                       tmp_path / "prof/x.gcda", status=1)
    assert summary(result)[1:3] == (0, 1)
    assert profiles(tmp_path / "prof") == {}


@pytest.fixture
def wide(compiler, tmp_path):
    """Two objects of about 50 KB each, of which a run takes few branches."""
    build = tmp_path / "build"
    build.mkdir()
    body = "".join(f"if (x != {-number}) return {number};" for number in range(600))
    for name in "ab":
        (build / f"{name}.c").write_text(
            "".join(f"static int f{number}(int x) {{ {body} return 0; }}\n" for number in range(10))
            + f"int {name}(int x) {{ return " + "+".join(f"f{number}(x)" for number in range(10)) + "; }\n")
    (build / "main.c").write_text("int a(int), b(int); int main(void) { return a(1) + b(0) < 0; }\n")
    return compiler.build(build, "main.c", "a.c", "b.c")


def test_sparse_objects_of_every_compiler_equal_the_runtimes(wide, tmp_path):
    for _ in range(3):
        wide.run(into=tmp_path / "native")
        under_run(tmp_path / "prof", wide.path)
    assert wide.gcda(tmp_path / "native", "a").stat().st_size > 40_000
    for stem in ("a", "b", "main"):
        ours, native = (gcda.read(wide.gcda(tmp_path / side, stem)) for side in ("prof", "native"))
        assert (ours.runs, ours.functions) == (3, native.functions)


@pytest.fixture
def large(mount):
    """The image of which x.gcda holds one run."""
    require(len(os.sched_getaffinity(0)) > 1, "two processors")
    dump(mount / "x.gcda", image := patchy_image(2, 10))
    assert (mount / "x.gcda").stat().st_size == len(image)
    return image


def test_a_writer_in_mid_dump_holds_up_no_other(mount, large):
    with half_a_dump(mount / "x.gcda", large) as first, half_a_dump(mount / "x.gcda", large) as second:
        assert os.path.sameopenfile(first.fileno(), second.fileno())
    assert gcda.read(mount / "x.gcda").arcs == times(large, 3)


def test_a_reader_beside_a_writer_gets_the_whole_file(mount, large, tmp_path):
    with half_a_dump(mount / "x.gcda", large):
        run("cp", mount / "x.gcda", tmp_path)
        assert run("stat", "-c", "%s", mount / "x.gcda").stdout == f"{len(large)}\n"
    assert (tmp_path / "x.gcda").read_bytes() == large


def test_a_reset_in_mid_dump_loses_only_what_was_there(mount, large):
    with half_a_dump(mount / "x.gcda", large), half_a_dump(mount / "x.gcda", large):
        (mount / "x.gcda").unlink()
        assert profiles(mount) == {}
    assert gcda.read(mount / "x.gcda").arcs == times(large, 2)


def test_dumps_that_were_opened_before_the_worker_crashed_arrive(mount, large):
    writers = [os.open(mount / "x.gcda", os.O_RDWR) for _ in range(2)]
    crash_worker(mount)
    for writer in writers:
        assert os.write(writer, large) == len(large)
        os.close(writer)
    assert gcda.read(mount / "x.gcda").arcs == times(large, 3)


def test_it_can_be_renamed_and_replaced_by_a_small_one(mount, large):
    (mount / "x.gcda").rename(mount / "y.gcda")
    (mount / "y.gcda").rename(mount / "plain")
    assert (mount / "plain").read_bytes() == large
    dump(mount / "x.gcda", large)
    (mount / "x.gcda").write_bytes(image_of([5]))
    assert (mount / "x.gcda").stat().st_size == len(image_of([5]))
    assert profiles(mount) == {"x.gcda": image_of([5])}


def test_a_reader_in_another_lane_does_not_end_an_unlinked_file(mount, large):
    with open(mount / "x.gcda", "rb"):
        in_second_lane = open(mount / "x.gcda", "rb")
    (mount / "x.gcda").rename(mount / "plain")
    with open(mount / "plain", "rb") as file:
        (mount / "plain").unlink()
        in_second_lane.close()
        mount.status()  # by now the daemon has heard of the close
        assert file.read() == large


@pytest.mark.threads
def test_many_writers_beside_a_reader_give_exact_counts(mount, large, replay, tmp_path):
    (tmp_path / "image").write_bytes(large)
    one_run = sum(times(large, 1))

    def write():
        run(replay, 8192, tmp_path / "image", *[mount / "x.gcda"] * 10)

    def read():
        for _ in range(3):
            assert sum(gcda.read(mount / "x.gcda").arcs) % one_run == 0

    parallel(lambda action: action(), [read, *[write] * 12])
    assert gcda.read(mount / "x.gcda").arcs == times(large, 121)


@pytest.mark.threads
def test_readers_that_come_at_once_all_get_a_snapshots_file(mount, large):
    def read(path):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            return file.read() == mapped[:] == large

    for number in range(10):
        assert all(parallel(read, [mount.snapshot(f"number-{number}") / "x.gcda"] * 8))


@pytest.mark.parametrize("way", ["run", "mount", "plain directory"])
@pytest.mark.threads
def test_more_notes_than_are_held_at_once_all_arrive(mounts, tmp_path, way):
    build, names = tmp_path / "build", [f"object{number}.c" for number in range(6)]
    build.mkdir()
    for number, name in enumerate(names):  # each function's notes name its file several times
        (build / name).write_text(f'#line 1 "{"d/" * 1500}{name}"\n' + "".join(
            f"int f{number}_{index}(int x) {{ return x; }}\n" for index in range(300)))
    (build / "main.c").write_text("int main(void) {}\n")
    program, mount = GCC.build(build, "main.c", *names), mounts()
    assert min(map(len, profiles(build, "0.gcno").values())) > 2 << 20
    if way == "run":
        assert summary(under_run(mount.path, program.path)) == (1, 7, 0, 0)
    else:
        program.run(into=mount.start() if way == "mount" else mount)
    if way != "mount":
        mount.start()
    view = mount.snapshot("all") / build.relative_to("/")
    assert profiles(view, ".gcno") == profiles(build, ".gcno")
    assert [gcda.parse(image).runs for image in profiles(view).values()] == [1] * 7


def test_a_large_object_of_clang_is_read_through_its_table(tmp_path):
    """It is dumped three times, in two processes."""
    body = "".join(f"if (x == {number}) return 1;" for number in range(500))
    (tmp_path / "large.c").write_text(
        "void __gcov_dump(void), __gcov_reset(void); int fork(void), wait(int *);\n"
        + "".join(f"int f{number}(int x) {{ {body} return 0; }}\n" for number in range(40))
        + "int main(void) { f3(7); __gcov_dump(); __gcov_reset(); f39(499); fork(); f0(-1); wait(0); }")
    program = CLANG.build(tmp_path, "large.c")
    same_as_plain(program, program.path)
    assert len(gcda.read(program.gcda("/")).arcs) > 1 << 14
