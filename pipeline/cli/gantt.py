"""A timeline drawn with characters."""

import numpy as np
from rich.text import Text

from wavecast.cli.terminal import console, say
from wavecast.formatting import duration
from wavecast.prediction import Prediction
from wavecast.traces.table.ops import Op
from wavecast.traces.table.spans import busy_shares
from wavecast.traces.table.trace import Array

MOST_QUEUES_DRAWN = 16
WIDEST = 100
LABEL_WIDTH = 18

_TRACKS = {
    "upload": ((Op.WRITE, Op.UNMAP), "cyan"),
    "kernels": ((Op.KERNEL, Op.COPY, Op.FILL), "green"),
    "download": ((Op.READ, Op.MAP), "magenta"),
}


def draw(predicted: Prediction) -> None:
    """Print a track for host work and for each kind of command in each queue."""
    program, result = predicted.program, predicted.result
    starts, ends, ran = result.times.start_ns, result.times.end_ns, result.ran
    if not ran.any():
        return
    end_ns = max(predicted.makespan_ns or 0, ends.max(), 1)
    screen, queues = console(), program.values("queue")
    width = max(20, min(WIDEST, screen.width) - LABEL_WIDTH - 2)
    edges = np.linspace(0, end_ns, width + 1)
    shades = " .+#" if screen.options.ascii_only else " ░▒█"

    def track(label: str, rows: Array, style: str) -> None:
        if rows.any():
            busy = busy_shares(starts[rows], ends[rows], edges)
            bar = "".join(shades[level] for level in np.digitize(busy, [1e-9, 0.35, 0.8]))
            screen.print(Text.assemble(label.ljust(LABEL_WIDTH), "|", (bar, style), "|"))

    track("host work", ran & (program.ops == Op.HOST), "yellow")
    used = np.flatnonzero(np.bincount(queues[ran & program.is_command]))
    groups = {f"queue {queue}": queues == queue for queue in used[:MOST_QUEUES_DRAWN]}
    if len(used) > MOST_QUEUES_DRAWN:
        groups[f"{len(used) - MOST_QUEUES_DRAWN} more"] = queues >= used[MOST_QUEUES_DRAWN]
    kinds = {name: ran & np.isin(program.ops, ops) for name, (ops, _) in _TRACKS.items()}
    for group, rows in groups.items():
        for name, (_, style) in _TRACKS.items():
            track(f"{group} {name}", rows & kinds[name], style)
    say(f"{'':{LABEL_WIDTH}}0{duration(end_ns):>{width + 1}}")
