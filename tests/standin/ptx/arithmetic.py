"""Instructions that compute registers from registers."""

from .instructions import BITS, FLOATS, INTEGERS, SCALARS, SIGNED, handles
from .operands import items
from .syntax import SIZES, Rejected

WORDS = ("b32", "b64")
LONG = ("u32", "s32", "u64", "s64")
ROUNDINGS = ("rn", "rz", "rm", "rp")
TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}


def compute(i, result, formula, *types):
    """`formula` calls the sources a, b, c and d."""
    to, *sources = i.operands(len(types) + 1)
    code = ""
    for name, source, type in zip("abcd", sources, types, strict=False):
        code += f"{type} {name} = {i.read(source, type)}; "
    return code + i.write(to, result, formula)


def rounded(mode, code):
    return (
        f"round_to(Rounding::{mode}); {code} round_to(Rounding::rn);"
        if mode in ROUNDINGS[1:]
        else code
    )


def compute_float(i, type, formula, arity, mode=None):
    if i.take("sat"):
        formula = f"saturate({formula})"
    if i.take("ftz"):
        flushes = "".join(f"{name} = flush({name}), " for name in "abc"[:arity])
        formula = f"({flushes}flush({type}({formula})))"
    return rounded(mode, compute(i, type, formula, *[type] * arity))


@handles("add", "sub", "addc", "subc")
def add(i):
    sign = "+" if i.name.startswith("add") else "-"
    if i.name.endswith("c") or "cc" in i.modifiers:
        type = "u" + i.need(*LONG)[1:]
        return compute(i, type, with_carry(i, type, sign, "a", "b"), type, type)
    type = i.need(*INTEGERS, *FLOATS)
    if type in FLOATS:
        return compute_float(i, type, f"a {sign} b", 2, i.take(*ROUNDINGS))
    return compute(i, type, f"a {sign} b", type, type)


def with_carry(i, type, sign, left, right):
    """The flag is a carry after a subtraction too, as NVIDIA's own 128-bit division assumes."""
    right, carry = (f"~{right}", "1") if sign == "-" else (right, "0")
    if i.name.endswith("c"):
        carry = "l.carry"
    exact = f"u128({type}({left})) + {type}({right}) + {carry}"
    return f"keep_carry<{type}>(l, {exact})" if i.take("cc") else exact


@handles("mul", "mad", "madc", "fma")
def multiply(i):
    type = i.need(*FLOATS) if i.name == "fma" else i.need(*INTEGERS, *FLOATS)
    if type in FLOATS and i.name == "mul":
        return compute_float(i, type, "a * b", 2, i.take(*ROUNDINGS))
    if type in FLOATS:
        return compute_float(i, type, f"{builtin('fma', type)}(a, b, c)", 3, i.need(*ROUNDINGS))
    part, width = i.need("lo", "hi", "wide"), 8 * SIZES[type]
    if part == "wide" and width == 64:
        raise Rejected("there is no wider type")
    double = f"{type[0]}{2 * width}"
    product = f"({double}(a) * b >> {width})" if part == "hi" else f"{double}(a) * b"
    result = double if part == "wide" else type
    if i.name == "mul":
        return compute(i, result, product, type, type)
    if i.name == "madc" or "cc" in i.modifiers:
        return compute(i, type, with_carry(i, f"u{width}", "+", product, "c"), type, type, type)
    return compute(i, result, f"{product} + c", type, type, result)


@handles("mul24")
def multiply_24(i):
    type, shift = i.need("u32", "s32"), 16 if i.need("lo", "hi") == "hi" else 0
    return compute(i, type, f"s64(extract(a, 0, 24)) * extract(b, 0, 24) >> {shift}", type, type)


@handles("div", "rem")
def divide(i):
    if i.name == "div" and (type := i.take(*FLOATS)):
        return compute_float(i, type, "a / b", 2, i.need(*ROUNDINGS, "approx", "full"))
    type = i.need(*INTEGERS)
    return compute(i, type, "quotient(a, b)" if i.name == "div" else "modulus(a, b)", type, type)


def builtin(name, type):
    return f"__builtin_{name}{'f' if type == 'f32' else ''}"


@handles("rcp", "sqrt", "rsqrt", "sin", "cos", "ex2", "lg2", "tanh")
def function(i):
    type = i.need(*FLOATS)
    mode = i.need("approx", *(ROUNDINGS if i.name in ("rcp", "sqrt") else ()))
    name = {"ex2": "exp2", "lg2": "log2", "rsqrt": "sqrt"}.get(i.name, i.name)
    value = "a" if name == "rcp" else f"{builtin(name, type)}(a)"
    return compute_float(i, type, f"1 / {value}" if i.name[0] == "r" else value, 1, mode)


@handles("abs", "neg")
def sign(i):
    type = i.need(*SIGNED, *FLOATS)
    if type in FLOATS:
        return compute_float(i, type, "-a" if i.name == "neg" else f"{builtin('fabs', type)}(a)", 1)
    return compute(i, type, "-a" if i.name == "neg" else "a < 0 ? -a : a", type)


@handles("sad")
def add_difference(i):
    type = i.need(*INTEGERS)
    return compute(i, type, "max(a, b) - min(a, b) + c", type, type, type)


@handles("copysign")
def copy_sign(i):
    type = i.need(*FLOATS)
    return compute(i, type, f"{builtin('copysign', type)}(b, a)", type, type)


@handles("min", "max")
def extreme(i):
    type = i.need(*INTEGERS, *FLOATS)
    if type in FLOATS:
        return compute_float(i, type, f"{builtin('f' + i.name, type)}(a, b)", 2)
    return compute(i, type, f"{i.name}(a, b)", type, type)


LOGIC = {"and": "&", "or": "|", "xor": "^"}


@handles(*LOGIC)
def logic(i):
    type = i.need("pred", *BITS)
    return compute(i, type, f"a {LOGIC[i.name]} b", type, type)


@handles("not")
def invert(i):
    type = i.need("pred", *BITS)
    return compute(i, type, "!a" if type == "pred" else "~a", type)


@handles("shl", "shr")
def shift(i):
    type = i.need(*BITS) if i.name == "shl" else i.need(*BITS, *INTEGERS)
    return compute(i, type, f"{i.name}(a, b)", type, "u32")


@handles("shf")
def funnel_shift(i):
    type = i.need("b32")
    count = "min(c, 32u)" if i.need("wrap", "clamp") == "clamp" else "c % 32"
    shifted = f"<< {count} >> 32" if i.need("l", "r") == "l" else f">> {count}"
    return compute(i, type, f"(u64(b) << 32 | a) {shifted}", type, type, type)


@handles("popc", "clz")
def count_bits(i):
    return compute(i, "u32", f"{i.name}(a)", i.need(*WORDS))


@handles("brev")
def reverse(i):
    type = i.need(*WORDS)
    return compute(i, type, "reverse(a)", type)


@handles("bfind")
def find_bit(i):
    return compute(i, "u32", f"find_bit(a, {int(bool(i.take('shiftamt')))})", i.need(*LONG))


@handles("bfe")
def extract(i):
    type = i.need(*LONG)
    return compute(i, type, "extract(a, b & 255, c & 255)", type, "u32", "u32")


@handles("bfi")
def insert(i):
    type = i.need(*WORDS)
    return compute(i, type, "insert(a, b, c & 255, d & 255)", type, type, "u32", "u32")


@handles("prmt")
def permute(i):
    type = i.need("b32")
    return compute(i, type, "permute(a, b, c)", type, type, type)


ORDERS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
INTEGER_TESTS = {name: f"a {sign} b" for name, sign in ORDERS.items()}
UNSIGNED_TESTS = INTEGER_TESTS | {"lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b"}
FLOAT_TESTS = {"nan": "__builtin_isunordered(a, b)", "num": "!__builtin_isunordered(a, b)"}
FLOAT_TESTS |= {name: f"{FLOAT_TESTS['num']} && {test}" for name, test in INTEGER_TESTS.items()}
FLOAT_TESTS |= {
    f"{name}u": f"{FLOAT_TESTS['nan']} || {test}" for name, test in INTEGER_TESTS.items()
}


@handles("setp", "set")
def compare(i):
    result = "pred" if i.name == "setp" else i.need("u32", "s32", "f32")
    type = i.need(*SCALARS)
    tests = {"f": FLOAT_TESTS, "u": UNSIGNED_TESTS}.get(type[0], INTEGER_TESTS)
    test, types = tests[i.need(*tests)], [type, type]
    if type == "f32" and i.take("ftz"):
        test = f"(a = flush(a), b = flush(b), {test})"
    if joined := i.take(*LOGIC):
        test, types = f"({test}) {LOGIC[joined]} c", [*types, "pred"]
    return compute(i, result, f"({test}) ? -1 : 0" if result in LONG else test, *types)


@handles("testp")
def classify(i):
    tests = {"finite": "isfinite(a)", "infinite": "isinf(a)", "notanumber": "isnan(a)"}
    return compute(i, "pred", f"__builtin_{tests[i.need(*tests)]}", i.need(*FLOATS))


@handles("selp")
def select(i):
    type = i.need(*SCALARS)
    return compute(i, type, "c ? a : b", type, type, "pred")


@handles("mov")
def move(i):
    type = i.need("pred", *SCALARS)
    targets, sources = map(items, i.operands(2))
    count = max(len(targets), len(sources))
    if count == 1:
        return i.write(targets[0], type, i.read(sources[0], type))
    if (
        type not in BITS
        or count not in (2, 4)
        or count > SIZES[type]
        or len(targets) == len(sources)
    ):
        raise Rejected("neither packs nor unpacks")
    width = 8 * SIZES[type] // count
    if len(sources) > 1:
        parts = [
            f"u64({i.read(part, f'b{width}')}) << {n * width}" for n, part in enumerate(sources)
        ]
        return i.write(targets[0], type, " | ".join(parts))
    code = f"u64 a = {i.read(sources[0], type)}; "
    return code + "".join(
        i.write(to, f"b{width}", f"a >> {n * width}") for n, to in enumerate(targets)
    )


@handles("cvt")
def convert(i):
    types = ("u8", "s8", *INTEGERS, *FLOATS)
    result, source = i.need(*types), i.need(*types)
    value, mode = "flush(a)" if source == "f32" and i.take("ftz") else "a", None
    if source in FLOATS and result not in FLOATS:
        i.take("sat")  # it always does
        value = f"clamp<{result}>({builtin(TO_WHOLE[i.need(*TO_WHOLE)], source)}({value}))"
    elif result not in FLOATS:
        value = f"clamp<{result}>(s128(a))" if i.take("sat") else value
    else:
        if source not in FLOATS or SIZES[result] < SIZES[source]:
            mode = i.need(*ROUNDINGS)
        elif whole := i.take(*TO_WHOLE):
            value = f"{builtin(TO_WHOLE[whole], source)}({value})"
        for modifier, effect in ("ftz", "flush"), ("sat", "saturate"):
            value = f"{effect}({result}({value}))" if i.take(modifier) else value
    return rounded(mode, compute(i, result, value, source))
