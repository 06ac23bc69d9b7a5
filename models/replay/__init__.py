"""Turning a measured run into a program that can be predicted, on its own device or another."""
