"""What a kernel asks of the chip, worked out from samples of its work-groups."""
