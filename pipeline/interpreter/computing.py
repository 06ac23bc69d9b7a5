"""Translating the instructions that only compute: arithmetic, casts, vectors and addresses."""

# Long lists of LLVM's words read better as text.
# ruff: noqa: SIM905

from collections.abc import Callable

from wavecast.interpreter.builder import Builder, Registers, ones
from wavecast.interpreter.layout import LOCAL, PRIVATE, Type
from wavecast.interpreter.machine.tables import (
    LOCAL_REGION,
    PRIVATE_REGION,
    REGION_BITS,
    UNDEFINED,
    Op,
)
from wavecast.interpreter.parsing import CASTS, Instruction

ORIGINS = {LOCAL: LOCAL_REGION << REGION_BITS, PRIVATE: PRIVATE_REGION << REGION_BITS}
"""What a 32-bit pointer of each address space is an offset from."""
FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split()
"""In the order that makes each one's index the outcomes for `Op.FCMP`."""

_INTEGER = "add sub mul and or xor shl lshr ashr udiv urem sdiv srem".split()
_MIRRORED = {"ugt": "ult", "uge": "ule", "sgt": "slt", "sge": "sle"}


class UnsupportedError(Exception):
    """The instruction at hand cannot be translated."""


def _integer(build: Builder, instruction: Instruction, a: Registers, b: Registers) -> Registers:
    code, type_ = Op[instruction.opcode.upper()], instruction.operands[0].type
    if type_.bits > 64 and code not in (Op.AND, Op.OR, Op.XOR):
        return _wide(build, code, type_, a, b)
    return [build.compute(code, *each) for each in zip(type_.widths, a, b, strict=True)]


def _wide(build: Builder, code: Op, type_: Type, a: Registers, b: Registers) -> Registers:
    """LLVM makes integers of over 64 bits from small structs, and from the sums of loops."""
    if code in (Op.SHL, Op.LSHR) and b[0] in build.constants and type_.count == 1:
        shift = build.constants[b[0]]
        return build.repack(a, type_.widths, type_.widths, shift if code == Op.LSHR else -shift)
    if code not in (Op.ADD, Op.SUB, Op.MUL) or len(a) != 2:
        raise UnsupportedError
    low, bits = build.compute(code, 64, a[0], b[0]), type_.widths[1]
    if code == Op.MUL:
        high = build.compute(Op.MAD, bits, a[0], b[1], build.compute(Op.MULHI, 64, a[0], b[0]))
        return [low, build.compute(Op.MAD, bits, a[1], b[0], high)]
    carry = build.compute(Op.ULT, 64, low if code == Op.ADD else a[0], b[0])
    return [low, build.compute(code, bits, build.compute(code, bits, a[1], b[1]), carry)]


def _floating(build: Builder, instruction: Instruction, a: Registers, b: Registers) -> Registers:
    code, bits = Op[instruction.opcode.upper()], instruction.operands[0].type.bits
    return [build.on_floats(code, bits, x, y) for x, y in zip(a, b, strict=True)]


def negated(build: Builder, bits: int, a: int) -> int:
    return build.with_constant(Op.XOR, bits, a, 1 << (bits - 1))


def _fneg(build: Builder, instruction: Instruction, a: Registers) -> Registers:
    return [negated(build, instruction.operands[0].type.bits, x) for x in a]


def _frem(build: Builder, instruction: Instruction, a: Registers, b: Registers) -> Registers:
    bits = instruction.operands[0].type.bits

    def remainder(x: int, y: int) -> int:
        quotient = build.on_floats(Op.TRUNC, bits, build.on_floats(Op.FDIV, bits, x, y))
        return build.on_floats(Op.FMA, bits, negated(build, bits, quotient), y, x)

    return list(map(remainder, a, b))


def _icmp(build: Builder, instruction: Instruction, a: Registers, b: Registers) -> Registers:
    predicate, type_ = instruction.words[-1], instruction.operands[0].type
    if predicate in _MIRRORED:
        predicate, a, b = _MIRRORED[predicate], b, a
    code = Op[predicate.upper()]
    results = [build.compute(code, *each) for each in zip(type_.widths, a, b, strict=True)]
    if type_.bits <= 64:
        return results
    if code not in (Op.EQ, Op.NE) or type_.count > 1:
        raise UnsupportedError
    whole = results[0]
    for result in results[1:]:
        whole = build.compute(Op.AND if code == Op.EQ else Op.OR, 1, whole, result)
    return [whole]


def _fcmp(build: Builder, instruction: Instruction, a: Registers, b: Registers) -> Registers:
    outcomes = build.constant(FLOAT_PREDICATES.index(instruction.words[-1]))
    bits = instruction.operands[0].type.bits
    return [build.on_floats(Op.FCMP, bits, x, y, outcomes) for x, y in zip(a, b, strict=True)]


def _select(
    build: Builder, _: Instruction, condition: Registers, a: Registers, b: Registers
) -> Registers:
    choices = zip(_spread(condition, len(a)), a, b, strict=True)
    return [build.compute(Op.SELECT, 64, *each) for each in choices]


def _spread(value: Registers, count: int) -> Registers:
    return value * count if len(value) == 1 else value


def _cast(build: Builder, instruction: Instruction, a: Registers) -> Registers:
    opcode, source, target = instruction.opcode, instruction.operands[0].type, instruction.type
    if opcode == "bitcast":
        return build.repack(a, source.widths, target.widths)
    if max(source.bits, target.bits) <= 64:
        return [_cast_scalar(build, opcode, source, target, x) for x in a]
    if opcode not in ("trunc", "zext") or source.count > 1:
        raise UnsupportedError
    return build.repack(a, source.widths, target.widths)


def _cast_scalar(build: Builder, opcode: str, source: Type, target: Type, a: int) -> int:
    if opcode in ("fpext", "fptrunc"):
        return build.convert(a, source.bits, target.bits)
    if opcode in ("sitofp", "uitofp"):
        code = Op.SIGNED_TO_FLOAT if opcode == "sitofp" else Op.UNSIGNED_TO_FLOAT
        bits = max(target.bits, 32)
        made = build.compute(code, source.bits, a, build.constant(bits))
        return build.convert(made, bits, target.bits)
    if opcode in ("fptosi", "fptoui"):
        code = Op.FLOAT_TO_SIGNED if opcode == "fptosi" else Op.FLOAT_TO_UNSIGNED
        bits, whole = max(source.bits, 32), max(target.bits, 32)
        made = build.compute(code, bits, build.convert(a, source.bits, bits), build.constant(whole))
        return build.resize(made, whole, target.bits)
    if opcode == "addrspacecast" and source.bits != target.bits:
        # The null pointer of local and private memory is -1.
        nulls = [build.constant(ones(32) if each.bits == 32 else 0) for each in (source, target)]
        moved = build.with_constant(Op.ADD, 64, a, ORIGINS.get(source.space, 0))
        is_null = build.compute(Op.EQ, 64, a, nulls[0])
        return build.compute(Op.SELECT, 64, is_null, nulls[1], build.resize(moved, 64, target.bits))
    return build.resize(a, source.bits, target.bits, opcode == "sext")


def _address(
    build: Builder, instruction: Instruction, base: Registers, *indices: Registers
) -> Registers:
    count = max(map(len, (base, *indices)))
    columns = zip(*(_spread(each, count) for each in (base, *indices)), strict=True)
    return [_scalar_address(build, instruction, *column) for column in columns]


def _scalar_address(build: Builder, instruction: Instruction, address: int, *indices: int) -> int:
    bits, inner, offset = instruction.operands[0].type.bits, instruction.type, 0
    for depth, (index, operand) in enumerate(zip(indices, instruction.operands[1:], strict=True)):
        if depth and inner.kind == "struct":
            offset += inner.offsets[build.constants[index]]
            inner = inner.members[build.constants[index]]
            continue
        inner = inner.members[0] if depth else inner
        index = build.resize(index, operand.type.bits, bits, is_signed=True)
        if index in build.constants:
            offset += build.constants[index] * inner.size
        elif inner.size == 1:
            address = build.compute(Op.ADD, bits, address, index)
        else:
            address = build.compute(Op.MAD, bits, index, build.constant(inner.size), address)
    return build.with_constant(Op.ADD, bits, address, offset)


def _extract_element(build: Builder, _: Instruction, a: Registers, index: Registers) -> Registers:
    if (known := build.constants.get(index[0])) is not None:
        return a[known : known + 1] or [UNDEFINED]
    chosen = a[0]
    for position in range(1, len(a)):
        is_here = build.with_constant(Op.EQ, 64, index[0], position)
        chosen = build.compute(Op.SELECT, 64, is_here, a[position], chosen)
    return [chosen]


def _insert_element(
    build: Builder, _: Instruction, a: Registers, new: Registers, index: Registers
) -> Registers:
    if (known := build.constants.get(index[0])) is not None:
        return [new[0] if position == known else old for position, old in enumerate(a)]
    return [
        build.compute(Op.SELECT, 64, build.with_constant(Op.EQ, 64, index[0], at), new[0], old)
        for at, old in enumerate(a)
    ]


def _shuffle(
    build: Builder, _: Instruction, a: Registers, b: Registers, mask: Registers
) -> Registers:
    both = a + b
    return [UNDEFINED if each == UNDEFINED else both[build.constants[each]] for each in mask]


def _extract_value(_: Builder, instruction: Instruction, a: Registers) -> Registers:
    return a[instruction.operands[0].type.span(instruction.indices)]


def _insert_value(_: Builder, instruction: Instruction, a: Registers, new: Registers) -> Registers:
    span = instruction.operands[0].type.span(instruction.indices)
    return a[: span.start] + new + a[span.stop :]


COMPUTATIONS: dict[str, Callable[..., Registers]] = {
    **dict.fromkeys(_INTEGER, _integer),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv"), _floating),
    **dict.fromkeys(CASTS, _cast),
    "fneg": _fneg,
    "frem": _frem,
    "icmp": _icmp,
    "fcmp": _fcmp,
    "select": _select,
    "freeze": lambda _, __, a: a,
    "getelementptr": _address,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
}
"""By opcode. Each takes a builder, the instruction and the values of its operands."""
