"""`wavecast header`."""


def header() -> None:
    """Print wavecast.h, with which a C or C++ program names its regions."""
    from wavecast.traces.recorder.declared import SOURCES

    print((SOURCES / "wavecast.h").read_text(), end="")
