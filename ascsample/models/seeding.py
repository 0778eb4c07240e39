"""Make a user's scikit-learn estimator reproducible."""

from typing import Any

from .._optional import require


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Return a copy in which every `random_state` that the user left open is `seed`."""
    settings = estimator.get_params()
    unseeded = [name for name, value in settings.items() if name.endswith("random_state") and value is None]
    return require("sklearn.base", "learn").clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
