"""Runs a probe in a process of its own: many of them hang, or ruin their context.

A probe yields what it finds, and fails by raising. What rpcd relies on is asserted, and the rest
is only reported.
"""

import contextlib
import importlib
import os
import signal
import subprocess
import sys
import tempfile
import traceback

from tests.support.command import ROOT

PROBES = {
    "registering": "driver",
    "start_up": "driver",
    "unprompted_launch": "driver",
    "versions": "driver",
    "blocking": "blocking",
    "completion": "completion",
    "after_a_trap": "completion",
    "after_a_bad_address": "completion",
    "integrity": "jobs",
    "speed": "jobs",
    "killing": "jobs",
    "sharing": "jobs",
}


def run_probe(name, limit, small, env=os.environ):
    """Whether it passed, and its findings."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-u", "-m", "tests.gpu.runner", name, scratch],
            cwd=ROOT,
            env={**env, "XDG_CACHE_HOME": scratch, "PROBE_SMALL": "1" if small else ""},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        late = []
        try:
            process.wait(limit)
        except subprocess.TimeoutExpired:
            late = [f"stopped after {limit:.0f} s"]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return process.wait() == 0, output.read().splitlines() + late


if __name__ == "__main__":
    _, name, scratch = sys.argv
    probe = getattr(importlib.import_module(f"tests.gpu.{PROBES[name]}"), name)
    os.chdir(scratch)
    try:
        for finding in probe():
            print(finding)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # A tidier exit could wait for a kernel.
