"""redis and nginx leave their counts when they are killed, and give them while they run."""

import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import gcda
from installing import public_directory
from sources import ROOT, source
from support import GCC, GCDAFS, environment, eventually, gcdafs, gcdafs_json, profiles, run

HERE = Path(__file__).resolve().parent
NGINX = "./configure --without-http_rewrite_module >/dev/null && make -f objs/Makefile binary "
RECIPES = {
    "redis": ("redis", "make -C src redis-server MALLOC=libc OPTIMIZATION=-O0 DEBUG= USE_SYSTEMD=no "
                       "REDIS_CFLAGS='--coverage -fprofile-update=atomic' REDIS_LDFLAGS=--coverage"),
    "nginx": ("nginx", NGINX + "CFLAGS='-O0 --coverage' LINK='cc --coverage'"),
    "nginx-pgo": ("nginx", NGINX + "CFLAGS='-O2 -fprofile-generate' LINK='cc -fprofile-generate'"),
}
CONFIGURATION = """daemon off; user nobody nogroup; worker_processes {workers}; env GCOV_PREFIX; events {{}}
    http {{ root html; access_log off; gzip on; server {{ listen 127.0.0.1:{port}; autoindex on; }} }}"""
WORKLOADS = {"files": ("/page.html", {}), "gzip": ("/page.html", {"Accept-Encoding": "gzip"}),
             "listing": ("/", {})}

# It starts the server, and then sends each signal that it reads, from within the command.
HARNESS = '"$@" & echo $!; while read -r signal pids; do kill -$signal $pids; done; wait'


def built(name):
    project, recipe = RECIPES[name]
    tree = ROOT / "servers" / name
    if not (tree / "recipe").exists() or (tree / "recipe").read_text() != recipe:
        shutil.rmtree(tree, ignore_errors=True)
        shutil.copytree(source(project), tree, symlinks=True)
        run("sh", "-ec", recipe, cwd=tree, env={"MAKEFLAGS": f"-j{os.cpu_count()}"})
        (tree / "recipe").write_text(recipe)
    return tree


@pytest.fixture
def scratch():
    with public_directory() as directory:
        for name in ("logs", "html", "theirs"):
            (directory / name).mkdir()
        (directory / "html/page.html").write_text("<p>text</p>\n" * 1000)
        yield directory


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    """It must not connect, since the server would count that."""
    return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


def family(pid):
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def await_sleep(pid, processes):
    eventually(lambda: len(family(pid)) == processes and all(
        "sleeping" in Path(f"/proc/{each}/status").read_text() for each in family(pid)))


@contextmanager
def started(command, wrapper, port, prefix):
    with subprocess.Popen([*map(str, wrapper), "sh", "-c", HARNESS, "sh", *map(str, command)], stdin=-1,
                          stdout=-1, stderr=-1, text=True, bufsize=1, umask=0,
                          env=environment({"GCOV_PREFIX": prefix})) as process:
        pid = int(process.stdout.readline())
        try:
            eventually(lambda: is_listening(port))
            yield process, pid
            said = process.communicate(timeout=60)[1]
            assert process.returncode == 0, said
        finally:
            if process.returncode is None:
                with suppress(OSError):
                    for each in family(pid):
                        os.kill(each, signal.SIGKILL)


def nginx_command(tree, scratch, port, workers):
    (scratch / "nginx.conf").write_text(CONFIGURATION.format(port=port, workers=workers))
    return tree / "objs/nginx", "-p", scratch, "-c", "nginx.conf"


def load_nginx(port, workload):
    path, headers = WORKLOADS[workload]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(200):
        with direct.open(urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)) as reply:
            assert reply.read()


def load_redis(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        for number in range(200):
            connection.sendall(f"RPUSH list {number}\r\n".encode())
            assert connection.recv(100) == f":{number + 1}\r\n".encode()


@pytest.mark.parametrize("name", ["TERM", "KILL"])
@pytest.mark.parametrize("server", ["redis", "nginx"])
def test_a_signal_while_idle_leaves_what_a_patched_build_dumps(server, name, scratch):
    tree, port = built(server), free_port()
    run(GCC.cc, "-D_GNU_SOURCE", "-shared", "-fPIC", HERE / "dump_here.c", "-o", scratch / "patch.so")
    command = (nginx_command(tree, scratch, port, 2) if server == "nginx" else
               (tree / "src/redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "",
                "--dir", scratch, "--logfile", "log"))
    patched = ("env", f"LD_PRELOAD={scratch}/patch.so", f"DUMP_HERE={scratch}/theirs", *command)
    (scratch / "theirs").chmod(0o777)
    with started(patched, (GCDAFS, "run", scratch / "ours", "--strict", "--"), port,
                 scratch / "ours") as (process, pid):
        load_nginx(port, "gzip") if server == "nginx" else load_redis(port)
        await_sleep(pid, 3 if server == "nginx" else 1)
        pids = family(pid) if name == "KILL" else [pid]
        for each in pids if name == "KILL" else []:
            os.kill(each, signal.SIGRTMAX)
            assert process.stdout.readline() == "dumped\n"
        print(name, *pids, file=process.stdin)
    ours, theirs = profiles(scratch / "ours"), profiles(scratch / "theirs")
    assert len(ours) > 80 and ours.keys() == theirs.keys()
    assert [path for path in ours if ours[path] != theirs[path]] == []


def test_nginx_flushed_between_three_workloads(scratch):
    tree, directory = built("nginx-pgo"), scratch / "ours"
    for wrapper, prefix in (((GCDAFS, "run", directory, "--strict", "--"), directory),
                            ((), scratch / "theirs")):
        port = free_port()
        (scratch / "theirs").chmod(0o777)
        with started(nginx_command(tree, scratch, port, 1), wrapper, port, prefix) as (process, pid):
            for workload in WORKLOADS:
                load_nginx(port, workload)
                await_sleep(pid, 2)
                if wrapper:
                    assert gcdafs_json("flush", directory, "--as", workload)["flushed"] >= 1
            print("TERM", pid, file=process.stdin)

    gcdafs("merge", "-o", scratch / "labels", *(directory / ".labels" / name for name in WORKLOADS))
    ours, labels, whole = (profiles(scratch / name) for name in ("ours", "labels", "theirs"))
    of_requests = [path for path in whole if "/src/http/" in path]
    assert len(of_requests) > 40 and ours.keys() == whole.keys()
    differing = [path for path in whole if gcda.parse(ours[path]).arcs != gcda.parse(whole[path]).arcs]
    print(f"{len(whole) - len(differing)} of {len(whole)} objects equal a run without gcdafs; not:",
          *map(os.path.basename, differing))
    assert not set(differing) & set(of_requests)
    assert all(gcda.parse(labels[path]).arcs == gcda.parse(whole[path]).arcs for path in of_requests)

    gcdafs("set", directory, "policy=balanced", "weight.default=0")
    try:
        said = run(GCDAFS, "run", directory, "--", "make", "-B", "-f", "objs/Makefile", "binary", "LINK=cc",
                   f"CFLAGS=-O2 -fprofile-use={directory}", f"-j{os.cpu_count()}", cwd=tree).stderr
        missed = {Path(path).name for path in re.findall(r"([\w.]+\.gcda)", said)}
        assert not missed & {Path(path).name for path in whole} and "corrupted" not in said
        assert ".text.hot" in run("readelf", "-SW", tree / "objs/src/http/ngx_http_parse.o").stdout
        port = free_port()
        with started(nginx_command(tree, scratch, port, 1), (), port, scratch) as (process, pid):
            load_nginx(port, "gzip")
            print("TERM", pid, file=process.stdin)
    finally:
        (tree / "recipe").unlink()
