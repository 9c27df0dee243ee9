"""Files and streams, through rpcd.h."""

import os
import random
import subprocess

import pytest

from tests.support.command import PROGRAMS, message, read_line
from tests.support.devices import every_device


def random_script(seed):
    """Calls for programs/files.cu, in orders whose results C defines."""
    choose = random.Random(seed)

    def size():
        return choose.choice([choose.randrange(1, 9)] * 3 + [choose.randrange(200), 4096, 66000])

    reads = [
        lambda: ("r", size(), choose.choice([1, 1, 3])),
        lambda: ("l", size() + 1, 0),
        lambda: ("g", 0, 0),
        lambda: ("u", choose.choice([65, 255, 300, -1]), choose.randrange(2)),
    ]
    writes = [
        lambda: ("w", size(), choose.choice([1, 1, 3])),
        lambda: ("p", choose.randrange(-5, 300), 0),
        lambda: (choose.choice("PF"), size(), choose.randrange(10)),
    ]
    queries = [lambda: (choose.choice("tteec"), 0, 0)]

    for _ in range(150):
        if choose.random() < 0.2:
            yield choose.choice("xm"), choose.randrange(3), choose.randrange(3)
        yield "o", choose.randrange(3), choose.randrange(10)
        for _ in range(choose.randrange(6)):
            kind = choose.choice([reads, writes])
            yield from (choose.choice(kind + queries)() for _ in range(choose.randrange(8)))
            if kind is writes and choose.random() < 0.3:
                yield "f", 0, 0
                continue
            yield "s", 0, 1  # Reads and writes need a seek between them, and one that succeeds.
            yield "s", choose.choice([1, -1]) * size(), choose.choice([0, 0, 1, 2, 7])
            yield "t", 0, 0
        yield "z", 0, 0


@pytest.fixture(scope="module")
def host_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "files"
    flags = ["-DHOST", "-Wall", "-Wextra", "-Werror", "-x", "c++"]
    subprocess.run(["c++", *flags, PROGRAMS / "files.cu", "-o", program], check=True)
    return program


@pytest.mark.parametrize("seed", range(1, 4))
def test_random_calls_agree_with_c_on_the_host(rpcd, host_program, tmp_path_factory, seed):
    compare_with_c(rpcd, host_program, tmp_path_factory, seed)


@every_device
def test_they_agree_on_every_device(rpcd, host_program, tmp_path_factory):
    compare_with_c(rpcd, host_program, tmp_path_factory, seed=0)


def compare_with_c(rpcd, host_program, tmp_path_factory, seed):
    script = "".join("{} {} {}\n".format(*call) for call in random_script(seed)).encode()
    elsewhere = tmp_path_factory.mktemp("c")
    expected = subprocess.run(
        host_program, input=script, cwd=elsewhere, capture_output=True, check=True, timeout=60
    )
    result = rpcd("run", PROGRAMS / "files.cu", input=script)
    assert (result.returncode, result.stderr) == (0, b"")
    assert result.stdout.splitlines() == expected.stdout.splitlines()
    assert len(result.stdout.splitlines()) == script.count(b"\n")
    assert contents(rpcd.directory) == contents(elsewhere)


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@every_device
def test_each_lane_has_its_own_file_and_lanes_share_a_stream_by_lines(rpcd):
    lines = [b"%d %s\n" % (n, b"x" * (n % 150)) for n in range(5000)]
    result = rpcd.source(
        """
        char name[] = {char('a' + threadIdx.x / 26), char('a' + threadIdx.x % 26), 0}, line[200];
        rpcd::File *mine = rpcd::fopen(name, "w");
        while (rpcd::fgets(line, sizeof line, rpcd::in())) rpcd::fputs(line, mine);
        return rpcd::fclose(mine);
        """,
        "--threads=70",
        input=b"".join(lines),
    )
    assert result.returncode == 0
    files = list(rpcd.directory.glob("??"))
    assert len(files) == 70
    assert sorted(x for f in files for x in f.read_bytes().splitlines(True)) == sorted(lines)


@every_device
def test_a_large_read_and_write_are_whole(rpcd, device):
    data = random.Random(1).randbytes(9_000_001 if device == "cpu" else 1_100_001)
    result = rpcd.source(
        """
        void *buffer = rpcd::malloc(10000000);
        size_t size = rpcd::fread(buffer, 1, 10000000, rpcd::in());
        return rpcd::fwrite(buffer, 1, size, rpcd::out()) != size || !rpcd::feof(rpcd::in());
        """,
        input=data,
    )
    assert result.returncode == 0
    assert result.stdout == data


@every_device
def test_files_are_made_with_the_callers_umask_and_any_name(rpcd):
    result = rpcd.source(
        'rpcd::fputs("kept", rpcd::fopen(argv[1], "w")); return rpcd::remove("empty");',
        args=[b"caf\xe9 \n-x"],
        umask=0o027,
        prefix=["sh", "-c", 'mkdir empty && exec "$@"', "sh"],
    )
    path = rpcd.directory / os.fsdecode(b"caf\xe9 \n-x")
    assert result.returncode == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"kept", 0o640)
    assert not (rpcd.directory / "empty").exists()


def test_reading_a_directory_sets_the_error(rpcd):
    result = rpcd.source(
        """
        rpcd::File *file = rpcd::fopen(".", "r");
        int got = rpcd::fgetc(file);
        rpcd::printf("%d %d %d", got, rpcd::ferror(file), rpcd::feof(file));
        """
    )
    assert result.stdout == b"-1 1 0"


@pytest.mark.parametrize(("calls", "left"), [(0, b"one\ntwo\n"), (4, b"two\n")])
def test_input_that_was_not_asked_for_is_left_to_the_next_program(rpcd, calls, left):
    (rpcd.directory / "input").write_bytes(b"one\ntwo\n")
    with (rpcd.directory / "input").open("rb", buffering=0) as stdin:
        result = rpcd.source(
            "for (int i = 0; i < argc - 1; i++) rpcd::fgetc(rpcd::in());",
            args=["x"] * calls,
            stdin=stdin,
        )
        assert (result.returncode, stdin.read()) == (0, left)


@every_device
def test_two_warps_can_pass_more_through_a_fifo_than_it_holds(rpcd):
    os.mkfifo(rpcd.directory / "fifo")
    result = rpcd.source(
        """
        if (threadIdx.x == 0) rpcd::printf("%zu", rpcd::fread(in, 1, N, rpcd::fopen("fifo", "r")));
        if (threadIdx.x == 32) rpcd::fwrite(out, 1, N, rpcd::fopen("fifo", "w"));
        """,
        "--threads=64",
        top="constexpr int N = 300000; char in[N], out[N];",
    )
    assert (result.returncode, result.stdout) == (0, b"300000")


@pytest.mark.parametrize(("seekable", "output"), [(True, b"two\n|"), (False, b"|two\n")])
def test_flushing_stdin_gives_back_what_it_can_and_loses_nothing(rpcd, seekable, output):
    (rpcd.directory / "input").write_bytes(b"one\ntwo\n")
    result = rpcd.source(
        """
        char line[9];
        rpcd::fgets(line, 9, rpcd::in());
        rpcd::fflush(rpcd::in());
        rpcd::system("cat");
        rpcd::printf("|%s", rpcd::fgets(line, 9, rpcd::in()) ? line : "");
        """,
        prefix=["sh", "-c", '"$@" <input' if seekable else 'cat input | "$@"', "sh"],
    )
    assert result.stdout == output


def test_an_absurd_path_or_command_just_fails(rpcd):
    result = rpcd.source(
        """
        memset(text, 0xff, sizeof text - 1);
        rpcd::printf("%p %d %d %d", rpcd::fopen(text, "w"), rpcd::remove(text),
                     rpcd::rename("main.cu", text), rpcd::system(text));
        """,
        top="char text[3000000];",
    )
    assert (result.returncode, result.stdout) == (0, b"(nil) -1 -1 -1")


@pytest.mark.parametrize(
    "learn",
    [
        "rpcd::fflush(full) == EOF",
        "rpcd::fflush(nullptr) == EOF",
        "rpcd::fclose(full) == EOF",
        "rpcd::ferror(full)",
        '!rpcd::system("") && rpcd::fputs("more", full) == EOF',
    ],
)
def test_a_write_that_fails_later_is_told_to_the_program(rpcd, learn):
    result = rpcd.source(
        f"""
        rpcd::File *full = rpcd::fopen("/dev/full", "w");
        return rpcd::fputs("text", full) == EOF || !({learn});
        """
    )
    assert (result.returncode, result.stderr) == (0, b"")


@every_device
@pytest.mark.parametrize(("own", "status"), [(0, 125), (3, 3)])
def test_a_failed_write_that_the_program_never_heard_of_is_told_to_the_user(rpcd, own, status):
    result = rpcd.source(f'rpcd::fputs("text", rpcd::fopen("/dev/full", "w")); return {own};')
    assert result.returncode == status
    assert message(result) == "rpcd: could not write to /dev/full: No space left on device"


def test_the_limit_on_open_files(rpcd):
    result = rpcd.source(
        """
        rpcd::system("ulimit -Sn");
        int count = 0;
        rpcd::File *last = nullptr;
        while (rpcd::File *file = rpcd::fopen("main.cu", "r")) count++, last = file;
        bool still = !rpcd::fopen("main.cu", "r");
        rpcd::fclose(last);
        rpcd::printf("%d %d %d", count, still, !!rpcd::fopen("main.cu", "r"));
        """,
        prefix=["sh", "-c", 'ulimit -Sn 1024 && exec "$@"', "sh"],
    )
    assert result.stdout == b"1024\n4096 1 1"
    assert "4096 files are open" in message(result)


@every_device
def test_system_runs_in_the_callers_world_and_holds_up_only_its_own_lane(rpcd):
    process = rpcd.source(
        """
        if (threadIdx.x == 32) rpcd::puts("meanwhile");
        if (threadIdx.x) return 0;
        int status = rpcd::system("read word; echo $word $PLACE *.cu; yes | head -0; kill -INT $$");
        rpcd::printf("%d %d\\n", status, rpcd::system(nullptr));
        """,
        "--threads=64",
        env={"PLACE": "here"},
        stdin=subprocess.PIPE,
        start=True,
    )
    assert read_line(process.stdout) == b"meanwhile\n"
    result = rpcd.finish(process, b"hello\n")
    assert (result.stdout, result.stderr) == (b"hello here main.cu\n2 1\n", b"")
