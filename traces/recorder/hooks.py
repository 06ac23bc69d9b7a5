"""The wrappers that replace pyopencl's functions and methods during a recording.

Each calls the original with the program's own arguments and returns its result, so another layer
of `Patches` can observe builds, arguments and launches above or below this one.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter_ns
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.characterize
from pyopencl import _cl

from wavecast.traces.base.errors import InputError
from wavecast.traces.recorder.allocations import svm_pointer, watch_allocations
from wavecast.traces.recorder.commands import command_hook, unmap_hook
from wavecast.traces.recorder.drops import OpenQueue
from wavecast.traces.recorder.enqueues import Enqueues
from wavecast.traces.recorder.objects import NO_BUFFER, TAG, UNKNOWN_BUFFER, RecordedKernel
from wavecast.traces.recorder.patches import Function, Patches
from wavecast.traces.recorder.recorder import PROFILING, Recorder
from wavecast.traces.recorder.threads import watch_threads
from wavecast.traces.recorder.writer import Write

_STATUS = cl.event_info.COMMAND_EXECUTION_STATUS
_MEMORY, _LOCAL, _SHARED = cl.MemoryObjectHolder, cl.LocalMemory, getattr(cl, "SVMPointer", ())
# The common types of argument, which skip the slower `isinstance`.
_BUFFER, _NUMBERS = cl.Buffer, frozenset(np.sctypeDict.values())

_in_use = threading.Lock()


@contextmanager
def intercepting(write: Write) -> Iterator[Recorder]:
    """Journal every pyopencl call through *write*, then leave pyopencl as it was."""
    if not _in_use.acquire(blocking=False):
        raise InputError("a recording is already running, and there can be only one at a time")
    with Patches() as patches:
        patches.callback(_in_use.release)
        recorder, process = Recorder(write), os.getpid()
        # A forked process has no watcher thread, and may have a copy of a held lock.
        patches.callback(lambda: recorder.close() if os.getpid() == process else None)
        _install(patches, recorder)
        yield recorder


def _install(patches: Patches, recorder: Recorder) -> None:
    def method(owner: type, name: str, hook: Function, *details: Any) -> None:
        patches.attribute(owner, name, partial(hook, recorder, *details))

    commands = Enqueues(recorder).by_function().items()
    functions = {name: partial(command_hook, recorder, describe) for name, describe in commands}
    patches.functions(_cl, {**functions, "wait_for_events": partial(_wait_for_events, recorder)})
    watch_threads(patches, recorder.thread)
    watch_allocations(patches, recorder)
    patches.constructor(cl.CommandQueue, partial(_new_queue, recorder))
    patches.constructor(cl.Buffer, partial(_new_buffer, recorder))
    patches.constructor(cl.Image, partial(_new_buffer, recorder))
    patches.constructor(cl.UserEvent, partial(_new_user_event, recorder))
    method(cl.CommandQueue, "flush", _flush)
    method(cl.CommandQueue, "finish", _finish)
    method(cl.Event, "wait", _wait)
    method(cl.Event, "get_info", _event_info)
    method(cl.Event, "set_callback", _set_callback)
    method(cl.UserEvent, "set_status", _set_status)
    method(cl.MemoryMap, "release", unmap_hook)
    method(cl.MemoryObject, "release", _release)
    method(cl.Kernel, "set_arg", _set_argument)
    method(cl.Kernel, "_set_arg_multi", _set_arguments)
    method(cl.Program, "build", _build, b'"clBuildProgram"')
    method(cl.Program, "compile", _build, b'"clCompileProgram"')
    method(cl.CommandQueue, "get_info", _queue_info)
    # These properties hold on to the original `get_info`.
    patches.attribute(cl.Event, "command_execution_status", partial(_info_property, _STATUS))
    properties = cl.command_queue_info.PROPERTIES
    patches.attribute(cl.CommandQueue, "properties", partial(_info_property, properties))
    # Qualifiers need this option, and a build from source instead of pyopencl's cached binary.
    patches.attribute(cl, "_DEFAULT_BUILD_OPTIONS", lambda given: [*given, "-cl-kernel-arg-info"])
    patches.attribute(pyopencl.characterize, "has_src_build_cache", lambda _: lambda device: True)


def _info_property(key: int, _: property) -> property:
    return property(lambda self: self.get_info(key))


def _journaled(recorder: Recorder, number: int, call: Callable[[], Any]) -> Any:
    try:
        result = call()
    except BaseException as error:
        recorder.raised(number, error)
        raise
    recorder.end(number)
    return result


def _new_queue(recorder: Recorder, original: Function) -> Function:
    def create(self: Any, context: Any, device: Any = None, properties: Any = 0) -> None:
        start_ns, profiled = perf_counter_ns(), _with_profiling(properties)
        original(self, context, device, profiled)
        queue = recorder.add_queue(self, profiled is not properties, start_ns)
        vars(self)[f"{TAG}_open"] = OpenQueue(recorder, queue)

    return create


def _with_profiling(properties: Any) -> Any:
    """Return a bit field, or a list of keys and values, with profiling; itself if it has that."""
    if not isinstance(properties, list | tuple):
        flags = properties or 0
        return properties if flags & PROFILING else flags | PROFILING
    values = dict(zip(properties[::2], properties[1::2], strict=False))
    flags = values.get(cl.queue_properties.PROPERTIES, 0)
    values[cl.queue_properties.PROPERTIES] = flags | PROFILING
    return properties if flags & PROFILING else [item for pair in values.items() for item in pair]


def _queue_info(recorder: Recorder, original: Function) -> Function:
    def get_info(self: Any, key: int) -> Any:
        answer, known = original(self, key), recorder.queues.get(self.int_ptr)
        hidden = key == cl.command_queue_info.PROPERTIES and known and known.added_profiling
        return answer & ~PROFILING if hidden else answer

    return get_info


def _new_buffer(recorder: Recorder, original: Function) -> Function:
    def create(self: Any, *arguments: Any, **options: Any) -> None:
        start_ns = perf_counter_ns()
        original(self, *arguments, **options)
        recorder.add_buffer(self, start_ns)

    return create


def _release(recorder: Recorder, original: Function) -> Function:
    def release(self: Any) -> None:
        recorder.released(self)
        original(self)

    return release


def _new_user_event(recorder: Recorder, original: Function) -> Function:
    def create(self: Any, context: Any) -> None:
        number = recorder.begin(b'"clCreateUserEvent"')
        _journaled(recorder, number, partial(original, self, context))
        recorder.events[self.int_ptr] = (number, None)

    return create


def _set_status(recorder: Recorder, original: Function) -> Function:
    def set_status(self: Any, status: int) -> None:
        start_ns = perf_counter_ns()
        original(self, status)
        fields = b'"clSetUserEventStatus","event":%d' % recorder.event_number(self)
        # On a CPU device, the commands that this lets go may run before it returns.
        recorder.whole_call(fields, start_ns, start_ns)

    return set_status


def _set_callback(recorder: Recorder, original: Function) -> Function:
    def set_callback(self: Any, *arguments: Any, **options: Any) -> None:
        number = recorder.begin(b'"clSetEventCallback","event":%d' % recorder.event_number(self))
        _journaled(recorder, number, partial(original, self, *arguments, **options))

    return set_callback


def _build(recorder: Recorder, fields: bytes, original: Function) -> Function:
    def build(*arguments: Any, **options: Any) -> Any:
        call = partial(original, *arguments, **options)
        return _journaled(recorder, recorder.begin(fields), call)

    return build


def _flush(recorder: Recorder, original: Function) -> Function:
    def flush(self: Any) -> None:
        number = recorder.begin(b'"clFlush","queue":%d' % recorder.queue(self).number)
        _journaled(recorder, number, partial(original, self))

    return flush


def _finish(recorder: Recorder, original: Function) -> Function:
    def finish(self: Any) -> None:
        queue = recorder.queue(self)
        # Another thread may have numbered a command that it has yet to enqueue.
        last = queue.latest
        number = recorder.begin(b'"clFinish","queue":%d' % queue.number)
        try:
            original(self)
        except BaseException as error:
            recorder.raised(number, error)
            raise
        end_ns, queue.finished = perf_counter_ns(), last
        if last:
            recorder.thread.awaited = ([last], end_ns)
        recorder.timestamps.collect(queue, last)
        recorder.end(number, end_ns)

    return finish


def _await(recorder: Recorder, events: list[Any], original: Function, argument: Any) -> None:
    try:
        number = recorder.begin(b'"clWaitForEvents"', events, perf_counter_ns())
    except AttributeError:  # Something is no event, which pyopencl says in its own words.
        original(argument)
        return
    try:
        original(argument)
    except BaseException as error:
        recorder.raised(number, error)
        raise
    end_ns = perf_counter_ns()
    recorder.thread.awaited = ([*map(recorder.event_number, events)], end_ns)
    for event in events:
        recorder.completed(event)
        if type(event) is cl.NannyEvent and TAG in event.__dict__:
            event.__dict__[TAG].awaited = True
    recorder.end(number, end_ns)


def _wait(recorder: Recorder, original: Function) -> Function:
    return lambda self: _await(recorder, [self], original, self)


def _wait_for_events(recorder: Recorder, original: Function) -> Function:
    def wait_for_events(events: Any) -> None:
        listed = list(events)
        _await(recorder, listed, original, listed)

    return wait_for_events


def _event_info(recorder: Recorder, original: Function) -> Function:
    def get_info(self: Any, key: int) -> Any:
        start_ns = perf_counter_ns()
        answer = original(self, key)
        if key == _STATUS:
            recorder.polled(self, answer <= cl.command_execution_status.COMPLETE, start_ns)
        return answer

    return get_info


def _bind(recorder: Recorder, kernel: RecordedKernel, index: int, value: Any) -> None:
    kernel.forget_pointer(index)
    if isinstance(value, _MEMORY):
        kernel.buffers[index] = recorder.buffer(value)
    elif isinstance(value, _LOCAL):
        kernel.buffers[index], kernel.local_bytes[index] = NO_BUFFER, value.size
        kernel.last_launch = (None, b"")
    elif isinstance(value, _SHARED):
        kernel.buffers[index] = UNKNOWN_BUFFER
        kernel.svm_pointers[index] = svm_pointer(recorder, value)
        kernel.last_launch = (None, b"")
    else:
        kernel.buffers[index] = NO_BUFFER


def _set_argument(recorder: Recorder, original: Function) -> Function:
    def set_arg(self: Any, arg_index: int, arg: Any) -> None:
        original(self, arg_index, arg)
        since_ns = perf_counter_ns()
        _bind(recorder, recorder.kernel(self), arg_index, arg)
        recorder.spent(since_ns)

    return set_arg


def _set_arguments(recorder: Recorder, original: Function) -> Function:
    number_of = recorder.buffer

    def set_arg_multi(self: Any, indices_and_values: tuple[Any, ...]) -> None:
        original(self, indices_and_values)
        since_ns = perf_counter_ns()
        kernel, items = recorder.kernel(self), iter(indices_and_values)
        if not kernel.all_set:
            # This is part of setting every argument. Those that are not here are plain values.
            kernel.buffers, kernel.all_set = [NO_BUFFER] * kernel.count, True
        for index in items:
            value = next(items)
            if type(value) is _BUFFER and not kernel.svm_pointers:
                kernel.buffers[index] = number_of(value)
            elif type(value) not in _NUMBERS:
                _bind(recorder, kernel, index, value)
        recorder.spent(since_ns)

    return set_arg_multi
