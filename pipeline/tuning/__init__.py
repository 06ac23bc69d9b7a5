"""Recording each variant of a program, and ranking the variants for each chip."""
