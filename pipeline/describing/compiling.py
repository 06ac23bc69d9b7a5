"""Compiling kernels with LLVM's AMDGPU back end, for their registers, LDS and arguments."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from wavecast.describing.cache import cached
from wavecast.describing.tools import TARGET, Compiler, find_compiler, run_tool
from wavecast.interpreter import BUILTINS
from wavecast.models.engine.occupancy import VCC_REGISTERS
from wavecast.models.hardware.settings import PROCESSORS
from wavecast.traces.base.errors import CompileError, InputError, quote
from wavecast.traces.base.files import note_input
from wavecast.traces.capture.launches import Unit

# AMD's compiler inlines every function, and emits those declared `inline`.
FLAGS = (*TARGET, "-O3", "-S", "-mllvm", "-amdgpu-function-calls=false", "-fno-discard-value-names")
BACK_END = ("-Xclang", "-disable-llvm-passes")
LAST_PASS = "amdgpu-annotate-uniform"
"""After this pass, LLVM's code has the blocks and the memory accesses of the assembly."""
SOURCE_FLAGS = ("-emit-llvm", "-cl-kernel-arg-info", "-fgnu89-inline", "-ferror-limit=5")
WHOLE_HEADER = ("-include", "opencl-c.h")
"""Slower than clang's own table of built-in functions, which lacks AMD's extensions."""
BUILTIN_FLAGS = (
    *TARGET,
    "-c",
    "-emit-llvm",
    "-cl-std=CL2.0",
    "-O2",
    "-w",
    *BACK_END,
    *WHOLE_HEADER,
)
SPACES = {"0": "private", "1": "global", "2": "constant", "3": "local", "4": "generic"}

# Options may come from a trace, and clang has some that write files or load plug-ins.
_BUILD_OPTION = re.compile(r"-[DUI][^@\0][^\0]*|-cl-[\w=.-]+|-W[\w=+-]+|-O[0-3s]?|-w")
_WITHOUT_EFFECT = re.compile(r"-cl-(nv|intel)-.*|-f(no-)?bin-\w+|-save-temps.*|-g|-legacy")
# The standard's options that change the code, and that clang knows.
_CHANGES_CODE = re.compile(
    r"-[DUI][^@\0][^\0]*|-O[0-3s]?|-cl-std=CL[123]\.[012]|-cl-(opt-disable|mad-enable"
    r"|single-precision-constant|denorms-are-zero|no-signed-zeros|unsafe-math-optimizations"
    r"|finite-math-only|fast-relaxed-math|fp32-correctly-rounded-divide-sqrt)"
)
_KERNEL = re.compile(r'^define [^@\n]*amdgpu_kernel [^@\n]*@"?([^"(]+)"?\((.*)$', re.MULTILINE)
_LABEL = re.compile(r'^"?([^\s;].*?)"?:', re.MULTILINE)
_KERNEL_INFO = re.compile(r"; Kernel info:(.*?)(?:; WaveLimiterHint|\Z)", re.DOTALL)
_FUNCTION = re.compile(rb"^(define [^\n]*\n)(.*?^\})", re.MULTILINE | re.DOTALL)
_UNDEFINED = re.compile(rb"^declare [^@\n]*@(_Z|__translate_sampler)", re.MULTILINE)
_NOT_INLINED = re.compile(rb"^(attributes #.*?) noinline\b(.*?)(?: optnone\b|$)", re.MULTILINE)
_COUNTS = {
    "vgprs": "(?:Total)?NumVgprs",  # The total has the accumulation registers that share the file.
    "sgprs": "(?:Total)?NumSgprs",
    "lds_bytes": "LDSByteSize",
    "scratch_bytes": "ScratchSize",
    "code_bytes": "codeLenInByte",
    "llvm_waves_per_simd": "Occupancy",
}


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    """As the source names it."""
    base_type: str
    """Without typedefs, such as `float4` or `double*`. An enumeration is `int`."""
    space: str
    """`global` (images too), `constant`, `local`, or `private` for a value."""
    is_pointer: bool
    """Whether it takes a buffer or an image. A `local` pointer takes only a size."""
    read_only: bool
    """Whether it takes a buffer or image that is declared, or proved, never to be written."""


@dataclass(frozen=True)
class Resources:
    vgprs: int
    sgprs: int
    """As in a trace: without the two VCC registers."""
    lds_bytes: int
    """Static LDS per work-group, without the memory passed to `local` arguments."""
    scratch_bytes: int
    """Per work-item."""
    code_bytes: int
    llvm_waves_per_simd: int
    arguments: tuple[Argument, ...]
    required_group_size: tuple[int, ...] | None
    """The three numbers of `reqd_work_group_size`."""
    missing_functions: tuple[str, ...]
    """Functions that it calls and libclc lacks. If there are any, the counts are a guess."""


@dataclass(frozen=True)
class Compiled:
    """A program, for one chip."""

    code: str
    """LLVM's code, optimised and with the built-in functions inlined."""
    assembly: str
    flags: tuple[str, ...]

    @cached_property
    def kernels(self) -> dict[str, Resources]:
        return dict(_kernels(self.code, self.assembly))

    @cached_property
    def late_code(self) -> str:
        """LLVM's code just before instructions are selected, which is what a sample runs."""
        compiler = find_compiler()
        key = [self.flags, LAST_PASS]
        return str(
            cached(lambda: _late_code(self, compiler), self.code, (), compiler.identity, key)
        )


def compile_kernels(
    source: str, options: Sequence[str], chip: str, name: str = "<source>"
) -> dict[str, Resources]:
    """Return each kernel's needs on LLVM's processor *chip*. Messages call the source *name*."""
    return compile_program(source, options, chip, name).kernels


def compile_program(
    source: str,
    options: Sequence[str],
    chip: str,
    name: str = "<source>",
    linked: Sequence[Unit] = (),
    tuning: Sequence[str] = (),
) -> Compiled:
    """Compile a source and link it with others. *tuning* holds further flags for clang."""
    if chip not in PROCESSORS:
        raise InputError(f"cannot compile for {quote(chip)}; expected {', '.join(PROCESSORS)}")
    given = [(source, build_options(options)), *((u.source, options_of(u)) for u in linked)]
    units = [(text, [*words, "-I.", *pyopencl_headers()]) for text, words in given]
    build = [word for _, words in units for word in words]
    compiler = find_compiler()
    flags = [*FLAGS, f"-mcpu={compiler.processor_for(chip)}", *tuning]
    if "-cl-opt-disable" in build:
        flags.append("-O0")  # clang lets an explicit -O3 win over it
    flags += compiler.version_flags
    code, assembly = cached(
        lambda: _compile(units, name, compiler, flags),
        "\0".join(text for text, _ in units),
        build,
        compiler.identity,
        [flags, SOURCE_FLAGS, [path.read_text("utf-8") for path in sorted(BUILTINS.iterdir())]],
    )
    return Compiled(code, assembly, tuple(flags))


def split_options(text: str) -> list[str]:
    """Return the words of a string of build options, as `clBuildProgram` takes it."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"build options {quote(text)}: {str(error).lower()}") from None


def build_options(options: Sequence[str]) -> list[str]:
    """Return OpenCL's build options with each value joined to its flag, and refuse others."""
    kept = []
    for option in _joined(options):
        if _WITHOUT_EFFECT.fullmatch(option):
            continue
        if not _BUILD_OPTION.fullmatch(option):
            raise InputError(
                f"{quote(option)} is not an OpenCL build option; "
                "expected -D NAME, -U NAME, -I FOLDER, -cl-..., -O..., -W... or -w"
            )
        kept.append(option)
    return kept


def options_of(unit: Unit) -> list[str]:
    """Return a recorded program's build options, with absolute include paths.

    Its driver accepted them all, so those that are the driver's own are left out, not refused.
    """
    given = [*filter(_CHANGES_CODE.fullmatch, _joined(split_options(unit.options))), "-I."]
    folder = Path(unit.folder).absolute()
    return [f"-I{folder / word[2:]}" if word.startswith("-I") else word for word in given]


def _joined(options: Sequence[str]) -> Iterator[str]:
    words = iter(options)
    for word in words:
        yield word + next(words, "") if word in ("-D", "-U", "-I") else word


def pyopencl_headers() -> list[str]:
    spec = find_spec("pyopencl")
    return [f"-I{Path(spec.origin).parent / 'cl'}"] if spec and spec.origin else []


def _compile(
    units: Sequence[tuple[str, list[str]]], name: str, compiler: Compiler, flags: list[str]
) -> list[str]:
    """Return the optimised LLVM code and the assembly of *units*: sources with their options."""
    with TemporaryDirectory() as folder:
        text, code, assembly, headers = (
            Path(folder, f"program.{kind}") for kind in ("cl", "ll", "s", "headers")
        )

        def clang(*arguments: str | Path) -> None:
            if (result := run_tool([compiler.clang.path, *arguments])).returncode:
                message = result.stderr.replace(str(text), name).strip()
                raise CompileError(f"{name} does not compile:\n{message}")

        headers.touch()
        # List the headers that clang reads, so that no output of this command overwrites one.
        front = [*SOURCE_FLAGS, "-Xclang", "-header-include-file", "-Xclang", str(headers)]
        if any(re.search(r"\bamd_\w+\s*\(", source) for source, _ in units):
            front += WHOLE_HEADER
        links: list[str] = []
        for number, (source, build) in enumerate(units[1:]):
            text.write_text(source, "utf-8", errors="replace")
            part = f"{folder}/{number}.bc"
            clang(*(flag for flag in flags if flag != "-S"), "-c", *front, *build, text, "-o", part)
            links += ["-Xclang", "-mlink-bitcode-file", "-Xclang", part]
        source, build = units[0]
        text.write_text(source, "utf-8", errors="replace")
        clang(*flags, *front, *links, *compiler.link_flags, *build, text, "-o", code)
        if _UNDEFINED.search(code.read_bytes()):
            # Few programs call a function that libclc lacks, so only those pay for compiling ours.
            for builtins in ("all.cl", "totals.ll"):
                clang(*BUILTIN_FLAGS, BUILTINS / builtins, "-o", part := f"{folder}/{builtins}.bc")
                links += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", part]
            clang(*flags, *front, *links, *compiler.link_flags, *build, text, "-o", code)
        # The back end inlines all that is not marked otherwise, as -cl-opt-disable marks it.
        inlined = _NOT_INLINED.sub(rb"\1\2", code.read_bytes())
        code.write_bytes(_FUNCTION.sub(_with_names, inlined))
        clang(*flags, *BACK_END, code, "-o", assembly)
        for header in headers.read_bytes().splitlines():
            note_input(os.fsdecode(header))
        return [path.read_text("utf-8", errors="replace") for path in (code, assembly)]


def _with_names(function: re.Match[bytes]) -> bytes:
    """Name a function's numbered blocks, such as libclc's, so that the assembly names them too."""
    head, body = function.groups()
    if not re.match(rb"\S+:", body):
        body = b"%d:\n" % len(re.findall(rb"%\d+\b", head)) + body
    return re.sub(rb"(?m)(%|^)(\d+)\b", rb"\1_\2", head + body)


def _late_code(program: Compiled, compiler: Compiler) -> str:
    with TemporaryDirectory() as folder:
        (code := Path(folder, "program.ll")).write_text(program.code, "utf-8")
        stop = ("-mllvm", f"-stop-after={LAST_PASS}")
        result = run_tool([compiler.clang.path, *program.flags, *BACK_END, *stop, code, "-o", "-"])
    if result.returncode:
        raise CompileError(f"{compiler.clang.version} fails:\n{result.stderr.strip()}")
    # The code is the first of several YAML documents, as an indented block.
    return re.sub(r"(?m)^  ", "", result.stdout.removeprefix("--- |\n").partition("\n...\n")[0])


def _kernels(code: str, assembly: str) -> Iterator[tuple[str, Resources]]:
    nodes = dict(re.findall(r"^!(\d+) = !\{(.*)\}$", code, re.MULTILINE))
    declared = set(re.findall(r"^declare [^@\n]*@(?!llvm\.)([\w.]+)", code, re.MULTILINE))
    labels = {label[1]: label.end() for label in reversed([*_LABEL.finditer(assembly)])}
    for match in _KERNEL.finditer(code):
        name = re.sub(rb"\\(\w\w)", lambda byte: bytes([int(byte[1], 16)]), match[1].encode())
        facts = {
            key: [text or number for text, number in re.findall(r'!"(.*?)"|i32 (\d+)', nodes[node])]
            for key, node in re.findall(r"!((?:kernel_arg|reqd)_\w+) !(\d+)", match[2])
        }
        body = code[match.end() : code.index("\n}", match.end())]
        yield (
            name.decode(),
            Resources(
                **_counts(name.decode(), assembly, labels.get(name.decode(), 0)),
                arguments=tuple(_arguments(match[2], facts)),
                required_group_size=tuple(map(int, facts.get("reqd_work_group_size", ()))) or None,
                missing_functions=tuple(sorted(declared & set(re.findall(r"@([\w.]+)", body)))),
            ),
        )


def _counts(kernel: str, assembly: str, start: int) -> dict[str, int]:
    comments = info[1] if (info := _KERNEL_INFO.search(assembly, start)) else ""
    counts = {}
    for key, label in _COUNTS.items():
        if not (found := re.findall(rf"^; {label}(?::| =) (\d+)", comments, re.MULTILINE)):
            raise InputError(
                f"{find_compiler().clang.version} gives no {key} for the kernel {kernel}"
            )
        counts[key] = max(map(int, found))
    return {**counts, "sgprs": max(counts["sgprs"] - VCC_REGISTERS, 0)}


def _arguments(signature: str, facts: dict[str, list[str]]) -> Iterator[Argument]:
    # Each parameter ends with its value's name; a struct's type also starts with `%`.
    parameters = re.findall(r"(.*?) %[\w.]+(?:, |\) (?=local_unnamed_addr|#))", signature)
    for index, name in enumerate(facts.get("kernel_arg_name", ())):
        space = SPACES[facts["kernel_arg_addr_space"][index]]
        is_pointer = space in ("global", "constant")
        read_only = (
            "const" in facts["kernel_arg_type_qual"][index]
            or facts["kernel_arg_access_qual"][index] == "read_only"
            or (
                facts["kernel_arg_access_qual"][index] == "none"
                and re.search(r"\bread(only|none)\b", parameters[index]) is not None
            )
        )
        type_name = facts["kernel_arg_type"][index]
        base_type = _base_type(facts["kernel_arg_base_type"][index], parameters[index])
        yield Argument(name, type_name, base_type, space, is_pointer, is_pointer and read_only)


def _base_type(named: str, parameter: str) -> str:
    # Clang gives an enumeration's own name, so only the parameter shows that it is an integer.
    if parameter.split()[0] == "i32" and named not in ("uint", "sampler_t"):
        return "int"
    return re.sub(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)", r"\1", named)
