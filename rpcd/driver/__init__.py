"""The interface between rpcd and a kind of device. docs/drivers.md says how to write a driver.

A driver is a subclass of `Driver`, named by an entry point in the group `rpcd.drivers`. It only
ever runs in a device's owner, never in the server, so it may load whatever libraries it needs.
"""

from rpcd.driver._errors import CompileError, DeviceAbort, DeviceFault, DriverError
from rpcd.driver._interface import (
    FINI_KERNEL,
    INIT_KERNEL,
    START_KERNEL,
    Argument,
    Build,
    Compiler,
    Context,
    Dim3,
    Driver,
    Finding,
    Format,
    Image,
    Kernel,
    Launch,
    Symbol,
    include_dir,
)

__all__ = [
    "FINI_KERNEL",
    "INIT_KERNEL",
    "START_KERNEL",
    "Argument",
    "Build",
    "CompileError",
    "Compiler",
    "Context",
    "DeviceAbort",
    "DeviceFault",
    "Dim3",
    "Driver",
    "DriverError",
    "Finding",
    "Format",
    "Image",
    "Kernel",
    "Launch",
    "Symbol",
    "include_dir",
]
