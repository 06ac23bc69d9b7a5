"""How Numba is asked to compile, and the records that compiled code works on."""
