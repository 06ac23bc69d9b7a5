"""The origins of settings."""

import json

import pandas as pd
import pytest

import wavecast as wc
from wavecast.models.hardware.machine import unknown_machine
from wavecast.models.hardware.origins import OriginKind, SettingOrigin
from wavecast.sweeps import inputs

THREE_QUEUES = pd.DataFrame(
    [{"op": "kernel", "queue": q, "solo_ns": 10**6, "work_items": 64} for q in range(3)]
    + [{"op": op, "queue": q} for op in ("flush", "finish") for q in range(3)]
)


@pytest.mark.parametrize(
    ("text", "kind", "is_assumed"),
    [
        ("documented: assumed by nobody", OriginKind.DOCUMENTED, False),
        (" ASSUMED", OriginKind.ASSUMED, True),
        ("assumed: ask later", OriginKind.ASSUMED, True),
        ("assumed: as hawaii", OriginKind.BORROWED, True),
        ("assumed: a CPU, one work-group on each core", OriginKind.ANY_CPU, True),
        ("the box", OriginKind.GIVEN, False),
    ],
)
def test_an_origin_opens_with_its_kind(text, kind, is_assumed):
    origin = SettingOrigin.parse(text)
    assert (origin.kind, origin.text, origin.is_assumed) == (kind, text, is_assumed)


def test_only_unknown_devices_are_placeholders():
    assert unknown_machine(is_cpu=True).is_placeholder
    assert unknown_machine(is_cpu=False).is_placeholder
    assert not wc.load_machine("bonaire").is_placeholder


def ring_doubts(prediction):
    return [each for each in prediction.assumptions if "device.compute_rings" in each]


@pytest.mark.parametrize(
    ("rings", "doubts"),
    [("{value: 8, also_seen: 1}", 1), ("{value: 8, origin: 'measured: an AMD board'}", 0)],
)
def test_the_ring_count_is_in_doubt_where_another_was_seen(tmp_path, rings, doubts):
    (tmp_path / "d.yaml").write_text(f"extends: hawaii\ncompute_rings: {rings}")
    assert len(ring_doubts(wc.predict(THREE_QUEUES, tmp_path / "d.yaml"))) == doubts


@pytest.mark.parametrize(
    "setting", ["compute_rings: {value: 8, also_seen: 0}", "clock_mhz: {value: 8, also_seen: 2}"]
)
def test_a_misplaced_other_value_is_refused(tmp_path, setting):
    (tmp_path / "d.yaml").write_text(f"extends: hawaii\n{setting}")
    with pytest.raises(wc.InputError, match=r"line 2.*also_seen"):
        wc.load_machine(tmp_path / "d.yaml")


@pytest.mark.parametrize("only_text", [False, True])
def test_a_sweep_keeps_the_origins_of_its_devices(only_text):
    hawaii = wc.load_machine("hawaii")
    stored = json.loads(json.dumps(inputs.stored_form(hawaii)))
    if only_text:
        del stored["device"]["also_seen"], stored["runtime"]["also_seen"]
    assert inputs.restored_machine(stored).device.origins == hawaii.device.origins
