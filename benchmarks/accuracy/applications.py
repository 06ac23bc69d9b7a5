"""The section on OpenDwarfs: kernels of real programs on GCN, with each application held out."""

# ruff: noqa: E501 (the page's text is not wrapped at this width)

from pathlib import Path

import numpy as np
import pandas as pd

import wavecast as wc
from benchmarks.accuracy import gcn_data, opendwarfs
from benchmarks.accuracy.opendwarfs import LEAST_NS, PAIR, Case, Fit
from benchmarks.accuracy.page import Page, error_table, errors, range_words, table


def predicted(cases: list[Case], fits: dict[str, Fit] | None = None) -> pd.DataFrame:
    """Predict each case with the fit for its application, or else with the presets."""
    rows = []
    for case in cases:
        settings = fits[case.application][case.board] if fits else {}
        times = [case.time_ns({**settings, "bias": end}) for end in (-1, 0, 1)]
        label = f"{case.kernel}, {case.size}"
        rows.append((case.application, label, case.board, case.measured_ns, *times))
    columns = ["application", "case", "board", "measured_ns", "low_ns", "predicted_ns", "high_ns"]
    return pd.DataFrame(rows, columns=columns)


def as_recorded_errors(cases: list[Case]) -> np.ndarray:
    """Return the errors with the preset's cost of a launch, on a profiled queue as in the runs."""
    times = [
        wc.predict(case.calls, case.prediction.machine, {"runtime.profiling": True}).makespan_ns
        / case.finishes
        for case in cases
    ]
    return errors(times, [case.measured_ns for case in cases])


def carried(cases: list[Case], fits: dict[str, Fit] | None = None) -> pd.DataFrame:
    """Predict each case on the R9 295X2 from its description and its time on the HD 7970."""
    rows = []
    for there, here in zip(cases[::2], cases[1::2], strict=True):
        if there.measured_ns > LEAST_NS:
            fit = fits[there.application] if fits else {}
            source, target = (gcn_data.machine_of(b, fit.get(b)) for b in PAIR)
            is_kernel = there.calls.op == "kernel"
            # Only a sum was measured, so it is divided among the launches as the model would.
            model_ns = wc.predict(there.calls, source).timeline.solo_ns.astype(float)[is_kernel]
            extra_ns = there.finishes * (
                there.measured_ns - there.time_ns(fit.get(there.board, {}))
            )
            solo_ns = (model_ns * (1 + extra_ns / model_ns.sum())).clip(lower=1).round()
            result = wc.predict(there.calls.assign(solo_ns=solo_ns), target, recorded_on=source)
            totals = (result.makespan_low_ns, result.makespan_ns, result.makespan_high_ns)
            label = f"{here.kernel} {here.size}"
            rows.append((label, here.measured_ns, *map(here.with_own_launches_ns, totals)))
    return pd.DataFrame(rows, columns=["case", "measured_ns", "low_ns", "predicted_ns", "high_ns"])


def long_cases(data: Path) -> list[Case]:
    return [case for case in opendwarfs.cases(data) if case.measured_ns > LEAST_NS]


def _errors(cases: pd.DataFrame) -> np.ndarray:
    return errors(cases.predicted_ns, cases.measured_ns)


def _every_case(held_out: pd.DataFrame, shipped: pd.DataFrame) -> str:
    rows: dict[str, dict[str, object]] = {}
    for each, own in zip(held_out.itertuples(), _errors(shipped), strict=True):
        error = each.predicted_ns / each.measured_ns - 1
        rows.setdefault(each.case, {"Kernel, size": each.case}).update(
            {
                f"{each.board} (us)": f"{each.measured_ns / 1e3:,.0f}",
                f"Held out, as shipped ({each.board})": f"{error:+.0%}, {own:+.0%}",
            }
        )
    return table(list(rows.values()))


def section(page: Page) -> str:
    cases = opendwarfs.cases(page.data)
    fits, fitted = opendwarfs.held_out_fits(cases), opendwarfs.fit(cases)
    held_out, shipped = predicted(cases, fits), predicted(cases)
    is_long = held_out.measured_ns > LEAST_NS
    unseen = held_out[is_long]
    models = {
        "Application held out": _errors(unseen),
        "As shipped, so fitted to these": _errors(shipped[is_long]),
        "The same, with the preset's cost of a launch": as_recorded_errors(long_cases(page.data)),
        "Held out, the cases under 100 us": _errors(held_out[~is_long]),
    }
    elsewhere = predicted(opendwarfs.on_other_boards(page.data)).query("measured_ns > @LEAST_NS")
    by_board = {name: _errors(own) for name, own in elsewhere.groupby("board")}
    longest = elsewhere[elsewhere.predicted_ns > 3 * LEAST_NS]
    by_board["Both, where over 300 us is predicted"] = _errors(longest)
    by_application = {name: _errors(own) for name, own in unseen.groupby("application")}
    moved = carried(cases, fits)
    ratios = {"Application held out": _errors(moved), "As shipped": _errors(carried(cases))}
    ratios["Held out, without kmeans"] = _errors(moved[~moved.case.str.startswith("kmeans")])
    settings = [
        {"Setting": f"`{key}`", **{board: f"{own[key]:.3g}" for board, own in fitted.items()}}
        for key in opendwarfs.FITTED
    ]
    return f"""
## Kernels from their source, on GCN

Eight programs of Extended OpenDwarfs were recorded on a CPU with `record --describe --as-device hawaii`,
at four sizes each, and predicted on an HD 7970 and an R9 295X2. A case is one kernel at one size on
one board: the mean of its launches, each with a finish. A launch is given its host's own cost, which
is the shortest time in that board's runs: 28 and 35 us. The tables cover the cases above 100 us.

Seven numbers are fitted: five settings, and two factors between the chips. **Each application is
predicted with a fit to the other seven.** The model's form and the width of its range were chosen
with all eight in view, so expect somewhat larger errors on other programs.

{error_table(models)}

Held out, {np.mean(np.abs(np.log2(1 + _errors(unseen))) < 1):.0%} are within a factor of two, and the range holds {range_words(unseen)}.

{error_table(by_application, "Held out")}

{page.plot("opendwarfs", unseen, "application", "OpenDwarfs from source, each application held out")}

- Large kmeans takes four times as long on Tahiti as on Hawaii. No cause was found.
- fft's times include the first use of a new buffer, and LLVM's code for it is long, as libclc inlines
  each sine. It is also the only case that bounds the cost of cold code, so it does badly when held out.
- The boards ran AMD's compiler, and the counts are LLVM's.

{table(settings)}

<details><summary>Every case</summary>

{_every_case(held_out, shipped)}

</details>

### On other boards

The same programs were also timed on two more Hawaii boards, each in another host. No setting was fitted to these.

{error_table(by_board, "Board")}

**The range holds only {range_words(elsewhere)}, and {range_words(longest)} of the long ones,**
although its high end for scattered lines was widened with these in view. Both boards are slower than the R9 295X2 by far more than their clocks:
twice on srad, over four times on large nw, and by up to 250 us on short launches. No source says why.

### From one chip to the other

Each description, with its time on the HD 7970, is predicted on the R9 295X2. So the error is that of
the ratio between the two chips.

{error_table(ratios)}

Held out, the range holds {range_words(moved)}.
Data: [Extended OpenDwarfs](https://github.com/BeauJoh/opencl-predictions-with-aiwc).
"""
