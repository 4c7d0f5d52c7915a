"""One native class serves every result, and pickles that name a result's own class still load."""

import pickle

import pytest

import srkit
from srkit import _native

RESULT_FACTORIES = {
    "Runs": lambda: srkit.run("t-maze", episodes=3, runs=1, seed=1),
    "Transfer": lambda: srkit.transfer("t-maze", tasks=2, steps=50, runs=1, seed=1),
    "Reproduction": lambda: srkit.reproduce("devaluation", runs=2, seed=1),
    "Recovery": lambda: srkit.recover(
        {"x": range(20)},
        "y ~ x",
        parameters={"intercept": 1, "x": 2, "sigma": 3},
        replicates=100,
        seed=1,
    ),
}


@pytest.mark.parametrize("class_name", RESULT_FACTORIES)
def test_a_legacy_class_decodes_the_same_result(class_name):
    result = RESULT_FACTORIES[class_name]()
    encoded_result, type_name = result._native.__getnewargs__()
    assert type_name == class_name.lower()
    legacy_result = pickle.loads(pickle.dumps(getattr(_native, class_name)(encoded_result)))
    assert repr(type(result)(legacy_result)) == repr(result)


def test_an_unknown_result_type_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="upgrade srkit"):
        _native.Report(b"", "unknown")
