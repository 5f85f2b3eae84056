"""Readers of a live file who go through the kernel's cache, as llvm-cov and shutil.copy do."""

import mmap
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gcda
from hardship import crash_worker, half_a_dump, image_of, times
from support import dump


def sent(fd):
    with open(os.memfd_create("copy"), "rb") as copy:
        while os.sendfile(copy.fileno(), fd, copy.tell(), 1 << 24):
            pass
        return os.pread(copy.fileno(), 1 << 24, 0)


@pytest.fixture(params=[5_000, 50_000], ids=["small", "large"])
def image(request, mount):
    """x.gcda holds one run of it."""
    dump(mount / "x.gcda", image := image_of(range(1, request.param)))
    assert (mount / "x.gcda").stat().st_size == len(image)
    return image


def test_writers_do_not_cut_the_file_short(mount, image):
    with open(mount / "x.gcda", "rb") as file, ThreadPoolExecutor(1) as other:
        with mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapped:
            for _ in range(8):  # so that one of them gets the reader's lane
                writer = half_a_dump(mount / "x.gcda", image)
                other.submit(writer.__enter__).result()
                assert sent(file.fileno()) == mapped[:] == image
                other.submit(writer.__exit__, None, None, None).result()
    assert gcda.read(mount / "x.gcda").arcs == times(image, 9)


@pytest.mark.parametrize("view", [".", ".labels/default"])
def test_readers_from_before_and_after_a_dump_each_keep_their_own(mount, image, view):
    files = []
    for _ in range(5):
        files.append(open(mount / view / "x.gcda", "rb"))
        dump(mount / "x.gcda", image)
    for count, file in [*enumerate(files, 1)] * 2:
        assert gcda.parse(sent(file.fileno())).arcs == times(image, count)
    assert len({os.fstat(file.fileno()).st_ino for file in files}) == 1
    for file in files:
        file.close()


@pytest.mark.parametrize("crashed", [False, True])
def test_the_size_is_right_without_a_stat(mount, image, crashed):
    if crashed:
        crash_worker(mount)
    (mount / "x.gcda").write_bytes(longer := image_of(range(1, 80_000)))
    with open(os.open(mount / "x.gcda", os.O_RDWR), "r+b"):  # a writer is told that it is empty
        pass
    reader = os.open(mount / "x.gcda", os.O_RDONLY)
    assert sent(reader) == longer
    os.close(reader)


@pytest.mark.threads
def test_copies_beside_many_dumps_are_whole(mount, image):
    done, one_run = threading.Event(), sum(times(image, 1))

    def write():
        while not done.is_set():
            with open(os.open(mount / "x.gcda", os.O_RDWR), "r+b") as file:  # this calls fstat
                file.write(image)

    def copy():
        for _ in range(40):
            with open(mount / "x.gcda", "rb") as file:
                arcs = gcda.parse(sent(file.fileno())).arcs
            assert arcs == times(image, sum(arcs) // one_run)

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write) for _ in range(3)]
        try:
            for reader in [pool.submit(copy) for _ in range(3)]:
                reader.result()
        finally:
            done.set()
        for writer in writers:
            writer.result()
