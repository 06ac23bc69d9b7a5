"""Short forms of kernels' names, which in C++ are whole signatures."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import and_
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavecast.traces.table.trace import Trace

LONGEST_NAME = 60
LONGEST_HEAD = 36
MOST_WORDS = 2


def short_names_in(trace: Trace) -> dict[str, str]:
    names = trace.column("name")
    return trace.remember("short names", lambda: short_names(names.unique().to_pylist()))


def short_names(names: Iterable[str | None]) -> dict[str, str]:
    """Return a short form of each long name: its function, and words that tell it from others."""
    alike: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name in dict.fromkeys(names):
        if name and len(name) > LONGEST_NAME:
            head, words = _parts(name)
            alike[head][name] = words
    shorts: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for head, group in alike.items():
        for name, telling in zip(group, _telling(list(group.values())), strict=True):
            short = f"{head}<{', '.join(telling)}>" if telling else head
            seen[short] += 1
            shorts[name] = short if seen[short] == 1 else f"{short} #{seen[short]}"
    return shorts


def _parts(name: str) -> tuple[str, list[str]]:
    """Return the function without its type and namespaces, and the words after it."""
    plain = _readable(name) if name.startswith("_Z") else name
    plain = plain.replace("(anonymous namespace)::", "")
    before = re.split(r"[<(]", plain, maxsplit=1)[0].rstrip()
    function = re.split(r"::| ", before)[-1] or plain
    words = re.findall(r"\w+\b(?!::)", plain[len(before) :])
    if len(function) <= LONGEST_HEAD:
        return function, words
    return f"{function[:LONGEST_HEAD]}...", [*function[LONGEST_HEAD:].split("_")[1:], *words]


def _readable(mangled: str) -> str:
    """Return the identifiers and numbers in a mangled name, as `outer::function<others>`."""
    rest = mangled.removeprefix("_Z").lstrip("NL")
    function: list[str] = []
    others: list[str] = []
    while found := re.search(r"L[a-z](\d+)E|S\w?_|(\d{1,4})", rest):
        end = found.end() + int(found[2] or 0)
        is_function = found[2] and not found.start() and not others
        (function if is_function else others).append(found[1] or rest[found.end() : end])
        rest = rest[end:]
    return f"{'::'.join(function)}<{', '.join(others)}>" if function else mangled


def _telling(group: list[list[str]]) -> Iterator[list[str]]:
    """Yield, of each name's words, those that leave the fewest others. A longer word says more."""
    having = defaultdict(set)
    for number, words in enumerate(group):
        for word in words:
            having[word].add(number)

    @cache
    def left_by(*words: str) -> int:
        return len(reduce(and_, (having[word] for word in words))) if words else len(group)

    for words in group:
        chosen: list[str] = []
        while words and len(chosen) < MOST_WORDS:
            word = min(words, key=lambda each: (left_by(*chosen, each), -min(len(each), 12)))
            if left_by(*chosen, word) == left_by(*chosen):
                break
            chosen.append(word)
        yield [word[:LONGEST_HEAD] for word in chosen]
