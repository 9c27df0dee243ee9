"""Calls recorded from LLVM's own servers, replayed through `rpcd run`."""

import json
import signal
from pathlib import Path

import pytest

from tests.support.client import words

DATA = Path(__file__).parent / "data" / "transcripts"

# rpcd ends the job on the first, and has no errno to print for the second.
NOT_OURS = {"unknown_opcode", "errno_m"}

CASES = {
    f"{path.stem}.{case['name']}": case
    for path in sorted(DATA.glob("*.json"))
    for case in json.loads(path.read_text()).get("cases", [])
    if case["name"] not in NOT_OURS
}

# No recorded server gets these right, so only their calls' arguments and correct output count.
UNRECORDED = {"positional", "grouping"}

SAMPLE_FOR_19 = [
    "files.seek_tell",
    "misc.host_call",
    "multilane.write_divergent",
    "multilane.write_64_lanes",
    "printf.strings_order",
    "printf_variants.packed_mixed_alignment",
    "process.exit_unflushed",
    "process.abort",
    "read.fread_1000",
    "read.stdin",
]


def right_recording(case, llvm):
    """The newest recording that has no defect, or for 19 its own."""
    recordings = [case, *case.get("variants", [])]
    if llvm == 19:
        return next(recording for recording in recordings if "19" in recording["servers"])
    wrong = set(case.get("defect", {}).get("servers", []))
    return next((r for r in recordings if not wrong & set(r["servers"])), case)


def replay(device, call, llvm, names, check_results):
    device.wait(0)
    device.open(0, int(call["mask"], 16), int(call["opcode"], 16) & (0xFFFF if llvm == 19 else -1))
    packet = device.get(0)
    for step in call["steps"]:
        for lane, text in step["lanes"].items():
            for byte in range(64):
                if (digits := text[2 * byte : 2 * byte + 2]) not in ("..", "??"):
                    packet[64 * int(lane) + byte] = int(digits, 16)
        if step["by"] == "client":
            for use in step.get("use", []):
                packet[word_at(use)] = names[use["name"]]
            device.put(0, packet)
            device.flip(0)
            continue

        device.wait(0)
        reply = device.get(0)
        for bind in step.get("bind", []):
            packet[word_at(bind)] = names[bind["name"]] = reply[word_at(bind)]
            assert any(names[bind["name"]])
        if check_results or step is not call["steps"][-1]:
            assert reply.hex() == packet.hex()  # So what was not to be written is checked too.
        packet = reply


def word_at(place):
    start = 64 * int(place["lane"]) + 8 * place["word"]
    return slice(start, start + 8)


@pytest.mark.parametrize(
    ("name", "llvm"),
    [(name, llvm) for name in CASES for llvm in (22, 23)] + [(name, 19) for name in SAMPLE_FOR_19],
)
def test_replay(name, llvm, puppet, tmp_path, tmp_path_factory):
    case = CASES[name]
    recording = right_recording(case, llvm)
    effects = recording["effects"]
    for file, content in case["setup"]["files"].items():
        (tmp_path / file).write_bytes(bytes.fromhex(content))
    stdin = tmp_path_factory.mktemp("stdin") / "stdin"
    stdin.write_bytes(bytes.fromhex(case["setup"]["stdin"]))

    with stdin.open() as file:
        client = puppet(llvm=llvm, lanes=case["lane_count"], stdin=file)
    device = client.device
    names = {"fn_add": words(device.host_function())}
    defective = "defect" in case and set(recording["servers"]) <= set(case["defect"]["servers"])
    for call in recording["calls"]:
        if case["name"] in UNRECORDED:
            (lane,) = call["printf"].values()
            client.printf({0: (lane["format"].encode(), lane["args"])})
        else:
            replay(device, call, llvm, names, check_results=not defective)
    result = device.finish() if effects["end"] == "served" else device.result()

    status = {"served": 0, f"signal {signal.SIGABRT.value}": 134}.get(effects["end"])
    assert result.returncode == (int(effects["end"].split()[1]) if status is None else status)
    assert result.stdout.hex() == case.get("defect", {}).get("correct_stdout", effects["stdout"])
    if case["name"] not in ("abort", "malloc_free"):  # There rpcd explains itself.
        assert result.stderr.hex() == effects["stderr"]
    assert {path.name: path.read_bytes().hex() for path in tmp_path.iterdir()} == effects["files"]


def test_every_case_was_found():
    assert len(CASES) + len(NOT_OURS) == 118
