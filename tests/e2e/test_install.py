"""What `meson install` gives: the manual, completion, the mount helper and the service."""

import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from installing import BUILD, SOURCE, configured_prefix, isolated
from support import GCDAFS, Mount, gcdafs, gcdafs_json, run


def command_names():
    return re.findall(r"^  (\w+) ", gcdafs("--help").stdout, re.M)


def test_the_committed_reference_is_current():
    assert (SOURCE / "docs/commands.md").read_text() == (
        BUILD / "tools/packaging/commands.md").read_text(), "run `tools/dev docs`"


def test_the_copyright_file_covers_what_is_linked_statically(prefix):
    def words(text):
        return " ".join(word for word in text.split() if word != ".")

    stated = words((prefix / "share/doc/gcdafs/copyright").read_text())
    assert words((SOURCE / "LICENSE").read_text()) in stated
    debian = Path("/usr/share/doc/libiberty-dev/copyright").read_text()
    assert words(re.search(r"^Files: libiberty/\*.*?^(License: .*?)\n\n", debian, re.M | re.S)[1]) in stated

    # Only some files of libiberty have the linking exception.
    ours = set(run("nm", "-gj", "--defined-only", GCDAFS).stdout.split())
    ours.remove("_sch_istable")  # symbols.c defines it. The file that has libiberty's has others too.
    library = run("cc", "-print-file-name=libiberty.a").stdout.strip()
    symbols = re.findall(r":(\S+)\.o:\w+ \w (\w+)", run("nm", "-gA", "--defined-only", library).stdout)
    assert {file for file, symbol in symbols if symbol in ours} == {"cp-demangle", "rust-demangle"}
    assert "cp-demangle.c" in stated and "rust-demangle.c" in stated


def test_each_man_page_has_every_word_of_its_help(prefix):
    def words(page):
        result = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=999n",
                     prefix / f"share/man/man1/{page}.1")
        assert result.stderr == ""
        return [word for word in result.stdout.split() if word not in ("DESCRIPTION", "OPTIONS")]

    overview = words("gcdafs")
    assert {"mount", "doctor"} < set(command_names())
    for name in command_names():
        assert f"gcdafs-{name}(1)" in overview
        page = words(f"gcdafs-{name}")
        assert gcdafs(name, "--help").stdout.split()[1:] == page[page.index("SYNOPSIS") + 1:-6]


@pytest.mark.parametrize("line, offers", [
    ("gcdafs snap", ["snapshot", "snapshots"]),
    ("gcdafs mount --s", ["--set", "--store"]),
    ("gcdafs mount -f ", ["a dir"]),
    ("gcdafs mount --policy sum ", ["a dir"]),
    ("gcdafs mount --config f", ["file"]),
    ("gcdafs run --label ", []),
    ("gcdafs run prof -", ["--config", "--fresh", "--help", "--label", "--policy", "--replace", "--set",
                           "--store", "--strict"]),
    ("gcdafs run prof ", ["--"]),
    ("gcdafs run prof -- gcdafs doc", ["doctor"]),
    ("gcdafs diff x f", ["file"]),
    ("gcdafs snapshot prof ", []),
])
def test_completion(prefix, tmp_path, line, offers):
    (tmp_path / "a dir").mkdir()
    (tmp_path / "file").touch()
    script = """. /usr/share/bash-completion/bash_completion; . "$0"
        COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
        _gcdafs; printf '%s\\n' "${COMPREPLY[@]}" """
    result = run("bash", "-c", script, prefix / "share/bash-completion/completions/gcdafs", line,
                 *line.split(" "), cwd=tmp_path)
    assert sorted(set(result.stdout.splitlines()) - {""}) == offers


def as_if_installed(prefix):
    """The start of a command line for which the staged files are where the system expects them."""
    return isolated(f"mount --bind {prefix}/bin {configured_prefix()}/bin\n"
                    f"mount --bind {prefix}/sbin /sbin")


@pytest.mark.parametrize("kind", ["gcdafs", "fuse.gcdafs"])
def test_fstab(as_root, prefix, program, tmp_path, kind):
    directory = tmp_path / "a prof"
    directory.mkdir()
    (tmp_path / "fstab").write_text(
        f"none {tmp_path}/a\\040prof {kind} defaults,nofail,x-systemd.automount,noexec,allow_other,"
        f"store={tmp_path}/store,policy=peak,set=weight.default=3 0 0\n")
    script = """trap 'umount -l "$0" 2>/dev/null || :' EXIT
        mount -a -T fstab --fake; mountpoint -q "$0" && exit 1
        mount -a -T fstab; mount -a -T fstab
        GCOV_PREFIX=$0 "$1" 4
        findmnt -no OPTIONS "$0"
        umount "$0"; flock store/lock true"""
    result = run(*as_if_installed(prefix), "sh", "-ec", script, directory, program.path, cwd=tmp_path)
    assert {"noexec", "allow_other"} < set(result.stdout.strip().split(",")) and result.stderr == ""
    assert program.lines(directory)["on_odd();"] == 6
    assert gcdafs_json("status", directory)["settings"]["all"]["policy"] == "peak"
    assert (directory / ".gcdafs").readlink() == tmp_path / "store"


@pytest.mark.parametrize("words, complaint", [
    ("-o relatime,nodiratime,lazytime,iversion,silent,nosuid,nodev,async,rw", ""),
    ("-o strictatime,diratime,nolazytime,noiversion,nomand,loud,symfollow,_netdev,nouser", ""),
    ("-o atime,norelatime,nostrictatime -n -w", ""),
    ("-s -o nonsense", "nonsense"),
])
def test_mount_helper_takes_generic_options(as_root, prefix, tmp_path, words, complaint):
    script = """mount -t gcdafs $1 -o noexec a,b "$0"; findmnt -rno SOURCE,OPTIONS "$0"
        "$2" unmount "$0" >/dev/null"""
    result = run(*as_if_installed(prefix), "sh", "-ec", script, tmp_path, words, GCDAFS)
    source, options = result.stdout.split()
    assert source == "a,b" and "noexec" in options.split(",")
    assert complaint in result.stderr and (complaint or result.stderr == "")


def test_mount_helper_mounts_in_the_namespace_that_is_named(as_root, prefix, tmp_path):
    script = """unshare -m mount -N $$ -t gcdafs gcdafs "$0"; "$1" unmount "$0" """
    assert "Unmounted" in run(*as_if_installed(prefix), "sh", "-ec", script, tmp_path, GCDAFS).stdout


@pytest.mark.parametrize("option, cause", [("policy=best", "best"), ("nonsense", "nonsense")])
def test_mount_helper_reports_a_bad_option(as_root, prefix, tmp_path, option, cause):
    result = run(*as_if_installed(prefix), "mount", "-t", "gcdafs", "-o", option, "gcdafs", tmp_path,
                 status=32)
    assert cause in result.stderr


UNITS = {"system": "lib/systemd/system/gcdafs@.service", "user": "share/systemd/user/gcdafs@.service"}


def test_systemd_accepts_the_unit(as_root, prefix):
    result = run(*as_if_installed(prefix), "systemd-analyze", "verify", "--man=no",
                 prefix / UNITS["system"].replace("@", "@srv-prof"))
    assert result.stderr == ""


@pytest.mark.parametrize("manager, abstract", [("system", False), ("user", True)])
def test_the_service_is_ready_when_the_mount_answers(as_root, prefix, program, tmp_path, manager, abstract):
    line = re.search(r"^ExecStart=:(.*)", (prefix / UNITS[manager]).read_text(), re.M)[1]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener, Mount(tmp_path / "prof") as mount:
        name = f"gcdafs-test-{os.getpid()}" if abstract else str(tmp_path / "notify")
        listener.bind("\0" * abstract + name)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        listener.settimeout(60)
        service = subprocess.Popen([GCDAFS, *shlex.split(line.replace("%f", str(mount)))[1:]],
                                   env=os.environ | {"NOTIFY_SOCKET": "@" * abstract + name})
        message, ((_, _, sender),), *_ = listener.recvmsg(64, 64)
        assert os.path.ismount(mount)
        mount.watch()
        # Type=notify listens to the main process alone.
        assert (message, memoryview(sender).cast("i")[0]) == (b"READY=1", service.pid)
        program.run(4, into=mount)
        mount.kill(signal.SIGTERM)
        assert service.wait() == 0
        assert program.lines(mount)["on_odd();"] == 2
