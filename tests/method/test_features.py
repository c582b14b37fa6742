"""One row is encoded, or refused, just as it is in a batch."""

import numpy as np
import pandas as pd
import pytest

from demur.errors import InputError
from demur.method.features import Features

NUMBERS = pd.DataFrame({"a": [1.5, 2.5, 3.5], "b": [1, 2, 3]})


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        (pd.Series([0.1, 0.2, 0.3], dtype="float32").astype("category"), [0, 1, 2]),
        (pd.Series([1, True, "x"], dtype=object), [0, 1, 2]),
        (pd.Series(["b", None, "a"]), [1, np.nan, 0]),
    ],
)
def test_a_category_has_one_code(column, codes):
    frame = column.to_frame("c")
    features = Features.of(frame)
    np.testing.assert_array_equal(features.encode(frame).ravel(), codes)
    np.testing.assert_array_equal(
        [features.encode(frame[n : n + 1]).item() for n in range(3)], codes
    )


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(
    "frame",
    [
        NUMBERS.assign(a=pd.Timestamp("2020-01-01")),
        NUMBERS.assign(a=pd.Timedelta("1h")),
        NUMBERS.assign(a=pd.Series([10**400] * 3, dtype=object)),
        pd.concat([NUMBERS, NUMBERS[["a"]]], axis=1),
    ],
    ids=["dates", "durations", "too large", "twice"],
)
def test_a_column_that_is_not_one_of_numbers_is_refused_by_name(frame, rows):
    with pytest.raises(InputError, match="'a'"):
        Features.of(NUMBERS).encode(frame[:rows])


@pytest.mark.parametrize("rows", [1, 2])
def test_a_masked_cell_is_missing(rows):
    X = np.ma.masked_equal([[1.0, -999], [2, 3]], -999)[:rows]
    np.testing.assert_array_equal(Features.of(NUMBERS).encode(X)[0], [1, np.nan])
