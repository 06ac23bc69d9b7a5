"""What a result means: its timeline, its critical path, its range and its assumptions."""
