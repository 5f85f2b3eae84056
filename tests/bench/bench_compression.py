"""libdeflate beside zlib, on what the store of a trained binutils holds. zlib is needed anyway, so
libdeflate must earn its place in each job that it has."""

import sqlite3
import zlib
from contextlib import closing

import archive
import binutils
from measure import Cost, compare
from support import GCDAFS, Mount, run, run_all

CODECS = GCDAFS.parent.parent / "tests/bench/codecs"
JOBS = {"pack": "compress", "unpack": "decompress", "crc": "CRC-32 of"}


def stored_streams(directory, table):
    with closing(sqlite3.connect(directory / ".gcdafs/store.db")) as store:
        return [data for data, in store.execute(f"SELECT data FROM {table}")]


def timed(library, job, path):
    def side():
        with open(path) as pieces:
            seconds = float(run(CODECS, library, job, stdin=pieces).stdout)
        return Cost(seconds, seconds)

    return side


def rows(scratch):
    with Mount(scratch / "prof").start() as mount:
        run_all(binutils.training(binutils.instrumented("report")), 2, env={"GCOV_PREFIX": mount})
    for table, name in (("record", "store records"), ("blob", "notes")):
        streams = stored_streams(mount.path, table)
        contents = [zlib.decompressobj().decompress(stream) for stream in streams]
        for job, verb in JOBS.items():
            pieces = streams if job == "crc" else contents
            path = scratch / "pieces"
            path.write_bytes(b"".join(archive.number(len(piece)) + piece for piece in pieces))
            yield compare(f"{verb} {len(pieces)} {name}, {sum(map(len, pieces)) / 1e6:.2f} MB (CPU time)",
                          "zlib", timed("ours", job, path), timed("zlib", job, path), faster=1.5)
