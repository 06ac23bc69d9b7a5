"""What predicting one trace on several devices needs."""

from wavecast.models.replay.retarget import has_durations, no_source_error
from wavecast.preparation import Reading
from wavecast.traces.table.trace import Trace


def require_source(trace: Trace, reading: Reading) -> None:
    """Refuse durations that hold on no named device, since each device would claim them."""
    program, source = reading.program(trace)
    if source is None and has_durations(program):
        raise no_source_error(trace)
