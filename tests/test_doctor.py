"""`rpcd doctor`."""

import re

import pytest

from tests.support.devices import cuda_devices, on_standin, without_a_driver


def examine(rpcd, **env):
    """The status, the devices on which a kernel ran, the problems, and all of the report."""
    result = rpcd("doctor", env=env)
    assert result.stderr == b""
    report = result.stdout.decode()
    working = re.findall(r"^  (\S+) +a kernel was compiled", report, re.MULTILINE)
    return result.returncode, working, re.findall(r"PROBLEM: (.*)", report), report


@without_a_driver
def test_a_machine_with_no_gpu_has_no_problem(rpcd):
    status, working, problems, report = examine(rpcd)
    assert (status, working, problems) == (0, ["cpu:0"], [])
    assert "no NVIDIA driver was found" in report


@cuda_devices
def test_every_device_is_described_and_tried(rpcd):
    status, working, problems, report = examine(rpcd)
    gpus = re.findall(r"GPU-[-0-9a-f]{36} +.*\(sm_\d+\), [\d.]+ GiB", report)
    assert (status, problems) == (0, [])
    assert working == ["cpu:0", "cuda:0", *(f"cuda:{n}" for n in range(1, len(gpus)))]
    for version in "for CUDA", "cuda-bindings", "NVRTC", "nvJitLink":
        assert re.search(rf"{version} \d+\.\d", report)


@on_standin
@pytest.mark.parametrize(
    ("env", "working", "remedy"),
    [
        ({"STANDIN_FAIL": "cuInit=803"}, ["cpu:0"], "reboot"),
        ({"STANDIN_FAIL": "cuInit=214"}, ["cpu:0"], "reset the GPU"),
        ({"STANDIN_GPUS": "1", "STANDIN_ATTRIBUTES": "99=0"}, ["cpu:0"], "use another GPU"),
        ({"STANDIN_GPUS": "1", "CXX": "absent"}, ["cuda:0"], "CXX names absent"),
    ],
)
def test_a_problem_comes_with_its_remedy_and_hides_nothing_else(rpcd, env, working, remedy):
    status, worked, problems, _ = examine(rpcd, **env)
    assert (status, worked) == (1, working)
    assert [remedy in problem for problem in problems] == [True]
