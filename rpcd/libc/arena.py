"""Bookkeeping over a range of device memory. It never touches the memory itself."""

from collections import defaultdict

_GRAIN = 16  # C's strictest alignment

# LLVM's device allocator finds its slabs by masking, so blocks this large are aligned likewise.
SLAB = 2 << 20

# A class holds gaps within a factor of two, so some may be too small. Look at this many of them
# before trying a larger class, which keeps a fragmented arena fast.
_PROBES = 8


class Arena:
    """Segregated fit. A freed block merges with the gaps on either side of it."""

    def __init__(self, address: int = 0, size: int = 0) -> None:
        self.size = size
        self._blocks: dict[int, int] = {}  # start to size
        self._gaps: dict[int, int] = {}  # start to size
        self._gap_ends: dict[int, int] = {}  # end to start
        self._classes: defaultdict[int, dict[int, int]] = defaultdict(dict)  # by size's bit length
        self._add_gap(address, size)

    def __len__(self) -> int:
        return len(self._blocks)

    def allocate(self, size: int) -> int:
        """The address of a new block, or 0 if no gap can hold it."""
        size = max(_GRAIN, size + -size % _GRAIN)
        alignment = SLAB if size >= SLAB else _GRAIN
        gap = self._find(size, alignment, _PROBES) or self._find(size, alignment, len(self._gaps))
        if not gap:
            return 0
        end = gap + self._remove_gap(gap)
        start = gap + -gap % alignment
        self._add_gap(gap, start - gap)
        self._add_gap(start + size, end - start - size)
        self._blocks[start] = size
        return start

    def free(self, start: int) -> bool:
        """False if no block starts there."""
        if start not in self._blocks:
            return False
        end = start + self._blocks.pop(start)
        if end in self._gaps:
            end += self._remove_gap(end)
        if start in self._gap_ends:
            start = self._gap_ends[start]
            self._remove_gap(start)
        self._add_gap(start, end - start)
        return True

    def _find(self, size: int, alignment: int, probes: int) -> int:
        for bits in range(size.bit_length(), self.size.bit_length() + 1):
            if gaps := self._classes.get(bits):
                for _, (start, room) in zip(range(probes), reversed(gaps.items()), strict=False):
                    if -start % alignment + size <= room:
                        return start
        return 0

    def _add_gap(self, start: int, size: int) -> None:
        if size:
            self._gaps[start] = self._classes[size.bit_length()][start] = size
            self._gap_ends[start + size] = start

    def _remove_gap(self, start: int) -> int:
        size = self._gaps.pop(start)
        del self._gap_ends[start + size]
        gaps = self._classes[size.bit_length()]
        # popitem also forgets deleted entries at the end, which `_find` would have to step over.
        if next(reversed(gaps)) == start:
            gaps.popitem()
        else:
            del gaps[start]
        return size
