"""Pages, pictures and Perfetto files of traces, predictions, comparisons and sweeps."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Unpack

from wavecast.comparison.inputs import check_output, files_in, folder_of
from wavecast.comparison.requests import Options, Request
from wavecast.reports.figure import PICTURES, Figure
from wavecast.reports.lanes import VIEWS
from wavecast.reports.perfetto import save_perfetto
from wavecast.reports.runs import Runs
from wavecast.reports.subjects import Devices, Subject, requests_for, resolve
from wavecast.traces.errors import InputError, quote
from wavecast.traces.files import PathLike, locate

__all__ = ["Figure", "notebook_html", "plot", "report"]

FORMS = (".html", *PICTURES, ".json")


def report(
    subject: Subject,
    out: PathLike,
    *,
    measured: Any = None,
    device: Devices = None,
    lanes: str = "queue",
    **options: Unpack[Options],
) -> Path:
    """Write a report: `.html`, its main figure as `.svg`, `.pdf` or `.png`, or Perfetto's `.json`.

    *subject* is a trace, one or several predictions, advice, a comparison or a sweep, or the path
    of one. It is compared with *measured*, if that is given. A trace is predicted on each *device*,
    with the *overrides*, *recorded_on*, *annotations*, *kernels*, *window* and *rescale_cpu* that
    `predict` takes.
    """
    out, requests = locate(out), requests_for(device, options)
    suffix = out.suffix.lower()
    if suffix not in FORMS:
        raise InputError(f"{out}: the suffix chooses the form; use one of {', '.join(FORMS)}")
    _check_lanes(lanes)
    check_output(out, _files([subject, measured, [each.files for each in requests]]))
    found = resolve(subject, measured, requests)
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
    lanes: str = "queue",
    **options: Unpack[Options],
) -> Figure:
    """Return the main figure of `report`, with *lanes* by `queue` or by `resource`."""
    _check_lanes(lanes)
    return resolve(subject, measured, requests_for(device, options)).figure(lanes)


def notebook_html(subject: Subject) -> str:
    """Return how a result shows itself in Jupyter."""
    found = resolve(subject, None, [Request()])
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
    return files_in(sources)
