"""What an instruction of LLVM's IR costs on a vector unit.

Costs count full-rate instructions. Which instructions run at quarter rate is from AMD's OpenCL
optimization guide. The costs of library functions are assumed.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_FREE = {
    *("phi", "br", "switch", "ret", "unreachable", "alloca", "load", "store", "copy", "freeze"),
    *("bitcast", "addrspacecast", "zext", "sext", "trunc", "ptrtoint", "inttoptr"),
    *("extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"),
    *("fneg", "fabs"),  # These are modifiers of another instruction's operand.
}
_FREE_CALLS = re.compile(
    r"get_(local|group|num|work|global_[so])|v(load|store)|atom|async_|wait_group|prefetch|shuffle"
    r"|lifetime|dbg|assume|mem(cpy|set|move)|.*barrier|.*fence|printf|(read|write|get)_image"
)
_VALUE = re.compile(r"%[\w.$-]+")
_NOT_SCALAR = re.compile(r"\b(half|float|double)\b|barrier")
_FLOPS = {
    **dict.fromkeys(("fadd", "fsub", "fmul"), 1),
    **dict.fromkeys(("fmuladd", "fma", "mad", "dot"), 2),
    **dict.fromkeys(("mix", "cross"), 3),
}
_QUARTER_RATE = 4
_LONG = {
    **dict.fromkeys(("sqrt", "rsqrt", "exp2", "log2", "mul_hi", "mad_hi"), _QUARTER_RATE),
    **dict.fromkeys(("length", "distance", "normalize", "clamp", "round"), 3),
    **dict.fromkeys(("fdiv", "hypot", "smoothstep"), 8),
    **dict.fromkeys(("exp", "exp10", "log", "log10", "frem", "fmod", "remainder"), 12),
    **dict.fromkeys(("sdiv", "udiv", "srem", "urem"), 30),
    **dict.fromkeys(("sin", "cos", "sinpi", "cospi", "asin", "acos", "atan", "cbrt"), 30),
    **dict.fromkeys(("sinh", "cosh", "tanh", "expm1", "log1p", "erf", "erfc", "pown"), 30),
    **dict.fromkeys(("tan", "sincos", "atan2", "pow", "powr", "rootn", "tgamma", "lgamma"), 50),
}
_DOUBLE_STEPS = 2
"""A library function takes this many times the instructions in double precision."""


class Weight(NamedTuple):
    flops: float = 0
    flops_f64: float = 0
    alu_ops: float = 0
    barriers: float = 0


def weigh(text: str) -> Weight:
    """Return the work of one work-item that runs the instruction *text*."""
    body = re.sub(r"^%\S+ = |\b(tail|notail|musttail) |, !.*", "", text)
    name = _operation(body)
    # A funnel shift is one instruction on the GPU, and here the last of several.
    if name in _FREE or _FREE_CALLS.match(name) or text.startswith("%funnel."):
        return Weight(barriers=name in ("barrier", "work_group_barrier"))
    if name == "getelementptr":
        # Offsets into local and private memory, and constant ones, fold into the access.
        return Weight(alu_ops=bool(re.search(r"addrspace\([12]\).*i\d+ %", body)))
    width = max(map(int, re.findall(r"<(\d+) x ", body)), default=1)
    flops, slots = _FLOPS.get(name, 0), _slots(name, body)
    if re.search(r"\bdouble\b", body):
        return Weight(flops_f64=width * (flops or 2 * slots * (_DOUBLE_STEPS if slots > 1 else 1)))
    # A lone add or multiply takes as long as a multiply-add.
    return Weight(flops=width * flops, alu_ops=width * (flops % 2 / 2 if flops else slots))


def on_vector_unit(texts: Sequence[str], differ: Sequence[bool]) -> list[bool]:
    """Return which instructions need the vector unit, because they are not uniform or use floats.

    *differ* marks those whose results differed between work-items. Whatever uses such a result
    is not uniform either, even if its own results happened to agree in this run.
    """
    users = defaultdict(list)
    for index, text in enumerate(texts):
        for name in _VALUE.findall(text.split(" = ", 1)[-1]):
            users[name].append(index)
    varies, pending = list(differ), [index for index, flag in enumerate(differ) if flag]
    while pending:
        result = _VALUE.match(texts[pending.pop()])
        for index in users[result[0]] if result else ():
            if not varies[index]:
                varies[index] = True
                pending.append(index)
    return [flag or bool(_NOT_SCALAR.search(t)) for t, flag in zip(texts, varies, strict=True)]


def _operation(body: str) -> str:
    """Return the opcode or the built-in function. The program's own functions are free to call."""
    if not body.startswith("call "):
        return body.split()[0]
    if match := re.search(r"@llvm\.(\w+)", body):
        return match[1]
    match = re.search(r"@_Z(\d+)(\w+)", body)
    return match[2][: int(match[1])] if match else "ret"


def _slots(name: str, body: str) -> float:
    constant = re.search(r", (-?\d+)$", body)
    if name.startswith(("native_", "half_")):
        return _QUARTER_RATE + 1
    if name == "mul":
        return 1 if constant else _QUARTER_RATE
    if name in ("sdiv", "udiv", "srem", "urem") and constant:
        return 2 if int(constant[1]).bit_count() == 1 else _QUARTER_RATE + 2
    return _LONG.get(name, 1)
