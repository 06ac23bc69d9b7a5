"""Numbers as people write them: `64 MiB`, `0.4 s`, `1e9`, `1,048,576`."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Annotated

from pydantic import BeforeValidator, Field

from wavecast.traces.base.errors import quote

Units = Mapping[str, int]

PLAIN: Units = {}
BYTES: Units = {
    "b": 1,
    "byte": 1,
    "bytes": 1,
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgt", 1)},
    **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgt", 1)},
}
NANOSECONDS: Units = {"ns": 1, "us": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9}
FLOPS: Units = {
    f"{prefix}{suffix}": 1000**power
    for power, prefix in enumerate(("", "k", "m", "g", "t"))
    for suffix in ("flop", "flops")
}
MEGAHERTZ: Units = {"mhz": 1, "ghz": 1000}
GIGABYTES_A_SECOND: Units = {"gb/s": 1, "tb/s": 1000}

LARGEST = 2**63 - 1

_QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?)\s*([^\d\s.,]*)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([,_'\s])\d{3}(?:\1\d{3})*(?![\d,])")


def units_of(key: str) -> Units:
    """Return the units that a column or setting accepts, going by its name."""
    endings = {
        "_ns": NANOSECONDS,
        "bytes": BYTES,
        "flops": FLOPS,
        "flops_f64": FLOPS,
        "_mhz": MEGAHERTZ,
        "_gb_s": GIGABYTES_A_SECOND,
    }
    return next((units for ending, units in endings.items() if key.endswith(ending)), PLAIN)


def parse_quantity(value: object, units: Units) -> Decimal:
    """Return *value* exactly, in the smallest of *units*. Raise ValueError with the cause."""
    if isinstance(value, bool) or not isinstance(value, str | Real | Decimal):
        raise ValueError(f"{quote(value)} is not a number")
    text = _THOUSANDS.sub(lambda m: m[0].replace(m[1], ""), str(value).strip().casefold(), count=1)
    match = _QUANTITY.fullmatch(text) if len(text) < 100 else None
    if match is None:
        hint = "; write decimals with a point" if "," in text else ""
        raise ValueError(f"{quote(value)} is not a number{hint}")
    if match[2] and match[2] not in units:
        accepted = f"use one of {', '.join(units)}" if units else "give a plain number"
        raise ValueError(f"{quote(value)} has an unknown unit; {accepted}")
    return Decimal(match[1]) * units.get(match[2], 1)


def parse_amount(value: object, units: Units = PLAIN) -> float:
    """Return a quantity that may have a fraction."""
    return float(parse_quantity(value, units))


def parse_whole(value: object, units: Units = PLAIN) -> int:
    """Return a whole quantity. Only times, and sizes given with a unit, are rounded."""
    exact = isinstance(value, Integral) and not isinstance(value, bool)
    quantity = Decimal(str(value)) if exact else parse_quantity(value, units)
    if abs(quantity) > LARGEST:
        raise ValueError(f"{quote(value)} is too large")
    rounds = units is NANOSECONDS or str(value).strip()[-1].isalpha()
    if quantity % 1 and not rounds:
        raise ValueError(f"{quote(value)} is not a whole number")
    return round(quantity)


Count = Annotated[int, BeforeValidator(parse_whole), Field(ge=0)]
Positive = Annotated[int, BeforeValidator(parse_whole), Field(ge=1)]
Size = Annotated[int, BeforeValidator(partial(parse_whole, units=BYTES)), Field(ge=0)]
Duration = Annotated[int, BeforeValidator(partial(parse_whole, units=NANOSECONDS)), Field(ge=0)]
Work = Annotated[float, BeforeValidator(partial(parse_amount, units=FLOPS)), Field(ge=0, le=1e24)]
Fraction = Annotated[float, BeforeValidator(parse_amount), Field(ge=0, le=1)]
