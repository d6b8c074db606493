"""Results are displayed as Python prints them."""

import numpy as np
from numpy import arange, array, float32, inf, nan


def alone(x):
    """
    >>> print(alone(1e16))
    1e+16
    >>> print(alone(1e-5))
    1e-05
    >>> print(alone(123456.75))
    123456.75
    >>> print(alone(float32(0.1)))
    0.1
    >>> print(alone(float32(1e6)))
    1e+06
    >>> print(alone(-inf))
    -inf
    >>> print(alone(None))
    None
    >>> print(alone(array([True, True])))
    [ True  True]
    >>> print(alone(array([1.0, 2.5, -0.125])))
    [ 1.     2.5   -0.125]
    >>> print(alone(array([0.1 + 0.2, 1 / 3])))
    [0.3        0.33333333]
    >>> print(alone(array([1 / 3, 2], float32)))
    [0.33333334 2.        ]
    >>> print(alone(array([1e-5, 1.5])))
    [1.0e-05 1.5e+00]
    >>> print(alone(array([1e100, nan, -2.0])))
    [ 1.e+100      nan -2.e+000]
    >>> print(alone(array([1.0, nan, -inf])))
    [  1.  nan -inf]
    >>> print(alone(array([1, 2000.0])))
    [1.e+00 2.e+03]
    >>> print(alone(arange(30)))
    [ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
     24 25 26 27 28 29]
    >>> print(alone(arange(1001)))
    [   0    1    2 ...  998  999 1000]
    >>> print(alone(np.ones((2, 2, 2), np.int8)))
    [[[1 1]
      [1 1]]
    <BLANKLINE>
     [[1 1]
      [1 1]]]
    >>> print(alone(np.zeros((40, 30))))
    [[0. 0. 0. ... 0. 0. 0.]
     [0. 0. 0. ... 0. 0. 0.]
     [0. 0. 0. ... 0. 0. 0.]
     ...
     [0. 0. 0. ... 0. 0. 0.]
     [0. 0. 0. ... 0. 0. 0.]
     [0. 0. 0. ... 0. 0. 0.]]
    >>> print(alone(np.zeros((0, 3))))
    []
    """
    return x


def paired(x):
    """
    >>> print(paired(np.True_))
    (np.True_, "it's")
    >>> print(paired(float32(2)))
    (np.float32(2.0), "it's")
    >>> print(paired(array([1.5])))
    (array([1.5]), "it's")
    >>> print(paired(arange(17, dtype=np.uint8)))
    (array([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16],
          dtype=uint8), "it's")
    >>> print(paired(arange(2000)))
    (array([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,)), "it's")
    >>> print(paired(np.ones((2, 2), bool)))
    (array([[ True,  True],
           [ True,  True]]), "it's")
    >>> print(paired(np.zeros((0, 3))))
    (array([], shape=(0, 3), dtype=float64), "it's")
    >>> print(paired(arange(0)))
    (array([], dtype=int64), "it's")
    """
    return x, "it's"
