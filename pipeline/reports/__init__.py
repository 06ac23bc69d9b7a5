"""Pages, pictures and Perfetto files of traces, predictions, comparisons and sweeps."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from wavecast.comparison.inputs import check_output
from wavecast.comparison.requests import Options, Request
from wavecast.reports.figure import PICTURES, Figure
from wavecast.reports.lanes import VIEWS
from wavecast.reports.perfetto import save_perfetto
from wavecast.reports.runs import Runs
from wavecast.reports.subjects import Devices, Subject, requests_for, resolve
from wavecast.traces.base.errors import InputError, quote
from wavecast.traces.base.files import PathLike, guarding, locate

if TYPE_CHECKING:
    from wavecast.reports.sweeps import Sweep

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
    if out.suffix.lower() not in FORMS:
        raise InputError(f"{out}: the suffix chooses the form; use one of {', '.join(FORMS)}")
    _check_lanes(lanes)
    check_output(out)
    with guarding(out):
        _save(resolve(subject, measured, requests), out, lanes)
    return out


def _save(found: Runs | Sweep, out: Path, lanes: str) -> None:
    suffix = out.suffix.lower()
    if suffix == ".html":
        found.page().save(out)
    elif suffix in PICTURES:
        found.figure(lanes).save(out)
    elif isinstance(found, Runs):
        save_perfetto(found.panels, out)
    else:
        raise InputError(f"{out}: Perfetto shows timelines, not sweeps")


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
    with guarding():  # A pipe is read more than once.
        return resolve(subject, measured, requests_for(device, options)).figure(lanes)


def notebook_html(subject: Subject) -> str:
    """Return how a result shows itself in Jupyter."""
    found = resolve(subject, None, [Request()])
    # A sweep's figure reads every point again, which is too slow for a mere glance.
    return found.summary().to_fragment(found.figure() if isinstance(found, Runs) else None)


def _check_lanes(lanes: str) -> None:
    if lanes not in VIEWS:
        raise InputError(f"lanes: {quote(lanes)} is neither {' nor '.join(VIEWS)}")
