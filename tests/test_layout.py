"""Our offsets against those that each release of LLVM printed."""

import json
from pathlib import Path

import pytest

from rpcd.wire.layout import LAYOUTS

RECORDED = json.loads((Path(__file__).parent / "data/transcripts/layouts.json").read_text())


@pytest.mark.parametrize(
    ("release", "ours"), [("19", 19), ("20", 20), ("21", 20), ("22", 20), ("23", 23)]
)
def test_layout_is_llvms(release, ours):
    recorded, layout = RECORDED[release], LAYOUTS[ours]
    assert (layout.symbol, layout.max_ports) == (recorded["symbol"], recorded["max_port_count"])
    for buffer in recorded["buffers"]:
        at = layout.offsets(buffer["ports"], buffer["lanes"])
        regions = ("server_flags", "client_flags", "headers", "packets", "size")
        assert at[:5] == tuple(buffer[region] for region in regions)
        assert at.end <= at.stop < at.asleep <= at.size - 4

    example = recorded.get("client_example", RECORDED["20"]["client_example"])
    fields = bytes.fromhex(example["bytes_before_locks"])
    client = layout.client(int(example["buffer"], 16), example["ports"], 32)
    assert client == fields.ljust(recorded["client_size"], b"\0")
