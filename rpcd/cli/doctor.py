"""`rpcd doctor`: what each driver says of itself, and whether a program runs on each device."""

import platform
import secrets
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from rpcd import __version__
from rpcd.driver import DriverError, Finding
from rpcd.owner import drivers

_PROGRAM = Path(__file__).with_name("round_trip.cu")
_TIMEOUT = 20  # seconds for the kernel
_PATIENCE = 120  # seconds for all, since a driver can hang before the kernel's time starts
_MARGIN = 12


def examine() -> int:
    """Print the findings as they come, so that a hang shows where it is. Counts the problems."""
    _print(f"rpcd {__version__}, Python {platform.python_version()}, {platform.platform()}")
    problems = 0
    for name in drivers.names():
        _print(f"\n{name}")
        for subject, text, is_problem in _findings(name):
            problems += is_problem
            text = textwrap.indent(f"PROBLEM: {text}" if is_problem else text, " " * _MARGIN)
            _print(f"  {subject:{_MARGIN - 4}}  {text.lstrip()}")
    _print(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    return problems


def _findings(name: str) -> Iterator[Finding]:
    said = set()
    try:
        driver = drivers.load(name)
        for finding in driver.examine():
            if finding.text not in said:  # One cause may fail several checks.
                yield finding
            said.add(finding.text)
        for ordinal, device in enumerate(driver.devices()):
            finding = _round_trip(f"{name}:{ordinal}", device)
            yield (
                Finding(finding.subject, "unusable, as above") if finding.text in said else finding
            )
    except DriverError as error:
        if str(error) not in said:
            yield Finding("driver", str(error), is_problem=True)


def _round_trip(subject: str, device: str) -> Finding:
    line = f"{secrets.token_hex(100)}\n"
    options = [f"--device={device}", "--no-daemon", "--heap=1M", f"--timeout={_TIMEOUT}"]
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "rpcd", "run", *options, _PROGRAM],
            input=line,
            capture_output=True,
            timeout=_PATIENCE,
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        return Finding(subject, f"nothing came in {_PATIENCE} s; restart the driver", True)
    if done.returncode == 0 and done.stdout == line:
        return Finding(subject, "a kernel was compiled, read a line and printed it back")
    wrong = f"a kernel gave status {done.returncode} and the wrong reply; please report this"
    return Finding(subject, done.stderr.strip().removeprefix("rpcd: ") or wrong, True)


def _print(text: str) -> None:
    print(text.encode(errors="backslashreplace").decode(), flush=True)
