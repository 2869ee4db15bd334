"""The hot loops, compiled by Numba. Kernels allocate nothing and check nothing: their callers do both."""
