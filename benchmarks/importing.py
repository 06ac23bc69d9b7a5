"""Time and memory of importing a large .atp, against streaming it and splitting every line."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

MOST_TIME, MOST_MEMORY = 5, 3
QUEUE, CONTEXT, KERNEL, BUFFER = "0x12cf6f0", "0x617470", "0x2ac444024600", "0x2ac444014eb0"
COMMAND = f"{QUEUE} 1 {CONTEXT} Tahiti"


def program() -> Iterator[tuple[str, str, str, str | None]]:
    """Yield each call's result, name, arguments and, for a command, the end of its time row."""
    yield QUEUE, "clCreateCommandQueue", f"{CONTEXT};0xccbff0;0;NULL", None
    yield KERNEL, "clCreateKernel", '0x135b910;"Stencil1";NULL', None
    yield BUFFER, "clCreateBuffer", f"{CONTEXT};CL_MEM_READ_WRITE;65536;NULL;[CL_SUCCESS]", None
    for step in range(10**9):
        event = hex(0x2AC450000000 + 64 * (step % 1000))
        status = f"{event};CL_EVENT_COMMAND_EXECUTION_STATUS;4"
        launch = f"{QUEUE};{KERNEL};1;NULL;[16384];[256];0;NULL;[{event}]"
        for name, arguments, ending in (
            (
                "clEnqueueWriteBuffer",
                f"{QUEUE};{BUFFER};CL_FALSE;0;65536;0x7f10;0;NULL;NULL",
                "65536",
            ),
            ("clSetKernelArg", f"{KERNEL};0;8;[0x44014eb0]", None),
            ("clSetKernelArg", f"{KERNEL};1;4;0x6153a0", None),
            ("clEnqueueNDRangeKernel", launch, f"{KERNEL} Stencil1 {{16384}} {{256}}"),
            ("clFlush", QUEUE, None),
            ("clGetEventInfo", f"{status};[CL_RUNNING];NULL /*13 consecutive calls*/", None),
            ("clGetEventInfo", f"{status};[CL_COMPLETE];NULL", None),
            ("clReleaseEvent", event, None),
        ):
            yield "CL_SUCCESS", name, arguments, ending


def write_atp(path: Path, calls: int) -> None:
    """Write a trace whose time rows are padded as the profiler pads them."""
    with path.open("w") as file:
        file.write(f"TraceFileVersion=3.2\n=====ocl API Trace Output=====\n2716\n{calls}\n")
        for _, (result, name, arguments, _) in zip(range(calls), program(), strict=False):
            file.write(f"{result} = {name} ( {arguments} )\n")
        file.write(f"=====ocl Timestamp Output=====\n2716\n{calls}\n")
        for index, (_, name, _, ending) in zip(range(calls), program(), strict=False):
            now = 6476972921864907 + 5000 * index
            file.write(f"{66:<5}{name:<45}{now:<21}{now + 3000:<21}")
            if ending:
                times = "".join(f"{now + later:<21}" for later in (1000, 2000, 4000, 9000))
                file.write(f"{4592:<8}{'CL_COMMAND':<40}{times}0 {COMMAND} {ending}")
            file.write("\n")


def measure(path: Path, repeats: int = 3) -> bool:
    from wavecast.traces.reading import read_trace

    splitting, importing = [], []
    for _ in range(repeats):
        start = time.process_time()
        with path.open() as file:
            for line in file:
                line.split()
        middle = time.process_time()
        rows = len(read_trace(path))
        splitting.append(middle - start)
        importing.append(time.process_time() - middle)
        if len(importing) == 1:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    size, ratio = path.stat().st_size, min(importing) / min(splitting)
    print(f"{size / 1e6:.0f} MB, {rows:,} rows")
    print(f"time: {min(importing):.2f} s, {ratio:.1f}x splitting (at most {MOST_TIME}x)")
    print(f"peak memory of the process: {peak / size:.1f}x the file (at most {MOST_MEMORY}x)")
    return ratio <= MOST_TIME and peak <= MOST_MEMORY * size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="default: a generated trace")
    parser.add_argument("--calls", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.file:
        sys.exit(not measure(arguments.file))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.atp"
        write_atp(path, arguments.calls)
        sys.exit(subprocess.run([sys.executable, __file__, path], check=False).returncode)


if __name__ == "__main__":
    main()
