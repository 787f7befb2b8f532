"""scipy's optimal assignment, without the 38 MB that the rest of `scipy.optimize` takes."""

import scipy  # noqa: F401  # its extension modules expect it to have set up its libraries

from goosesight.core.lone_module import lone_module

linear_sum_assignment = lone_module("scipy.optimize", "_lsap").linear_sum_assignment
