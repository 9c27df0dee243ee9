"""The CPU device: CUDA sources on fibers, and plain images on threads."""

from rpcd_cpu.driver import CpuDriver

__all__ = ["CpuDriver"]
