"""printf against the C library's snprintf."""

import ctypes
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpcd.control.limits import Limits
from rpcd.libc.format import Format
from tests.support import client as wire
from tests.support.command import Rpcd, message

libc = ctypes.CDLL(None)
C_TYPES = {
    "i32": ctypes.c_int,
    "i64": ctypes.c_longlong,
    "ptr": ctypes.c_void_p,
    "str": ctypes.c_char_p,
    "f64": ctypes.c_double,
}


def snprintf(format, args):
    # To the device, long double is double.
    host_format = format.replace(b"Lf", b"f")
    buffer = ctypes.create_string_buffer(1 << 16)
    values = [C_TYPES[kind](value) for kind, value in args]
    size = libc.snprintf(buffer, ctypes.c_size_t(len(buffer)), host_format, *values)
    assert 0 <= size < len(buffer)
    return buffer.raw[:size]


HAS_BINARY = snprintf(b"%b", [("i32", 2)]) == b"10"  # since glibc 2.35

integers = st.sampled_from([0, 1, -1, 127, 128, 255, 2**15, 2**31, -(2**31), 2**63 - 1, -(2**63)])
integers |= st.integers(-(2**63), 2**63 - 1)
reals = st.sampled_from([0.5, 1.5, 2.5, 9.5, 99.9, 999999.5, 1e-5, 1.03125, 5e-324, -math.nan])
reals |= st.floats() | st.floats(-1000, 1000)
texts = st.binary(max_size=80).map(lambda text: text.replace(b"\0", b""))


@st.composite
def conversions(draw):
    args = []

    def amount():
        if draw(st.integers(0, 3)):
            return draw(st.sampled_from(["", "", "1", "2", "3", "5", "6", "13", "17", "40", "330"]))
        args.append(("i32", draw(st.integers(-30, 30))))
        return "*"

    flags = "".join(draw(st.lists(st.sampled_from("-+ #0'"), max_size=4)))
    width = amount()
    precision = draw(st.sampled_from(["", ".0", "."]))
    precision += amount() if precision == "." else ""
    letter = draw(st.sampled_from("diuoxXfFeEgGaAcsp" + "bB" * HAS_BINARY))
    length = ""
    if letter in "diuoxXbB":
        length = draw(st.sampled_from(["", "", "hh", "h", "l", "ll", "j", "z", "t", "q"]))
        args.append(("i32" if length in ("", "hh", "h") else "i64", draw(integers)))
    elif letter in "fFeEgGaA":
        length = draw(st.sampled_from(["", "l", "L"] if letter == "f" else ["", "l"]))
        args.append(("f64", draw(reals)))
    elif letter == "c":
        args.append(("i32", draw(st.integers(-200, 400))))
    elif letter == "s":
        args.append(("str", draw(st.none() | texts)))
    else:
        args.append(("ptr", draw(integers) % 2**64))
    return f"%{flags}{width}{precision}{length}{letter}".encode(), args


literals = texts.map(lambda text: (text.replace(b"%", b"%%").replace(b"L", b""), []))
formats = st.lists(conversions() | literals, max_size=6).map(
    lambda parts: (b"".join(text for text, _ in parts), [a for _, args in parts for a in args])
)


@pytest.fixture(scope="module")
def printf(tmp_path_factory, environment, plain_image):
    """One long `rpcd run`. Each call gives its lanes' results and the text that it printed."""
    path = tmp_path_factory.mktemp("printf") / "stdout"
    with Rpcd(path.parent, environment) as rpcd, path.open("wb") as sink, path.open("rb") as text:
        client = rpcd.puppet(plain_image("puppet"), lanes=64, stdout=sink)

        def call(lanes, packed=False):
            results = client.printf(lanes, packed)
            assert client.call(wire.FFLUSH, 2) == 0
            return results, text.read()

        yield call
        assert client.device.finish().returncode == 0


@settings(max_examples=400)
@given(st.dictionaries(st.integers(0, 63), formats, min_size=1, max_size=5), st.booleans())
def test_lanes_with_formats_of_their_own_print_as_c_does(printf, lanes, packed):
    expected = {lane: snprintf(*lanes[lane]) for lane in sorted(lanes)}
    results, text = printf(lanes, packed)
    assert text == b"".join(expected.values())
    assert results == {lane: len(text) for lane, text in expected.items()}


@settings(max_examples=4000)
@given(conversions())
def test_each_conversion_is_cs(conversion):
    format, args = conversion
    memory = {0: b""}
    area = wire.lay_out(args, False, memory)
    strings = {address: text[:-1] for address, text in memory.items()}
    assert Format(format, Limits(), packed=False).render(area, strings) == snprintf(format, args)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("count", [33, 100])
def test_many_arguments(printf, count, packed):
    choose = random.Random(count)
    kinds = [choose.choice([b"%d", b"%g"]) for _ in range(count)]
    args = [("i32", n - 9) if kind == b"%d" else ("f64", n / 7) for n, kind in enumerate(kinds)]
    expected = snprintf(b" ".join(kinds), args)
    assert printf({0: (b" ".join(kinds), args)}, packed) == ({0: len(expected)}, expected)


@pytest.mark.parametrize("packed", [False, True])
def test_positional_arguments(printf, packed):
    format = b"%3$s %2$*1$.*1$f %1$d %1$x %3$.1s"
    args = [("i32", 3), ("f64", 0.5), ("str", b"text")]
    assert printf({0: (format, args)}, packed)[1] == snprintf(format, args) == b"text 0.500 3 3 t"


@pytest.mark.parametrize(
    ("format", "args", "text"),
    [
        (b"%m %d", [("i32", 1)], b"%m 1"),
        (b"a%nb%d", [("ptr", 8), ("i32", 1)], b"ab1"),
        (b"%b %#B", [("i32", 5), ("i32", 5)], b"101 0B101"),
        (b"%a %.0A", [("f64", 0.1), ("f64", 1.5)], b"0x1.999999999999ap-4 0X2P+0"),
        (b"%s|%.5s|", [("str", None), ("str", None)], b"(null)||"),
        (b"100%", [], b"100%"),
        (b"%-5.", [], b"%-5."),
        (b"%5y %d", [("i32", 1)], b"%5y 1"),
        (b"\xff\xc3%s%\xe9", [("str", b"\x80\xfe")], b"\xff\xc3\x80\xfe%\xe9"),
        (
            b"%w8d %w16u %wf32d",
            [("i32", 255), ("i32", -1), ("i64", 2**40)],
            b"-1 65535 1099511627776",
        ),
        (b"%lc", [("i32", 65)], b"A"),
        (b"%#g", [("f64", 999999.5)], b"1.e+06"),
    ],
)
def test_rare_conversions_have_their_documented_results(printf, format, args, text):
    assert printf({0: (format, args)}) == ({0: len(text)}, text)
    assert printf({0: (b"%d", [("i32", 7)])}) == ({0: 1}, b"7")


@pytest.mark.parametrize(
    ("format", "args", "reason"),
    [
        (b"%1048577d", [("i32", 1)], "width or precision is over 1048576"),
        (b"%.*f", [("i32", 2**31 - 1), ("f64", 1)], "width or precision is over 1048576"),
        (b"%" + b"9" * 5000 + b"d", [("i32", 1)], "width or precision is over 1048576"),
        (b"%1$1048576d" * 16 + b"!", [("i32", 1)], "over 16777216 bytes"),
        (b"%4097$d", [], "past the 4096th"),
        (b"%ls", [("ptr", 8)], "wide characters"),
    ],
    ids=range(6),
)
def test_a_lane_that_cannot_print_fails_alone_with_one_hint(puppet, format, args, reason):
    client = puppet()
    for _ in range(2):
        assert client.printf({0: (format, args), 1: (b"ok\n", [])}) == {0: -1, 1: 3}
    result = client.device.finish()
    assert (result.returncode, result.stdout) == (0, b"ok\nok\n")
    assert reason in message(result)


def test_the_largest_output_is_printed(printf):
    results, text = printf({0: (b"%1$1048576d" * 16, [("i32", 1)])})
    assert (results, text) == ({0: 16 << 20}, b"1".rjust(1 << 20) * 16)


def test_the_cpu_device_finds_the_arguments_that_the_server_expects(rpcd):
    """It has a reader of formats of its own, so both must take the same view of each."""
    calls = []

    @settings(max_examples=200)
    @given(formats)
    def collect(call):
        calls.append(call)

    collect()
    calls += [(b"%3$s %2$*1$.*1$f", [("i32", 3), ("f64", 0.5), ("str", b"text")])]
    calls += [(b"%d %g " * 50, [("i32", 1), ("f64", 2.5)] * 50)]
    body = [
        f"rpcd::printf({', '.join([c_literal(('str', format)), *map(c_literal, args)])});"
        for format, args in ((format.replace(b"Lf", b"f"), args) for format, args in calls)
    ]
    body.append('rpcd::printf("%Lf %w8d %wf16d %5y %m %*% %d%", 2.5L, 255, 1L << 40, 3, 4);')
    result = rpcd.source("\n".join(body), top='#pragma GCC diagnostic ignored "-Wformat"')
    expected = b"".join(snprintf(*call) for call in calls)
    assert result.stdout == expected + b"2.500000 -1 1099511627776 %5y %m % 4%"


def c_literal(arg):
    kind, value = arg
    if kind == "str":
        escaped = "".join(f"\\{byte:03o}" for byte in value or b"")
        return "(char *)0" if value is None else f'"{escaped}"'
    if kind == "f64":
        return f"__longlong_as_double({int.from_bytes(ctypes.c_double(value), 'little')}ull)"
    return f"{'int' if kind == 'i32' else 'long'}({value % 2**64}ull)"
