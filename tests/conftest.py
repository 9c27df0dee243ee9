import functools
import os
import subprocess
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from tests.standin import build as build_standin
from tests.support.command import PROGRAMS, Rpcd
from tests.support.devices import SERIAL

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="also run the tests that need a real GPU")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("gpu"):
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip("needs a real GPU: `make test-gpu` runs these"))


def pytest_terminal_summary(terminalreporter):
    """One line for each reason, where pytest's own summary has one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.line(f"SKIPPED {count}: {reason.removeprefix('Skipped: ')}")


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Keeps the tests away from the user's cache and settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RPCD_")}
    return kept | {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """The variables that make a process load the stand-in for libcuda."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "standin"
    return build_standin(shared)


@pytest.fixture
def device():
    """The marks of tests/support/devices.py give others."""
    return "cpu"


@pytest.fixture
def arch(device):
    """What to build for."""
    return "cpu" if device == "cpu" else "native"


@pytest.fixture
def rpcd(tmp_path, environment, device, request):
    """Runs the command in an empty directory, and fails the test if it leaves a process."""
    environment = environment | {"RPCD_DEVICE": "cpu" if device == "cpu" else "cuda"}
    if device == "standin":
        environment |= request.getfixturevalue("standin")
    if device == "serial_gpu":
        environment |= SERIAL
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
