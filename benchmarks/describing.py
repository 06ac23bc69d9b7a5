"""Time describing: what `record --skip-kernels` adds to a program, for each distinct launch.

python benchmarks/describing.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import wavecast as wc

PROGRAMS = Path(__file__).with_name("accuracy")
TARGET_S = 0.5


def record_s(program: str, folder: Path) -> float:
    """Return the time of a recording as Hawaii, with the compiler's results kept in *folder*."""
    command = [
        sys.executable,
        "-m",
        "wavecast",
        "record",
        "--skip-kernels",
        "--as-device",
        "hawaii",
    ]
    command += ["--out", str(folder / "trace.parquet"), "--", str(PROGRAMS / program), "1"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    start_s = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - start_s


def main() -> None:
    print(f"Seconds a launch, with the program's own start and set-up; the target is {TARGET_S}")
    for program in ("unseen.py", "development.py"):
        with TemporaryDirectory() as name:
            cold_s, warm_s = (record_s(program, Path(name)) for _ in range(2))
            launches = wc.read_trace(Path(name, "trace.parquet")).known("profile").sum()
        print(
            f"{program}: {launches} launches, {cold_s / launches:.2f} with nothing cached,", end=""
        )
        print(f" {warm_s / launches:.2f} the second time")


if __name__ == "__main__":
    main()
