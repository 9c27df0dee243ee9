"""Which of an image's kernels a job runs, in what order, and with what."""

from enum import Enum, auto
from typing import NamedTuple

from rpcd.control.messages import Job
from rpcd.driver import FINI_KERNEL, INIT_KERNEL, START_KERNEL, Dim3, DriverError, Image

_LLVM_KERNELS = ("_begin", "_start", "_end")
_LLVM_STACK = 3072  # bytes for each thread, which LLVM's libc expects


class Input(Enum):
    NOTHING = auto()
    WORDS = auto()  # argc, argv and envp
    WORDS_AND_STATUS = auto()  # those, and the address of the word into which threads OR results
    RESULT = auto()  # the value of that word


class Step(NamedTuple):
    kernel: str
    input: Input = Input.NOTHING
    blocks: Dim3 = Dim3()
    threads: Dim3 = Dim3()


class Plan(NamedTuple):
    steps: list[Step]
    stack: int | None = None


def make_plan(image: Image, job: Job) -> Plan:
    """Raises `DriverError` if the image lacks what the job needs."""
    program, shape = job["argv"][0], (Dim3(*job["blocks"]), Dim3(*job["threads"]))
    lacking = [kernel for kernel in _LLVM_KERNELS if not image.has_kernel(kernel)]
    stack = None if lacking else _LLVM_STACK

    if job["kernels"]:
        names = [_find_kernel(image, program, name) for name in job["kernels"]]
        return Plan(_constructed(image, [Step(n, Input.NOTHING, *shape) for n in names]), stack)
    if image.has_kernel(START_KERNEL):
        return Plan(_constructed(image, [Step(START_KERNEL, Input.WORDS_AND_STATUS, *shape)]))
    if not lacking:
        return Plan(_llvm_steps(image, program, *shape), stack)
    if len(lacking) < len(_LLVM_KERNELS):
        raise DriverError(
            f"{program} has no kernel {' or '.join(lacking)}; link it with crt1.o of LLVM's libc, "
            "or name a kernel with --kernel"
        )
    raise DriverError(
        f"{program} has no `__device__ int rpcd_main(int, char **)`, nor LLVM's _start; include "
        "<rpcd.h> and define that in place of a host's main, or name a kernel with --kernel"
    )


def _llvm_steps(image: Image, program: str, blocks: Dim3, threads: Dim3) -> list[Step]:
    """LLVM has two conventions, and only the parameters of `_end` tell them apart."""
    steps = [Step("_begin", Input.WORDS), Step("_start", Input.WORDS_AND_STATUS, blocks, threads)]
    parameters = image.describe("_end").parameters
    if parameters is None:
        raise DriverError(
            f"the device's driver is too old to tell how {program} starts up; "
            "upgrade it (NVIDIA's to 550 or later)"
        )
    if parameters:  # The older: `_begin` constructs, and `_end` destroys and then calls exit.
        return [*steps, Step("_end", Input.RESULT)]
    return _constructed(image, [*steps, Step("_end")])


def _constructed(image: Image, steps: list[Step]) -> list[Step]:
    first, last = ([Step(k)] if image.has_kernel(k) else [] for k in (INIT_KERNEL, FINI_KERNEL))
    return first + steps + last


def _find_kernel(image: Image, program: str, name: str) -> str:
    """The name as given, or else that of `void name()` in C++."""
    parts = "".join(f"{len(part)}{part}" for part in name.split("::"))
    for symbol in name, f"_ZN{parts}Ev" if "::" in name else f"_Z{parts}v":
        if image.has_kernel(symbol) and not image.describe(symbol).parameters:
            return symbol
    raise DriverError(
        f"{program} has no kernel {name} without parameters; --kernel names a __global__ function "
        "that takes none and is not static"
    )
