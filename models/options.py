"""The options of a prediction, for every function, command and study that makes one."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, SkipValidation

from wavecast.models.hardware.machine import Machine
from wavecast.traces.base.documents import Place, Settings
from wavecast.traces.base.files import PathLike

Function = TypeVar("Function", bound=Callable[..., Any])


class TraceOptions(Settings):
    """How to take a trace. A study has these keys too, so a new option belongs here."""

    # Whatever loads a device, a file or a mapping checks it, and can name the place of a fault.
    recorded_on: SkipValidation[Machine | PathLike | None] = None
    """The device on which durations hold, for traces that name none."""
    annotations: SkipValidation[Mapping[str, Any] | PathLike | None] = None
    """The kernels' work and registers, as a file or a mapping."""
    kernels: SkipValidation[PathLike | None] = None
    """A folder of kernel sources, from which the kernels' work and registers are described."""
    window: str | None = None
    """The part of each trace to predict: `commands`, `kernels`, `FIRST:LAST` ids or a region."""
    rescale_cpu: bool = False
    """Rescale durations from a CPU to a GPU, although the kernels' work is unknown."""
    host_time: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """The factor on the host's own time; 0 gives the device's side alone. By default it is 1."""

    @staticmethod
    def among(settings: Mapping[str, Any]) -> "TraceOptions":
        """Return the options among *settings*, such as a study's."""
        return TraceOptions(**{k: v for k, v in settings.items() if k in TraceOptions.model_fields})

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class PredictionOptions(TraceOptions):
    """The keywords of `predict`. A study gives its edits as parameters instead."""

    edits: SkipValidation[Mapping[str, Any] | None] = None
    """Changes to the program."""

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Check a function's `**options`. An unknown keyword is a TypeError, as in any call."""
        for key in keywords.keys() - cls.model_fields.keys():
            raise TypeError(f"got an unexpected keyword argument {key!r}")
        return Place("options").check(cls, keywords)


def lists_options(function: Function) -> Function:
    """Show the function's `**options` as the keywords that they are, in `help` and the manual."""
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for name, field in PredictionOptions.model_fields.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
    return function
