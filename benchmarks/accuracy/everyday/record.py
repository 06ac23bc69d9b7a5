"""Run random programs of a set of kernels on an NVIDIA GPU, and store what was measured.

python -m benchmarks.accuracy.everyday.record SET SEED PROGRAMS FILE.csv

SET is one of launches.py, or several joined by `+`. The stored programs have the seeds 21
(`second`), 22 (`third`), 23 (`first+second`) and 24 (`fourth`).

The file is a trace table with three more columns: `program`, each kernel's argument `n`, and
`rerun_ns`, the makespan of one more run, which shows what no model can predict.
"""

import csv
import sys
from pathlib import Path
from random import Random

from benchmarks.accuracy.everyday.bench import Bench, Row
from benchmarks.accuracy.everyday.launches import WORK

COLUMNS = [
    *("program", "id", "op", "queue", "name", "wait_for", "blocking", "bytes", "host_memory"),
    *("work_items", "group_size", "lds_bytes", "vgprs", *WORK, "solo_ns"),
    *("queued_ns", "submit_ns", "start_ns", "end_ns", "n", "rerun_ns"),
]
STEADY = 0.02
"""A program is left out if its times alone, or its runs, move by more than this."""


def kernel(bench: Bench, random: Random, queue: int) -> Row:
    name, groups = random.choice(list(bench.launches)), int(2 ** random.uniform(3, 15))
    return bench.kernel(name, queue, groups, 2 ** random.uniform(17, 21.5))


def transfer(random: Random, op: str, queue: int) -> Row:
    size = int(2 ** random.uniform(21, 27)) // 4096 * 4096
    row: Row = {"op": op, "queue": queue, "slot": queue, "bytes": size}
    return row | {"host_memory": "pinned", "blocking": False}


def chunked(bench: Bench, random: Random) -> list[Row]:
    """Write, kernel and read for each chunk, dealt over queues depth first or breadth first."""
    queues, chunks = random.choice([1, 2, 3, 4, 8]), random.choice([4, 8, 12])
    stages = [transfer(random, "write", 0), kernel(bench, random, 0), transfer(random, "read", 0)]
    steps = [(chunk, stage) for chunk in range(chunks) for stage in range(3)]
    if random.random() < 0.5:
        steps.sort(key=lambda step: (step[0] // queues, step[1]))
    return [stages[stage] | dict.fromkeys(("queue", "slot"), at % queues) for at, stage in steps]


def staged(bench: Bench, random: Random) -> list[Row]:
    """A queue for each of the three stages, chained by events."""
    stages = [transfer(random, "write", 0), kernel(bench, random, 1), transfer(random, "read", 2)]
    return [
        row | {"slot": chunk, "wait_for": [3 * chunk + stage - 1] if stage else []}
        for chunk in range(random.choice([4, 8, 12]))
        for stage, row in enumerate(stages)
    ]


def concurrent(bench: Bench, random: Random) -> list[Row]:
    queues = random.choice([2, 3, 4, 6, 8, 12, 16])
    return [kernel(bench, random, i % queues) for i in range(queues * random.choice([1, 2, 3]))]


def graph(bench: Bench, random: Random, with_host: bool = False) -> list[Row]:
    """Kernels and transfers at random, with waits across queues."""
    queues = random.choice([2, 3, 4, 6])
    rows: list[Row] = []
    commands: list[int] = []
    for _ in range(random.randint(12, 30)):
        queue, op = random.randrange(queues), random.choice(["kernel", "kernel", "write", "read"])
        row = kernel(bench, random, queue) if op == "kernel" else transfer(random, op, queue)
        if commands and random.random() < 0.3:
            row["wait_for"] = [random.choice(commands[-5:])]
            rows.append({"op": "flush", "queue": rows[row["wait_for"][0]]["queue"]})
        if with_host and op == "read":
            row["blocking"] = random.random() < 0.4
        commands.append(len(rows))
        rows.append(row)
        if with_host and random.random() < 0.25:
            rows.append({"op": "flush", "queue": queue})
            rows.append({"op": "host", "solo_ns": int(2 ** random.uniform(18, 21))})
        elif with_host and random.random() < 0.1:
            rows.append({"op": "finish", "queue": random.randrange(queues)})
    return rows[: commands[-1] + 1]


def host(bench: Bench, random: Random) -> list[Row]:
    return graph(bench, random, with_host=True)


def makespan_ns(times: dict[int, Row]) -> int:
    return max(each["end_ns"] for each in times.values())


def measure(bench: Bench, rows: list[Row]) -> list[Row]:
    """Return the rows with the median of seven runs, or none if three tries do not hold still."""
    used = sorted({row["queue"] for row in rows if "queue" in row})
    rows = rows + [{"op": op, "queue": queue} for op in ("flush", "finish") for queue in used]
    commands = [row for row in rows if "slot" in row]
    for _ in range(3):
        before = [bench.solo_ns(row) for row in commands]
        runs = sorted((bench.run(rows) for _ in range(7)), key=makespan_ns)
        rerun_ns = makespan_ns(bench.run(rows))
        after = [bench.solo_ns(row) for row in commands]
        drift = sum(abs(a - b) for a, b in zip(before, after, strict=True)) / sum(before)
        spread = (makespan_ns(runs[5]) - makespan_ns(runs[1])) / makespan_ns(runs[3])
        if max(drift, spread) < STEADY:
            for row, a, b in zip(commands, before, after, strict=True):
                row["solo_ns"] = int(a + b) // 2
            rows[0]["rerun_ns"] = rerun_ns
            return [row | runs[3].get(index, {}) for index, row in enumerate(rows)]
    return []


def main(kernel_set: str, seed: str, programs: str, path: str) -> None:
    bench, families = Bench(kernel_set), (chunked, staged, concurrent, graph, host)
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        writer.writeheader()
        for number in range(int(programs)):
            family = families[number % len(families)]
            rows = family(bench, Random(int(seed) * 10000 + number))
            for index, row in enumerate(measure(bench, rows)):
                waits = " ".join(map(str, row.get("wait_for", [])))
                name = f"{family.__name__}-{number:03}"
                writer.writerow(row | {"program": name, "id": index, "wait_for": waits})


if __name__ == "__main__":
    main(*sys.argv[1:])
