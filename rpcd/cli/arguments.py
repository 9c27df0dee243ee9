"""The command lines of `rpcd` and `rpcd-loader`."""

import argparse
import itertools
import math
import os
import re
from collections.abc import Iterator
from typing import NoReturn

from rpcd import __version__
from rpcd.control.status import Status
from rpcd.wire.layout import LANE_COUNTS

_UNITS = {"": 0, "K": 10, "M": 20, "G": 30, "T": 40}

LOADER_FAILED = 1  # as with LLVM's loaders

_LOADER_SWITCHES = {
    "--print-resource-usage": "print how many registers each kernel uses",
    "--no-parallelism": "wait until no other loader with this option is running",
}
_TRUTHS = {"": True, "true": True, "1": True, "false": False, "0": False}

_STATUSES = """exit status:
  the program's own; 134 abort; 139 device fault or protocol violation; 124 timeout;
  130 Ctrl-C; 141 closed pipe; 137 killed; 125 rpcd itself failed; 2 usage"""


class _Parser(argparse.ArgumentParser):
    usage_status: int = Status.USAGE

    def error(self, message: str) -> NoReturn:
        self.exit(self.usage_status, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="rpcd",
        description="Run GPU programs, and answer their calls to the host while they run.",
        allow_abbrev=False,  # An abbreviation would break when a later option shares it.
    )
    parser.add_argument("--version", action="version", version=f"rpcd {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    run = commands.add_parser(
        "run",
        help="run a .cu source or an image",
        usage="%(prog)s [options] PROGRAM [ARG...]",
        description="Run a .cu source or an image. The words after PROGRAM are the program's.",
        epilog=_STATUSES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _add_run_options(run)

    build = commands.add_parser(
        "build",
        help="compile sources to an image",
        description="Compile .cu sources to one image for `rpcd run`.",
        allow_abbrev=False,
    )
    build.add_argument("sources", nargs="+", metavar="SOURCE")
    build.add_argument(
        "-o", dest="output", type=_word, metavar="IMAGE", required=True, help="where to put it"
    )
    build.add_argument(
        "--arch",
        type=_word,
        help="sm_NN, which needs no GPU; native; or cpu (default: as `rpcd run` would choose)",
    )
    build.add_argument(
        "--depfile", type=_word, metavar="FILE", help="list the files read, for make and ninja"
    )
    _add_compiler_options(build)

    commands.add_parser("include-dir", help="print the directory that holds rpcd.h")
    commands.add_parser(
        "doctor",
        help="check drivers, compilers and devices",
        description="Check each driver and compiler, and run a program on each device. "
        "The status is 1 if there is a problem.",
    )

    options, rest = parser.parse_known_args(argv)
    if options.command == "build" and not any(word.startswith("-") for word in rest):
        options.sources += rest  # As for a compiler, sources may come between the options.
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return _with_program(run, options) if options.command == "run" else options


def parse_loader(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="rpcd-loader",
        usage="%(prog)s [options] PROGRAM [ARG...]",
        description="Run an image, as llvm-gpu-loader and nvptx-loader do. A PROGRAM of - is read "
        "from stdin. An option may have one dash or two.",
        epilog="The status is that of `rpcd run`, but 1 for a failure of rpcd's own.",
        allow_abbrev=False,
    )
    parser.usage_status = LOADER_FAILED
    parser.add_argument("--version", action="version", version=f"rpcd-loader {__version__}")
    _add_run_options(parser)
    for flag, help in _LOADER_SWITCHES.items():
        parser.add_argument(flag, action="store_true", help=help)
    return _with_program(parser, parser.parse_args(list(_respelt(iter(argv)))))


def _respelt(words: Iterator[str]) -> Iterator[str]:
    """LLVM takes `-threads` for `--threads`, and `=true` or `=false` after a switch."""
    for word in words:
        if not word.startswith("-") or word in ("-", "--"):
            yield word
            yield from words
            return
        if re.match("-[a-z][a-z]", word):
            word = f"-{word}"
        flag, _, value = word.partition("=")
        if flag in (*_LOADER_SWITCHES, "--no-daemon") and value.lower() in _TRUTHS:
            yield from [flag] * _TRUTHS[value.lower()]
            continue
        yield word
        if re.fullmatch("--[a-z-]+|-[ID]", word) and word not in ("--help", "--version"):
            yield from itertools.islice(words, 1)


def _with_program(
    parser: argparse.ArgumentParser, options: argparse.Namespace
) -> argparse.Namespace:
    if options.argv[:1] == ["--"]:
        del options.argv[0]
    if not options.argv:
        parser.error("no PROGRAM was given")
    return options


def _add_run_options(run: argparse.ArgumentParser) -> None:
    run.add_argument("argv", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)

    grid = run.add_argument_group("what to launch")
    for noun, whole in ("threads", "a block"), ("blocks", "the grid"):
        for axis in "xyz":
            grid.add_argument(
                *([f"--{noun}"] if axis == "x" else []),
                f"--{noun}-{axis}",
                dest=f"{noun}_{axis}",
                type=_count,
                default=1,
                metavar="N",
                help=f"{noun} in {whole}, along {axis} (default: 1)",
            )
    grid.add_argument(
        "--kernel",
        dest="kernels",
        action="append",
        default=[],
        metavar="NAME",
        help="launch this parameterless kernel instead of rpcd_main; repeat for several in order",
    )

    device = run.add_argument_group("where and how")
    device.add_argument(
        "--device",
        default=os.environ.get("RPCD_DEVICE") or "auto",
        help="auto, cpu[:N], cuda[:N] or GPU-<uuid> (default: $RPCD_DEVICE, then auto)",
    )
    device.add_argument(
        "--lanes",
        type=int,
        choices=LANE_COUNTS,
        help="lanes in a warp of the CPU device (default: 32, or 1 for a plain image)",
    )
    device.add_argument(
        "--ports",
        type=_count,
        metavar="N",
        help="calls that can be open at once (default: one for each warp that can be resident)",
    )
    device.add_argument(
        "--heap", type=_size, default="256M", metavar="SIZE", help="for malloc (default: 256M)"
    )
    device.add_argument(
        "--timeout", type=_seconds, metavar="SECONDS", help="kill the program after this long"
    )
    device.add_argument("--no-daemon", action="store_true", help="use an embedded server")
    _add_compiler_options(run)


def _add_compiler_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("compiling")
    for flag, dest, metavar, help in (
        ("-I", "include_dirs", "DIR", "look for headers here too"),
        ("-D", "defines", "NAME[=VALUE]", "define a macro"),
    ):
        group.add_argument(
            flag, dest=dest, type=_word, action="append", default=[], metavar=metavar, help=help
        )


def _word(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", text) or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15})([KMGT]?)(?:I?B)?", text.upper())
    if not match or (size := int(match[1]) << _UNITS[match[2]]) >= 2**62:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4096, 64K, 256M or 2G")
    return size


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above zero")
    return seconds
