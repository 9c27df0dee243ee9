"""Finding drivers, and choosing the one and the device that a job runs on."""

import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from typing import NamedTuple

from rpcd.driver import Compiler, Driver, DriverError, Format

_GROUP = "rpcd.drivers"


class Choice(NamedTuple):
    name: str
    driver: Driver
    devices: list[str]
    device: str


def choose(request: str, program: str, format: Format) -> Choice:
    """`request` is `auto`, a driver's name with or without `:N`, or a device's own name."""
    if request == "auto":
        return _choose_by_format(program, format)
    choice = _choose_by_name(request)
    if format is not Format.SOURCE and format not in choice.driver.formats:
        raise DriverError(
            f"{program} is {format.value}, which {choice.device} cannot run; "
            "give the source, or another --device"
        )
    return choice


def find_compiler(arch: str) -> Compiler:
    for _, driver in _installed():
        if compiler := driver.compiler(arch):
            return compiler
    raise DriverError(f"no installed driver builds for {arch}; --arch cpu is always there")


def _choose_by_format(program: str, format: Format) -> Choice:
    for name, driver in sorted(_installed(), key=lambda found: not found[1].is_gpu):
        if (format is Format.SOURCE or format in driver.formats) and (devices := driver.devices()):
            if format is Format.SOURCE and not driver.is_gpu:
                notice = "no GPU driver, so running on the CPU device (--device cpu hides this)"
                print(f"rpcd: {notice}", file=sys.stderr, flush=True)
            return Choice(name, driver, devices, devices[0])
    raise DriverError(
        f"{program} is {format.value}, and no installed driver has a device for that; "
        "give the .cu source, which the CPU device can run"
    )


def _choose_by_name(request: str) -> Choice:
    wanted, colon, ordinal = request.partition(":")
    for name, driver in _installed(only=wanted):
        devices = driver.devices()
        by_ordinal = {str(index): device for index, device in enumerate(devices)}
        if device := by_ordinal.get(ordinal if colon else "0"):
            return Choice(name, driver, devices, device)
        raise DriverError(
            f"there is no device {request}; {name} has {', '.join(devices) or 'none'}"
        )

    known = []
    for name, driver in _installed():
        devices = driver.devices()
        if request in devices:
            return Choice(name, driver, devices, request)
        known += devices
    raise DriverError(f"there is no device {request}; use auto or one of: {', '.join(known)}")


def _installed(only: str | None = None) -> Iterator[tuple[str, Driver]]:
    for entry in sorted(entry_points(group=_GROUP), key=lambda entry: entry.name):
        if only not in (None, entry.name):
            continue
        try:
            yield entry.name, entry.load()()
        except Exception as error:  # A plugin's import can raise anything.
            raise DriverError(
                f"the {entry.name} driver is broken ({error!r}); reinstall or remove it, "
                "or name another with --device"
            ) from error
