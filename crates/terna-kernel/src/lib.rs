//! The front end for kernels written in Python.
