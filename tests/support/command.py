"""Running the real `rpcd` command."""

import contextlib
import os
import select
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from tests.support.client import DEADLINE, Client
from tests.support.puppet import Puppet

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
PROGRAMS = ROOT / "tests" / "programs"
COMMAND = Path(sys.executable).with_name("rpcd")
LOADER = COMMAND.with_name("rpcd-loader")

# A test runner that was started in the background has SIGINT ignored, and would pass that on.
DEFAULT_SIGNALS = [shutil.which("env"), "--default-signal"]


class Rpcd(contextlib.ExitStack):
    def __init__(self, directory, environment):
        super().__init__()
        self.directory = directory
        # Everything that a run starts inherits this, which is how `processes` finds it.
        self._marker = uuid.uuid4().hex
        self.environment = environment | {"TEST_MARKER": self._marker}
        self.callback(self._check_nothing_is_left)

    def __call__(self, *arguments, input=b"", **keywords):
        """Run to the end."""
        process = self.start(*arguments, **{"stdin": subprocess.PIPE, **keywords})
        return self.finish(process, input if process.stdin else None)

    def loader(self, *arguments, **keywords):
        return self(*arguments, program=LOADER, **keywords)

    def python(self, script, **keywords):
        """What a script prints, which uses a driver directly."""
        result = self("-c", script, program=sys.executable, **keywords)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout

    def source(self, body, *options, top="", args=(), start=False, **keywords):
        """Run `body` as rpcd_main, with `top` before it."""
        (self.directory / "main.cu").write_text(
            f"#include <rpcd.h>\n{top}\n"
            f"__device__ int rpcd_main(int argc, char **argv) {{\n{body}\nreturn 0;\n}}\n"
        )
        return (self.start if start else self)("run", *options, "main.cu", *args, **keywords)

    def start(self, *arguments, env=(), prefix=(), program=COMMAND, **keywords):
        defaults = {"stdin": subprocess.DEVNULL, "cwd": self.directory}
        defaults |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        words = [word if isinstance(word, bytes) else str(word) for word in arguments]
        merged = {k: v for k, v in (self.environment | dict(env)).items() if v is not None}
        command = [*DEFAULT_SIGNALS, *prefix, program, *words]
        process = subprocess.Popen(command, env=merged, **defaults | keywords)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def finish(self, process, input=None):
        stdout, stderr = process.communicate(input, timeout=DEADLINE)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def puppet(self, image, *options, llvm=23, lanes=32, **keywords):
        ours, name = socket.socket(socket.AF_UNIX), uuid.uuid4().hex
        with ours:
            ours.settimeout(DEADLINE)
            ours.bind(f"\0{name}")
            ours.listen()
            process = self.start("run", "--lanes", lanes, *options, image, name, lanes, **keywords)
            strings = self.enter_context(ours.accept()[0])
        return Client(Puppet(strings, lanes, lambda: self.finish(process), process), llvm)

    def processes(self):
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._marker.encode() in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def _check_nothing_is_left(self):
        for pid in self.processes():  # One that has been killed may need a moment to go.
            with contextlib.suppress(ProcessLookupError):
                pidfd = os.pidfd_open(pid)
                ended = select.select([pidfd], [], [], 10)[0]
                os.close(pidfd)
                assert ended, f"process {pid} was left behind"


def read_line(pipe):
    """A line from a process that is still running. Nothing beyond it is taken from the pipe."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], DEADLINE)[0], f"no line came, only {line!r}"
        byte = os.read(pipe.fileno(), 1)
        assert byte, f"the pipe was closed after {line!r}"
        line += byte
    return line


def message(result):
    """The one thing that rpcd itself said."""
    said = [line for line in result.stderr.splitlines() if line.startswith(b"rpcd")]
    assert len(said) == 1, result.stderr
    assert b"Traceback" not in result.stderr
    return said[0].decode(errors="replace")
