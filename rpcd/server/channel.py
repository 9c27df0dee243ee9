"""One image's ports: sealed shared memory in LLVM's layout, followed by rpcd's own words."""

import fcntl
import mmap
import os

from rpcd.control.messages import ChannelShape
from rpcd.control.status import Status, Stop
from rpcd.wire.layout import LANE_COUNTS, LAYOUTS


class Channel:
    def __init__(self, shape: ChannelShape) -> None:
        if shape["llvm"] not in LAYOUTS or shape["lanes"] not in LANE_COUNTS:
            raise Stop(Status.FAILED, f"no channel has the shape {shape}")
        self.layout = LAYOUTS[shape["llvm"]]
        self.ports, self.lanes, self.rings = shape["ports"], shape["lanes"], shape["rings"]
        if not 1 <= self.ports <= self.layout.max_ports:
            raise Stop(
                Status.FAILED,
                f"this image's client can use 1 to {self.layout.max_ports} ports, "
                f"not {self.ports}; change --ports",
            )
        self.offsets = self.layout.offsets(self.ports, self.lanes)

        self.fd = os.memfd_create("rpcd-channel", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(self.fd, self.offsets.size)
            # An owner that could shrink the file could make the server die of SIGBUS.
            seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
            fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, seals)
            self.memory = mmap.mmap(self.fd, self.offsets.size)
        except OSError:
            os.close(self.fd)
            raise

    def stop(self) -> None:
        """Tell the device to make no more calls. It publishes no data, so it needs no fence."""
        self.memory[self.offsets.stop] = 1

    def close(self) -> None:
        self.memory.close()
        os.close(self.fd)
