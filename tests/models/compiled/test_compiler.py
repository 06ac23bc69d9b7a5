"""Calling compiled code, and its cache on disk."""

import os
import shutil
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.compiled import compiler
from wavecast.models.compiled.compiler import EntryPoint, compiled

from helpers import ROOT, run_python
from random_cases import random_case

# Two files in a copy of the package, so that an edit touches nothing real.
HELPER = """
from wavecast.models.compiled.compiler import compiled

@compiled
def factor():
    return {}
"""
CALLER = """
from wavecast.models.compiled.compiler import compiled
from wavecast.models.engine.helper import factor

@compiled
def scaled(value):
    return value * factor()
"""
CALL = """
from wavecast.models.engine.caller import scaled
from wavecast.models.compiled.compiler import EntryPoint

print(EntryPoint(scaled)(10))
"""


class Copy:
    """The compiler with a tiny entry point, and a cache of its own."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.engine = folder / "wavecast" / "models" / "engine"
        for name in "models", "traces", "configs":
            source, target = Path(compiler.__file__).parents[2] / name, folder / "wavecast" / name
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "wavecast" / "__init__.py").touch()
        (self.engine / "caller.py").write_text(CALLER)
        self.set_factor(2)

    def set_factor(self, factor):
        (self.engine / "helper.py").write_text(HELPER.format(factor))

    def call(self):
        """Return the result in a new process, and whether that compiled. Only then is Numba in."""
        script = CALL + "print('numba' in __import__('sys').modules)"
        done = run_python(script, self.folder, NUMBA_CACHE_DIR=str(self.cache))
        result, has_numba = done.stdout.split()
        assert has_numba == str("compiling" in done.stderr)
        return int(result), "compiling" in done.stderr


def test_the_cache_survives_damage_and_holds_until_a_helper_in_another_file_changes(tmp_path):
    copy = Copy(tmp_path)
    assert copy.call() == (20, True)
    (path,) = copy.cache.iterdir()
    for size in path.stat().st_size - 1, 0:
        os.truncate(path, size)
        assert copy.call() == (20, True)
    assert copy.call() == (20, False)
    copy.set_factor(3)
    assert copy.call() == (30, True)


def test_code_that_calls_numbas_c_library_loads_from_the_cache(tmp_path):
    copy = Copy(tmp_path)
    caller = CALLER.replace("value * factor()", "math.ldexp(float(value), factor())")
    (copy.engine / "caller.py").write_text("import math" + caller)
    runs = [run_python(CALL, tmp_path, NUMBA_CACHE_DIR=str(copy.cache)) for _ in range(2)]
    assert [(run.stdout, "compiling" in run.stderr) for run in runs] == [
        ("40.0\n", True),
        ("40.0\n", False),
    ]


def test_bounds_checks_can_be_switched_on_despite_the_cache(tmp_path):
    copy = Copy(tmp_path)
    (copy.engine / "caller.py").write_text(CALLER.replace("value * factor()", "value[factor()]"))
    call = CALL.replace("(10)", "(__import__('numpy').arange(5)[:2])")
    guarded = f"try:\n{indent(call, '    ')}except IndexError:\n    print('caught')"
    for checks, printed in ("0", "2"), ("1", "caught"):
        done = run_python(
            guarded, tmp_path, NUMBA_CACHE_DIR=str(copy.cache), NUMBA_BOUNDSCHECK=checks
        )
        assert done.stdout.strip() == printed


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


class Terms(NamedTuple):
    values: np.ndarray
    factor: float
    negated: bool


@compiled
def _weighted(value, factor, offset=0.25):
    return value * factor + offset


@compiled
def _total(terms, first):
    total = 0.0
    for index in range(first, len(terms.values)):
        total += _weighted(terms.values[index], factor=terms.factor)
    return -total if terms.negated else total


@compiled
def _exceeds(value, limit):
    return value > limit


_LONG_TABLE = np.arange(10**6)


@compiled
def _looked_up(index):
    return _LONG_TABLE[index]


def test_arguments_of_every_form_arrive_and_results_return(own_cache):
    total, values = EntryPoint(_total), np.arange(6)
    assert total(Terms(values, 0.5, False), 4) == 5.0
    assert total(Terms(values, np.float32(0.5), np.True_), np.int32(4)) == -5.0
    assert total(Terms(values[::-2], 2.0, False), 1) == 8.5
    assert total(Terms(values / 2, 2, False), 5) == 5.25
    assert [EntryPoint(_exceeds)(value, -(2**40)) for value in (-(2**41), 0)] == [False, True]


def test_code_with_an_address_of_this_process_is_refused(own_cache):
    with pytest.raises(NotImplementedError, match="may hold no address"):
        EntryPoint(_looked_up)(3)


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert EntryPoint(_exceeds)(2, 1) is True


def test_a_few_small_inputs_need_no_compiling(own_cache, tmp_path):
    exceeds = EntryPoint(_exceeds)
    assert all(exceeds.if_small(True)(2, 1) for _ in range(compiler.MOST_SPARED_CALLS))
    assert not list(tmp_path.iterdir())
    assert exceeds.if_small(True)(2, 1)
    assert list(tmp_path.iterdir())


def test_small_inputs_give_the_same_with_and_without_machine_code(monkeypatch):
    def outcomes(choose):
        monkeypatch.setattr(EntryPoint, "if_small", choose)
        for seed in range(6):
            run = random_case(seed)[1].to_trace().with_metadata(recorded_on="tahiti")
            found = wc.predict(run, "hawaii")
            yield from (found.timeline, found.kernels, found.explanation.critical_path)

    plain = list(outcomes(lambda entry, is_small: entry.interpreted if is_small else entry))
    for expected, found in zip(outcomes(lambda entry, _: entry), plain, strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


PREDICT = """
from random_cases import random_case

for seed in range(8):
    prediction = random_case(seed)[1]
    print(prediction.to_dict(), prediction.waits.to_csv(), prediction.slowdowns.slowdown_ns.sum())
"""


def test_the_engine_gives_the_same_as_plain_python():
    native, plain = (
        run_python(PREDICT, ROOT / "tests", NUMBA_DISABLE_JIT=switch) for switch in "01"
    )
    assert (plain.stdout, plain.stderr) == (native.stdout, "")
