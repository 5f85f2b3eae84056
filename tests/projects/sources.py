"""Debian's source packages, fetched with apt lists of our own so that the system's stay as they are."""

import platform
import shutil

from support import CACHE, run

ROOT = (CACHE / "projects").resolve()
APT = ROOT / "apt"
APT_OPTIONS = (f"-oDir::Etc::SourceList={APT}/sources.list", "-oDir::Etc::SourceParts=-",
               f"-oDir::State::Lists={APT}/lists", f"-oDir::Cache={APT}/cache")


def update_lists():
    """Asks for the sources of this release wherever the machine gets its binaries."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    lines = run("apt-get", "indextargets", "--no-release-info", "--format",
                f"deb-src $(REPO_URI) {release} main", f"Release: {release}", "Component: main")
    assert lines.stdout, f"apt has no repository for {release}"
    (APT / "lists/partial").mkdir(parents=True, exist_ok=True)
    (APT / "cache").mkdir(exist_ok=True)
    (APT / "sources.list").write_text("\n".join(sorted(set(lines.stdout.splitlines()))) + "\n")
    run("apt-get", *APT_OPTIONS, "update")


def source(package):
    """The directory of a package's patched source. Fetches it the first time."""
    directory = ROOT / "sources" / package
    if not directory.exists():
        update_lists()
        download = directory.with_name(f"{package}.part")
        shutil.rmtree(download, ignore_errors=True)
        download.mkdir(parents=True)
        run("apt-get", *APT_OPTIONS, "source", package, cwd=download)
        next(download.glob("*/debian")).parent.rename(directory)
        shutil.rmtree(download)
    return directory
