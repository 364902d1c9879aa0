"""scripts/setup on other systems. Its PATH holds no installer, so it can install nothing."""

import shutil
import subprocess

import pytest

from tests.harness.deployment import PROJECT

DEBIAN, UBUNTU = "ID=debian\n", "ID=ubuntu\nID_LIKE=debian\n"


@pytest.mark.parametrize(
    ("system", "python", "advice"),
    [
        (DEBIAN, "[ $1 = -V ] && echo Python 3.9.2", "3.11 or later, and python3 is Python 3.9.2"),
        (UBUNTU, "true", "This is not Debian, so nothing was installed"),
    ],
)
def test_it_checks_first_and_says_what_to_do(tmp_path, system, python, advice):
    (programs := tmp_path / "scripts").mkdir()
    (tmp_path / "os-release").write_text(system)
    script = (PROJECT / "scripts/setup").read_text().replace("/etc/os-release", "os-release")
    (programs / "setup").write_text(script)
    (programs / "python3").write_text(f"#!/bin/sh\n{python}\n")
    (programs / "python3").chmod(0o755)
    for name in ("grep", "dirname"):
        (programs / name).symlink_to(shutil.which(name))
    command = [shutil.which("bash"), programs / "setup"]
    done = subprocess.run(command, env={"PATH": str(programs)}, capture_output=True, text=True)
    assert done.returncode == 1 and advice in done.stderr and "Compose" in done.stderr
    assert not done.stdout and "not found" not in done.stderr
