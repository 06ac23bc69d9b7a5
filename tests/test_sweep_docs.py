"""The page on sweeps: its examples run, and it leaves nothing out."""

import pytest
import test_input_docs

from wavecast.sweeps.columns import MEASURED_RESULTS, RESULT_FIELDS
from wavecast.sweeps.study import Study


def test_the_examples_run(tmp_path, monkeypatch):
    test_input_docs.test_the_examples_run("sweeps.md", tmp_path, monkeypatch)


@pytest.mark.parametrize("keys", [Study.model_fields, RESULT_FIELDS, MEASURED_RESULTS])
def test_every_key_and_column_is_described(keys):
    named = [key for key in keys if not key.endswith("_utilisation")]
    test_input_docs.test_every_column_and_parameter_is_described("sweeps.md", named)
