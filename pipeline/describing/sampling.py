"""A launch's work, from a few of its work-groups run in Oclgrind in a process of their own."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from functools import cache
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wavecast.describing.cache import cached
from wavecast.describing.compiling import build_options, split_options
from wavecast.describing.tools import Tool, find_tool
from wavecast.models.hardware.machine import Machine
from wavecast.models.kernels import traffic
from wavecast.models.kernels.traffic import WORD_BYTES, AccessPattern, Caches, caches_of
from wavecast.traces.base.errors import InputError
from wavecast.traces.capture.launches import Launch

TIME_LIMIT_S = 120
DEFAULT_GROUP_SIZE = 256

_SETTINGS = {
    "OCLGRIND_NUM_THREADS": "1",
    "OCLGRIND_MAX_ERRORS": "0",
    "OCLGRIND_GLOBAL_MEM_SIZE": str(1 << 40),
    "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 24),
    "OCLGRIND_CONSTANT_MEM_SIZE": str(1 << 30),
}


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


def find_oclgrind() -> Tool:
    tool = find_tool("oclgrind", "oclgrind")
    return tool._replace(version=f"{tool.version} {_sampler_digest()}")


def sample(launch: Launch, machine: Machine) -> Work:
    """Return the work of *launch* with the caches of *machine*, or raise InputError."""
    if any(value.kind == "other" for value in launch.arguments):
        raise InputError("it takes an image, a sampler or shared memory, which are not copied")
    if missing := [value.data for value in launch.arguments if value.kind == "missing"]:
        raise InputError(f"give {', '.join(missing)} under `scalars` in the annotations")
    launch = replace(launch, local_size=launch.local_size or default_group(launch.global_size))
    caches, tool, options = caches_of(machine), find_oclgrind(), options_of(launch)
    waves = replace(caches, l2_bytes=0)
    answer = cached(
        lambda: _run(tool, launch, options, waves),
        launch.source,
        options,
        tool.version,
        [_identity(launch), asdict(waves)],
    )
    device, size = machine.device.values, prod(launch.local_size or ())
    by_slots = max(device.waves_per_cu // -(-size // device.wave_size), 1)
    resident = device.compute_units * min(by_slots, device.groups_per_cu)
    return _totals(answer, launch, resident, caches)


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


def options_of(launch: Launch) -> list[str]:
    """Return the build options, with absolute include paths."""
    given = [*build_options(split_options(launch.options)), "-I."]
    folder = Path(launch.folder).absolute()
    return [f"-I{folder / word[2:]}" if word.startswith("-I") else word for word in given]


def _identity(launch: Launch) -> str:
    values = [
        replace(value, data=_digest(value.data)) if value.kind == "buffer" and value.data else value
        for value in launch.arguments
    ]
    return replace(launch, source="", options="", folder="", arguments=tuple(values)).to_json()


def _digest(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _sampler_digest() -> str:
    """Hash the sampler's source, so that a change to it invalidates cached results."""
    names = ("instructions.py", "plugin.py", "sampler.py", "simulator.py")
    paths = [*map(Path(__file__).with_name, names), Path(traffic.__file__)]
    return " ".join(map(_digest, paths))


def _run(tool: Tool, launch: Launch, options: list[str], caches: Caches) -> Any:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OCLGRIND_")}
    with TemporaryDirectory(prefix="wavecast-") as name:
        folder = Path(name)
        flags = [_linked(word, folder / f"include{n}") for n, word in enumerate(options)]
        job = {"launch": launch.to_json(), "options": " ".join(flags), "caches": asdict(caches)}
        (folder / "job.json").write_text(json.dumps(job), "ascii")
        paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path[1:])
        try:
            result = subprocess.run(
                [tool.path, sys.executable, "-m", "wavecast.describing.sampler"],
                cwd=folder,
                env={**environment, **_SETTINGS, "PYTHONPATH": paths},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                timeout=TIME_LIMIT_S,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"its work-groups did not end in {TIME_LIMIT_S} s") from None
        if result.returncode or not (folder / "sample.json").exists():
            last = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"Oclgrind failed with exit code {result.returncode}: {last}")
        answer = json.loads((folder / "sample.json").read_text("ascii"))
    if "failure" in answer:
        raise InputError(answer["failure"])
    return answer


def _linked(option: str, link: Path) -> str:
    """Oclgrind splits options at every space, so an include path is replaced by a symlink."""
    if not option.startswith("-I"):
        return option.replace(" ", "\t")
    link.symlink_to(option[2:])
    return f"-I{link.name}"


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
