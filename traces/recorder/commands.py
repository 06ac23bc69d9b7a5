"""The wrapper that records each pyopencl call that enqueues a command."""

from collections.abc import Callable, Iterator
from time import perf_counter_ns
from typing import Any

import pyopencl as cl

from wavecast.traces.recorder.drops import HostCopy, MappedArray
from wavecast.traces.recorder.enqueues import Command, address
from wavecast.traces.recorder.objects import TAG, RecordedQueue
from wavecast.traces.recorder.patches import Function
from wavecast.traces.recorder.recorder import Recorder

_Event = cl.Event
_LISTS = (type(None), list, tuple)


def command_hook(
    recorder: Recorder, describe: Callable[..., Command], original: Function
) -> Function:
    queues = recorder.queues

    def enqueue(*arguments: Any, **options: Any) -> Any:
        if not recorder.active:
            return original(*arguments, **options)
        since_ns = perf_counter_ns()
        try:
            queue, wait_for, fields, blocking = describe(*arguments, **options)
            if type(wait_for) not in _LISTS:
                wait_for, arguments, options = _listed(wait_for, arguments, options)
            known = queues.get(queue.int_ptr) or recorder.queue(queue)
            number = recorder.begin(
                fields + (known.blocking if blocking else known.plain), wait_for, since_ns
            )
        except Exception:
            number = 0
        if not number:
            return _unrecorded(recorder, original, arguments, options)
        try:
            result = original(*arguments, **options)
        except BaseException as error:
            recorder.raised(number, error)
            raise
        if type(result) is _Event:
            recorder.enqueued(number, known, result, blocking)
        else:
            _other_result(recorder, number, known, result, blocking, fields)
        return result

    enqueue.__name__, enqueue.__doc__ = original.__name__, original.__doc__
    return enqueue


def _listed(
    wait_for: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[list[Any], tuple[Any, ...], dict[str, Any]]:
    """Return a wait list as a list, and arguments in which it replaces a spent iterator."""
    events = list(wait_for)
    if isinstance(wait_for, Iterator):
        arguments = tuple(events if each is wait_for else each for each in arguments)
        options = {key: events if each is wait_for else each for key, each in options.items()}
    return events, arguments, options


def _unrecorded(
    recorder: Recorder, original: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Make a call that was not understood. As a rule it is wrong, and pyopencl says why."""
    result = original(*arguments, **options)
    recorder.note(f"Calls of {original.__name__} in a form that is not known were left out.")
    return result


def _other_result(
    recorder: Recorder,
    number: int,
    queue: RecordedQueue,
    result: Any,
    blocking: bool,
    fields: bytes,
) -> None:
    if result is None:
        recorder.end(number)
    elif isinstance(result, tuple):
        _mapped(recorder, number, queue, result[0], fields)
        recorder.enqueued(number, queue, result[1], blocking)
    else:
        # Holding a host copy's own event would put off the wait that dropping it makes.
        plain = _Event.from_int_ptr(result.int_ptr)
        if not blocking:
            result.__dict__[TAG] = HostCopy(recorder, queue, number, plain)
        recorder.enqueued(number, queue, plain, blocking)


def _mapped(
    recorder: Recorder, number: int, queue: RecordedQueue, array: Any, fields: bytes
) -> None:
    pointer, buffer = address(array), fields.split(b",")[1]
    recorder.write(b'{"mapped":%d,"pointer":%d,"bytes":%d}\n' % (number, pointer, array.nbytes))
    unmap = b'"clEnqueueUnmapMemObject",%b,"pointer":%d' % (buffer, pointer)
    array.base.__dict__[TAG] = MappedArray(recorder, queue, unmap)
    recorder.open_maps += 1


def unmap_hook(recorder: Recorder, original: Function) -> Function:
    def release(self: Any, queue: Any = None, wait_for: Any = None) -> Any:
        mapping = self.__dict__.get(TAG)
        if mapping is None or mapping.recorder is not recorder:
            recorder.note("The unmapping of arrays mapped before the recording was left out.")
            return original(self, queue, wait_for)
        known = mapping.queue if queue is None else recorder.queue(queue)
        events = None if wait_for is None else list(wait_for)
        number = recorder.begin(mapping.unmap + known.plain, events)
        try:
            event = original(self, queue, events)
        except BaseException as error:
            recorder.raised(number, error)
            raise
        mapping.close()
        recorder.enqueued(number, known, event)
        return event

    return release
