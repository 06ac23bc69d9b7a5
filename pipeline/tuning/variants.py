"""A program's parameters, and the command of each combination of their values."""

import math
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product, takewhile
from typing import NamedTuple

import pyarrow as pa

from wavecast.traces.base.errors import InputError, quote, suggest
from wavecast.traces.base.files import PathLike
from wavecast.tuning.rows import RESERVED_NAMES

MOST_VARIANTS = 10_000

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_PLACEHOLDER = re.compile(
    rf"\{{(?P<escaped>\{{{_NAME}\}})\}}|(?P<shell>\$?)\{{(?P<name>{_NAME})\}}"
)
_ASSIGNMENT = re.compile(rf"{_NAME}=")
_NUMBERS = {r"0|-?[1-9][0-9]{0,17}": int, r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?": float}


class Variant(NamedTuple):
    number: int
    values: dict[str, str]
    """Each parameter's value, as the command gets it."""
    command: list[str]
    variables: dict[str, str]
    """What is added to the command's environment."""

    @property
    def label(self) -> str:
        return label_of(self.values)


def label_of(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={shlex.quote(str(value))}" for name, value in values.items())


def checked_command(command: Sequence[PathLike]) -> list[str]:
    if isinstance(command, str):
        raise InputError(f"{quote(command)}: give the command as a list of words; no shell runs it")
    words = [_text(word) for word in command]
    if not words:
        raise InputError("there is no command to run")
    return words


def checked_parameters(given: Mapping[str, Iterable[object]]) -> dict[str, list[str]]:
    """Return each parameter's values as text."""
    if not given:
        raise InputError("there is nothing to tune: give a parameter, as in --param SIZE=64,128")
    parameters = {name: _checked_values(name, values) for name, values in given.items()}
    if (count := math.prod(map(len, parameters.values()))) > MOST_VARIANTS:
        raise InputError(
            f"the parameters make {count:,} variants, and each is a run of the program; "
            f"at most {MOST_VARIANTS:,} are taken"
        )
    return parameters


def variants_of(command: list[str], parameters: Mapping[str, list[str]]) -> list[Variant]:
    """Return every combination of values. The last parameter changes fastest."""
    _check_placeholders(command, parameters)
    variants = []
    for number, chosen in enumerate(product(*parameters.values())):
        values = dict(zip(parameters, chosen, strict=True))
        words = [_filled(word, values) for word in command]
        variants.append(Variant(number, values, *_split_variables(words)))
    return variants


def column_of(values: list[str]) -> pa.Array:
    """Return a parameter's values as numbers if that keeps them all apart, or else as text."""
    for pattern, kind in _NUMBERS.items():
        if all(re.fullmatch(pattern, value) for value in values):
            numbers = list(map(kind, values))
            if len(set(numbers)) == len(values):
                return pa.array(numbers)
    return pa.array(values, pa.string())


def _text(value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    with suppress(UnicodeEncodeError):
        if b"\0" not in text.encode():
            return text
    raise InputError(f"{quote(text)}: a command's words must be UTF-8 text without a NUL")


def _checked_values(name: str, given: Iterable[object]) -> list[str]:
    if not re.fullmatch(_NAME, str(name)):
        raise InputError(
            f"parameter {quote(name)}: a name has letters, digits and _, and no digit comes first"
        )
    if name in RESERVED_NAMES:
        raise InputError(f"parameter {name}: the results use this name; call it {name.upper()}")
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"parameter {name}: expected a list of values, not {quote(given)}")
    values = [_text(value) for value in given]
    if not values:
        raise InputError(f"parameter {name}: it has no values")
    value, times = Counter(values).most_common(1)[0]
    if times > 1:
        raise InputError(f"parameter {name}: {quote(value)} is given {times} times")
    return values


def _check_placeholders(command: list[str], parameters: Mapping[str, list[str]]) -> None:
    used = set()
    for word in command:
        for match in _PLACEHOLDER.finditer(word):
            name = match["name"]
            if match["shell"] and name in parameters:
                raise InputError(f"{quote(word)}: write {{{name}}} without the $")
            if name and not match["shell"] and name not in parameters:
                raise InputError(
                    f"{quote(word)}: {name} is not a parameter (the braces themselves are written "
                    f"{{{{{name}}}}}); {suggest(name, parameters)}"
                )
            used.add(name)
    for name in parameters:
        if name not in used:
            raise InputError(
                f"parameter {name}: the command has no {{{name}}}, so its variants would be the "
                f"same. For a variable, start the command with `env {name}={{{name}}}`"
            )


def _filled(word: str, values: Mapping[str, str]) -> str:
    def replacement(match: re.Match[str]) -> str:
        return match["escaped"] or (match[0] if match["shell"] else values[match["name"]])

    return _PLACEHOLDER.sub(replacement, word)


def _split_variables(words: list[str]) -> tuple[list[str], dict[str, str]]:
    """Take `env X=1` or `X=1` off a command, so that a Python script may follow, as in `record`."""
    rest = words[1:] if words[0] == "env" else words
    assignments = list(takewhile(_ASSIGNMENT.match, rest))
    variables = {name: value for name, _, value in (word.partition("=") for word in assignments)}
    program = rest[len(assignments) :]
    if not program:
        raise InputError(f"{quote(shlex.join(words))}: the command names no program")
    if not variables:
        return words, {}
    # On another PATH, only `env` itself finds the program.
    return (["env", *program] if "PATH" in variables else program), variables
