"""Tables as text."""

import pandas as pd

from wavecast.formatting import TextTable


def test_a_frame_is_formatted_by_its_column_names():
    columns = {"wait_ns": [1500, 2], "end_error": 0.05, "device.clock_mhz": 800, "my_cost": None}
    table = TextTable.of(pd.DataFrame(columns), 1, signed=["end_error"], verbatim=["my_cost"])
    assert table.headings == ["wait", "end error", "device.clock_mhz", "my_cost"]
    assert (table.rows, table.left_out) == ([["1.5 us", "+5.00%", "800", "-"]], 1)
    assert table.numeric == table.headings[:3]


def test_a_cell_cannot_break_a_markdown_table():
    assert TextTable(["k"], [["a|b\nc"]]).to_markdown() == "| k |\n| --- |\n| a\\|b c |"
