"""Reading LLVM's textual IR, as LLVM itself prints it. Only what a kernel uses is parsed."""

# Long lists of LLVM's words read better as text.
# ruff: noqa: SIM905

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from wavecast.interpreter.layout import FLOATS, VOID, Type, integer, pointer, vector
from wavecast.traces.base.errors import InputError

CASTS = frozenset(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast "
    "addrspacecast".split()
)
_EXPRESSIONS = CASTS | set("getelementptr add sub mul and or xor shl lshr ashr icmp select".split())
_LITERALS = frozenset("true false null undef poison zeroinitializer splat asm".split())
_TYPES_EACH_OPERAND = frozenset(
    "load store alloca getelementptr select extractelement insertelement shufflevector "
    "insertvalue atomicrmw cmpxchg".split()
)
_NAME = r'(?:"[^"]*"|[-\w.$]+)'
# Alignments, metadata and comments match without being kept.
_TOKEN = re.compile(rf',? align \d+|, !.*|;.*|([%@]{_NAME}|c?"[^"]*"|[-+\w.]+|[^\s])')
_LABEL = re.compile(rf"({_NAME}):")
_SCALARS = {**FLOATS, "void": VOID, "label": VOID, "metadata": VOID}
_SCALARS |= {f"i{bits}": integer(bits) for bits in range(1, 1025)}
_CLOSING = {"<": ">", "[": "]", "{": "}", "(": ")"}


class Operand(NamedTuple):
    type: Type
    value: "str | list[Operand] | Instruction"
    """A name or a literal, the members of a constant, or a constant expression."""


@dataclass(slots=True)
class Instruction:
    opcode: str
    text: str
    name: str = ""
    """Of its result."""
    type: Type = VOID
    """What it loads, allocates, indexes, casts to, merges or returns from a call."""
    operands: list[Operand] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """Its flags, which end with its predicate or atomic operation. Of a call, the callee."""
    labels: list[str] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)


class Parameter(NamedTuple):
    name: str
    type: Type
    referent: Type | None
    """For a struct that is passed as a pointer into the kernel's arguments, the struct."""


class Function(NamedTuple):
    parameters: list[Parameter]
    blocks: dict[str, list[Instruction]]
    """By label, with its `%`. The entry comes first."""


class Variable(NamedTuple):
    space: int
    type: Type
    alignment: int
    initial: Operand | None


def unquoted(name: str) -> str:
    """Return a name or string of LLVM's without its sigil, quotes and escapes."""
    return unescaped(name[1:].strip('"')).decode(errors="replace")


def unescaped(text: str) -> bytes:
    def byte(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])

    return re.sub(rb"\\(\\|[0-9A-Fa-f]{2})", byte, text.encode())


def alignment_in(text: str, type_: Type) -> int:
    stated = re.findall(r", align (\d+)", text)
    return int(stated[-1]) if stated else type_.alignment


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        self._types: dict[str, Type] = {}

    def function(self, name: str) -> Function:
        headers = re.finditer(rf"^ *define [^@\n]*(@{_NAME})(\(.*)$", self.text, re.MULTILINE)
        header = next((each for each in headers if unquoted(each[1]) == name), None)
        end = header and re.compile(r"^ *\}", re.MULTILINE).search(self.text, header.end())
        if not header or not end:
            raise InputError(f"the program has no kernel {name}")
        parameters = _Reader(self, header[2]).parameters()
        # An entry without a label takes the first number that no parameter has.
        label = f"%{sum(each.name[1:].isdigit() for each in parameters)}"
        blocks: dict[str, list[Instruction]] = {}
        # Only a switch takes several lines.
        body = re.sub(r"\n +(?=i\d+ -?\w+, label|\])", " ", self.text[header.end() : end.start()])
        for line in map(str.strip, body.split("\n")):
            if match := _LABEL.match(line):
                label = f"%{match[1]}"
            elif line and line[0] not in ";#" and "@llvm.dbg." not in line:
                blocks.setdefault(label, []).append(self._instruction(line))
        return Function(parameters, blocks)

    def _instruction(self, line: str) -> Instruction:
        try:
            return _Reader(self, line).statement()
        except (IndexError, ValueError):
            raise InputError(f"cannot read the instruction `{line}`") from None

    def variable(self, name: str) -> Variable:
        return _Reader(self, self._definition(name)).variable()

    def named_type(self, name: str) -> Type:
        if name not in self._types:
            reader = _Reader(self, self._definition(name, "type "))
            self._types[name] = VOID if reader.text == "opaque" else reader.type()
        return self._types[name]

    def _definition(self, name: str, keyword: str = "") -> str:
        if not (match := re.search(rf"{re.escape(name)} = {keyword}(.*)", self.text)):
            raise ValueError(name)
        return match[1]


class _Reader:
    """The tokens of one line."""

    def __init__(self, module: Module, text: str) -> None:
        self.module, self.text = module, text
        # Reversed, so that the next token is the last. An empty one marks the end.
        self.tokens = ["", *filter(None, reversed(_TOKEN.findall(text)))]
        self.take = self.tokens.pop

    def accept(self, token: str) -> bool:
        return self.tokens[-1] == token and bool(self.take())

    def listed(self, read: Callable[[], Operand], closing: str) -> list[Operand]:
        items = []
        while not self.accept(closing):
            items.append(read())
            self.accept(",")
        return items

    def skip_brackets(self) -> None:
        depth = int(self.accept("("))
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take(), 0)

    def flags(self, is_constant: bool) -> list[str]:
        """Return the words before the next type."""
        words = []
        while (word := self.tokens[-1]) not in _SCALARS and word[0] not in "<[{%" and word != "ptr":
            words.append(self.take())
            # In a constant expression, the bracket after a flag holds the operands.
            if not is_constant or word == "inrange":
                self.skip_brackets()
        return words

    def address_space(self) -> int:
        if not self.accept("addrspace"):
            return 0
        _, number, _ = self.take(), self.take(), self.take()
        return int(number)

    def type(self) -> Type:
        token = self.take()
        if token in _SCALARS:
            return _SCALARS[token]
        if token == "ptr":
            return pointer(self.address_space())
        if token[0] == "%":
            return self.module.named_type(token)
        if token == "{" or self.accept("{"):
            members = self.listed(lambda: Operand(self.type(), ""), "}")
            is_packed = token == "<" and self.accept(">")
            return Type("struct", members=tuple(m.type for m in members), is_packed=is_packed)
        count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
        if token == "<":
            return vector(element, count)
        return Type("array", members=(element,), count=count)

    def operand(self) -> Operand:
        return self.value(self.type())

    def value(self, type_: Type) -> Operand:
        token = self.take()
        # Pass over attributes.
        while token[0].isalpha() and not (token in _LITERALS or token in _EXPRESSIONS):
            if token.startswith('c"'):
                break
            self.skip_brackets()
            token = self.take()
        if token in _CLOSING:
            is_packed = token == "<" and self.accept("{")
            members = self.listed(self.operand, "}" if is_packed else _CLOSING[token])
            if is_packed:
                self.take()
            return Operand(type_, members)
        if token == "splat":
            self.take()
            return Operand(type_, self.listed(self.operand, ")") * type_.count)
        if token in _EXPRESSIONS:
            expression = self.instruction(token, is_constant=True)
            self.take()
            return Operand(type_, expression)
        return Operand(type_, token)

    def statement(self) -> Instruction:
        name = ""
        if self.tokens[-2] == "=":
            name, _ = self.take(), self.take()
        opcode = self.take()
        made = self.instruction(self.take() if opcode.endswith("tail") else opcode)
        made.name = name
        return made

    def instruction(self, opcode: str, is_constant: bool = False) -> Instruction:
        made = Instruction(opcode, self.text)
        if opcode in ("unreachable", "fence", "ret"):
            return made
        made.words = [word for word in self.flags(is_constant) if word != "("]
        if opcode == "call":
            self._call(made)
        elif opcode == "phi":
            self._phi(made)
        elif opcode in ("br", "switch"):
            self._branch(made)
        else:
            self._operands(made, is_constant)
        return made

    def _operands(self, made: Instruction, is_constant: bool) -> None:
        if made.opcode in ("load", "alloca", "getelementptr"):
            made.type = self.type()
        else:
            made.operands.append(self.operand())
        while self.accept(",") and self.tokens[-1] != "addrspace":
            if made.opcode in ("extractvalue", "insertvalue") and self.tokens[-1].isdigit():
                made.indices.append(int(self.take()))
            elif is_constant or made.opcode in _TYPES_EACH_OPERAND:
                made.operands.append(self.operand())
            else:
                made.operands.append(self.value(made.operands[0].type))
        if self.accept("to"):
            made.type = self.type()

    def _call(self, made: Instruction) -> None:
        made.type = self.type()
        self.skip_brackets()  # The parameters of a function that takes any number.
        made.words = [self.take()]
        if made.words[0][0] == "@" and "metadata" not in self.tokens:
            self.take()
            made.operands = self.listed(self.operand, ")")

    def _phi(self, made: Instruction) -> None:
        made.type = self.type()
        while self.accept("["):
            made.operands.append(self.value(made.type))
            _, label, _ = self.take(), self.take(), self.take()
            made.labels.append(label)
            self.accept(",")

    def _branch(self, made: Instruction) -> None:
        while token := self.tokens[-1]:
            if self.accept("label"):
                made.labels.append(self.take())
            elif token in ",[]":
                self.take()
            else:
                made.operands.append(self.operand())

    def parameters(self) -> list[Parameter]:
        parameters = []
        self.take()
        while not self.accept(")"):
            type_, referent = self.type(), None
            while (token := self.take())[0] != "%":
                if token == "byref":
                    _, referent, _ = self.take(), self.type(), self.take()
                self.skip_brackets()
            parameters.append(Parameter(token, type_, referent))
            self.accept(",")
        return parameters

    def variable(self) -> Variable:
        space = 0
        while self.tokens[-1] not in ("global", "constant"):
            if self.tokens[-1] == "addrspace":
                space = self.address_space()
            else:
                self.take()
        self.take()
        type_ = self.type()
        initial = self.value(type_) if self.tokens[-1] not in ("", ",") else None
        return Variable(space, type_, alignment_in(self.text, type_), initial)
