"""malloc and free."""

from hypothesis import given
from hypothesis import strategies as st

from rpcd.libc.arena import Arena
from tests.support import client as wire
from tests.support.command import message
from tests.support.devices import every_device

MIB = 1 << 20


@given(st.lists(st.integers(0, 300) | st.integers(0, 5 * MIB) | st.floats(0, 0.99), max_size=120))
def test_the_arena_fails_only_when_no_gap_fits_and_loses_nothing(steps):
    """An integer allocates so much, and a fraction picks a block to free."""
    base, size = 2 * MIB, 16 * MIB
    arena, live = Arena(base, size), {}
    for step in steps:
        if isinstance(step, float):
            if live:
                address = sorted(live)[int(step * len(live))]
                assert arena.free(address)
                assert not arena.free(address)
                del live[address]
            continue
        rounded = max(16, -(-step // 16) * 16)
        alignment = 2 * MIB if rounded >= 2 * MIB else 16
        starts = [base, *(start + live[start] for start in sorted(live))]
        gaps = list(zip(starts, [*sorted(live), base + size], strict=True))
        if address := arena.allocate(step):
            assert address % alignment == 0
            assert any(start <= address and address + rounded <= end for start, end in gaps)
            live[address] = rounded
        else:
            assert all(start + -start % alignment + rounded > end for start, end in gaps)

    assert all(map(arena.free, live))
    assert arena.allocate(size) == base


@every_device
def test_a_small_heap_runs_out_with_one_hint_and_the_next_job_gets_its_own_size(rpcd):
    exhaust_and_retry = """
        void *blocks[2000];
        for (int round = 0; round < 50; round++) {
          int count = 0;
          while ((blocks[count] = rpcd::malloc(1 << 16))) memset(blocks[count++], 1, 1 << 16);
          if (round == 0) rpcd::printf("%d\\n", count);
          while (count) rpcd::free(blocks[--count]);
          void *whole = rpcd::malloc(1 << 20);
          if (!whole) return 1;
          rpcd::free(whole);
          if (argc > 1) break;
        }
    """
    result = rpcd.source(exhaust_and_retry, "--heap", "1M")
    assert (result.returncode, result.stdout) == (0, b"16\n")
    assert "malloc(65536) returned null" in message(result)
    assert "--heap" in message(result)

    result = rpcd.source(exhaust_and_retry, "--heap", "64M", args=["once"])
    assert (result.returncode, result.stdout) == (0, b"1024\n")


def test_slabs_are_aligned_and_fill_the_heap(puppet):
    client = puppet("--heap", "8M")
    slabs = [client.call(wire.MALLOC, 2 * MIB) for _ in range(5)]
    assert [slab % (2 * MIB) == 0 < slab for slab in slabs] == [True] * 4 + [False]
    client.device.touch(min(slabs[:4]), 8 * MIB)
    client.open(wire.FREE).send({0: wire.words(0)})
    assert client.device.finish().returncode == 0


@every_device
def test_lanes_get_blocks_of_their_own(rpcd):
    result = rpcd.source(
        """
        unsigned me = blockIdx.x * blockDim.x + threadIdx.x, count = 1 + me % 50;
        auto *mine = static_cast<unsigned *>(rpcd::malloc(count * sizeof me));
        for (unsigned i = 0; i < count; i++) mine[i] = me;
        __syncthreads();
        for (unsigned i = 0; i < count; i++) assert(mine[i] == me);
        rpcd::free(mine);
        """,
        "--blocks=8",
        "--threads=200",
    )
    assert (result.returncode, result.stderr) == (0, b"")
