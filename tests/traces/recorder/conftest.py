import numpy as np
import pytest
from opencl import DEVICE


@pytest.fixture(scope="module")
def context():
    return pytest.importorskip("pyopencl").Context([DEVICE])


@pytest.fixture
def host():
    return np.arange(64, dtype=np.float32)
