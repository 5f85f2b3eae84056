"""The ways to give settings, and what a wrong one is told."""

import pytest

import gcda
from support import dump, profiles, sample


def weights(mount):
    """Dumps one run into two objects, and returns the factor by which each shows it."""
    image = sample("run-a")
    for directory in ("lib", "app"):
        if not (mount / directory).exists():
            (mount / directory).mkdir()
            dump(mount / directory / "x.gcda", image)
    once = sum(gcda.parse(image).arcs)
    return {name[:3]: sum(gcda.parse(shown).arcs) / once for name, shown in profiles(mount).items()}


def test_settings_given_at_mount_are_kept(mounts):
    mount = mounts().start("--set", "weight.default=3", "--set", "build=oldest")
    assert weights(mount) == {"lib": 3, "app": 3}
    mount.kill()
    assert weights(mount.start()) == {"lib": 3, "app": 3}
    mount.unmount()
    assert "peak" in mount.start("--policy", "peak").command("set").stdout
    assert "oldest" in mount.command("set").stdout


def test_a_glob_limits_a_setting(mount):
    mount.command("set", "--match", "lib/*", "weight.default=5")
    assert weights(mount) == {"lib": 5, "app": 1}
    mount.command("set", "weight.default=2")
    assert weights(mount) == {"lib": 5, "app": 2}


def test_a_weight_for_an_unknown_label_is_pointed_out(mount, program):
    program.run(into=mount, label="smoke")
    assert mount.command("set", "weight.smoke=2").stderr == ""
    assert "weight.SMOKE has no effect" in mount.command("set", "weight.SMOKE=2").stderr


def test_set_rewrites_a_directory_at_rest(mount):
    weights(mount)
    mount.unmount()
    mount.command("set", "weight.default=4")
    assert weights(mount) == {"lib": 4, "app": 4}
    mount.start("--set", "weight.default=1")
    assert weights(mount) == {"lib": 1, "app": 1}


@pytest.mark.parametrize("setting, hints", [
    ("polcy=sum", ["polcy", "policy", "weight.", "build", "rebuild", "reproducible"]),
    ("policy=max", ["max", "sum", "balanced", "peak"]),
    ("build=newest", ["current", "oldest", "busiest"]),
    ("rebuild=never", ["auto", "fresh", "add"]),
    ("reproducible=maybe", ["yes", "no"]),
    ("weight.a=1.5", ["whole number"]),
    ("weight.a=-1", ["whole number"]),
    ("weight.a=99999999999999999999999", ["whole number"]),
    ("policy", ["="]),
])
def test_a_wrong_setting_lists_the_right_ones_and_changes_nothing(mounts, setting, hints):
    mount = mounts().start()
    for result in (mount.command("set", "weight.default=9", setting, status=None),
                   mounts("other").command("mount", "--set", setting, status=None)):
        assert result.returncode in (1, 2)
        assert all(hint in result.stderr for hint in hints), result.stderr
    assert weights(mount) == {"lib": 1, "app": 1}


CLEAN = "[*]\nweight.default=2\n\n[lib/*]\nweight.default=5\n"


@pytest.mark.parametrize("text", [
    CLEAN,
    "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "# weights\n [*] \n\tweight.default = 2  \n[lib/*]\n  weight.default\t=5",
], ids=["clean", "windows", "loose"])
def test_a_config_file_has_a_section_per_glob(mounts, tmp_path, text):
    (tmp_path / "config.ini").write_bytes(text.encode())
    assert weights(mounts().start("--config", tmp_path / "config.ini")) == {"lib": 5, "app": 2}


@pytest.mark.parametrize("line", ["policy: peak", "polcy=peak", "policy=best", "[lib"])
def test_a_wrong_config_line_is_named(mounts, tmp_path, line):
    (tmp_path / "config.ini").write_text(f"[*]\nbuild=oldest\n{line}\n")
    result = mounts().command("mount", "--config", tmp_path / "config.ini", status=None)
    assert result.returncode in (1, 2) and "config.ini" in result.stderr
    assert line in result.stderr or "config.ini:3" in result.stderr


def test_a_missing_config_file_is_named(mounts, tmp_path):
    result = mounts().command("mount", "--config", tmp_path / "absent.ini", status=None)
    assert result.returncode in (1, 2) and "absent.ini" in result.stderr
