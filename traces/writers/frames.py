"""A trace's columns as a pandas DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.arrays import BooleanArray, IntegerArray


def pandas_column(column: pa.Array) -> Any:
    """Return a copy that the user may change. Integers and flags keep their nulls."""
    if column.type == pa.large_string():
        return column.to_pandas().array.copy()
    if column.type not in (pa.int64(), pa.bool_()):
        return np.array(column)
    kind, zero = (IntegerArray, 0) if column.type == pa.int64() else (BooleanArray, False)
    return kind(np.array(column.fill_null(zero)), np.array(column.is_null()))


def data_frame(columns: dict[str, Any], metadata_json: str) -> pd.DataFrame:
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["wavecast"] = metadata_json
    return frame
