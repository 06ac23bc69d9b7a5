"""From a measured run to the program behind it, for its own device or another."""
