"""YAML files: their limits, and the forms in which people save them."""

import random

import pytest

import wavecast as wc
from wavecast.traces.base.documents import read_yaml
from wavecast.traces.base.files import locate

LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 10}]\n" for level in range(12)
)
DEEP_BY_ALIAS = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))
REFUSED = {
    "size": ("a: 1\n#" + "x" * 1_000_000, "limit of 1 MB"),
    "depth": ("a: " + "[" * 64 + "]" * 64, "limit of 64 levels"),
    "depth by alias": (DEEP_BY_ALIAS, "line 64: nested deeper than the limit of 64 levels"),
    "aliases": (LAUGHS, "line 7: aliases expand past the limit of 1,000,000 values"),
    "cycle": ("a: &a [*a]", "refers to itself"),
    "duplicate": ("a: 1\na: 2", 'line 2: .*duplicate key "a"'),
    "tab": ("a:\n\tb: 1", "line 2: .*indent with spaces"),
    "no-break space": ("a: 1\nb:\xa02\nc: 3", "no-break spaces"),
    "python tag": ("a: !!python/name:builtins.len", "not valid YAML"),
    "empty": ("", "found nothing"),
    "list": ("- 1", "expected `key: value` lines"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.yaml"


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_file_and_the_cause(path, case):
    text, message = REFUSED[case]
    path.write_text(text, "utf-8")
    with pytest.raises(wc.InputError, match=rf"f\.yaml.*{message}"):
        read_yaml(path)


def test_the_deepest_file_allowed_is_read(path):
    path.write_text("a: " + "[" * 63 + "]" * 63)
    assert str(read_yaml(path)[0]["a"]).count("[") == 63


def test_bom_crlf_aliases_and_yaml_1_2_scalars(path):
    path.write_bytes(b"\xef\xbb\xbfa: &n 1e9\r\nb: *n\r\nc: no\r\nd: 010\r\ne: TRUE\r\n")
    assert read_yaml(path)[0] == {"a": 1e9, "b": 1e9, "c": "no", "d": 10, "e": True}


DEVICE = "extends: hawaii\nclock_mhz: {value: 1 GHz, origin: box}\nruntime:\n  lazy: false\n"


@pytest.mark.parametrize(
    ("clean", "read"),
    [
        (locate("example:calls").read_text("utf-8"), wc.read_trace),
        ("pattern: random\ncommands: 9\nflops: 1e9\nspread: 2\nseed: 1\n", wc.read_trace),
        (DEVICE, wc.load_machine),
    ],
    ids=["calls", "pattern", "device"],
)
def test_mangled_files_raise_only_input_errors(path, clean, read):
    chance, refusals = random.Random(5), 0
    pieces = [*"[]{}:,-?&*!|'\"\n\t\0$~0", "", "[]", "{}", ".nan", "-1", "1e30", "2001-01-01"]
    pieces += ["!!binary", "!!set", "!!int", "!!omap", "<<:", "[[1]]:", "true"]
    for _ in range(120):
        words = clean.replace("\n", " \n").split(" ")
        words[chance.randrange(len(words))] = chance.choice(pieces)
        path.write_text(" ".join(words), "utf-8")
        try:
            assert read(path) is not None
        except wc.InputError:
            refusals += 1
    assert 30 < refusals < 120
