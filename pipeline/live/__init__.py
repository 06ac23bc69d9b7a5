"""Running programs and micro-benchmarks on a real OpenCL device."""

from wavecast.live.calibration import LiveCalibration, calibrate_live
from wavecast.live.measurement import Measurement, measure

__all__ = ["LiveCalibration", "Measurement", "calibrate_live", "measure"]
