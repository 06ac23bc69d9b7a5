"""Translating a kernel from LLVM's IR to the machine's operations, on one scalar each."""

import re

import numpy as np

from wavecast.interpreter.accesses import Accesses, Place
from wavecast.interpreter.builder import Builder, Operation, Registers
from wavecast.interpreter.computing import UnsupportedError
from wavecast.interpreter.intrinsics import FLOPS, INTRINSICS, PAIRS
from wavecast.interpreter.kernel import (
    DISPATCH_PACKET,
    IMPLICIT_ARGUMENTS,
    KERNEL_ARGUMENTS,
    SITE,
    Kernel,
    Slot,
)
from wavecast.interpreter.layout import CONSTANT, Type, aligned
from wavecast.interpreter.machine.tables import (
    ARGUMENTS_REGION,
    GROUP_ID,
    ITEM_ID,
    REGION_BITS,
    UNDEFINED,
    Op,
)
from wavecast.interpreter.ordering import in_running_order
from wavecast.interpreter.parsing import Instruction, Module, Operand, alignment_in, unquoted
from wavecast.interpreter.slicing import Code
from wavecast.interpreter.values import Values
from wavecast.traces.base.errors import InputError

_FLOP_OPCODES = frozenset(("fadd", "fsub", "fmul", "fdiv", "frem"))
_DIVISION_SCALE = "0x41EFFFFFC0000000"
"""The back end divides integers by multiplying a reciprocal by this. The two count as no flop."""
_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?(f16|f32|f64|i(?!24)\d+|p\d+))+$")
_WITHOUT_EFFECT = re.compile(
    r"(lifetime|invariant|experimental\.noalias|amdgcn\.sched)\..*|assume|donothing|sideeffect"
    r"|prefetch|trap|debugtrap|amdgcn\.(s\.waitcnt|s\.sleep|s\.dcache.*|wave\.barrier|unreachable)"
)
_IDS = {
    f"amdgcn.{name}.id.{axis}": first + number
    for name, first in (("workitem", ITEM_ID), ("workgroup", GROUP_ID))
    for number, axis in enumerate("xyz")
}
_POINTERS = {
    "amdgcn.dispatch.ptr": DISPATCH_PACKET,
    "amdgcn.implicitarg.ptr": IMPLICIT_ARGUMENTS,
    "amdgcn.kernarg.segment.ptr": KERNEL_ARGUMENTS,
}
_SIZES = {
    f"r600.read.local.size.{axis}": Slot(DISPATCH_PACKET + 4 + 2 * number, 2)
    for number, axis in enumerate("xyz")
}


def translate(module_text: str, name: str) -> Kernel:
    """Return the kernel *name* of a module as it stands late in AMDGPU's code generation.

    Raise InputError if the kernel has an instruction, or calls a function, that cannot be run.
    """
    return _Translator(Module(module_text), name).kernel()


class _Translator:
    def __init__(self, module: Module, name: str) -> None:
        self.name, self.function = name, module.function(name)
        self.build = Builder()
        self.values, self.accesses = Values(module, self.build), Accesses(self.build)
        blocks = self.function.blocks
        order = in_running_order({label: block[-1].labels for label, block in blocks.items()})
        self.numbers = {label: number for number, label in enumerate(order)}
        self.phis = {label: [i for i in blocks[label] if i.opcode == "phi"] for label in order}
        self.flops, self.flops_f64 = np.zeros((2, len(order)), np.int64)
        self.label = order[0]

    def kernel(self) -> Kernel:
        slots, values = self._parameters(), self.values
        for phis in self.phis.values():
            for phi in phis:
                values.named[phi.name] = [self.build.register() for _ in phi.type.parts]
        blocks = [self._block(label) for label in self.numbers]
        return Kernel(
            self.name,
            tuple(map(unquoted, self.numbers)),
            np.array([tuple(site) for site in self.accesses.sites], SITE).view(np.recarray),
            self.flops,
            self.flops_f64,
            slots,
            values.local_bytes,
            values.private_bytes,
            values.table_bytes,
            tuple(values.tables),
            Code(blocks, self.build.constants, self.build.arguments),
        )

    def _parameters(self) -> tuple[Slot, ...]:
        """Lay out the arguments. The back end leaves some, such as `restrict` ones, as names."""
        slots, end = [], KERNEL_ARGUMENTS
        for name, type_, referent in self.function.parameters:
            stored = referent or type_
            slots.append(Slot(aligned(end, stored.alignment), stored.size))
            end = sum(slots[-1])
            address = self._in_arguments(slots[-1].offset)
            value = [address] if referent else self.accesses.load(Place(address, CONSTANT), type_)
            self.values.named[name] = value
        return tuple(slots)

    def _in_arguments(self, offset: int) -> int:
        return self.build.constant(ARGUMENTS_REGION << REGION_BITS | offset)

    def _block(self, label: str) -> list[Operation]:
        self.label, self.accesses.block = label, self.numbers[label]
        for instruction in self.function.blocks[label][len(self.phis[label]) :]:
            try:
                self.values.named[instruction.name] = self._instruction(instruction)
            except InputError:
                raise
            except (UnsupportedError, KeyError, ValueError):
                text = instruction.text.partition(", !")[0]
                raise InputError(f"cannot run the instruction `{text}`") from None
        operations, self.build.operations = self.build.operations, []
        return operations

    def _instruction(self, instruction: Instruction) -> Registers:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "call":
            return self._call(instruction)
        if opcode in ("load", "store", "atomicrmw", "cmpxchg", "alloca", "fence"):
            return self._memory(instruction)
        if opcode in ("br", "switch"):
            self._branch(instruction)
            return []
        if opcode in ("ret", "unreachable"):
            self.build.do(Op.RETURN)
            return []
        result = self.values.computed(instruction)
        if opcode in _FLOP_OPCODES:
            is_division = operands[1].value == _DIVISION_SCALE
            self._count_flops(operands[0].type, -1 if is_division else 1)
        elif opcode == "getelementptr":
            self.accesses.follow(self.values.of(operands[0])[0], result)
        return result

    def _count_flops(self, type_: Type, each: int) -> None:
        self.flops[self.accesses.block] += each * type_.count
        if type_.bits == 64:
            self.flops_f64[self.accesses.block] += each * type_.count

    def _place(self, operand: Operand) -> Place:
        return Place(self.values.of(operand)[0], operand.type.space)

    def _known(self, operand: Operand) -> int:
        return self.build.constants[self.values.of(operand)[0]]

    def _memory(self, instruction: Instruction) -> Registers:
        opcode, operands, text = instruction.opcode, instruction.operands, instruction.text
        if opcode == "load":
            is_constant = "!amdgpu.noclobber" in text or "!invariant.load" in text
            return self.accesses.load(self._place(operands[0]), instruction.type, is_constant)
        if opcode == "alloca":
            size = instruction.type.size * (self._known(operands[0]) if operands else 1)
            return self.values.allocate_private(size, alignment_in(text, instruction.type))
        if opcode == "store":
            value = self.values.of(operands[0])
            self.accesses.store(self._place(operands[1]), operands[0].type, value)
        elif opcode != "fence":
            values = map(self.values.of, operands[1:])
            return self.accesses.atomic(instruction, self._place(operands[0]), *values)
        return []

    def _branch(self, instruction: Instruction) -> None:
        conditions = [self.values.of(operand)[0] for operand in instruction.operands]
        labels = instruction.labels
        if instruction.opcode == "switch":
            chosen, *cases = conditions
            conditions = [self.build.compute(Op.EQ, 64, chosen, case) for case in cases]
            labels = [*labels[1:], labels[0]]
        for condition, label in zip(conditions, labels, strict=False):
            self.build.do(Op.SPLIT, condition)
            self._edge(label)
        self._edge(labels[-1])

    def _edge(self, target: str) -> None:
        """Give the phis of *target* their values, all at once, and go there."""
        moves: dict[int, int] = {}
        for phi in self.phis[target]:
            sources = self.values.of(phi.operands[phi.labels.index(self.label)])
            pairs = zip(self.values.named[phi.name], sources, strict=True)
            moves |= {
                result: source for result, source in pairs if source not in (UNDEFINED, result)
            }
        for result, source in moves.items():
            if source in moves:
                moves[result] = self.build.compute(Op.OR, 64, source, source)
        self.build.operations += [Operation(Op.MOVE, 64, to, (of,)) for to, of in moves.items()]
        self.build.do(Op.GOTO, detail=self.numbers[target])

    def _call(self, instruction: Instruction) -> Registers:
        callee = instruction.words[0]
        if callee in ("@printf", "@__printf_alloc"):
            return [self.build.constant(0)]
        if callee.startswith("@llvm."):
            return self._intrinsic(instruction, _TYPE_SUFFIXES.sub("", callee[len("@llvm.") :]))
        if callee.startswith("@"):
            raise InputError(f"cannot run the function {_plain_name(unquoted(callee))}")
        raise UnsupportedError

    def _intrinsic(self, instruction: Instruction, name: str) -> Registers:
        if name in INTRINSICS or name in PAIRS:
            return self._elementwise(instruction, name)
        if name in _IDS:
            return [_IDS[name]]
        if name in _POINTERS:
            return [self._in_arguments(_POINTERS[name])]
        if name in _SIZES:
            return [self.build.argument(*_SIZES[name])]
        if name == "read_register":
            # LLVM turns a ballot of all lanes into a read of `exec`.
            return [self.build.compute(Op.BALLOT, 64, self.build.constant(1))]
        if match := re.fullmatch(r"amdgcn\.image\.(load|store|sample)(\.lz)?\.\dd(array)?", name):
            values = map(self.values.of, instruction.operands)
            return self.accesses.image(instruction, match[1], *values)
        self._effect(name.removesuffix(".inline"), instruction.operands)
        return [UNDEFINED] * len(instruction.type.parts)

    def _elementwise(self, instruction: Instruction, name: str) -> Registers:
        type_ = instruction.operands[0].type
        if type_.bits > 64:
            raise UnsupportedError
        self._count_flops(type_, FLOPS.get(name, 0))
        values = [self.values.of(operand) for operand in instruction.operands]
        rows = list(zip(*(v * type_.count if len(v) == 1 else v for v in values), strict=True))
        if name.startswith("amdgcn.mul.") and instruction.type.bits == 64:
            halves = (INTRINSICS[name], INTRINSICS[name.replace("mul", "mulhi")])
            return self.build.repack([f(self.build, 32, *rows[0]) for f in halves], [32, 32], [64])
        functions = PAIRS.get(name) or (INTRINSICS[name],)
        return [function(self.build, type_.bits, *row) for function in functions for row in rows]

    def _effect(self, name: str, operands: list[Operand]) -> None:
        if name == "amdgcn.s.barrier":
            self.build.do(Op.BARRIER)
        elif name in ("memcpy", "memmove"):
            # The back end has turned those of varying length into loops.
            target, source = map(self._place, operands[:2])
            self.accesses.copy(target, source, self._known(operands[2]))
        elif name == "memset":
            byte = self.values.of(operands[1])[0]
            self.accesses.fill(self._place(operands[0]), byte, self._known(operands[2]))
        elif not _WITHOUT_EFFECT.fullmatch(name):
            raise UnsupportedError


def _plain_name(symbol: str) -> str:
    """Return the name in the source of an overloaded function."""
    match = re.match(r"_Z(\d+)(.*)", symbol)
    return f"{match[2][: int(match[1])]} ({symbol})" if match else symbol
