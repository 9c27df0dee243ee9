"""`rpcd run` as a command: its arguments, its signals, and how it fails."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rpcd import __version__
from tests.support.command import EXAMPLES, message, read_line
from tests.support.devices import every_device, without_a_driver

HELLO = EXAMPLES / "hello.cu"
# NVIDIA's assembler deletes an endless loop that reads only a local, even a volatile one.
ENDLESS = 'rpcd::puts("before"); static volatile bool on = true; while (on) continue;'


def test_help_version_and_include_dir(rpcd):
    assert rpcd("--version").stdout == f"rpcd {__version__}\n".encode()
    assert b"include-dir" in rpcd("--help").stdout
    assert b"--threads-z" in rpcd("run", "--help").stdout
    assert Path(os.fsdecode(rpcd("include-dir").stdout.rstrip()), "rpcd.h").is_file()


@every_device
def test_the_status_is_the_or_of_what_threads_return(rpcd):
    body = "return threadIdx.x == 33 ? 256 + 4 : blockIdx.x == 1 && threadIdx.x == 0;"
    result = rpcd.source(body, "--blocks=2", "--threads=40")
    assert (result.returncode, result.stdout, result.stderr) == (5, b"", b"")


@every_device
def test_words_after_the_program_are_the_programs(rpcd):
    words = [b"--threads", b"9", b"--", b"-h", b"", b"caf\xe9", "é".encode()]
    result = rpcd.source(
        """
        for (char **word = argv; *word; word++) rpcd::puts(*word);
        rpcd::printf("%d %s %s %d", argc, rpcd::getenv("ODD"), rpcd::getenv("OD"), N);
        """,
        *["--no-daemon", "-D", "N=42", "--"],
        args=words,
        env={"ODD": os.fsdecode(b"\xff=1")},
    )
    assert result.stdout.split(b"\n") == [b"main.cu", *words, b"8 \xff=1 (null) 42"]


@without_a_driver
def test_auto_says_when_a_source_falls_back_to_the_cpu(rpcd, plain_image):
    result = rpcd("run", HELLO, env={"RPCD_DEVICE": None})
    assert result.returncode == 0
    assert "running on the CPU device" in message(result)
    assert rpcd("run", "--device=cpu:0", HELLO, env={"RPCD_DEVICE": "auto"}).stderr == b""
    assert rpcd("run", "--device=auto", plain_image("plain")).stderr == b""


@without_a_driver
def test_a_broken_driver_is_an_error_and_never_a_fallback(rpcd):
    info = rpcd.directory / "plugins" / "gpu-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: gpu\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rpcd.drivers]\ngpu = gpu_driver:Gpu\n")
    (info.parent / "gpu_driver.py").write_text("""if True:
        from rpcd.driver import Driver, DriverError
        class Gpu(Driver):
            formats, open, compiler = frozenset(), None, None
            def devices(self):
                raise DriverError("the kernel module is too old")
    """)
    plugins = {"PYTHONPATH": str(info.parent)}
    result = rpcd("run", "--device=auto", HELLO, env=plugins)
    assert (result.returncode, message(result)) == (125, "rpcd: the kernel module is too old")
    assert rpcd("run", "--device=cpu", HELLO, env=plugins).returncode == 0


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["walk"],
        ["run"],
        ["run", "--threads=0", "x"],
        ["run", "--blocks-y=two", "x"],
        ["run", "--thread=1", "x"],
        ["run", "--lanes=8", "x"],
        ["run", "--heap=much", "x"],
        ["run", "--timeout=nan", "x"],
        ["run", "-I", "", "x"],
        ["build", "x.cu"],
    ],
    ids=" ".join,
)
def test_a_usage_error_is_one_line(rpcd, arguments):
    result = rpcd(*arguments)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (2, b"", 1)
    assert "--help" in message(result)


def elf_for(machine):
    return b"\x7fELF\2\1\1".ljust(18, b"\0") + machine.to_bytes(2, "little") + bytes(44)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("missing.cu", None, "cannot read missing.cu: No such file"),
        (".", None, "is not a regular file"),
        ("notes.txt", b"some words", "notes.txt is not a program"),
        ("empty", b"", "empty is not a program"),
        ("bad.so", b"\x7fELF" + b"junk" * 9, "bad.so is damaged"),
        ("other.so", elf_for(21), "build it again for"),
        ("k.cubin", elf_for(190), "is a cubin"),
        ("k.hsaco", elf_for(224), "is an AMD code object"),
        ("k.fatbin", b"\x50\xed\x55\xba", "is a fatbin"),
        ("k.ptx", b"// PTX\n.version 8.0\n", "is PTX"),
        ("typo.cu", b"int x = y;", "typo.cu did not compile"),
        ("empty.cu", b"", "rpcd_main"),
    ],
)
def test_a_file_that_cannot_run(rpcd, name, content, complaint):
    if content is not None:
        (rpcd.directory / name).write_bytes(content)
    result = rpcd("run", name)
    assert result.returncode == 125
    assert complaint in message(result)


@every_device
def test_a_compile_error_comes_with_the_compilers_words(rpcd):
    result = rpcd.source("return undeclared;")
    assert result.returncode == 125
    assert re.search(rb"main\.cu[:(]4[:)].*undeclared", result.stderr)


def test_shared_objects_that_are_no_images(rpcd, plain_image):
    (rpcd.directory / "cut.so").write_bytes(plain_image("plain").read_bytes()[:9000])
    for image, complaint in [
        ("cut.so", "is damaged"),
        (plain_image("plain", 23, "-Dmain=other"), "exports no main"),
        (plain_image("plain", 22, "-DPADDING=8"), "has 560 bytes, not 552 or 2096"),
        (plain_image("plain", 22, "-Dfork=absent"), "undefined symbol: absent"),
    ]:
        result = rpcd("run", image)
        assert result.returncode == 125
        assert complaint in message(result)


@pytest.mark.parametrize(
    ("options", "env", "complaint"),
    [
        ([], {"PATH": "/nonexistent"}, "no C++ compiler for the CPU device; install g++"),
        ([], {"CXX": "no-such-compiler"}, "CXX names no-such-compiler"),
        (["--device=tpu"], {}, "there is no device tpu; use auto or one of: cpu:0"),
        (["--device=cpu:1"], {}, "there is no device cpu:1"),
    ],
)
def test_a_device_that_is_not_to_be_had(rpcd, options, env, complaint):
    result = rpcd("run", *options, HELLO, env=env)
    assert (result.returncode, result.stdout) == (125, b"")
    assert complaint in message(result)


@every_device
@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--threads=1025", "at most 1024 threads"),
        ("--threads-z=65", "--threads-z is at most 64"),
        ("--blocks-y=65536", "--blocks-y is at most 65535"),
        ("--ports=16385", "1 to 16384 ports"),
        ("--heap=999999T", "lower --heap"),
        ("--kernel=nothing", "has no kernel nothing"),
    ],
)
def test_a_job_that_cannot_start(rpcd, option, complaint):
    result = rpcd("run", option, HELLO)
    assert (result.returncode, result.stdout) == (125, b"")
    assert complaint in message(result)


@every_device
def test_a_timeout_ends_an_endless_kernel(rpcd, device):
    seconds = 2 if device == "cpu" else 8  # Loading counts, which on a GPU waits for other tests.
    result = rpcd.source(ENDLESS, f"--timeout={seconds}")
    assert (result.returncode, result.stdout) == (124, b"before\n")
    assert f"timed out after {seconds} s" in message(result)
    assert rpcd.processes() == []


def test_a_timeout_does_not_count_compiling(rpcd):
    slow = rpcd.directory / "slow-c++"
    slow.write_text('#!/bin/sh\nsleep 0.7\nexec c++ "$@"\n')
    slow.chmod(0o755)
    assert rpcd("run", "--timeout=2", HELLO, env={"CXX": str(slow)}).returncode == 0


@every_device
@pytest.mark.parametrize(
    "body",
    [
        ENDLESS,
        'rpcd::puts("before"); rpcd::fgetc(rpcd::in());',
        'rpcd::system("sleep 999 | (echo before; sleep 999)");',
    ],
    ids=["computing", "reading", "in a command"],
)
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_job(rpcd, body, number, status):
    process = rpcd.source(body, stdin=subprocess.PIPE, start=True)
    assert read_line(process.stdout) == b"before\n"
    process.send_signal(number)
    assert process.wait(60) == status
    assert message(rpcd.finish(process)) in ("rpcd: interrupted", "rpcd: ended by SIGTERM")


def test_ctrl_c_ends_a_compile(rpcd):
    stuck = rpcd.directory / "stuck-c++"
    stuck.write_text("#!/bin/sh\necho >started\nsleep 999\n")
    stuck.chmod(0o755)
    os.mkfifo(rpcd.directory / "started")
    scratch = rpcd.directory / "tmp"
    scratch.mkdir()
    env = {"CXX": str(stuck), "TMPDIR": str(scratch)}
    process = rpcd.start("run", HELLO, env=env)
    (rpcd.directory / "started").read_bytes()
    process.send_signal(signal.SIGINT)
    assert rpcd.finish(process).returncode == 130
    assert list(scratch.iterdir()) == []


def runner_of(rpcd, process):
    assert read_line(process.stdout) == b"before\n"
    (runner,) = set(rpcd.processes()) - {process.pid}
    return runner


@every_device
def test_a_killed_runner_is_reported(rpcd):
    process = rpcd.source(ENDLESS, start=True)
    os.kill(runner_of(rpcd, process), signal.SIGKILL)
    result = rpcd.finish(process)
    assert (result.returncode, message(result)) == (137, "rpcd: the program was killed by signal 9")


def test_statuses_survive_a_parent_that_ignores_sigchld(rpcd, plain_image):
    careless = ["env", "--ignore-signal=CHLD"]
    assert rpcd("run", plain_image("plain"), "abort", prefix=careless).returncode == 134
    assert rpcd.source('return rpcd::system("exit 3") >> 8;', prefix=careless).returncode == 3


@every_device
def test_the_runner_dies_with_its_server(rpcd):
    process = rpcd.source(ENDLESS, start=True)
    os.kill(runner_of(rpcd, process), signal.SIGSTOP)  # So it cannot notice and leave by itself.
    process.kill()
    assert rpcd.finish(process).stdout == b""  # The runner holds the pipe until it dies.


@every_device
def test_ctrl_z_stops_the_runner_too(rpcd):
    body = 'rpcd::puts("before"); rpcd::putchar(rpcd::fgetc(rpcd::in()));'
    process = rpcd.source(body, stdin=subprocess.PIPE, start=True, process_group=0)
    runner = runner_of(rpcd, process)
    process.send_signal(signal.SIGTSTP)
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == signal.SIGTSTP
    while "stopped" not in Path(f"/proc/{runner}/status").read_text():
        os.sched_yield()
    process.send_signal(signal.SIGCONT)
    assert rpcd.finish(process, b"x").stdout == b"x"


@pytest.mark.parametrize(
    "modules", ["rpcd.cli.main, rpcd.cli.loader", "rpcd.owner.runner, rpcd_cpu, rpcd_cuda"]
)
def test_only_the_server_loads_its_libraries(modules):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).split()
    assert {"trio", "structlog", "numpy", "msgspec", "cuda"}.isdisjoint(loaded)
