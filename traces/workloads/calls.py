"""An explicit list of calls, in which `repeat` stands for loops."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from wavecast.traces.base.documents import Place, Settings
from wavecast.traces.base.errors import InputError, quote, suggest
from wavecast.traces.base.units import parse_whole
from wavecast.traces.readers.cells import parse_cell
from wavecast.traces.table.checks import check
from wavecast.traces.table.schema import COLUMNS, TIMES, rows_to_columns
from wavecast.traces.table.trace import Array, Lists, Metadata, Origin, Trace, where_known
from wavecast.traces.workloads.layout import check_rows

_LABELS = ("id", "wait_for", "signals")
_KEYS = [name for name in COLUMNS if name not in TIMES]


class CallList(Settings):
    calls: list[Any]
    """Calls, each with the trace table's columns as keys, and loops of `repeat` and `calls`."""
    parameters: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    """Values that calls refer to as `$name`, and that a sweep sets as `workload.name`."""
    recorded_on: str | None = None
    """The device on which the durations hold."""

    def generate(self, place: Place) -> Trace:
        written = _Written(self.parameters)
        loop = written.read_loop(self.calls, 1, place.at("calls"))
        with place.blamed():
            check_rows(loop.rows)
        order = loop.unroll()
        columns = {name: column.take(order) for name, column in written.columns().items()}
        columns |= written.references(order)
        origin = _CallOrigin(place.name, places=written.places, order=order)
        return check(Trace(columns, Metadata(recorded_on=self.recorded_on), origin))


@dataclass(frozen=True)
class _CallOrigin(Origin):
    """Points messages at the call in the YAML file, whichever of its repeats is at fault."""

    places: list[Place] = field(default_factory=list)
    order: Array | None = None

    def error(self, row: int, column: str, cause: str) -> InputError:
        assert self.order is not None
        return self.places[int(self.order[row])].at(column).error(cause)


@dataclass(frozen=True)
class _Repeat:
    repeat: int
    body: "list[_Repeat | int]"
    rows: int

    def unroll(self) -> Array:
        """Return, for each row of the trace, the written call that it repeats."""
        if not self.rows:
            return np.zeros(0, np.int32)
        parts = [part.unroll() if isinstance(part, _Repeat) else [part] for part in self.body]
        return np.tile(np.concatenate(parts).astype(np.int32), self.repeat)


@dataclass
class _Written:
    """The calls as they stand in the file, each once."""

    parameters: Mapping[str, Any]
    calls: list[dict[str, Any]] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)

    def read_loop(self, entries: Any, repeat: int, place: Place) -> _Repeat:
        if not isinstance(entries, list) or not entries:
            raise place.error("expected a list of calls")
        body = [self._read_entry(entry, place.at(index)) for index, entry in enumerate(entries)]
        rows = sum(part.rows if isinstance(part, _Repeat) else 1 for part in body)
        return _Repeat(repeat, body, repeat * rows)

    def _read_entry(self, entry: Any, place: Place) -> "_Repeat | int":
        if not isinstance(entry, str | dict):
            raise place.error(f"{quote(entry)} is not a call, such as `{{op: finish}}`")
        given = {"op": entry} if isinstance(entry, str) else entry
        given = {key: self._substitute(value, place.at(key)) for key, value in given.items()}
        with place.at("repeat").blamed():
            repeat = parse_whole(given.pop("repeat", 1))
            if repeat < 0:
                raise ValueError(f"{repeat} is negative")
        known = ["calls"] if "calls" in given else _KEYS
        for key in given.keys() - known:
            raise place.at(key).error(f"unknown key; {suggest(key, [*known, 'repeat', 'calls'])}")
        if "calls" in given:
            return self.read_loop(given["calls"], repeat, place.at("calls"))
        self.calls.append({key: _parse(key, value, place) for key, value in given.items()})
        self.places.append(place)
        index = len(self.calls) - 1
        return index if repeat == 1 else _Repeat(repeat, [index], repeat)

    def _substitute(self, value: Any, place: Place) -> Any:
        if isinstance(value, list) and place.keys[-1] != "calls":
            return [self._substitute(item, place) for item in value]
        if not (isinstance(value, str) and value.startswith("$")):
            return value
        if value[1:] not in self.parameters:
            cause = f"{quote(value)} is not under `parameters`"
            raise place.error(f"{cause}; {suggest(value[1:], self.parameters)}")
        return self.parameters[value[1:]]

    def columns(self) -> dict[str, pa.Array]:
        cells = [{k: v for k, v in call.items() if k not in _LABELS} for call in self.calls]
        return {"op": pa.nulls(len(cells), COLUMNS["op"])} | rows_to_columns(cells)

    def references(self, order: Array) -> dict[str, pa.Array]:
        """Return `wait_for` and `signals`. A label means the latest earlier call that has it."""
        by_call = Lists.of_pairs(len(self.calls), order, np.arange(len(order)))
        rows = np.split(by_call.items, by_call.offsets[1:-1])
        labelled: dict[str, list[Array]] = {}
        for index, call in enumerate(self.calls):
            for label in call.get("id") or []:
                labelled.setdefault(label, []).append(rows[index])
        targets = {label: np.sort(np.concatenate(parts)) for label, parts in labelled.items()}
        waiting, awaited = self._resolve("wait_for", rows, targets)
        setting, events = self._resolve("signals", rows, targets)
        signals = np.full(len(order), -1)
        signals[setting] = events
        return {
            "wait_for": Lists.of_pairs(len(order), waiting, awaited).to_arrow(),
            "signals": where_known(signals, signals >= 0),
        }

    def _resolve(
        self, key: str, rows: list[Array], targets: Mapping[str, Array]
    ) -> tuple[Array, Array]:
        owners, found = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for call, place, own in zip(self.calls, self.places, rows, strict=True):
            for label in call.get(key) or []:
                if label not in targets:
                    cause = f"no call has the id {label!r}; {suggest(label, targets)}"
                    raise place.at(key).error(cause)
                latest = np.searchsorted(targets[label], own) - 1
                if len(own) and latest[-1] < 0:
                    raise place.at(key).error(f"the call with id {label!r} comes later")
                # In a loop's first pass, a call further down has not happened yet.
                owners.append(own[latest >= 0])
                found.append(targets[label][latest[latest >= 0]])
        return np.concatenate(owners), np.concatenate(found)


def _parse(key: str, value: Any, place: Place) -> Any:
    with place.at(key).blamed():
        # Labels are read as buffer names are: words or numbers, one or several.
        return parse_cell("reads" if key in _LABELS else key, value)
