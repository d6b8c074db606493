"""Differential testing: generated kernels, run by CPython and by Terna, compared bit for bit."""
