"""Replacing the intrinsics that LLVM's optimiser makes and Oclgrind's interpreter lacks."""

import ctypes
import re
from ctypes import byref, c_size_t, c_void_p
from typing import Any

from wavecast.traces.base.errors import InputError

_HINT = re.compile(r"^ .*call void @llvm\.(assume|experimental\.noalias\.scope\.decl)\(.*\n", re.M)
_BUILT_INS = {
    "abs": "abs",
    "ctlz": "clz",
    "ctpop": "popcount",
    "sadd.sat": "add_sat",
    "ssub.sat": "sub_sat",
    "uadd.sat": "add_sat",
    "usub.sat": "sub_sat",
}
_INTRINSIC = re.compile(rf"@llvm\.({'|'.join(_BUILT_INS)})\.(?:v(\d+))?i(8|16|32|64)\b")
_SIGNED = {"8": "c", "16": "s", "32": "i", "64": "l"}
_UNSIGNED = {"8": "h", "16": "t", "32": "j", "64": "m"}
_FUNNEL_SHIFT = re.compile(r"^declare (.+) @llvm\.fsh([lr])\.((?:v(\d+))?i(\d+))\(.*$", re.M)


def interpretable(llvm: ctypes.CDLL, bitcode: bytes) -> bytes:
    """Return *bitcode* without such intrinsics. *llvm* has the C interface of Oclgrind's LLVM."""

    def call(name: str, *arguments: Any) -> c_void_p:
        function = llvm[name]
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def parse(data: bytes) -> c_void_p:
        buffer = call("LLVMCreateMemoryBufferWithMemoryRangeCopy", data, c_size_t(len(data)), b"")
        module, message = c_void_p(), ctypes.c_char_p()
        context = call("LLVMContextCreate")
        if llvm.LLVMParseIRInContext(context, buffer, byref(module), byref(message)):
            raise InputError(f"Oclgrind's LLVM cannot read its code: {message.value!r}")
        return module

    text = ctypes.string_at(call("LLVMPrintModuleToString", parse(bitcode))).decode("latin-1")
    if (changed := replace_intrinsics(text)) == text:
        return bitcode
    written = call("LLVMWriteBitcodeToMemoryBuffer", parse(changed.encode("latin-1")))
    size = call("LLVMGetBufferSize", written).value or 0
    return ctypes.string_at(call("LLVMGetBufferStart", written), size)


def replace_intrinsics(code: str) -> str:
    code = _INTRINSIC.sub(_built_in, _HINT.sub("", code))
    code = code.replace(" immarg", "")  # Only an intrinsic may have this attribute.
    return _FUNNEL_SHIFT.sub(_funnel_shift, code).replace("@llvm.fsh", "@wavecast.fsh")


def _built_in(match: re.Match[str]) -> str:
    """Return the mangled name of OpenCL's function. The suffix avoids a clash with the real one."""
    intrinsic, width, bits = match.groups()
    name = _BUILT_INS[intrinsic]
    letter = (_SIGNED if intrinsic[0] in "as" else _UNSIGNED)[bits]
    return f"@_Z{len(name)}{name}{f'Dv{width}_' if width else ''}{letter}.llvm"


def _funnel_shift(match: re.Match[str]) -> str:
    """Return a definition of the shift of two joined words, which rotations become."""
    kind, direction, suffix, width, bits = match.groups()

    def constant(number: int) -> str:
        return f"<{', '.join([f'i{bits} {number}'] * int(width))}>" if width else str(number)

    kept, other = ("%high", "%low") if direction == "l" else ("%low", "%high")
    shift, back = ("shl", "lshr") if direction == "l" else ("lshr", "shl")
    # Shifting back in two steps makes a shift by 0 drop the other word.
    return f"""define {kind} @llvm.fsh{direction}.{suffix}({kind} %high, {kind} %low, {kind} %n) {{
  %funnel.by = and {kind} %n, {constant(int(bits) - 1)}
  %funnel.rest = xor {kind} %funnel.by, {constant(int(bits) - 1)}
  %funnel.kept = {shift} {kind} {kept}, %funnel.by
  %funnel.once = {back} {kind} {other}, {constant(1)}
  %funnel.other = {back} {kind} %funnel.once, %funnel.rest
  %joined = or {kind} %funnel.kept, %funnel.other
  ret {kind} %joined
}}"""
