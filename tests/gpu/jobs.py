"""Probes that go through `rpcd run`, so the kernel and its server are in different processes."""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

from rpcd.driver import include_dir
from rpcd_cuda.gpu import list_gpus
from tests.gpu.rig import HERE, SMALL
from tests.support.command import COMMAND, read_line

ONE_WARP = ["--threads=32"]


def start(kernel, calls, *options):
    command = [COMMAND, "run", "--device=cuda", "--no-daemon", "--heap=0", f"--kernel={kernel}"]
    return subprocess.Popen(
        [*command, f"-DCALLS={calls}", *options, HERE / "traffic.cu"], stdout=subprocess.PIPE
    )


def seconds_of(process):
    """By the device's clock."""
    output = process.communicate()[0]
    assert process.returncode == 0, f"rpcd run gave status {process.returncode}"
    nanoseconds, wrong = map(int, output.split())
    assert wrong == 0, f"{wrong} replies were wrong"
    return nanoseconds / 1e9


def full_gpu():
    """How many warps can be resident, and the options that launch them."""
    gpu = list_gpus()[0]
    blocks = gpu["MULTIPROCESSOR_COUNT"] * gpu["MAX_THREADS_PER_MULTIPROCESSOR"] // 256
    blocks = 2 if SMALL else blocks
    return blocks * 8, ["--threads=256", f"--blocks={blocks}"]


def integrity():
    warps, shape = full_gpu()
    calls = 1 if SMALL else -(-1_000_000 // (32 * warps))
    seconds = seconds_of(start("echoes", calls, *shape))
    yield f"{warps} warps exchanged {32 * warps * calls} checked packets in {seconds:.1f} s"
    yield "none had a stale byte"


def speed():
    warps, shape = full_gpu()
    few, many = (2, 50) if SMALL else (10, 5000)
    header, pause = (include_dir() / "rpcd.h").read_text(), "nanosleep.u32 128;"
    assert pause in header
    for nanoseconds in [128] if SMALL else [128, 0, 2000]:
        Path("rpcd.h").write_text(header.replace(pause, f"nanosleep.u32 {nanoseconds};"))
        latency = seconds_of(start("increments", many, "-I.", *ONE_WARP)) / many
        rate = warps * few / seconds_of(start("increments", few, "-I.", *shape))
        yield (
            f"with nanosleep {nanoseconds}: one warp's call takes {latency * 1e6:.1f} us, "
            f"and {warps} warps make {rate:.0f} calls a second"
        )


def killing():
    process = start("endless", 1)
    assert read_line(process.stdout) == b"running\n"
    children = Path(f"/proc/{process.pid}/task").glob("*/children")
    (runner,) = [int(pid) for file in children for pid in file.read_text().split()]
    pidfd, began = os.pidfd_open(runner), time.perf_counter()
    signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    assert select.select([pidfd], [], [], 30)[0], "the runner outlived SIGKILL"
    yield f"a spinning runner is gone {(time.perf_counter() - began) * 1000:.0f} ms after SIGKILL"
    assert process.wait() == 137

    began = time.perf_counter()
    seconds_of(start("increments", 1))
    yield f"the next job runs, in {time.perf_counter() - began:.2f} s from start to end"


def sharing():
    calls = 50 if SMALL else 20000
    alone = seconds_of(start("increments", calls, *ONE_WARP))
    other = start("endless", calls)
    assert read_line(other.stdout) == b"running\n"
    shared = seconds_of(start("increments", calls, *ONE_WARP))
    other.kill()
    yield f"beside another process's busy kernel, calls take {shared / alone:.1f} times as long"
