import functools
import os
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.support.command import PROGRAMS, Rpcd

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Keeps the tests away from the user's cache and settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RPCD_")}
    return kept | {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")), "RPCD_DEVICE": "cpu"}


@pytest.fixture
def rpcd(tmp_path, environment):
    """Runs the command in an empty directory, and fails the test if it leaves a process."""
    with Rpcd(tmp_path, environment) as command:
        yield command


@pytest.fixture(scope="session")
def plain_image(tmp_path_factory):
    """Builds a C file of tests/programs as a plain image, for a release of LLVM."""

    @functools.cache
    def build(name, llvm=23, *flags):
        image = tmp_path_factory.mktemp("image") / f"{name}.so"
        options = ["-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-DLLVM={llvm}"]
        subprocess.run(["cc", *options, *flags, PROGRAMS / f"{name}.c", "-o", image], check=True)
        return image

    return build


@pytest.fixture
def puppet(rpcd, plain_image):
    """Starts `rpcd run` on an image whose every move the test makes."""

    def start(*options, llvm=23, **keywords):
        return rpcd.puppet(plain_image("puppet", llvm), *options, llvm=llvm, **keywords)

    return start
