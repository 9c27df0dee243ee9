"""Runs the suite and the probes on this machine's first GPU, and writes a report as it goes."""

import argparse
import datetime
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from tests.gpu.runner import PROBES, run_probe
from tests.support.command import COMMAND, ROOT

# Seconds. With installing, the whole stays under ten minutes even if much of it hangs.
SUITE_TIME, PROBE_TIME, ALL_TIME = 330, 60, 530


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.gpu", description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--small", action="store_true", help="less work, for a slow device")
    parser.add_argument("parts", nargs="*", help=f"only these of: suite {' '.join(PROBES)}")
    options = parser.parse_args()
    # The quickest probes come first, since they would explain a suite that fails.
    parts = options.parts or sorted(["suite", *PROBES], key=lambda p: PROBES.get(p) != "driver")
    if unknown := set(parts) - {"suite", *PROBES}:
        parser.error(f"there is no part {', '.join(unknown)}")
    deadline = time.monotonic() + ALL_TIME

    doctor = subprocess.run([COMMAND, "doctor"], stdout=subprocess.PIPE, text=True).stdout
    if "\n  cuda:0 " not in doctor:
        sys.exit(f"{doctor}\nThere is no GPU to test.")

    works = "\n  cuda:0    a kernel was" in doctor
    failed, skipped = [] if works else ["the round trip"], []
    with options.report.open("w", buffering=1) as report:

        def say(text):
            print(text, file=report)
            print(text, flush=True)

        say(f"# rpcd on a GPU, {datetime.date.today()}\n\n```\n{doctor}{hardware()}```")
        for part in parts:
            left = deadline - time.monotonic()
            if left < 5 or (part == "suite" and not works):
                passed, lines = False, ["not run"]
            elif part == "suite":
                passed, lines = run_suite(min(left, SUITE_TIME), options.report.with_suffix(".log"))
                skipped = [line for line in lines if line.startswith("SKIPPED ")]
            else:
                passed, lines = run_probe(part, min(left, PROBE_TIME), options.small)
            failed += [] if passed else [part]
            say(f"\n## {part}{'' if passed else ': FAILED'}\n")
            say("\n".join(f"- {line}" for line in lines))
        say(f"\n{'Failed: ' + ', '.join(failed) if failed else 'Nothing failed'}.")
        for line in skipped:
            say(line)
    sys.exit(bool(failed))


def hardware():
    query = "--query-gpu=name,driver_version,persistence_mode,pcie.link.gen.max"
    try:
        smi = subprocess.run(["nvidia-smi", query, "--format=csv"], capture_output=True, text=True)
        gpus = smi.stdout
    except FileNotFoundError:
        gpus = "nvidia-smi is not installed\n"
    return f"\n{os.cpu_count()} {platform.machine()} cores\n{gpus}"


def run_suite(limit, log):
    # Whatever other plugins this Python has stay out of it.
    plugins = ["-p", "xdist.plugin", "-p", "pytest_timeout", "-p", "pytest_trio.plugin"]
    selection = ["--gpu", "-m", "gpu", "--numprocesses=auto", "--maxprocesses=6"]
    command = [sys.executable, "-m", "pytest", *plugins, *selection, "-q", "--tb=short"]
    with log.open("w+", errors="replace") as output:
        status = subprocess.run(
            ["timeout", "--signal=INT", "--kill-after=10", f"{limit:.0f}", *command],
            cwd=ROOT,
            env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            stdout=output,
        ).returncode
        output.seek(0)
        lines = output.read().splitlines()
    summary = [line for line in lines if line.startswith(("FAILED ", "ERROR ", "SKIPPED "))]
    stopped = [f"stopped after {limit:.0f} s"] if status in (124, 137) else []
    return status == 0, [*summary, *lines[-1:], *stopped, f"pytest's output is in {log}"]


main()
