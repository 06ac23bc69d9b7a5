"""The process that samples launches. For each, it reads `job.json` and writes `sample.json`."""

import json
import os
import signal
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from wavecast.describing.instructions import Weight, on_vector_unit, weigh
from wavecast.describing.plugin import (
    ATOMIC,
    LOAD,
    MOST_INSTRUCTIONS,
    OFFSET_BITS,
    STORE,
    GroupRun,
    compiled_methods,
)
from wavecast.describing.simulator import UNKNOWN_BUFFER_BYTES, Simulator
from wavecast.models.kernels import traffic
from wavecast.models.kernels.traffic import Accesses, AccessPattern, Array, Caches
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch

MOST_GROUPS = 16
ENOUGH_INSTRUCTIONS = 2_000_000
"""Once this many instructions have run, no more work-groups are chosen."""

Group = tuple[int, ...]
Key = tuple[int, int]
"""A buffer's number, and how it is accessed. Local memory has the number -1."""

_FARTHEST_OFFSET = (1 << OFFSET_BITS) - (1 << 40)
# Irrational steps spread the samples evenly, and cannot fall in step with a periodic pattern.
_STEPS = np.sqrt([5, 2, 3]) / [2, 1, 1] - [0.5, 1, 1]


def places(grid: Sequence[int]) -> list[Group]:
    """Return work-groups from all over the launch, starting in the middle, but not the first."""
    if prod(grid) <= MOST_GROUPS + 1:
        every = list(np.ndindex(*grid))[1:]
        return every[len(every) // 2 :] + every[: len(every) // 2]
    shares = (0.5 + np.outer(np.arange(MOST_GROUPS), _STEPS[: len(grid)])) % 1
    spread = dict.fromkeys(map(tuple, (shares * grid).astype(int).tolist()))
    return [group for group in spread if any(group)]


class Tally:
    """A weighted mean over sampled work-groups, by the share of the launch that each represents."""

    def __init__(self, simulator: Simulator, caches: Caches) -> None:
        self.simulator, self.caches = simulator, caches
        self.runs: dict[Group, GroupRun] = {}
        self.work: Counter[str] = Counter()
        self.sizes: dict[Key, Array] = defaultdict(lambda: np.zeros(3))
        self.overlaps: dict[Key, Array] = defaultdict(lambda: np.zeros((2, len(simulator.grid))))

    def sample(self) -> dict[str, Any]:
        groups, chosen = prod(self.simulator.grid), []
        for group in places(self.simulator.grid):
            if self._executed() < ENOUGH_INSTRUCTIONS:
                chosen.append(group)
                self._compare_with_neighbours(group)
        shares = dict.fromkeys(chosen, 1.0)
        if self._executed() < 2 * ENOUGH_INSTRUCTIONS or not chosen:
            # The first work-group often has work that no other has.
            first = (0,) * len(self.simulator.grid)
            shares = {group: (groups - 1) / len(chosen) for group in chosen} | {first: 1.0}
        runs = [self._run(group) for group in shares]
        texts = self.simulator.plugin.instructions()
        if len(texts) == MOST_INSTRUCTIONS:
            raise InputError(f"it runs more than {MOST_INSTRUCTIONS:,} different instructions")
        for run, share in zip(runs, shares.values(), strict=True):
            self._add_instructions(run, texts, share / sum(shares.values()))
            self._add_accesses(run, texts, share / sum(shares.values()))
        return {"work": self.work, "arguments_read": self._arguments_read(), **self._streams()}

    def _arguments_read(self) -> list[int]:
        read = {buffer for buffer, kind in self.sizes if kind != STORE}
        return [index for index, number in self.simulator.buffer_numbers.items() if number in read]

    def _executed(self) -> int:
        return sum(int(run.counts.sum()) for run in self.runs.values())

    def _run(self, group: Group) -> GroupRun:
        if group not in self.runs:
            self.runs[group] = self.simulator.run(group)
        return self.runs[group]

    def _line_bytes(self, key: Key) -> int:
        return traffic.WORD_BYTES if key[1] == ATOMIC else self.caches.line_bytes

    def _footprints(self, group: Group) -> dict[Key, Array]:
        parts = _by_buffer(self._run(group).log)
        return {k: traffic.footprint(each, self._line_bytes(k)) for k, each in parts if k[0] >= 0}

    def _compare_with_neighbours(self, group: Group) -> None:
        own = self._footprints(group)
        for d, count in enumerate(self.simulator.grid):
            if count > 1:
                beside = group[d] + 1 if group[d] + 1 < count else group[d] - 1
                other = self._footprints((*group[:d], beside, *group[d + 1 :]))
                for key, lines in own.items():
                    common = np.isin(lines, other.get(key, []), assume_unique=True).sum()
                    self.overlaps[key][:, d] += common, len(lines)

    def _add_instructions(self, run: GroupRun, texts: list[str], share: float) -> None:
        """A wave runs an instruction as often as its busiest work-item, and on all its lanes."""
        texts = texts[: len(run.counts)]
        busiest = np.take_along_axis(run.results, run.counts.argmax(axis=1)[:, None], axis=1)
        differ = ((run.results != busiest) & (run.counts > 0)).any(axis=1)
        differ |= np.count_nonzero(run.counts, axis=1) == 1
        weights, vector = np.array([*map(weigh, texts)]), on_vector_unit(texts, differ.tolist())
        for first in range(0, run.counts.shape[1], self.caches.wave_size):
            counts = run.counts[:, first : first + self.caches.wave_size]
            issued = counts.max(axis=1) * counts.shape[1] * vector
            self.work.update(dict(zip(Weight._fields, share * issued @ weights, strict=True)))

    def _add_accesses(self, run: GroupRun, texts: list[str], share: float) -> None:
        written = set(run.log[(run.log[:, 0] == 0) & (run.log[:, 1] != LOAD), 2] >> OFFSET_BITS)
        logged = np.zeros_like(run.counts)
        np.maximum.at(logged, (run.log[:, 5], run.log[:, 4]), run.log[:, 6] + 1)
        for key, accesses in _by_buffer(run.log):
            used = np.unique(accesses.instructions)
            # The log has only the first passes of a long loop.
            scale = share * run.counts[used].sum() / logged[used].sum()
            if key[0] < 0:
                self.work["local_bytes"] += scale * traffic.local_bytes(accesses, key[1] == ATOMIC)
                continue
            self._check_bounds(key[0], accesses)
            is_constant = all("addrspace(2)" in texts[each] for each in used)
            free = is_constant or (self.caches.scalar_loads and key[0] not in written)
            self.work["cache_bytes"] += scale * traffic.cache_bytes(accesses, self.caches, free)
            self.work["global_bytes"] += scale * accesses.sizes.sum()
            self.work["atomics"] += scale * len(accesses.sizes) * (key[1] == ATOMIC)
            sizes = traffic.working_set(accesses, self._line_bytes(key))
            self.sizes[key] += np.multiply(sizes, (scale, share, scale))

    def _buffer_bytes(self, buffer: int) -> float:
        size = self.simulator.plugin.buffer_bytes.get(buffer, 0)
        guessed = any(value.size is None for value in self.simulator.launch.arguments)
        return np.inf if guessed and size == UNKNOWN_BUFFER_BYTES else size

    def _check_bounds(self, buffer: int, accesses: Accesses) -> None:
        size, arguments = self._buffer_bytes(buffer), self.simulator.launch.arguments
        if not size:
            raise InputError("it follows a pointer to memory that is not among its arguments")
        # A copied launch did run like this. Stencils often read a little past their edges.
        is_copied = all(
            each.data or each.same_as is not None for each in arguments if each.is_memory
        )
        if not is_copied and np.mean(accesses.offsets >= size) > 1 / 2:
            raise InputError("with these arguments it goes outside its buffers")

    def _streams(self) -> dict[str, list[AccessPattern]]:
        return {
            "streams": [self._stream(key) for key in self.sizes if key[1] != ATOMIC],
            "atomic_streams": [self._stream(key) for key in self.sizes if key[1] == ATOMIC],
        }

    def _stream(self, key: Key) -> AccessPattern:
        common, whole = self.overlaps[key]
        shared, line = (common / np.maximum(whole, 1)).tolist(), self._line_bytes(key)
        size = np.ceil(self._buffer_bytes(key[0]) / line) * line
        return AccessPattern._make([*self.sizes[key].tolist(), shared, size])


def _by_buffer(log: Array) -> Iterator[tuple[Key, Accesses]]:
    is_local, kinds, addresses, *rest = log.T
    buffers = np.where(is_local, -1, addresses >> OFFSET_BITS & 0xFFFF)
    accesses = Accesses(addresses & ((1 << OFFSET_BITS) - 1), *rest)
    # An address just before a buffer's start looks like one far into the buffer before it.
    counted = (accesses.sizes > 0) & (accesses.offsets < _FARTHEST_OFFSET)
    for buffer in np.unique(buffers).tolist():
        for kind in (LOAD, STORE, ATOMIC):
            if (chosen := (buffers == buffer) & (kinds == kind) & counted).any():
                yield (buffer, kind), accesses.take(chosen)


def _run_job(folder: bytes) -> None:
    os.chdir(folder)
    with Path("messages.txt").open("wb") as messages, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())  # A kernel may call printf.
        os.dup2(messages.fileno(), sys.stderr.fileno())
    job = json.loads(Path("job.json").read_text("ascii"))
    signal.alarm(job["time_limit_s"])
    try:
        simulator = Simulator(Launch.from_json(job["launch"]), job["options"])
        answer = Tally(simulator, Caches(**job["caches"])).sample()
    except InputError as error:
        answer = {"failure": str(error)}
    Path("sample.json").write_text(json.dumps(answer), "ascii")


def main() -> None:
    """Run the job in each folder that standard input names, in hex, and print its exit code."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    compiled_methods()
    for line in sys.stdin:
        # Each job gets a child, since a kernel can crash Oclgrind or never end.
        if (child := os.fork()) == 0:
            try:
                _run_job(bytes.fromhex(line))
            except Exception:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)  # Oclgrind would call the plug-in after Python has freed it.
        os.write(sys.stdout.fileno(), b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    main()
