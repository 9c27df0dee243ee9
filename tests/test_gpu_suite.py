"""`make test-gpu` itself, so that it works when a GPU is at hand. These findings mean nothing."""

import sys

import pytest

from tests.gpu.runner import PROBES, run_probe
from tests.support.command import ROOT
from tests.support.devices import on_standin, without_a_driver


def run_suite(rpcd, *parts, **env):
    report = rpcd.directory / "report.md"
    arguments = ["-m", "tests.gpu", "--small", "--report", report, *parts]
    return rpcd(*arguments, program=sys.executable, cwd=ROOT, env=env), report


@on_standin
@pytest.mark.parametrize("name", PROBES)
def test_each_probe_runs_and_finds_something(rpcd, name):
    passed, findings = run_probe(name, 120, small=True, env=rpcd.environment)
    assert passed, "\n".join(findings)
    assert findings


@on_standin
def test_a_probe_is_stopped_at_its_limit(rpcd):
    # With this, the launch of a kernel that waits for its launcher never returns.
    env = rpcd.environment | {"CUDA_LAUNCH_BLOCKING": "1"}
    assert run_probe("unprompted_launch", 3, small=True, env=env) == (False, ["stopped after 3 s"])


@on_standin
def test_the_report_names_the_hardware_and_what_failed(rpcd):
    env = {"STANDIN_GPUS": "1", "STANDIN_FAIL": "cuMemGetInfo=999"}
    result, report = run_suite(rpcd, "start_up", "unprompted_launch", **env)
    assert result.returncode == 1
    assert "stand-in" in report.read_text().lower()
    assert "\n## unprompted_launch\n\n- with no further call" in report.read_text()
    assert report.read_text().endswith("Failed: start_up.\n")


@without_a_driver
def test_it_fails_with_no_gpu(rpcd):
    result, report = run_suite(rpcd)
    assert (result.returncode, report.exists()) == (1, False)
    assert b"There is no GPU to test" in result.stderr
