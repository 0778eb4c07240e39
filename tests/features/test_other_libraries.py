"""The selector among scikit-learn's configuration, pandas' nullable types, polars and Arrow."""

import datetime
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ascsample as asc

pytestmark = pytest.mark.filterwarnings("ignore:skipped the column")
y = np.arange(60) % 2
NUMBERS = pd.DataFrame(
    np.random.default_rng(0).normal(size=(60, 4)) + np.outer(y, [3, 3, 0, 0]), columns=[*"abcd"]
)
TABLE = NUMBERS.assign(a=NUMBERS["a"].mask(NUMBERS.index == 3), name=[f"p{row}" for row in range(60)])
WORDS = np.where(y, "ill", "well")


def selector(*score, **options):
    return asc.CapacitySelector(*score, splits=2, permutations=19, random_state=0, **options)


def test_threads_keep_the_configuration():
    by_name = make_column_transformer(("passthrough", ["a", "b", "c"]))
    model = make_pipeline(StandardScaler(), by_name, RidgeClassifier())
    with sklearn.config_context(transform_output="pandas"):
        alone, threaded = (selector(model, n_jobs=jobs).fit(NUMBERS, y) for jobs in (1, 2))
        table = asc.compare_scores(NUMBERS, y, [model], splits=3, permutations=2, rng=0, workers=2)
    assert_array_equal(alone.scores_, threaded.scores_)
    assert table["capacity"][0] > 0


FORMS = {
    "nullable": lambda table: table.convert_dtypes(),
    "Arrow types": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda table: table.convert_dtypes().astype(object),
    "polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "rows": lambda table: table.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_numbers_back_as_numbers(form):
    X = FORMS[form](TABLE)
    kept = selector().fit_transform(X, y)
    assert kept.dtype == float
    assert_array_equal(kept, TABLE[["a", "b"]])
    assert make_pipeline(selector(), SimpleImputer(), RidgeClassifier()).fit(X, y).score(X, y) > 0.9

    mixed = selector().fit_transform(FORMS[form](TABLE.assign(state=WORDS)), y)
    assert_array_equal(mixed[:, :2].astype(float), kept)
    assert isinstance(mixed[0, 0], float) and mixed[:, 2].tolist() == WORDS.tolist()


def test_polars_serves_for_the_target_the_groups_the_covariates_and_the_output():
    sex, pairs = ["m", "m", "f"] * 20, np.arange(60) // 2
    expected = selector().fit(TABLE, WORDS, pairs, pd.DataFrame({"sex": sex}))
    X = pl.from_pandas(TABLE)
    fitted = selector().fit(X, pl.Series(WORDS), pl.Series(pairs), pl.DataFrame({"sex": sex}))
    assert_array_equal(fitted.scores_, expected.scores_)
    assert fitted.set_output(transform="polars").transform(X).equals(X["a", "b"])


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ([datetime.date(2020, 1, 1 + row // 2) for row in range(60)], "dates"),
        ([datetime.time(9, row) for row in range(60)], "dates"),
        (pd.period_range("2020", periods=60), "dates"),
        ([uuid.UUID(int=row) for row in range(60)], "text"),
        ([b"p%d" % row for row in range(60)], "text"),
        ([[row] for row in range(60)], "lists"),
    ],
)
def test_what_is_neither_number_nor_category_is_skipped(column, reason):
    with pytest.warns(UserWarning, match=rf"'other' \({reason}"):
        assert selector().fit(NUMBERS.assign(other=column), y).get_feature_names_out().tolist() == ["a", "b"]


def test_bytes_are_text():
    as_text, as_bytes = (
        selector().fit(NUMBERS.assign(state=each), y) for each in (WORDS, list(WORDS.astype("S")))
    )
    assert_array_equal(as_bytes.scores_, as_text.scores_)


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(TypeError, match=r"collect\(\)"):
        asc.CapacitySelector().fit(pl.DataFrame(np.eye(12)).lazy(), np.arange(12) % 2)
