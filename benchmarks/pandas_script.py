"""The pandas and numba equivalent of `srkit learn FILE --state state --count next -o OUT`."""

import sys

import numpy as np
import pandas as pd
from kernels import learn_td

states = pd.read_csv(sys.argv[1], usecols=["state"])["state"].to_numpy()
np.savetxt(sys.argv[2], learn_td(states, states.max() + 1, 0.1, 0.9))
