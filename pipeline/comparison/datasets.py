"""The regression gate for two sweeps, in bounded memory.

This is a partitioned hash join. Each point becomes a small record, keyed by a hash of its trace and
parameter values. The key picks a scratch file, and the two sides are joined one file at a time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wavecast.comparison.inputs import folder_of, is_sweep
from wavecast.comparison.limits import OPTION, WHOLE, Limit
from wavecast.comparison.tables import MOST_LISTED
from wavecast.sweeps.results import Results, load_results
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.table.trace import Array, Trace

Source = TypeVar("Source")

POINTS_AT_ONCE = 1_000_000
RECORD = np.dtype([("key", "u8"), ("point", "i8"), ("ok", "?"), ("time_ns", "f8")])
FAULTS = {
    "no longer ok": "points that are no longer ok",
    "missing": "points in which only one side has it",
    "slower": "points slower than the limit",
}


def opened(source: Source) -> Source | Results:
    """Return the sweep that *source* names, or else *source*."""
    if isinstance(source, list) and len(source) == 1 and "://" in str(source[0])[:16]:
        return load_results(source[0])
    folder = folder_of(source)
    return load_results(folder) if folder and is_sweep(folder) else source


def check_sweeps(
    old: Results, new: Results, limits: list[Limit]
) -> tuple[pd.DataFrame, pd.DataFrame, list[str], list[str]]:
    """Return the worst checks, some unpaired points, the failures and the notes."""
    keys, notes = _keys(old, new)
    failures = [f"{side.folder.url} is unfinished" for side in (old, new) if not side.finished]
    worst = []
    for limit in limits:
        checks, unpaired, counts = _join(old, new, keys, limit)
        if counts["absent"] and not any(counts[verdict] for verdict in ("ok", *FAULTS)):
            raise InputError(f"{OPTION}: no point has a timed {quote(limit.scope)}")
        worst.append(checks)
        failures += [f"{limit.scope}: {FAULTS[n]}: {counts[n]:,}" for n in FAULTS if counts[n]]
        notes.append(f"{limit.scope}: points within the limit: {counts['ok']:,}.")
    if counts["unpaired"]:
        failures.append(f"unpaired points: {counts['unpaired']:,}")
    if counts["was not ok"]:
        notes.append(f"Points not compared, as the old one is not ok: {counts['was not ok']:,}.")
    if "ok" not in old.statuses:
        failures.append(f"{old.folder.url} has no ok point to compare with")
    sides = {"old": old, "new": new}
    alone = [_described(unpaired[unpaired["side"] == n], side, keys) for n, side in sides.items()]
    checks = _described(pd.concat(worst), new, keys)
    return checks, pd.concat(alone, ignore_index=True), failures, notes


def _keys(old: Results, new: Results) -> tuple[list[str], list[str]]:
    """Return the columns by which points pair, and a note if the trace is not among them."""
    differing = sorted(set(old.parameters) ^ set(new.parameters))
    if differing:
        raise InputError(
            f"{old.folder.url} and {new.folder.url}: only one sweeps {', '.join(differing)}, "
            "so their points cannot be paired"
        )
    before, after = _traces(old), _traces(new)
    if len(before) == len(after) == 1 and before != after and old.parameters:
        return old.parameters, [f"Each sweep has one trace: {min(before)} pairs with {min(after)}."]
    return ["trace", *old.parameters], []


def _traces(results: Results) -> set[str]:
    names = {n for table in results.tables(["trace"]) for n in table["trace"].unique().to_pylist()}
    if not names:
        raise InputError(f"{results.folder.url}: the sweep has no points")
    return names


def _join(
    old: Results, new: Results, keys: list[str], limit: Limit
) -> tuple[pd.DataFrame, pd.DataFrame, Counter[str]]:
    buckets = 1 + max(len(old), len(new)) // POINTS_AT_ONCE
    counts: Counter[str] = Counter()
    worst: list[pd.DataFrame] = []
    alone: list[pd.DataFrame] = []
    with TemporaryDirectory(prefix="wavecast-") as scratch:
        olds = _partition(_records(old, keys, limit), Path(scratch, "old"), buckets)
        news = _partition(_records(new, keys, limit), Path(scratch, "new"), buckets)
        for paths in zip(olds, news, strict=True):
            before, after = (pd.DataFrame(np.fromfile(path, RECORD)) for path in paths)
            for side, own, other in (("old", before, after), ("new", after, before)):
                lone = own.loc[~own["key"].isin(other["key"]), ["point"]]
                counts["unpaired"] += len(lone)
                alone = [pd.concat([*alone, lone.assign(side=side)]).head(MOST_LISTED)]
            # A design that was sampled twice has the same result both times.
            paired = after.merge(before.drop_duplicates("key"), on="key", suffixes=("", "_old"))
            checks = _judged(paired, limit)
            counts.update({str(key): n for key, n in checks["verdict"].value_counts().items()})
            kept = pd.concat([*worst, checks]).sort_values(
                ["passed", "slowdown", "point"], ascending=[True, False, True]
            )
            worst = [kept.head(MOST_LISTED)]
    return worst[0], alone[0], counts


def _judged(paired: pd.DataFrame, limit: Limit) -> pd.DataFrame:
    old_ns, new_ns = paired["time_ns_old"], paired["time_ns"]
    slowdown = (new_ns - old_ns) / old_ns.clip(lower=1)
    cases = {
        "was not ok": ~paired["ok_old"],
        "no longer ok": ~paired["ok"],
        "absent": old_ns.isna() & new_ns.isna(),
        "missing": slowdown.isna(),
        "slower": slowdown > limit.share,
    }
    codes = np.select(list(cases.values()), list(range(len(cases))), len(cases))
    verdicts = pd.Categorical.from_codes(codes, pd.Index([*cases, "ok"]))
    times = {"old_point": paired["point_old"], "old_ns": old_ns, "new_ns": new_ns}
    checks = paired[["point"]].assign(scope=limit.scope, **times, slowdown=slowdown)
    return checks.assign(limit=limit.share, verdict=verdicts, passed=~verdicts.isin(list(FAULTS)))


def _partition(parts: Iterator[Array], stem: Path, buckets: int) -> list[Path]:
    paths = [stem.with_suffix(f".{bucket}") for bucket in range(buckets)]
    for path in paths:
        path.touch()
    for records in parts:
        for bucket, rows in pd.Series(records["key"]).groupby(records["key"] % buckets):
            with stem.with_suffix(f".{bucket}").open("ab") as file:
                records[np.asarray(rows.index)].tofile(file)
    return paths


def _records(results: Results, keys: list[str], limit: Limit) -> Iterator[Array]:
    if limit.scope != WHOLE and not results.manifest["study"].get("timelines"):
        raise InputError(
            f"{results.folder.url}: {limit.scope} needs `timelines: true` in the study"
        )
    timelines = results.tables(dataset="timelines")
    for table in results.tables(["point", "status", "makespan_ns", *keys]):
        records = np.zeros(len(table), RECORD)
        values = pd.DataFrame({key: _comparable(table[key]) for key in sorted(keys)})
        records["key"] = pd.util.hash_pandas_object(values, index=False)
        records["point"], records["ok"] = table["point"], pc.equal(table["status"], "ok")
        if limit.scope == WHOLE:
            records["time_ns"] = np.asarray(table["makespan_ns"])
        else:
            records["time_ns"] = _parts_ns(next(timelines), records["point"], limit)
        records["time_ns"][~records["ok"]] = np.nan
        yield records


def _comparable(column: pa.ChunkedArray) -> Array:
    """Return values that hash alike when they are equal, as 1000 and 1000.0 are."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        # Round off the last bits, in which a range's computed value may differ from a typed one.
        fractions, exponents = np.frexp(np.asarray(column, float))
        return np.asarray(np.ldexp(np.rint(np.ldexp(fractions, 44)), exponents - 44))
    return np.asarray(column.cast(pa.string()).fill_null(""))


def _parts_ns(timelines: pa.Table, points: Array, limit: Limit) -> list[float]:
    owners = np.asarray(timelines["point"])
    columns = {name: timelines[name].combine_chunks() for name in timelines.column_names}
    edges = zip(owners.searchsorted(points), owners.searchsorted(points, "right"), strict=True)
    return [
        limit.part_ns(Trace({name: each[start:stop] for name, each in columns.items()}), True)
        for start, stop in edges
    ]


def _described(rows: pd.DataFrame, results: Results, keys: list[str]) -> pd.DataFrame:
    """Return *rows* with their points' trace and parameter values."""
    wanted = pa.array(rows["point"], pa.int64())
    parts = (t.filter(pc.is_in(t["point"], wanted)) for t in results.tables(["point", *keys]))
    return rows.merge(pa.concat_tables(parts).to_pandas(), on="point", how="left")
