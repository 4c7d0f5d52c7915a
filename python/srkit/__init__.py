"""Learn, solve and fit the successor representation (SR).

>>> import srkit
>>> srkit.solve("path:3", directed=True, gamma=0.5).row(1).tolist()
[1.0, 0.5, 0.25]
"""

from srkit._agent import Agent
from srkit._analyze import Analysis, analyze
from srkit._features import Features, features
from srkit._figure import Figure
from srkit._fit import compare, fit, simulate
from srkit._learn import learn
from srkit._learner import Learner
from srkit._load import load
from srkit._model import Fit, Model
from srkit._native import VERSION
from srkit._network import Network, Prediction, predict
from srkit._recover import Recovery, recover
from srkit._reproduce import Reproduction, reproduce
from srkit._results import Successor, Sweep
from srkit._roam import Trajectory, roam
from srkit._run import Runs, run
from srkit._solve import solve
from srkit._train import train
from srkit._transfer import Transfer, transfer
from srkit._walk import Walk, walk
from srkit._warnings import FitWarning, InputWarning
from srkit._world import World

__version__ = VERSION
__all__ = [
    "Agent",
    "Analysis",
    "Features",
    "Figure",
    "Fit",
    "FitWarning",
    "InputWarning",
    "Learner",
    "Model",
    "Network",
    "Prediction",
    "Recovery",
    "Reproduction",
    "Runs",
    "Successor",
    "Sweep",
    "Trajectory",
    "Transfer",
    "Walk",
    "World",
    "analyze",
    "compare",
    "features",
    "fit",
    "learn",
    "load",
    "predict",
    "recover",
    "reproduce",
    "roam",
    "run",
    "simulate",
    "solve",
    "train",
    "transfer",
    "walk",
]
