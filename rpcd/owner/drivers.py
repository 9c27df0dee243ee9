"""Finding drivers, and choosing the one and the device that a job runs on."""

import functools
import sys
from collections.abc import Iterator
from importlib.metadata import EntryPoints, entry_points
from typing import NamedTuple

from rpcd.driver import Compiler, Driver, DriverError, Format

_GROUP = "rpcd.drivers"


class Choice(NamedTuple):
    name: str
    driver: Driver
    devices: list[str]
    device: str


@functools.cache
def _entry_points() -> EntryPoints:
    """Finding them reads the metadata of every installed distribution."""
    return entry_points(group=_GROUP)


def names() -> list[str]:
    return sorted(_entry_points().names)


def load(name: str) -> Driver:
    try:
        driver: Driver = _entry_points()[name].load()()
    except Exception as error:  # A plugin's import can raise anything.
        raise DriverError(
            f"the {name} driver is broken ({error!r}); reinstall or remove it, "
            "or name another with --device"
        ) from error
    return driver


def choose(request: str, program: str, format: Format) -> Choice:
    """`request` is `auto`, a driver's name with or without `:N`, or a device's own name."""
    if request == "auto":
        choice = _choose_by_format(program, format)
        if format is Format.SOURCE and not choice.driver.is_gpu:
            _notice("no GPU driver, so running on the CPU device (--device cpu hides this)")
        return choice
    choice = _choose_by_name(request)
    if format is not Format.SOURCE and format not in choice.driver.formats:
        raise DriverError(
            f"{program} is {format.value}, which {choice.device} cannot run; "
            "give the source, or another --device"
        )
    return choice


def find_compiler(arch: str | None) -> Compiler:
    """`native` is for this machine's first GPU. None is for wherever `auto` would run a source."""
    if arch is None:
        choice = _choose_by_format("the source", Format.SOURCE)
        if not choice.driver.is_gpu:
            _notice("no GPU driver, so building for the CPU device (--arch cpu hides this)")
        arch = "native" if choice.driver.is_gpu else choice.name

    absences = []
    for _, driver in _installed():
        if compiler := driver.compiler(arch):
            return compiler
        absences += [driver.absence] if driver.is_gpu else []
    if arch == "native":
        raise DriverError(", or ".join([*absences, "name an architecture, as in --arch sm_90"]))
    raise DriverError(f"no installed driver builds for {arch}; --arch takes cpu, native or sm_NN")


def _choose_by_format(program: str, format: Format) -> Choice:
    lack = "no installed driver runs that; give the .cu source, or build it for another device"
    for name, driver in sorted(_installed(), key=lambda found: not found[1].is_gpu):
        if format is Format.SOURCE or format in driver.formats:
            if devices := driver.devices():
                return Choice(name, driver, devices, devices[0])
            lack = f"{driver.absence}, or run its .cu source on the CPU device"
    raise DriverError(f"{program} is {format.value}, and {lack}")


def _choose_by_name(request: str) -> Choice:
    wanted, colon, ordinal = request.partition(":")
    if wanted in names():
        driver = load(wanted)
        devices = driver.devices()
        by_ordinal = {str(index): device for index, device in enumerate(devices)}
        if device := by_ordinal.get(ordinal if colon else "0"):
            return Choice(wanted, driver, devices, device)
        there_is = f"{wanted} has {', '.join(devices)}" if devices else driver.absence
        raise DriverError(f"there is no device {request}: {there_is}")

    known = []
    for name, driver in _installed():
        devices = driver.devices()
        if request in devices:
            return Choice(name, driver, devices, request)
        known += devices
    raise DriverError(f"there is no device {request}; use auto or one of: {', '.join(known)}")


def _installed() -> Iterator[tuple[str, Driver]]:
    return ((name, load(name)) for name in names())


def _notice(text: str) -> None:
    print(f"rpcd: {text}", file=sys.stderr, flush=True)
