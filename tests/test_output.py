"""Output is never dropped, comes while the kernel runs, and keeps its order."""

import os
import re
import subprocess
import time
from collections import defaultdict

import pytest

from tests.support.command import message, read_line
from tests.support.devices import every_device

# The host's own functions, which on the CPU device pass rpcd by.
HOST = 'extern "C" { int access(const char *, int); int creat(const char *, unsigned); }'


@every_device
def test_a_slow_reader_makes_the_device_wait_and_loses_nothing(rpcd):
    threads, lines, size = 256, 16, 1024
    process = rpcd.source(
        f"""
        for (int line = 0; line < {lines}; line++)
          rpcd::printf("%3u %{size - 5}d\\n", threadIdx.x, line);
        __syncthreads();
        #ifdef RPCD_CPU // A GPU cannot show that it has finished, so there we check only the text.
        creat("finished", 0600);
        #endif
        """,
        f"--threads={threads}",
        top=HOST,
        start=True,
    )
    # What may be on its way: the queue, one more call, the pipe, and our own read.
    slack = (1 << 20) + 32 * size + (1 << 16) + (1 << 14)
    text = bytearray()
    while piece := os.read(process.stdout.fileno(), 1 << 14):
        text += piece
        time.sleep(0.004)  # This is the slowness, and nothing depends on it.
        assert len(text) + slack >= threads * lines * size or not os.path.exists(
            rpcd.directory / "finished"
        )
    assert process.wait() == 0

    seen = defaultdict(list)
    for line in text.splitlines():
        thread, number = map(int, line.split())
        seen[thread].append(number)
    assert seen == {thread: list(range(lines)) for thread in range(threads)}


def test_text_appears_while_the_kernel_waits_for_it_to_be_read(rpcd):
    process = rpcd.source(
        'rpcd::printf("waiting\\n"); while (access("seen", 0)) __nanosleep(100000);',
        top=HOST,
        start=True,
    )
    assert read_line(process.stdout) == b"waiting\n"
    (rpcd.directory / "seen").touch()
    assert rpcd.finish(process).returncode == 0


@every_device
def test_stdout_and_stderr_and_commands_keep_the_order_of_the_calls(rpcd):
    result = rpcd.source(
        """
        for (int n = 0; n < 3000; n++) {
          rpcd::fprintf(n % 3 ? rpcd::out() : rpcd::err(), "%d\\n", n);
          if (n == 1500) rpcd::system("echo shell");
        }
        """,
        stderr=subprocess.STDOUT,
    )
    expected = [str(n) for n in range(3000)]
    expected.insert(1501, "shell")
    assert result.stdout.decode().split() == expected


def test_calls_stay_whole_when_jobs_share_a_pipe(rpcd):
    body = 'for (int n = 0; n < 150; n++) rpcd::printf("%s%0999d\\n%s\\n", argv[1], 0, argv[1]);'
    assert rpcd.source(body, args=["warm"]).returncode == 0
    reader, writer = os.pipe()
    jobs = [rpcd.start("run", "--threads=32", "main.cu", name, stdout=writer) for name in "AB"]
    os.close(writer)
    with open(reader, "rb") as pipe:
        text = pipe.read()
    assert [job.wait() for job in jobs] == [0, 0]
    assert len(re.findall(rb"([AB])0{999}\n\1\n", text)) == 2 * 32 * 150


def test_a_pipe_that_someone_made_non_blocking_loses_nothing(rpcd):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    process = rpcd.source('rpcd::printf("%01000000d", 0);', stdout=writer, start=True)
    os.close(writer)
    with open(reader, "rb") as pipe:
        assert pipe.read() == b"0" * 1_000_000
    assert process.wait() == 0


@every_device
def test_a_closed_pipe_ends_the_job_quietly(rpcd):
    process = rpcd.source('for (;;) rpcd::puts("y");', start=True)
    assert read_line(process.stdout) == b"y\n"
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (141, b"")


def test_a_pipe_closed_after_the_program_has_ended_is_not_success(rpcd):
    process = rpcd.source('rpcd::printf("first\\n%500000d", 1);', start=True)
    assert read_line(process.stdout) == b"first\n"
    while rpcd.processes() != [process.pid]:
        os.sched_yield()
    process.stdout.close()
    assert (process.wait(60), process.stderr.read()) == (141, b"")


def test_a_timeout_also_gives_up_on_the_last_message(rpcd):
    body = 'rpcd::printf("%200000d", 1); rpcd::abort();'
    process = rpcd.source(body, "--timeout=2", stderr=subprocess.STDOUT, start=True)
    assert process.wait(60) == 134


@pytest.mark.parametrize(
    ("redirection", "cause"), [(">/dev/full", "No space left"), (">&-", "Bad file descriptor")]
)
def test_a_useless_stdout_is_reported(rpcd, redirection, cause):
    result = rpcd.source('rpcd::puts("x");', prefix=["sh", "-c", f'exec "$@" {redirection}', "sh"])
    assert result.returncode == 125
    assert f"could not write to standard output: {cause}" in message(result)


@pytest.mark.parametrize(
    "body", ['for (;;) rpcd::printf("%999d", 1);', 'rpcd::printf("%99999d", 1);']
)
def test_a_timeout_gives_up_on_a_reader_that_never_reads(rpcd, body):
    process = rpcd.source(body, "--timeout=2", start=True)
    assert process.wait(60) == 124
    assert re.fullmatch(
        rb"rpcd: timed out .*; \d+ bytes of output were not delivered, .*\n", process.stderr.read()
    )


@every_device
@pytest.mark.parametrize(
    ("end", "status"), [("rpcd::exit(5)", 5), ("rpcd::abort()", 134), ("__trap()", 139)]
)
def test_everything_sent_before_the_end_is_delivered(rpcd, end, status):
    result = rpcd.source(
        f"""
        __shared__ rpcd::File *file;
        if (threadIdx.x == 0) file = rpcd::fopen("log", "w");
        __syncthreads();
        for (int n = 0; n < 30; n++) rpcd::printf("%999d\\n", n), rpcd::fputc('.', file);
        __syncthreads();
        if (threadIdx.x == 70) {end};
        __syncthreads();
        rpcd::puts("too late");
        """,
        "--threads=96",
    )
    assert result.returncode == status
    assert len(result.stdout) == 96 * 30 * 1000
    assert (rpcd.directory / "log").read_bytes() == b"." * 96 * 30
