"""Predicting one trace on one device."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wavecast.display import Shown
from wavecast.formatting import setting
from wavecast.models.analysis import diagnosis, ranges
from wavecast.models.analysis.doubts import MOST_DOUBTS, Doubt, sampled_doubts, special_doubts
from wavecast.models.analysis.samples import sampled_makespans
from wavecast.models.analysis.timeline import finish_ns_by_context, own_call_ns, timeline_of
from wavecast.models.engine import summaries
from wavecast.models.engine.cpu import Simulation
from wavecast.models.engine.result import Detail, Result, rounded
from wavecast.models.hardware.machine import Machine
from wavecast.models.options import PredictionOptions, lists_options
from wavecast.models.replay import host
from wavecast.models.replay.retarget import has_durations
from wavecast.models.scenario import Scenario
from wavecast.preparation import prepare
from wavecast.traces.base.files import PathLike
from wavecast.traces.reading import TraceLike
from wavecast.traces.table.trace import Array, Trace, to_frame, where_known

if TYPE_CHECKING:
    import pandas as pd

    from wavecast.figures.panels import Panel
    from wavecast.figures.runs import RunsView
    from wavecast.models.analysis.explanation import Explanation
    from wavecast.models.analysis.kernels import KernelReport


@lists_options
def predict(
    trace: TraceLike,
    device: Machine | PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> Prediction:
    """Predict how *trace* runs on *device*: a preset's name, a device file or a Machine.

    *overrides* sets `device.KEY`, `runtime.KEY` or `runtime`, and *edits* changes the program.
    *recorded_on* is the device on which the durations hold, if the trace names none. *window*
    picks a part: `commands`, `kernels`, `FIRST:LAST` ids or a region. With no device, the trace
    is replayed on its own. Bad input raises InputError; a program that cannot run is a status.
    *kernels* is a folder of sources, from which kernels' work and registers are described.
    *host_time* scales the host's own time, and 0 gives the device's side alone.
    """
    return Prediction.of(prepare(trace, device, overrides, PredictionOptions.of(options)))


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Shown):
    """How a program runs on a machine. Each view of it is worked out when it is first read."""

    scenario: Scenario
    simulation: Simulation
    result: Result

    @classmethod
    def of(cls, scenario: Scenario) -> Prediction:
        simulation = scenario.simulation()
        return cls(scenario, simulation, simulation.run(detail=Detail.CAUSES))

    def __repr__(self) -> str:
        time = "" if self.makespan_ns is None else f", {self.makespan_ns:,} ns"
        return f"<Prediction on {self.device!r}: {self.status}{time}>"

    @property
    def program(self) -> Trace:
        """What was predicted, after any window and edits."""
        return self.scenario.program

    @property
    def source(self) -> Machine:
        """The device on which the program's durations hold."""
        return self.scenario.source

    @property
    def machine(self) -> Machine:
        """The device and runtime, with the overrides applied."""
        return self.scenario.target

    @property
    def device(self) -> str:
        """The device's name."""
        return self.machine.name

    @property
    def notes(self) -> tuple[str, ...]:
        """What was guessed, assumed or left out on the way to this prediction."""
        return self.scenario.notes

    @property
    def status(self) -> str:
        """`ok`, `incomplete`, `deadlock`, `unsupported` or, for absurd times, `invalid`."""
        return self.result.status

    @cached_property
    def reason(self) -> str | None:
        """Why the status is not `ok`."""
        return diagnosis.reason(self.program, self.simulation, self.result)

    @property
    def makespan_ns(self) -> int | None:
        """From the first call to the end of the last call or command, if the program ends."""
        return self.result.makespan_ns

    @property
    def makespan_low_ns(self) -> int | None:
        """The low end of a 90% interval, from every source of error. Reading it runs 32 samples."""
        return self._range_ns[0]

    @property
    def makespan_high_ns(self) -> int | None:
        """The high end."""
        return self._range_ns[1]

    @cached_property
    def doubts(self) -> list[Doubt]:
        """What widens the range most, each with its `cause`, `remedy` and `effect_ns`."""
        found = list(special_doubts(self.simulation, self.explanation.other_outcomes))
        if self.makespan_ns is not None:
            facts = (self.samples_ns, self.makespan_ns, self.program.metadata.api)
            found += sampled_doubts(self.simulation, self.source, *facts)
        return found[:MOST_DOUBTS]

    @property
    def to_narrow(self) -> str | None:
        """What would narrow the range, or settle a status that rests on a guess."""
        return "; ".join(dict.fromkeys(doubt.remedy for doubt in self.doubts)) or None

    @property
    def range_cause(self) -> str | None:
        """Why there is a range, if there is one."""
        return "; ".join(doubt.cause for doubt in self.doubts) or None

    @cached_property
    def samples_ns(self) -> Array:
        """The makespans behind the range. One that is NaN did not end."""
        return sampled_makespans(self.simulation, self.source, {}, 1)[:, 0]

    def savings_ns(self, other: Prediction) -> Array:
        """Return by how much *other* is faster, in each of those samples."""
        rival_ns = ranges.rival_samples_ns(other.simulation, other.source, self.machine)
        return self.samples_ns - rival_ns

    @property
    def device_span_ns(self) -> int | None:
        """From the first command's start to the last one's end, so without set-up around them."""
        starts_ns, ends_ns = self.result.times.start_ns, self.result.times.end_ns
        ran = self.program.is_command & (ends_ns >= 0)
        if self.makespan_ns is None or not ran.any():
            return None
        first_ns, last_ns = (
            starts_ns.min(where=ran, initial=np.inf),
            ends_ns.max(where=ran, initial=0),
        )
        return int(last_ns + 0.5) - int(first_ns + 0.5)

    @property
    def finish_ns_by_context(self) -> dict[int, int | None]:
        """When each context's last launch or transfer ends, or None if one of them never does."""
        return finish_ns_by_context(self.program, self.result)

    @property
    def setup_ns(self) -> int:
        """The time of builds and other set-up. On another device, the makespan leaves it out."""
        return host.setup_ns(self.program)

    @property
    def utilisation(self) -> dict[str, float]:
        """The share of the makespan for which each resource is busy."""
        return {
            name: float(busy[0])
            for name, busy in summaries.utilisation(self.result.summaries).items()
        }

    @property
    def overlap(self) -> float:
        """How much of the shorter of kernel time and transfer time runs beside the other."""
        return float(summaries.overlap(self.result.summaries)[0])

    @property
    def bottleneck(self) -> str:
        """The busiest resource."""
        codes = summaries.bottleneck_codes(summaries.utilisation(self.result.summaries))
        return summaries.BOTTLENECKS[int(codes[0])]

    @property
    def concurrent_kernels(self) -> int:
        """The most kernels that hold wave slots at once."""
        return int(self.result.summaries["most_kernels"][0])

    @cached_property
    def timeline(self) -> pd.DataFrame:
        """The trace table with the predicted times."""
        return to_frame(self.to_trace(), like=self.scenario.scaled_program)

    @property
    def kernels(self) -> pd.DataFrame:
        """Each kernel's time alone with its range, its rates, its occupancy and what limits it."""
        import pandas as pd

        from wavecast.models.analysis.kernels import REPORT_COLUMNS

        rows = [each.to_dict() for each in self.kernel_reports]
        rates = dict.fromkeys(("gflops", "gb_s", "occupancy"), float)
        return pd.DataFrame(rows, columns=list(REPORT_COLUMNS)).astype(rates)

    @cached_property
    def kernel_reports(self) -> list[KernelReport]:
        """The rows of `kernels`."""
        from wavecast.models.analysis.kernels import kernel_reports

        return kernel_reports(self.program, self.simulation, self.result, self.source)

    @cached_property
    def explanation(self) -> Explanation:
        """Why the program takes this long: what `waits`, `bounds` and the like come from."""
        from wavecast.models.analysis.explanation import Explanation

        return Explanation(self.scenario.scaled_program, self.simulation, self.result)

    @property
    def waits(self) -> pd.DataFrame:
        """Each command's waiting time by cause."""
        return self.explanation.waits

    @property
    def slowdowns(self) -> pd.DataFrame:
        """How much longer than alone each command runs, by resource."""
        return self.explanation.slowdowns

    @property
    def critical_path(self) -> pd.DataFrame:
        """Segments that follow one another from time 0, and add up to the makespan."""
        return self.explanation.critical_path

    @property
    def bounds(self) -> pd.DataFrame:
        """The makespan with free transfers, and with perfect overlap."""
        return self.explanation.bounds

    @property
    def assumptions(self) -> list[str]:
        """The assumed numbers and rules on which this result rests."""
        return self.explanation.assumptions

    def panel(self, title: str | None = None) -> Panel:
        """Return the timeline for a figure, titled by default with the device."""
        from wavecast.figures.panels import Panel

        timed = self.to_trace()
        if self.result.has_times:
            own_ns = rounded(own_call_ns(self.program, self.result))
            timed = timed.with_columns(call_ns=where_known(own_ns, timed.known("call_start_ns")))
        return Panel.of(title or self.device, timed, self)

    def view(self) -> RunsView:
        from wavecast.figures.runs import RunsView, title_of

        return RunsView(title_of(self.program), [self.panel()])

    def to_trace(self) -> Trace:
        """Return the timeline as a Trace."""
        return self._timed

    def save(self, path: PathLike) -> None:
        """Write the timeline as Parquet, or as CSV if *path* ends in `.csv`."""
        self.to_trace().save(path)

    def to_dict(self) -> dict[str, Any]:
        """Return the headline figures, as `--json` prints them."""
        ends = self.makespan_ns is not None
        return {
            "status": self.status,
            "reason": self.reason,
            "device": self.device,
            "runtime": self.machine.runtime.name,
            "recorded_on": self.source.name if has_durations(self.program) else None,
            "makespan_ns": self.makespan_ns,
            "makespan_low_ns": self.makespan_low_ns,
            "makespan_high_ns": self.makespan_high_ns,
            "to_narrow": self.to_narrow,
            "doubts": [doubt._asdict() for doubt in self.doubts],
            "device_span_ns": self.device_span_ns,
            "finish_ns_by_context": {str(k): ns for k, ns in self.finish_ns_by_context.items()},
            "setup_ns": self.setup_ns,
            "utilisation": self.utilisation if ends else None,
            "overlap": self.overlap if ends else None,
            "bottleneck": self.bottleneck if ends else None,
            "concurrent_kernels": self.concurrent_kernels,
            "kernels": [each.to_dict() for each in self.kernel_reports],
            **self.explanation.to_dict(),
            "notes": list(self.notes),
        }

    @cached_property
    def _range_ns(self) -> tuple[int | None, int | None]:
        if self.makespan_ns is None:
            return None, None
        others, samples_ns = self.explanation.other_outcomes, self.samples_ns[:, None]
        ends_ns = ranges.range_of(self.simulation, samples_ns, self.result.summaries, others)
        return int(ends_ns[0][0] + 0.5), int(ends_ns[1][0] + 0.5)

    @cached_property
    def _timed(self) -> Trace:
        timed = timeline_of(self.scenario.scaled_program, self.machine, self.result)
        return timed.with_metadata(made_with=tuple(_choices(self.scenario)))


def _choices(scenario: Scenario) -> Iterator[str]:
    """Yield what the user chose, after what still holds of a saved prediction's choices."""
    same_chip = scenario.source.name == scenario.target.name
    for earlier in scenario.program.metadata.made_with:
        if same_chip or not earlier.startswith("set "):
            yield earlier
    if scenario.window:
        yield f"window {scenario.window}"
    if scenario.host_time != 1:
        yield f"host time {setting(scenario.host_time)}"
    for key, value in scenario.overrides.items():
        yield f"set {key}={setting(value)}"
    for key, value in scenario.edits.items():
        yield f"edit {key.removeprefix('edit.')}={setting(value)}"
