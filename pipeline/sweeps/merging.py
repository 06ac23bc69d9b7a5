"""Joining a sweep's small parts. A reader may briefly miss rows, but never sees one twice."""

from collections.abc import Iterator

import pyarrow as pa

from wavecast.sweeps.folder import DATASETS, DesignRange, Folder
from wavecast.sweeps.tasks import to_parquet

MOST_PARTS = 100
SMALL_BYTES = 2**20
MERGED_ROWS = 250_000

_STAGED = ".merged-"

Tables = dict[str, pa.Table]


def merge_small_parts(folder: Folder) -> None:
    if len(folder.parts()) <= MOST_PARTS:
        return
    for run in _runs_of_small_parts(folder):
        if len(run) > 1:
            whole = DesignRange(min(run).start, max(run).stop)
            for dataset in run[min(run)]:
                table = pa.concat_tables([tables[dataset] for tables in run.values()])
                folder.write(to_parquet(table, whole.file_in(dataset)), _staged(dataset, whole))
            finish_merges(folder)


def finish_merges(folder: Folder) -> None:
    """Replace small parts with their merged files. A merge is complete once `points` is staged."""
    names = folder.names()
    merged = (DesignRange.named(name.removeprefix(_STAGED + "points-")) for name in names)
    with folder.blamed():
        for whole in filter(None, merged):
            for dataset in (each for each in DATASETS if _staged(each, whole) in names):
                for part in folder.parts(dataset):
                    if whole.start <= part.start < whole.stop:
                        folder.remove(dataset, part.file_name)
                target = folder.path(dataset, whole.file_name)
                folder.files.mv(folder.path(_staged(dataset, whole)), target)
        for name in names:
            if name.startswith(_STAGED):
                folder.remove(name)


def _staged(dataset: str, part: DesignRange) -> str:
    return f"{_STAGED}{dataset}-{part.file_name}"


def _runs_of_small_parts(folder: Folder) -> Iterator[dict[DesignRange, Tables]]:
    datasets = [dataset for dataset in DATASETS if folder.parts(dataset)]
    run: dict[DesignRange, Tables] = {}
    rows = 0
    for part in folder.parts():
        paths = [folder.path(dataset, part.file_name) for dataset in datasets]
        with folder.blamed("read"):
            is_small = sum(map(folder.files.size, paths)) < SMALL_BYTES
        if is_small:
            run[part] = {dataset: folder.read(dataset, part) for dataset in datasets}
            rows += sum(map(len, run[part].values()))
        if not is_small or rows >= MERGED_ROWS:
            yield run
            run, rows = {}, 0
    yield run
