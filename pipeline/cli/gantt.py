"""A timeline drawn with characters."""

import numpy as np
from rich.text import Text

from wavecast.cli.terminal import console, say
from wavecast.formatting import duration
from wavecast.traces.ops import Op
from wavecast.traces.table import Array, Trace

MOST_QUEUES_DRAWN = 16
WIDEST = 100
LABEL_WIDTH = 18

_LANES = {
    "upload": ((Op.WRITE, Op.UNMAP), "cyan"),
    "kernels": ((Op.KERNEL, Op.COPY, Op.FILL), "green"),
    "download": ((Op.READ, Op.MAP), "magenta"),
}


def draw(timeline: Trace) -> None:
    """Print a lane for host work and for each kind of command in each queue."""
    ran = timeline.known("start_ns") & timeline.known("end_ns")
    if not ran.any():
        return
    starts, ends = timeline.values("start_ns"), timeline.values("end_ns")
    end_ns = max(int(ends.max()), int(timeline.values("call_end_ns").max()), 1)
    screen, queues = console(), timeline.values("queue")
    width = max(20, min(WIDEST, screen.width) - LABEL_WIDTH - 2)
    edges = np.linspace(0, end_ns, width + 1)
    shades = " .+#" if screen.options.ascii_only else " ░▒█"

    def lane(label: str, rows: Array, style: str) -> None:
        if rows.any():
            busy = _busy_shares(starts[rows], ends[rows], edges)
            bar = "".join(shades[level] for level in np.digitize(busy, [1e-9, 0.35, 0.8]))
            screen.print(Text.assemble(label.ljust(LABEL_WIDTH), "|", (bar, style), "|"))

    lane("host work", ran & (timeline.ops == Op.HOST), "yellow")
    used = np.flatnonzero(np.bincount(queues[ran & timeline.is_command]))
    groups = {f"queue {queue}": queues == queue for queue in used[:MOST_QUEUES_DRAWN]}
    if len(used) > MOST_QUEUES_DRAWN:
        groups[f"{len(used) - MOST_QUEUES_DRAWN} more"] = queues >= used[MOST_QUEUES_DRAWN]
    kinds = {name: ran & np.isin(timeline.ops, ops) for name, (ops, _) in _LANES.items()}
    for group, rows in groups.items():
        for name, (_, style) in _LANES.items():
            lane(f"{group} {name}", rows & kinds[name], style)
    say(f"{'':{LABEL_WIDTH}}0{duration(end_ns):>{width + 1}}")


def _busy_shares(starts: Array, ends: Array, edges: Array) -> Array:
    """Return how much of each interval between *edges* the spans cover."""

    def time_since(times: Array) -> Array:
        bins = np.searchsorted(edges, times)
        counts = np.cumsum(np.bincount(bins, minlength=len(edges) + 1))[:-1]
        return np.asarray(counts * edges - np.cumsum(np.bincount(bins, times, len(edges) + 1))[:-1])

    return np.asarray(np.round(np.diff(time_since(starts) - time_since(ends)) / edges[1], 7))
