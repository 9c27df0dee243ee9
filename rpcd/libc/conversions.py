"""One printf conversion of one value, as glibc makes it in the C locale."""

import math


def integer(value: int, letter: str, flags: str, width: int, precision: int | None) -> bytes:
    digits = format(abs(value), letter if letter in "oxXb" else "b" if letter == "B" else "d")
    if precision is not None:
        digits = digits.lstrip("0").zfill(precision)
    prefix = _sign(value < 0, flags) if letter in "di" else ""
    if "#" in flags:
        if letter == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif letter in "xXbB" and value:
            prefix = "0" + letter
    return _pad_number(prefix, digits, flags, width, zeros=precision is None)


def pointer(value: int, flags: str, width: int, precision: int | None) -> bytes:
    if not value:
        return text(b"(nil)", flags, width)
    digits = f"{value:x}".zfill(precision or 0)
    return _pad_number(_sign(False, flags) + "0x", digits, flags, width, zeros=precision is None)


def string(value: bytes | None, flags: str, width: int, precision: int | None) -> bytes:
    if value is None:
        value = b"(null)" if precision is None or precision >= len("(null)") else b""
    return text(value[:precision], flags, width)


def text(value: bytes, flags: str, width: int) -> bytes:
    return value.ljust(width) if "-" in flags else value.rjust(width)


def real(value: float, letter: str, flags: str, width: int, precision: int | None) -> bytes:
    prefix, size = _sign(math.copysign(1, value) < 0, flags), abs(value)
    finite = math.isfinite(value)
    if not finite:
        digits = "nan" if math.isnan(value) else "inf"
    elif letter in "aA":
        prefix, digits = prefix + "0x", _hexadecimal(size, precision, "#" in flags)
    else:
        digits = _decimal(size, letter.lower(), 6 if precision is None else precision, "#" in flags)
    if letter.isupper():
        prefix, digits = prefix.upper(), digits.upper()
    return _pad_number(prefix, digits, flags, width, zeros=finite)


def _decimal(size: float, letter: str, precision: int, alternate: bool) -> str:
    digits = format(size, f"{'#' * alternate}.{precision}{letter}")
    # Where rounding alone pushes %#g into exponent form, glibc drops the zeros: 1.e+06.
    if (
        alternate
        and letter == "g"
        and digits.endswith(f"e+{precision:02}")
        and size < 10**precision
    ):
        return f"1.e+{precision:02}"
    return digits


def _hexadecimal(size: float, precision: int | None, alternate: bool) -> str:
    mantissa, exponent = size.hex().removeprefix("0x").split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision >= len(fraction):
        fraction = fraction.ljust(precision, "0")
    else:
        unit = 16 ** (len(fraction) - precision)
        kept, rest = divmod(int(whole + fraction, 16), unit)
        kept += 2 * rest > unit or (2 * rest == unit and kept % 2 == 1)  # half to even
        rounded = f"{kept:0{precision + 1}x}"
        whole, fraction = rounded[0], rounded[1:]
    return f"{whole}{'.' if fraction or alternate else ''}{fraction}p{exponent}"


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _pad_number(prefix: str, digits: str, flags: str, width: int, *, zeros: bool) -> bytes:
    if zeros and "0" in flags and "-" not in flags:
        digits = digits.rjust(width - len(prefix), "0")
    return text((prefix + digits).encode(), flags, width)
