"""Sweeps over measured traces: the error, and whether variants come out in the right order."""

from __future__ import annotations

import re

import pandas as pd

from wavecast.sweeps.folder import Folder


def accuracy(folder: Folder, parameters: list[str]) -> pd.DataFrame:
    """Return a row for each design and family. A point that is not `ok` counts as `failed`."""
    manifest = folder.manifest()
    names = [trace["name"] for trace in manifest["traces"]]
    pattern = manifest["study"]["family"]
    families = {name: _family(name, pattern) for name in names}
    described = list(dict.fromkeys(["device", *parameters]))
    tables = []
    # No design is split between parts, so each part can be summarised alone.
    for table in folder.tables(["point", "trace", *described, "measured_ns", "error"]):
        points = table.to_pandas().dropna(subset="measured_ns")
        points = points.assign(design=points["point"] // len(names))
        tables.append(_summarise(points.assign(family=points["trace"].map(families)), described))
    summary: pd.DataFrame = pd.concat(tables, ignore_index=True)
    return summary if pattern else summary.drop(columns="family")


def _family(name: str, pattern: str | None) -> str:
    if pattern is None:
        return ""
    match = re.search(pattern, name)
    return name if match is None else match[match.lastindex or 0]


def _summarise(points: pd.DataFrame, described: list[str]) -> pd.DataFrame:
    keys = ["design", "family"]
    groups = points.assign(size=points["error"].abs()).groupby(keys)
    summary = groups[described].first()
    summary["traces"] = groups.size()
    summary["failed"] = groups.size() - groups["error"].count()
    summary["mean_error"], summary["worst_error"] = groups["size"].mean(), groups["size"].max()
    ran = points.dropna(subset="error")
    ran = ran.assign(predicted_ns=(ran["measured_ns"] * (1 + ran["error"])).round())
    first = ran.sort_values("predicted_ns", kind="stable").groupby(keys).first()
    summary["rank_correlation"] = _rank_correlation(ran, keys)
    summary["first_choice"] = first["trace"]
    summary["time_lost"] = first["measured_ns"] / groups["measured_ns"].min() - 1
    return summary.reset_index()


def _rank_correlation(points: pd.DataFrame, keys: list[str]) -> pd.Series[float]:
    """Return Spearman's coefficient for each group."""
    times = points.set_index(keys)[["predicted_ns", "measured_ns"]]
    ranks = times.groupby(keys).rank()
    centred = ranks - ranks.groupby(keys).transform("mean")
    spreads = (centred**2).groupby(keys).sum().prod(axis=1)
    correlation: pd.Series[float] = centred.prod(axis=1).groupby(keys).sum() / spreads**0.5
    return correlation
