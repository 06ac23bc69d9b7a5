"""Described launches, written out by hand so that each has one flaw."""

import json

import pandas as pd

from helpers import row

ITEMS = 2**20
STREAMING = {
    "flops": 2,
    "alu_ops": 10,
    "chain_ops": 4,
    "load_waits": 1,
    "l2_waits": 1,
    "dram_waits": 1,
    **dict.fromkeys(("global_bytes", "cache_bytes", "l2_traffic_bytes", "dram_bytes"), 32),
}
NO_TRAFFIC = dict.fromkeys(("cache_bytes", "l2_traffic_bytes", "dram_bytes"), 4)
WAITING = {**NO_TRAFFIC, **dict.fromkeys(("load_waits", "l2_waits", "dram_waits"), 64)}
WIDE_WAITS = {**WAITING, "global_bytes": 4096}


def described(per_item=None, profile=None, **columns):
    """Return a kernel that streams through memory, but for what is given."""
    shape = {"name": "k", "work_items": ITEMS, "group_size": 256, "vgprs": 16, **columns}
    work = STREAMING | (per_item or {})
    totals = {name: float(each * shape["work_items"]) for name, each in work.items()}
    return row("kernel", **totals, **shape, work_from="source", profile=json.dumps(profile or {}))


def program(*rows):
    return pd.DataFrame([*rows, row("finish")])


CONFLICTS = {"l2_hot_share": 1, "dram_hot_share": 1, "stride_bytes": 16384}
FLAWED = {
    "channel_conflicts": described(profile=CONFLICTS),
    "uncoalesced": described(
        dict.fromkeys(("cache_bytes", "l2_traffic_bytes", "dram_bytes"), 512),
        {"lines_per_request": 16},
    ),
    "cache_misses": described(profile={"dram_by_l2": [1] * 8 + [0.1] * 4}),
    "bank_conflicts": described({"local_bytes": 8192}, {"bank_conflicts": 32}),
    "local_atomics": described({"local_bytes": 8192}, {"local_atomic_conflicts": 32}),
    "small_groups": described({"flops": 4000}, {"active_share": 0.25}, group_size=16),
    "divergence": described({"alu_ops": 4000}, {"active_share": 0.2}),
    "few_items": described({"flops": 10**6}, work_items=256),
    "registers": described(WIDE_WAITS, vgprs=200),
    "local_memory": described(WIDE_WAITS, lds_bytes=32768),
    "serial_loads": described(WAITING),
    "scratch": described({"cache_bytes": 2048}, {"scratch_bytes": 512, "scratch_share": 0.98}),
    "contended_atomics": described({"atomics": 1}, atomic_addresses=1),
    "double_precision": described({"flops_f64": 4000}),
    "uneven_groups": described(profile={"longest_group": 2000}),
    "long_code": described(profile={"run_code_bytes": 2**20}),
}
