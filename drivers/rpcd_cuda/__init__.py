"""NVIDIA GPUs, through the CUDA driver API."""

from rpcd_cuda.driver import CudaDriver

__all__ = ["CudaDriver"]
