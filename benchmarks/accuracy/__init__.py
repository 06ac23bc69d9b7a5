"""Predictions against measurements: the fitted presets and docs/accuracy.md."""
