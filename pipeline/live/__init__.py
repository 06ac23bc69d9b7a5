"""Running programs and micro-benchmarks on a real OpenCL device."""
