"""Tuning: how `tune` ranks the variants of tunable.cl, against their times on an H100.

`python -m benchmarks.accuracy.tuning` ranks them again, and needs OpenCL and clang.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import wavecast as wc
from benchmarks.accuracy.page import ROOT, Page, errors, table

PROGRAM = Path(__file__).with_name("tunable.py")
MEASURED = ROOT / "tests" / "data" / "h100-tunable.csv"
PREDICTED = MEASURED.with_name("h100-tunable-predicted.csv")


def ranking(kernel: str, variants: pd.Series) -> pd.DataFrame:
    """Tune a kernel over the values in *variants*, which read `NAME=VALUE NAME=VALUE`."""
    settings = pd.DataFrame(dict(word.split("=") for word in each.split()) for each in variants)
    parameters = {name: list(settings[name].unique()) for name in settings}
    words = [f"{name}={{{name}}}" for name in parameters]
    with TemporaryDirectory() as out:
        command = [PROGRAM, kernel, *words]
        rows = wc.tune(
            command, parameters, "h100", out=out, by="kernels", skip_kernels=True
        ).ranking
    labels = [" ".join(words).format(**row) for row in rows.to_dict("records")]
    rows = rows.assign(kernel=kernel, variant=labels)
    return rows[["kernel", "variant", "rank", "near_best", "kernel_ns"]]


def scores() -> pd.DataFrame:
    """Return a row for each kernel. Times are measured ones, over that of the fastest variant."""
    cases = pd.read_csv(PREDICTED).merge(pd.read_csv(MEASURED), on=["kernel", "variant"])
    rows = {}
    for kernel, own in cases.groupby("kernel", sort=False):
        slowdown = own.median_ns / own.median_ns.min()
        rows[kernel] = {
            "variants": len(own),
            "first": slowdown[own["rank"] == 1].max(),
            "median": slowdown.median(),
            "marked": own.near_best.sum(),
            "best_marked": slowdown[own.near_best].min(),
            "correlation": own.kernel_ns.corr(own.median_ns, method="spearman"),
            "error": pd.Series(errors(own.kernel_ns, own.median_ns)).abs().median(),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def section(page: Page) -> str:
    rows = [
        {
            "Kernel": score.Index,
            "First choice": f"{score.first:.2f}x",
            "Median variant": f"{score.median:.2f}x",
            "Short list": f"{score.marked} of {score.variants}",
            "Best on it": f"{score.best_marked:.2f}x",
            "Rank correlation": f"{score.correlation:.2f}",
            "Median error": f"{score.error:.0%}",
        }
        for score in scores().itertuples()
    ]
    return (
        "## Tuning\n\n`wavecast tune --skip-kernels --by kernels -d h100` ranked the variants of "
        "the kernels in `benchmarks/accuracy/tunable.cl`, on which no number was fitted. "
        "**The convolution is no blind test:** the rule that merges repeated loads was found on "
        "it, and without that its first choice takes 1.61x. Times are medians of 21 launches on "
        "an H100, over that of the "
        "fastest variant. The short list is the first choice and the variants marked `~`. The "
        "correlation is Spearman's, and the error is that of the predicted kernel times."
        f"\n\n{table(rows)}"
    )


def main() -> None:
    kernels = pd.read_csv(MEASURED).groupby("kernel", sort=False).variant
    pd.concat(ranking(*each) for each in kernels).to_csv(PREDICTED, index=False)


if __name__ == "__main__":
    main()
