"""Times rpcd beside LLVM 19's server, with one client. docs/performance.md gives the method."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
LLVM = Path("/usr/lib/llvm-19")
LLVM_SERVER = LLVM / "lib/libllvmlibc_rpc_server.a"


class Row(NamedTuple):
    workload: str
    warps: int
    lanes: int
    calls: int
    link_ns: int

    def expected_lines(self) -> Counter[bytes]:
        count = self.calls * self.lanes
        if self.workload == "write":
            return Counter({b"x" * 999: count})
        if self.workload == "printf":
            line = b"step %d of solver: loss %.4f"
            return Counter(line % (1000 + n % 9000, n % 9973 / 1e4) for n in range(1, count + 1))
        return Counter()


ROWS = {
    "ping": Row("increment", 1, 1, 100_000, 0),
    "flood": Row("increment", 256, 32, 1_000_000, 2000),
    "write_one_warp": Row("write", 1, 1, 30_000, 0),
    "write_64_warps": Row("write", 64, 1, 30_000, 2000),
    "printf_1_lane": Row("printf", 64, 1, 100_000, 2000),
    "printf_32_lanes": Row("printf", 64, 32, 15_000, 2000),
}


def build(scratch: Path) -> dict[str, list[str | Path]]:
    """The command that runs the load under each server."""
    load, peer = scratch / "load.so", scratch / "peer"
    cc = ["cc", "-O2", "-Wall", "-Wextra", "-Werror"]
    subprocess.run([*cc, "-shared", "-fPIC", HERE / "load.c", "-o", load], check=True)
    llvm = ["-isystem", f"{LLVM}/include", str(LLVM_SERVER), "-lstdc++"]
    subprocess.run([*cc, HERE / "peer.c", *llvm, "-o", peer], check=True)
    rpcd = [sys.executable, "-m", "rpcd", "run", "--device", "cpu"]
    return {"llvm": [peer, load], "rpcd": [*rpcd, "--lanes", "32", "--ports", "4096", load]}


def measure(command: list[str | Path], row: Row, lines: Counter[bytes], scratch: Path) -> float:
    """Microseconds for a call. The load checks every reply, and we check the output."""
    result, output = scratch / "result", scratch / "output"
    with output.open("wb") as stdout:
        subprocess.run([*command, *map(str, row), result], stdout=stdout, check=True, timeout=300)
    if Counter(output.read_bytes().splitlines()) != lines:
        sys.exit(f"wrong output from {command[0]} for {row}")
    return float(result.read_text())


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.2f} ({min(times):.2f} to {max(times):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=9, help="of each server, for each row")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    if not LLVM_SERVER.exists():
        sys.exit("LLVM's server is missing. On Debian: apt install libllvmlibc-19-dev")

    print("| Row | LLVM 19, µs a call | rpcd, µs a call | LLVM's time over ours |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        commands = build(Path(directory))
        for name in options.rows or ROWS:
            times: dict[str, list[float]] = {server: [] for server in commands}
            row = ROWS[name]
            lines = row.expected_lines()
            for _ in range(options.runs):  # Interleaved, so that both meet the same noise.
                for server, command in commands.items():
                    times[server].append(measure(command, row, lines, Path(directory)))
            llvm, ours = times["llvm"], times["rpcd"]
            ratio = statistics.median(llvm) / statistics.median(ours)
            print(f"| {name} | {summary(llvm)} | {summary(ours)} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
