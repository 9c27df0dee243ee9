"""The header's memory ordering, read from its PTX: nothing that runs on a CPU can check it."""

import re
from collections import defaultdict

import pytest

from rpcd.driver import include_dir
from tests.support.compilers import clang_ptx, kernel, run_nvrtc
from tests.support.devices import needs

# What the pointers at these places point to. All of it is the host's memory.
POINTERS = {
    "__llvm_rpc_client+16": "server flag",
    "__llvm_rpc_client+24": "client flag",
    "__llvm_rpc_client+32": "packet",
    "__llvm_rpc_client+40": "packet",
    "__rpcd_stop": "stop word",
}


class Function:
    def __init__(self, text):
        self.code, self.labels = [], {}
        for line in re.sub(r": *\n", ":;", re.sub(r"//.*", "", text)).split(";"):
            line = line.strip("{} \t\n")
            if line.endswith(":"):
                self.labels[line[:-1].split()[-1]] = len(self.code)
            elif found := re.match(r"(@\S+\s+)?([a-z]\S*)\s*(.*)", line, re.DOTALL):
                self.code.append(found.groups())
        self.origins = self._trace_pointers()

    def _trace_pointers(self):
        """For each register, what it may point to."""
        origins = defaultdict(set, {"__llvm_rpc_client": {"lock"}})
        for _ in range(8):
            for _, name, operands in self.code:
                target, *sources = re.findall(r"[%\w$+]+", operands) or [""]
                if name.startswith("ld."):
                    origins[target] |= {POINTERS[s] for s in sources if s in POINTERS}
                elif re.match(r"(mov|add|sub|cvta|selp|mad|or|and)\.", name):
                    origins[target] = origins[target].union(*(origins[s] for s in sources))
        return origins

    def touches(self, at):
        _, name, operands = self.code[at]
        address = re.match(r"(ld|st|atom|red)\.", name) and re.search(r"\[([%\w$]+)", operands)
        return self.origins[address[1]] if address else set()

    def accesses(self, what):
        return [at for at in range(len(self.code)) if what in self.touches(at)]

    def reaches(self, starts, barriers):
        """Instructions that can follow `starts` before all the `barriers` have, in their order."""
        seen, todo = set(), [(at + 1, 0) for at in starts]
        while todo:
            at, passed = state = todo.pop()
            if state in seen or at == len(self.code):
                continue
            seen.add(state)
            guard, name, operands = self.code[at]
            passed += not guard and name == barriers[passed]
            if passed == len(barriers):
                continue
            if name.startswith(("bra", "brx")):
                todo.append((self.labels[operands], passed))
            if guard or not name.startswith(("bra", "ret", "exit")):
                todo.append((at + 1, passed))
        return {at for at, _ in seen}


def violations(ptx, relaxed="relaxed.sys", fence="fence.acq_rel.sys"):
    found, flips = set(), 0
    for function in map(Function, re.findall(r"^\{$(.*?)^\}$", ptx, re.MULTILINE | re.DOTALL)):
        names = [name for _, name, _ in function.code]
        packets, waits = function.accesses("packet"), function.accesses("server flag")
        stores = [at for at, name in enumerate(names) if name.startswith(f"st.{relaxed}")]
        flags = waits + function.accesses("client flag")
        flips += len(stores)

        if set(stores) - set(flags) or (stores and not (packets and waits)):
            found.add("this test has lost track of a pointer")
        if any(not names[at].startswith((f"ld.{relaxed}", f"st.{relaxed}")) for at in flags):
            found.add("a flag is not atomic")
        # Each lane releases its slot, the lanes meet, and their leader releases all that.
        if function.reaches(packets, [fence, "bar.warp.sync", fence]) & set(stores):
            found.add("a packet is handed over unreleased")
        if function.reaches(waits, [fence]) & set(packets):
            found.add("a packet is used unacquired")
        for at, name in enumerate(names):
            if name.startswith(("atom.", "red.")) and function.touches(at) != {"lock"}:
                found.add("a read-modify-write may be on the host's memory")
    assert flips > 20
    return found


def nvrtc_ptx(header):
    return run_nvrtc(header + kernel("all"), product="PTX")[1].decode()


HEADER = (include_dir() / "rpcd.h").read_text()


def test_under_nvrtc():
    assert violations(nvrtc_ptx(HEADER)) == set()


@needs("clang-22")
@pytest.mark.parametrize(("arch", "words"), [("sm_90", ()), ("sm_60", ("volatile", "membar.sys"))])
def test_under_clang(arch, words):
    done = clang_ptx(HEADER + kernel("all"), "-mllvm", "-inline-threshold=99999", arch=arch)
    assert violations(done.stdout, *words) == set()


@pytest.mark.parametrize(
    ("right", "wrong", "violation"),
    [
        ("void flip() {\n    platform::fence();", "void flip() {", "handed over unreleased"),
        ("fence();\n      platform::store(", "store(", "handed over unreleased"),
        ('asm volatile("fence.acq_rel.sys;"', 'asm volatile("fence.acq_rel.gpu;"', "unacquired"),
        (
            'st." RPCD_RELAXED_ ".u32 [%0], %1;',
            "st.relaxed.sys.u32 [%0], %1; red.or.b32 [%0], 0;",
            "read-modify-write",
        ),
    ],
)
def test_the_reading_notices_a_fault(right, wrong, violation):
    assert HEADER.count(right) == 1
    assert any(violation in found for found in violations(nvrtc_ptx(HEADER.replace(right, wrong))))
