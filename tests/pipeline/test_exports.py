"""The package's public names, which load on first use."""

import subprocess
import sys

import wavecast as wc


def test_every_public_name_loads():
    assert {"predict", "Trace", "InputError"} <= set(dir(wc))
    assert [getattr(wc, name).__name__ for name in dir(wc)] == wc.__all__


def test_help_loads_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "wavecast", "predict", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr
    assert "numpy" not in done.stderr
