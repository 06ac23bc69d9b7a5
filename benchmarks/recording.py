"""What recording adds to a call in C: `python benchmarks/recording.py [LIBRARY LOADER]`.

LIBRARY is a build of the Intercept Layer's libOpenCL.so.1, and LOADER the real loader that it is to
call. With them, the same program also runs under that layer's call log. Exits 1 past a target.

The figure is the calling thread's CPU time, so it leaves out the device's work and includes reading
the device's times. It needs a C compiler and ocl-icd-opencl-dev.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter

from wavecast.traces.recorder import journal
from wavecast.traces.recorder.library import LayerFiles, layer_library
from wavecast.traces.recorder.process import layer_environment
from wavecast.traces.recorder.records import new_journal

TARGET_US, TARGET_SHARE = 1.0, 0.5
RUNS = 7
CALL_LOG = ("LogToFile", "CallLogging", "CallLoggingThreadId", "CallLoggingElapsedTime")


def environments(folder, intercept):
    """Return the environment for each way to run the program."""
    found = {
        "plain": os.environ,
        "wavecast": layer_environment(str(layer_library()), LayerFiles(folder / "journal")),
    }
    if intercept:
        library, loader = intercept
        found["Intercept"] = os.environ | {
            "LD_LIBRARY_PATH": str(Path(library).absolute().parent),
            "CLI_OpenCLFileName": str(Path(loader).absolute()),
            "CLI_DumpDir": str(folder),
            **{f"CLI_{name}": "1" for name in CALL_LOG},
        }
    return found


def measure(folder, intercept):
    """Return the median time of a call in us, by case and by way to run."""
    source, program = Path(__file__).with_suffix(".c"), folder / "calls"
    subprocess.run(["cc", "-O2", source, "-lOpenCL", "-o", program], check=True)
    times = defaultdict(lambda: defaultdict(list))
    for _ in range(RUNS):
        new_journal(folder / "journal")
        for way, environment in environments(folder, intercept).items():
            done = subprocess.run(program, env=environment, capture_output=True, check=True)
            for line in done.stdout.decode().splitlines():
                case, time_us = line.split("\t")
                times[case][way].append(float(time_us))
    return {case: {way: median(all_us) for way, all_us in by.items()} for case, by in times.items()}


def main(intercept):
    with tempfile.TemporaryDirectory() as folder:
        times = measure(Path(folder), intercept)
        start_s = perf_counter()
        rows = len(journal.read([Path(folder, "journal")]))
        import_s = perf_counter() - start_s
    print(f"{'us a call':24}{'plain':>8}{'wavecast adds':>16}{'Intercept adds':>16}")
    missed = False
    for case, time_us in times.items():
        plain_us = time_us.pop("plain")
        added_us = [each - plain_us for each in time_us.values()]
        print(f"{case:24}{plain_us:8.2f}" + "".join(f"{each:16.2f}" for each in added_us))
        missed |= added_us[0] > min([TARGET_US, *(TARGET_SHARE * each for each in added_us[1:])])
    print(f"The last journal became a trace of {rows:,} rows in {import_s:.2f} s.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
