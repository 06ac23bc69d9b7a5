"""Checks that every command makes: no option is repeated, and no input is overwritten."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from wavecast.traces.base.errors import InputError
from wavecast.traces.base.files import guarding


class CheckedCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a single-valued option given twice. Click would silently keep the last value."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and _takes_one_value(option):
                raise InputError(
                    f"{option.opts[0]} is given {times} times, but `{self.name}` takes it once"
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with guarding(ctx.params.get("out")):
            return super().invoke(ctx)


def _takes_one_value(option: TyperOption) -> bool:
    return not (option.multiple or option.is_flag)
