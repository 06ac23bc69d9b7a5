"""Hardware descriptions, costs and the engine: arrays in, arrays out."""
