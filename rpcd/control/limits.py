"""What one job may use."""

from typing import NamedTuple


class Limits(NamedTuple):
    string: int = 1 << 30  # bytes in one string to or from a lane
    printf_width: int = 1 << 20  # also the greatest precision
    printf_output: int = 16 << 20  # bytes from one lane's call
    open_files: int = 4096
    allocations: int = 4_000_000
    unwritten: int = 1 << 20  # bytes of output on their way before the device has to wait
    drain: float = 5.0  # seconds that output may stall after a kill
    grace: float = 30.0  # seconds that running jobs get when their driver unloads
