"""The OpenCL device for tests that need a real one."""

import os

import pytest

from wavecast.live.devices import choose_device
from wavecast.traces.base.errors import InputError

try:
    (PLACE, DEVICE), _why_not = choose_device(), ""
except InputError as error:
    PLACE, DEVICE, _why_not = None, None, str(error)

needs_opencl = pytest.mark.skipif(DEVICE is None, reason=f"needs an OpenCL device: {_why_not}")


def opencl_environment():
    """Return an environment in which `pyopencl.create_some_context` gives that device."""
    return {**os.environ, "PYOPENCL_CTX": PLACE}
