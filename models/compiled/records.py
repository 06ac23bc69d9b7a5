"""Records for compiled code, declared once as annotated classes."""

from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar, get_type_hints, overload

import numpy as np
from numpy.typing import NDArray

from wavecast.models.compiled.lanes import WIDE
from wavecast.models.hardware.settings import Device, Runtime

Small = Annotated[int, np.int16]
Single = Annotated[float, np.float32]
Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)

NONE = -1
"""The end of a linked list, or an index that points nowhere."""


class Vector(Protocol[Item]):
    """A NumPy array of numbers, as compiled code sees it."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Item: ...
    def __setitem__(self, index: int, value: Item, /) -> None: ...


CURVE_POINTS = 12
Curve = Annotated[Vector[float], CURVE_POINTS]

_FIELD_TYPES: dict[Any, Any] = {
    float: np.float64,
    int: np.int32,
    bool: np.bool_,
    Small: np.int16,
    Single: np.float32,
    Curve: (np.float32, CURVE_POINTS),
}


class Table(Protocol[Item_co]):
    """An array of records. Compiled code takes it by the record, and Python by the column."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: NDArray[Any], /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: int, /) -> Item_co: ...
    @overload
    def __getitem__(self, index: str, /) -> NDArray[Any]: ...
    def __setitem__(self, index: Any, value: Any, /) -> None: ...


class Record:
    """Each subclass has a `dtype` with its annotated fields. There are no instances."""

    dtype: np.dtype[np.void]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields = [(name, _FIELD_TYPES[hint]) for name, hint in hints.items() if name != "dtype"]
        cls.dtype = np.dtype(fields, align=True)

    @classmethod
    def table(cls, size: int) -> NDArray[Any]:
        return np.zeros(size, cls.dtype)

    @classmethod
    def filled(cls, size: int, value: float) -> NDArray[Any]:
        """Return a table with *value* in every field. The fields must all be of one type."""
        field = cls.dtype[0]
        return np.full(size * cls.dtype.itemsize // field.itemsize, value, field).view(cls.dtype)


SAMPLE_NAMES = ("bias", "spread", "keeps_kernels", "keeps_transfers")
"""What the samples behind a range set, and calibration in part. All are 0 for the estimate."""
NUMBER_NAMES = (*Device.model_fields, *Runtime.model_fields, *SAMPLE_NAMES)

if TYPE_CHECKING:

    class Numbers(Device, Runtime):
        """A design point. Every field is a float, so that a sweep can set any by its index."""

        bias: float
        """Where in their range kernels' times lie: -1 at the low end, and 1 at the high one."""
        spread: float
        """How far the ends lie outside what the model can explain, as a share."""
        keeps_kernels: bool
        """Kernels' durations were measured on this device, so they stay whatever the numbers."""
        keeps_transfers: bool
        """The same for transfers and host work."""
        by_index: Vector[float]

else:
    Numbers = np.void


def _numbers_dtype(number: np.dtype[Any]) -> np.dtype[np.void]:
    count = len(NUMBER_NAMES)
    return np.dtype(
        {
            "names": [*NUMBER_NAMES, "by_index"],
            "formats": [*[number] * count, (number, count)],
            "offsets": [*range(0, number.itemsize * count, number.itemsize), 0],
        }
    )


NUMBERS_DTYPE, WIDE_NUMBERS_DTYPE = _numbers_dtype(np.dtype(np.float64)), _numbers_dtype(WIDE)
