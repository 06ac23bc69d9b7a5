"""A launch's work, from a few of its work-groups run in Oclgrind in a process of their own."""

import hashlib
import json
import re
import signal
from dataclasses import asdict, dataclass, replace
from functools import cache
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from wavecast.describing.cache import cached
from wavecast.describing.compiling import options_of
from wavecast.describing.tools import Tool, find_tool
from wavecast.describing.workers import Workers
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels import traffic
from wavecast.models.kernels.traffic import WORD_BYTES, AccessPattern, Caches, caches_of
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch

TIME_LIMIT_S = 120
DEFAULT_GROUP_SIZE = 256


@dataclass(frozen=True)
class Work:
    """A launch's total work. The fields are named after a trace's columns."""

    flops: float
    flops_f64: float
    alu_ops: float
    global_bytes: float
    cache_bytes: float
    local_bytes: float
    atomics: float
    atomic_addresses: int | None
    barriers: float
    dram_bytes: float
    dram_low_share: float
    dram_high_share: float


class Sample(NamedTuple):
    work: Work
    arguments_read: list[int]
    """The buffers and images whose contents the sampled work-groups used."""


def find_oclgrind() -> Tool:
    tool = find_tool("oclgrind", "oclgrind")
    return tool._replace(version=f"{tool.version} {_sampler_digest()}")


def sample(launch: Launch, machine: Machine, workers: Workers) -> Sample:
    """Return the work of *launch* with the caches of *machine*, or raise InputError."""
    for index, value in enumerate(launch.arguments):
        if value.kind == "other":
            raise InputError(f"the recording does not say what its argument {index} holds")
    if missing := [value.data for value in launch.arguments if value.kind == "missing"]:
        raise InputError(f"give {', '.join(missing)} under `scalars` in the annotations")
    launch = replace(launch, local_size=launch.local_size or default_group(launch.global_size))
    caches, tool = caches_of(machine), find_oclgrind()
    options, waves = [*map(options_of, launch.units)], replace(caches, l2_bytes=0)
    answer = cached(
        lambda: _run(tool, workers, launch, options, waves),
        "\0".join(unit.source for unit in launch.units),
        [word for words in options for word in words],
        tool.version,
        [_identity(launch), options, asdict(waves)],
    )
    device, size = machine.device.values, prod(launch.local_size or ())
    by_slots = max(device.waves_per_cu // -(-size // device.wave_size), 1)
    resident = device.compute_units * min(by_slots, device.groups_per_cu)
    return Sample(_totals(answer, launch, resident, caches), answer["arguments_read"])


def default_group(global_size: tuple[int, ...]) -> tuple[int, ...]:
    """Return a local size for a launch that leaves it to the driver."""
    sizes: list[int] = []
    for whole in global_size:
        most = DEFAULT_GROUP_SIZE // prod(sizes)
        dividing = next(size for size in range(most, 0, -1) if whole % size == 0)
        # A prime size would leave most lanes empty, so a 1-D launch ends in a partial group.
        is_line = len(global_size) == 1 and whole > most
        sizes.append(most if is_line else dividing)
    return tuple(sizes)


def _identity(launch: Launch) -> str:
    values = [
        replace(value, data=_digest(value.data)) if value.is_memory and value.data else value
        for value in launch.arguments
    ]
    return replace(launch, units=(), arguments=tuple(values)).to_json()


def _digest(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _sampler_digest() -> str:
    """Hash the sampler's source, so that a change to it invalidates cached results."""
    names = ("contents", "instructions", "intrinsics", "plugin", "sampler", "simulator")
    paths = [*map(Path(__file__).with_stem, names), Path(traffic.__file__)]
    return " ".join(map(_digest, paths))


def _run(
    tool: Tool, workers: Workers, launch: Launch, options: list[list[str]], caches: Caches
) -> Any:
    with TemporaryDirectory(prefix="wavecast-") as name:
        folder = Path(name)
        flags = [_for_oclgrind(words, folder / f"include{n}") for n, words in enumerate(options)]
        job = {"launch": launch.to_json(), "options": flags, "caches": asdict(caches)}
        (folder / "job.json").write_text(json.dumps(job | {"time_limit_s": TIME_LIMIT_S}), "ascii")
        code = workers.run(tool.path, folder)
        messages = (folder / "messages.txt").read_text("utf-8", errors="replace")
        if code == -signal.SIGALRM:
            raise InputError(f"its work-groups did not end in {TIME_LIMIT_S} s")
        if code:
            last = messages.strip().rpartition("\n")[2]
            raise InputError(f"Oclgrind failed with exit code {code}: {last}")
        answer = json.loads((folder / "sample.json").read_text("ascii"))
    if fatal := re.search(r"OCLGRIND FATAL ERROR.*\n(.+)", messages):
        raise InputError(f"Oclgrind cannot run it: {fatal[1]}")
    if "failure" in answer:
        raise InputError(answer["failure"])
    return answer


def _for_oclgrind(options: list[str], links: Path) -> list[str]:
    """Oclgrind splits options at every space, so an include path is replaced by a symlink."""
    links.mkdir()
    words = []
    for index, word in enumerate(options):
        if word.startswith("-I"):
            (links / str(index)).symlink_to(word[2:])
            words.append(f"-I{links.name}/{index}")
        elif not re.fullmatch("-O[1-3s]?", word):  # These would vectorise for a CPU.
            words.append(word)
    return words


def _totals(answer: dict[str, Any], launch: Launch, resident: float, caches: Caches) -> Work:
    grid, counted = launch.grid, answer["work"]
    names = ("flops", "flops_f64", "alu_ops", "global_bytes", "cache_bytes", "local_bytes")
    totals = {name: counted.get(name, 0.0) * prod(grid) for name in (*names, "atomics", "barriers")}
    # Even a work-item with nothing to do runs at least one instruction.
    totals["alu_ops"] = max(totals["alu_ops"], float(prod(launch.global_size)))
    streams, updated = (
        [AccessPattern(*s) for s in answer[k]] for k in ("streams", "atomic_streams")
    )
    updated_bytes = sum(min(traffic.launch_bytes(s, grid), s.buffer_bytes) for s in updated)
    # An atomic both reads and writes.
    low, dram, high = traffic.dram_traffic(streams + 2 * updated, grid, resident, caches.l2_bytes)
    return Work(
        **totals,
        atomic_addresses=max(round(updated_bytes / WORD_BYTES), 1) if updated else None,
        dram_bytes=dram,
        dram_low_share=min(low / dram, 1.0) if dram else 1.0,
        dram_high_share=max(high / dram, 1.0) if dram else 1.0,
    )
