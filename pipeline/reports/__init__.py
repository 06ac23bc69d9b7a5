"""Pages, pictures and Perfetto files of traces, predictions, comparisons and sweeps."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wavecast.comparison.inputs import files_in, folder_of
from wavecast.models.machine import Machine
from wavecast.reports.figure import PICTURES, Figure
from wavecast.reports.lanes import VIEWS
from wavecast.reports.perfetto import save_perfetto
from wavecast.reports.runs import Runs
from wavecast.reports.subjects import Devices, Request, Subject, resolve
from wavecast.traces.errors import InputError, quote
from wavecast.traces.files import PathLike, locate, protect_inputs
from wavecast.traces.importers import with_companions

__all__ = ["Figure", "notebook_html", "plot", "report"]

FORMS = (".html", *PICTURES, ".json")


def report(
    subject: Subject,
    out: PathLike,
    *,
    measured: Any = None,
    device: Devices = None,
    overrides: Mapping[str, Any] | None = None,
    recorded_on: Machine | PathLike | None = None,
    window: str | None = None,
    lanes: str = "queue",
) -> Path:
    """Write a report: `.html`, its main figure as `.svg`, `.pdf` or `.png`, or Perfetto's `.json`.

    *subject* is a trace, one or several predictions, advice, a comparison or a sweep, or the path
    of one. It is compared with *measured*, if that is given. A trace is predicted on each *device*.
    """
    out, request = locate(out), Request(device, overrides, recorded_on, window)
    suffix = out.suffix.lower()
    if suffix not in FORMS:
        raise InputError(f"{out}: the suffix chooses the form; use one of {', '.join(FORMS)}")
    _check_lanes(lanes)
    protect_inputs(out, _files([subject, measured, recorded_on, *request.devices]))
    found = resolve(subject, measured, request)
    if suffix == ".html":
        found.page().save(out)
    elif suffix in PICTURES:
        found.figure(lanes).save(out)
    elif isinstance(found, Runs):
        save_perfetto(found.panels, out)
    else:
        raise InputError(f"{out}: Perfetto shows timelines, not sweeps")
    return out


def plot(
    subject: Subject,
    *,
    measured: Any = None,
    device: Devices = None,
    overrides: Mapping[str, Any] | None = None,
    recorded_on: Machine | PathLike | None = None,
    window: str | None = None,
    lanes: str = "queue",
) -> Figure:
    """Return the main figure of `report`, with *lanes* by `queue` or by `resource`."""
    _check_lanes(lanes)
    return resolve(subject, measured, Request(device, overrides, recorded_on, window)).figure(lanes)


def notebook_html(subject: Subject) -> str:
    """Return how a result shows itself in Jupyter."""
    found = resolve(subject, None, Request())
    # A sweep's figure reads every point again, which is too slow for a mere glance.
    return found.summary().to_fragment(found.figure() if isinstance(found, Runs) else None)


def _check_lanes(lanes: str) -> None:
    if lanes not in VIEWS:
        raise InputError(f"lanes: {quote(lanes)} is neither {' nor '.join(VIEWS)}")


def _files(sources: Any) -> list[Path]:
    """Return the files that may be read. An earlier report in a folder is not one of them."""
    if isinstance(sources, list | tuple):
        return [path for source in sources for path in _files(source)]
    if not isinstance(sources, str | os.PathLike):
        return []
    if folder_of(sources):
        return [path for path in files_in(sources) if path.suffix not in (".html", *PICTURES)]
    path = locate(sources)
    return list(with_companions([path])) if path.is_file() else []
