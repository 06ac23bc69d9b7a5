"""Optimising an entry point and all its helpers as one LLVM module.

Numba optimises every function with all that it calls, and makes machine code for it. That does
the work on a helper again at each level above it, although only entry points are ever run.
"""

from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

from wavecast.models.compiled.loading import SYMBOL, target_machine


class Unit:
    """One function's code, not linked with its callees. To Numba it is a code library."""

    def __init__(self, symbol: str) -> None:
        self.symbol = symbol
        self.callees: dict[Any, None] = {}

    def create_ir_module(self, name: str) -> Any:
        module = ir.Module(name)
        module.triple = target_machine().triple
        module.data_layout = str(target_machine().target_data)
        return module

    def add_ir_module(self, module: Any) -> None:
        self._module = llvm.parse_assembly(str(module))
        self._module.verify()
        function = self._module.get_function(self.symbol)
        function.linkage = "linkonce_odr"
        # Once here, or once for each place where it is inlined.
        builder = _pass_builder(vectorises=False)
        builder.getFunctionPassManager().run(function, builder)

    def add_linking_library(self, callee: Any) -> None:
        self.callees[callee] = None

    def _get_module_for_linking(self) -> Any:
        return self._module


def object_file(entry: Unit, vectorises: bool) -> bytes:
    module = entry._get_module_for_linking().clone()
    function = module.get_function(entry.symbol)
    function.name, function.linkage = SYMBOL, "external"
    # The linker drops what nothing calls yet, so callers come before their callees.
    for callee in reversed(_callees_first(entry, {})):
        module.link_in(callee._get_module_for_linking(), preserve=True)
    builder = _pass_builder(vectorises)
    builder.getModulePassManager().run(module, builder)
    if any(each.name.startswith("numba.dynamic.globals") for each in module.global_variables):
        raise NotImplementedError("compiled code is kept on disk, so it may hold no address")
    return bytes(target_machine().emit_object(module))


def _callees_first(unit: Unit, visited: dict[Any, None]) -> dict[Any, None]:
    for callee in unit.callees:
        if callee not in visited:
            if isinstance(callee, Unit):
                _callees_first(callee, visited)
            visited[callee] = None
    return visited


def _pass_builder(vectorises: bool) -> Any:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    # The engine's loops run a few times, so unrolling or vectorising them only costs.
    options.loop_unrolling = options.loop_interleaving = options.loop_vectorization = vectorises
    return llvm.create_pass_builder(target_machine(), options)
