"""Marks that say where a test runs. One with none runs on the CPU device.

cpu         the CPU device
standin     the CUDA driver, on the stand-in for libcuda
gpu         the CUDA driver, on a real GPU; only under `make test-gpu`
serial_gpu  the same, with the settings that NVIDIA gives for finding deadlocks
"""

import ctypes.util
import shutil

import pytest

SERIAL = {"CUDA_DEVICE_MAX_CONNECTIONS": "1", "CUDA_LAUNCH_BLOCKING": "1"}

_GPUS = [pytest.param(name, marks=pytest.mark.gpu) for name in ("gpu", "serial_gpu")]

every_device = pytest.mark.parametrize("device", ["cpu", "standin", *_GPUS])
cuda_devices = pytest.mark.parametrize("device", ["standin", *_GPUS])
on_standin = pytest.mark.parametrize("device", ["standin"])

without_a_driver = pytest.mark.skipif(
    bool(ctypes.util.find_library("cuda")), reason="this machine has an NVIDIA driver"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
