"""The disk cache of compiled code."""

import os
import shutil
from pathlib import Path
from textwrap import indent

from wavecast.models.compiled import compiler

from helpers import ROOT, run_python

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
        for source in Path(compiler.__file__).parents[1], Path(compiler.ops.__file__).parents[1]:
            target = folder / "wavecast" / source.name
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        (folder / "wavecast" / "__init__.py").touch()
        (self.engine / "caller.py").write_text(CALLER)
        self.set_factor(2)

    def set_factor(self, factor):
        (self.engine / "helper.py").write_text(HELPER.format(factor))

    def call(self):
        """Return the result in a new process, and whether that compiled."""
        done = run_python(CALL, self.folder, NUMBA_CACHE_DIR=str(self.cache))
        return int(done.stdout), "compiling" in done.stderr


def test_the_cache_survives_damage_and_holds_until_a_helper_in_another_file_changes(tmp_path):
    copy = Copy(tmp_path)
    assert copy.call() == (20, True)
    for pattern, size in ("*.nbc", 100), ("*.nbi", 0):
        (path,) = copy.cache.rglob(pattern)
        os.truncate(path, size)
        assert copy.call() == (20, True)
    assert copy.call() == (20, False)
    copy.set_factor(3)
    assert copy.call() == (30, True)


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


PREDICT = """
from random_cases import random_case

for seed in range(8):
    prediction = random_case(seed)[1]
    print(prediction.to_dict(), prediction.waits.to_csv(), prediction.slowdowns.slowdown_ns.sum())
"""


def test_the_engine_gives_the_same_as_plain_python():
    compiled, plain = (
        run_python(PREDICT, ROOT / "tests", NUMBA_DISABLE_JIT=switch) for switch in "01"
    )
    assert (plain.stdout, plain.stderr) == (compiled.stdout, "")
