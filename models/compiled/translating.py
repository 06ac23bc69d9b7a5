"""From Python to LLVM's code for a CPU, with only those of Numba's stages that it needs.

Numba's own pipeline also serves closures, generators and reference counts, and makes a
dispatcher and machine code for every function. That takes several times as long.
"""

import inspect
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from numba import typeof, types
from numba.core import callconv, funcdesc, ir, ssa, typed_passes, typing
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.bytecode import ByteCode, FunctionIdentity
from numba.core.compiler import Flags, StateDict
from numba.core.interpreter import Interpreter
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.rewrites import rewrite_registry
from numba.core.targetconfig import ConfigStack
from numba.extending import models, register_model

from wavecast.models.compiled.functions import Compiled
from wavecast.models.compiled.linking import Unit
from wavecast.models.compiled.vectors import SETS


class Translation(NamedTuple):
    description: Any
    unit: Unit


class _Helper(types.Callable, types.Opaque):  # type: ignore[misc]
    """The type of a `compiled` function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.parameters = function, inspect.signature(function)
        super().__init__(function.__qualname__)

    @property
    def key(self) -> Any:
        return self.function

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        bound = self.parameters.bind(*arguments, **keywords)
        bound.apply_defaults()
        kinds = tuple(map(_general, bound.args))
        result = translated(self.function, kinds).description.restype
        return typing.signature(result, *kinds).replace(pysig=self.parameters)

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, signature: Any) -> Any:
        return self.function


def _general(kind: Any) -> Any:
    """Return a parameter's type, from an argument's or from its default value.

    Numba computes with an int32 in 64 bits anyway, so it needs no translation of its own.
    """
    kind = types.unliteral(kind) if isinstance(kind, types.Type) else typeof(kind)
    return types.int64 if kind == types.int32 else kind


class _Builtin(types.Function):  # type: ignore[misc]
    """One of Numba's functions or operators. It tries its templates once for each signature."""

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        known = self.__dict__.setdefault("known", {})
        if (key := (*arguments, *dict(keywords).items())) not in known:
            known[key] = super().get_call_type(cpu_target.typing_context, arguments, keywords)
        return known[key]


register_model(_Helper)(models.OpaqueModel)
register_model(_Builtin)(models.OpaqueModel)
_helper, _builtin = cache(_Helper), cache(_Builtin)


class _Typing(typing.Context):  # type: ignore[misc]
    def resolve_value_type(self, value: Any) -> Any:
        if isinstance(value, Compiled):
            return _helper(value.func)
        return _remembering(super().resolve_value_type(value))

    def _resolve_user_function_type(self, function: Any, *arguments: Any) -> Any:
        known = _remembering(self._lookup_global(function))
        return super()._resolve_user_function_type(known or function, *arguments)


def _remembering(kind: Any) -> Any:
    return _builtin(kind.templates) if type(kind) is types.Function else kind


class _Interpreter(Interpreter):  # type: ignore[misc]
    def post_process(self, peepholes: Any, code: Any) -> Any:
        """The peepholes are for lists, dictionaries and `with`."""
        return code


class _Lower(Lower):  # type: ignore[misc]
    def _find_singly_assigned_variable(self) -> None:
        """Such a variable needs no place in memory."""
        blocks = self.blocks.values()
        counts = Counter(each.target.name for b in blocks for each in b.find_insts(ir.Assign))
        self._singly_assigned_vars = {name for name, count in counts.items() if count == 1}
        self._blk_local_varmap: dict[str, Any] = {}

    def pre_lower(self) -> None:
        super().pre_lower()
        # An unsigned index needs no test for a negative value: a fifth of the engine's time.
        calls = self.fndesc.calltypes
        for node, call in list(calls.items()):
            is_access = isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem"
            if is_access and isinstance(call.args[0], types.Array):
                del calls[node]
                calls[node] = call.replace(args=(call.args[0], types.uintp, *call.args[2:]))

    def extract_function_arguments(self) -> Any:
        # So that the sets of lanes can stay in registers.
        self.function.args[-1].add_attribute("noalias")
        return super().extract_function_arguments()

    def lower_block(self, block: Any) -> None:
        """Numba takes the blocks by their labels. `post_lower` puts definitions before uses."""

    def post_lower(self) -> None:
        for label in compute_cfg_from_blocks(self.func_ir.blocks).topo_order():
            self.builder.position_at_end(self.blkmap[label])
            super().lower_block(self.blocks[label])

    def _lower_call_normal(self, callee: Any, call: Any, signature: Any) -> Any:
        if not isinstance(callee, _Helper):
            return super()._lower_call_normal(callee, call, signature)
        description, unit = translated(callee.function, signature.args)
        self.library.add_linking_library(unit)
        values = self.fold_call_args(callee, signature, call.args, call.vararg, call.kws)
        signature = signature.replace(args=description.argtypes)
        values = [*values, self.function.args[-1]]
        return self.context.call_internal(self.builder, description, signature, values)


@cache
def _context() -> Any:
    cpu = cpu_target.target_context
    return cpu.subtarget(
        typing_context=_Typing(),
        enable_nrt=False,
        error_model=callconv.create_error_model("numpy", cpu),
    )


def translated_entry(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Translation:
    """Translate *function* for arguments of these types, and all that it calls."""
    _context().refresh()
    flags = Flags()
    flags.nrt, flags.forceinline, flags.error_model = False, True, "numpy"
    with ConfigStack().enter(flags):
        return translated(function, kinds)


@cache
def translated(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Translation:
    context, code = _context(), _in_ssa_form(function)
    typed = typed_passes.type_inference_stage(context.typing_context, context, code, kinds, None)
    code = typed_passes.PreLowerStripPhis()._strip_phi_nodes(code)
    description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
        code, typed.typemap, typed.return_type, typed.calltypes, _symbol, True, False, ()
    )
    description.args, description.argtypes = (*description.args, "sets"), (*kinds, SETS)
    unit = Unit(description.mangled_name)
    with context.push_code_library(unit):
        _Lower(context, unit, description, code).lower()
    return Translation(description, unit)


def _in_ssa_form(function: Callable[..., Any]) -> Any:
    identity = FunctionIdentity.from_function(function)
    state = StateDict(typemap=None, calltypes=None)
    state.func_ir = _Interpreter(identity).interpret(ByteCode(identity))
    rewrite_registry.apply("before-inference", state)
    return ssa.reconstruct_ssa(state.func_ir)


def _symbol(name: str, kinds: Any, abi_tags: Any, uid: int) -> str:
    return f"{name}.{uid}"
