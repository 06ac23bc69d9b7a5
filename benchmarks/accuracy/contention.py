"""Contention among everyday kernels, on an H100. The folder `everyday` has what recorded them."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import pandas as pd

import wavecast as wc
from benchmarks.accuracy.everyday.launches import SETS, WORK
from benchmarks.accuracy.h100 import DATA, makespan_errors
from benchmarks.accuracy.page import Page, error_table, errors, table, worst_cases
from wavecast.traces.table.spans import command_span

HELD_OUT = ("third", "fourth")
KERNEL_SETS = ("first", "second", "first+second", *HELD_OUT)
VARIANTS = {"work": "With work and registers", "recording": "As a recording has it"}
"""What a prediction knows of a kernel besides its shape, its local memory and its time alone."""

KEYS = ["set", "program", "id"]
NOT_GIVEN = ["set", "program", "n", "rerun_ns", "queued_ns", "start_ns", "end_ns"]
WITHOUT = {
    "Kernels' events in order": {"runtime.kernel_events_in_order": False},
    "Local memory carved from the cache": {"device.lds_step_bytes": 0},
    "Typical work": {"device.typical_stall_share": 0, "device.typical_lds_reuse": 1},
    "Data pushed out of L2": {"device.l2_kept_share": 0},
    "Crowding": {"device.crowding_groups": 0},
    "Greedy waves": {"device.greedy_waves": 0},
    "Drag on downloads": {"device.dram_drag": 0},
}


class Case(NamedTuple):
    kernel_set: str
    name: str
    variant: str
    """One of VARIANTS, or `described`."""
    trace: wc.Trace
    """Without timestamps."""
    measured_ns: float
    """From the first command's enqueue to the last one's end."""


@cache
def stored(name: str) -> pd.DataFrame:
    return pd.read_parquet(DATA / f"h100-{name}.parquet", dtype_backend="pyarrow")


def rows_of(variant: str) -> pd.DataFrame:
    rows = stored("everyday")
    if variant == "work":
        return rows
    if variant == "recording":
        return rows.drop(columns=[*WORK, "vgprs"])
    # Only some programs have their kernels described.
    work = stored("everyday-described")
    rows = rows.drop(columns=list(WORK)).merge(work[KEYS[:2]].drop_duplicates())
    return rows.merge(work, how="left", on=KEYS)


def cases(
    kernel_sets: Iterable[str] = KERNEL_SETS, variants: Iterable[str] = tuple(VARIANTS)
) -> Iterator[Case]:
    """Yield each measured program of those sets, once for each variant."""
    wanted = list(kernel_sets)
    for variant in variants:
        rows = rows_of(variant)
        for (kernel_set, name), own in rows[rows["set"].isin(wanted)].groupby(KEYS[:2]):
            trace = wc.read_trace(own.drop(columns=NOT_GIVEN))
            yield Case(str(kernel_set), str(name), variant, trace, float(own["end_ns"].max()))


def predicted(some: Iterable[Case], overrides: dict | None = None) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "set": case.kernel_set,
            "case": f"{case.kernel_set} {case.name}",
            "family": case.name.partition("-")[0],
            "variant": case.variant,
            "measured_ns": case.measured_ns,
            "predicted_ns": command_span(
                wc.predict(case.trace, "h100", overrides).to_trace()
            ).length_ns,
        }
        for case in some
    )


def mean_errors(results: pd.DataFrame) -> dict[str, str]:
    by_variant = abs(pd.Series(makespan_errors(results))).groupby(results["variant"].to_numpy())
    return {words: f"{by_variant.mean()[variant]:.1%}" for variant, words in VARIANTS.items()}


def set_table(results: pd.DataFrame, variant: str) -> str:
    own = results[results["variant"] == variant]
    by_set = {name: makespan_errors(own[own["set"] == name]) for name in KERNEL_SETS}
    return error_table(by_set, VARIANTS[variant])


def described_table(results: pd.DataFrame) -> str:
    described = predicted(cases(HELD_OUT, ["described"]))
    same = results.merge(described[["set", "case"]])
    rows = {words: makespan_errors(same[same["variant"] == v]) for v, words in VARIANTS.items()}
    return error_table(rows | {"Described": makespan_errors(described)}, "Kernels")


def rerun_error() -> float:
    """Return how far one more run of a held-out program is from its median run, on average."""
    rows = stored("everyday")
    runs = rows[rows["set"].isin(HELD_OUT)].groupby(KEYS[:2])[["rerun_ns", "end_ns"]].max()
    return float(abs(errors(runs["rerun_ns"], runs["end_ns"])).mean())


def probe_table() -> str:
    probes = stored("contention-probes")
    full_chip = probes[probes["experiment"] == "full chip"]
    waiting = probes[(probes["experiment"] == "local memory") & (probes["waited"] > 0.5)]
    streamed = probes[(probes["experiment"] == "cache") & (probes["older_groups"] == 66)]
    experiments = {
        "64 work-groups arrive at a full chip": full_chip[full_chip["groups"] == 64],
        "32 wait for a CU that can set aside their local memory": waiting,
        "32 reread 16 MiB, beside a copy at a third of DRAM's rate": streamed[
            streamed["footprint_mib"] == 16
        ],
        "32 read 1 GiB, beside the same copy": streamed[streamed["footprint_mib"] == 1024],
    }
    return table(
        [
            {
                "Experiment": name,
                "Cases": len(rows),
                "On the fullest CU, median": f"{rows['most'].median():.0f}",
                "Time once started, over time alone": f"{rows['slowdown'].median():.1f}",
            }
            for name, rows in experiments.items()
        ]
    )


def section(page: Page) -> str:
    results, held_out_cases = predicted(cases()), list(cases(HELD_OUT))
    held_out = results[results["set"].isin(HELD_OUT)]
    with_work = held_out[held_out["variant"] == "work"]
    families = [{"Family": name, **mean_errors(rows)} for name, rows in held_out.groupby("family")]
    ablations = [{"Without": "Nothing", **mean_errors(held_out)}] + [
        {"Without": name, **mean_errors(predicted(held_out_cases, overrides))}
        for name, overrides in WITHOUT.items()
    ]
    return f"""
## Contention among everyday kernels, on an H100

Random programs of 1 to 16 queues were measured on an H100 80GB HBM3 with driver 580
(`benchmarks/accuracy/everyday`). Their kernels are reductions, stencils, products, sorts, gathers
and the like. Each program is predicted with `--device h100` from its calls and each command's time
alone, with every timestamp removed. Work is counted from the source as an author would, so roughly.
A recording has neither work nor registers.

The model was chosen on the {len(SETS["first"])} kernels of the set `first` and the
{len(SETS["second"])} of `second`. **The {len(SETS["third"])} kernels of `third` and the
{len(SETS["fourth"])} of `fourth` were held out**: nothing was fitted to them. Other forms of the
model were tried on them afterwards, and none was kept.

{set_table(results, "work")}

{set_table(results, "recording")}

Each measurement is the median of seven runs, and programs whose runs moved by 2% or more are left
out. One more run of a held-out program differs from that median by {rerun_error():.1%} on average.
The rest of this section is about the held-out programs. With work and registers:
{worst_cases(with_work, 5)}

{table(families)}

{page.plot("everyday", with_work, "family", "Makespans of held-out kernels on the H100")}

The mean error without each [mechanism](model.md#contention):

{table(ablations)}

Typical work matters most. The others decide few programs, and hardly move the mean; each was
measured by itself. Most of the worst cases lose data from L2 that their work does not show: a table
that they look up at random, or operands that an author counts as no traffic.

In `third`, the smaller programs of `concurrent`, the hardest family, also had their kernels
[described](describing-programs.md). They keep their measured times alone.

{described_table(held_out)}

### Two kernels at a time

Each work-group of these experiments notes its CU and its times. Alone, the newcomer has one
work-group on each CU that it uses.

{probe_table()}
"""
