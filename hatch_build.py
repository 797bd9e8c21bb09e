"""Compiles inner loops with Cython as a wheel is built. `python hatch_build.py` does it in place.

The modules that pyproject.toml lists are plain Python, and give the same results uncompiled.
Their type annotations become Cython's declarations here, so nothing is declared twice.
"""

import ast
import json
import os
import platform
import re
import shlex
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Iterator
from contextlib import chdir, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from zlib import crc32

ROOT = Path(__file__).parent.resolve()
SOURCE = ROOT / "streams"
PACKAGE = SOURCE / "doorstep"
COMPILED_FROM = PACKAGE / "compiled-from.json"  # doorstep/common/compiled.py reads it
# Builds that share this folder compile only the modules that differ.
BUILD = Path(os.environ.get("DOORSTEP_BUILD") or ROOT / "build").resolve()
BUILD /= f"compiled-{sys.implementation.cache_tag}"
SHARED = "doorstep._cython"  # Cython's own helpers, which every module would otherwise repeat
C_TYPES = {
    "int": "long long", "float": "double", "bool": "bint", "str": "str", "None": "void",
    "Uint8s": "const unsigned char[::1]", "Int32s": "const int[::1]",
    "Int64s": "const long long[::1]", "Float32s": "const float[::1]",
    "Float64s": "const double[::1]", "IntBuffer": "long long[::1]", "FloatBuffer": "double[::1]",
    "Uint32s": "const unsigned int[::1]",
}  # fmt: skip
DIRECTIVES = {
    "language_level": 3, "infer_types": True, "annotation_typing": False, "auto_pickle": False,
    "nonecheck": True, "binding": False, "initializedcheck": False,
}  # fmt: skip
# Made for every address and in no cycle, so the garbage collector is spared them.
SHORT_LIVED = {
    "Token", "Signature", "Part", "Reading", "Retrieved", "Name", "Choice", "Street", "Match",
    "Judgement", "Door",
}  # fmt: skip
KINDS = "doorstep.text.kinds"
TRUTH = "cython.cast(cython.bint, "
STRING_TESTS = {name for name in dir(str) if name.startswith("is") or name.endswith("swith")}
CLOSURES = (ast.Lambda, ast.GeneratorExp, ast.Yield, ast.YieldFrom, ast.FunctionDef)
TUNED = "/* tuned */\n"
# Changes to Cython's C. One that finds nothing to change costs only speed.
TUNING = {
    # It would find out which of two strings sorts first, just to tell whether they are equal.
    r"int __Pyx_PyObject_CompareStrStrBool(Eq|Ne)\(PyObject\* s1, PyObject\* s2\) \{": (
        r"\g<0> if (PyUnicode_GET_LENGTH(s1) != PyUnicode_GET_LENGTH(s2) || "
        r"""*(char*)PyUnicode_DATA(s1) != *(char*)PyUnicode_DATA(s2)) return *"\1" == 'N';"""
    ),
    # Each item of a list has its class checked, and nearly always is of that very class.
    r"likely\(__Pyx_TypeTest\((\w+), ([\w>-]+)\)\)": r"likely(Py_TYPE(\1) == \2) || \g<0>",
    # The code that raises errors is moved out of the way of the code that runs.
    r"(static void __Pyx_(AddTraceback|RaiseBufferIndexError)\([^{;]*);": r"\1 COLD;",
}


def _is_typed(node: ast.stmt) -> bool:
    """Whether Cython can give a class fixed fields, or call a function as C does."""
    if isinstance(node, ast.ClassDef):
        is_plain = all(ast.unparse(base).startswith("dict[") for base in node.bases)
        return is_plain and not node.decorator_list
    if not isinstance(node, ast.FunctionDef) or node.decorator_list or node.name.startswith("__"):
        return False
    inside = (each for statement in node.body for each in ast.walk(statement))
    is_plain = not (node.args.vararg or node.args.kwarg or node.args.kwonlyargs)
    return is_plain and not any(isinstance(each, CLOSURES) for each in inside)


def _path(module: str) -> Path:
    path = SOURCE.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _constants(module: str, nested: bool = False) -> dict[str, Any]:
    """The numbers that a module gives names in capitals, or imports under them."""
    found: dict[str, Any] = {}
    for node in ast.parse(_path(module).read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and not nested:
            found |= {name: number for name, number, _ in _imported_constants(node)}
        elif isinstance(node, ast.Assign):
            with suppress(NameError):  # It is no sum of constants.
                exec(ast.unparse(node), {"__builtins__": {"range": range}}, found)
    return {
        name: n
        for name, n in found.items()
        if name.rpartition(".")[2].isupper() and type(n) in (int, float)
    }


def _imported_constants(node: ast.ImportFrom) -> Iterator[tuple[str, Any, str]]:
    """Each one's name where it is imported, its value and its module."""
    if not _path(module := node.module or "").exists():
        return
    theirs = _constants(module, True)
    for each in node.names:
        if each.name in theirs:
            yield each.name, theirs[each.name], module
        if _path(inner := f"{module}.{each.name}").exists():
            yield from ((f"{each.name}.{k}", n, inner) for k, n in _constants(inner, True).items())


def _literal(number: float) -> str:
    """Cython takes an integer of over 31 bits for a Python object, so C is given it in pieces."""
    if isinstance(number, float) or number < 1 << 31:
        return f"({number!r})"
    return f"(cython.cast(cython.longlong, {_literal(number >> 30)}) << 30 | {number % (1 << 30)})"


def _span(node: ast.AST) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno - 1, node.col_offset), (node.end_lineno - 1, node.end_col_offset)


def _as_a_test_of_bits(call: ast.Call, constants: dict[str, Any]) -> str:
    """`token.has(KINDS)` written out. It is the commonest call, and C can't see into a module."""
    match call:
        case ast.Call(func=ast.Attribute(value=token, attr="has"), args=[kinds]):
            names = ast.unparse(kinds).split(" | ")
            if all(name.removeprefix("kinds.") in _constants(KINDS) for name in names):
                bits = " | ".join([_literal(constants[name]) for name in names])
                return f"{TRUTH}{ast.unparse(token)}.kinds & ({bits}) != 0)"
    return ""


def _counters(function: ast.FunctionDef) -> Iterator[str]:
    for node in ast.walk(function):
        match node:
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range"))):
                yield name


def _truth_values(tree: ast.AST) -> Iterator[ast.expr]:
    """Those that Cython would take for objects, with every number that is worked out from them."""
    # Only there may arrays be compared.
    is_mask = isinstance(tree, ast.Call | ast.Attribute | ast.Subscript)
    is_mask = is_mask or isinstance(getattr(tree, "op", None), ast.BitAnd | ast.BitOr)
    for node in ast.iter_child_nodes(tree):
        match node:
            case ast.JoinedStr():  # Python 3.11 misplaces what is inside.
                continue
            case ast.Call(func=ast.Attribute(attr=method)) if method in STRING_TESTS:
                yield node
            case ast.Compare() if not is_mask:
                yield node
        yield from _truth_values(node)


class Module:
    def __init__(self, name: str, modules: dict[str, "Module"]) -> None:
        self.name, self._modules = name, modules
        self._source = _path(name).read_bytes()
        self._tree = ast.parse(self._source)
        self.typed = {node.name: node for node in self._tree.body if _is_typed(node)}

    @cached_property
    def _imported(self) -> dict[str, "Module"]:
        """The compiled classes that it takes from other modules, and functions that it calls."""
        nodes = list(ast.walk(self._tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        passed = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
        return {
            each.name: other
            for node in nodes
            if isinstance(node, ast.ImportFrom) and (other := self._modules.get(node.module or ""))
            for each in node.names
            if each.name in other.typed
            if each.name not in passed or isinstance(other.typed[each.name], ast.ClassDef)
        }

    def inputs(self) -> set[Path]:
        """Its source, and those that it takes constants from."""
        imports = [node for node in self._tree.body if isinstance(node, ast.ImportFrom)]
        others = [module for node in imports for *_, module in _imported_constants(node)]
        return {*map(_path, [self.name, *others])}

    def _c_type(self, annotation: ast.expr | None) -> str:
        match annotation:
            case ast.Constant(value=str(text)):
                return self._c_type(ast.parse(text, mode="eval").body)
            case ast.Constant(value=None):
                return "void"
            case ast.Name(id=name):
                is_compiled = name in self.typed or name in self._imported
                return name if is_compiled else C_TYPES.get(name, "object")
            case ast.BinOp(left=left, right=ast.Constant(value=None)):
                kind = self._c_type(left)
                return "object" if kind in C_TYPES.values() and kind != "str" else kind
            case ast.Subscript(value=ast.Name(id="list" | "dict" as name), slice=inner):
                items = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                kinds = [self._c_type(item) for item in items]
                kinds = ["object" if k in C_TYPES.values() and k != "str" else k for k in kinds]
                return f"{name}[{', '.join(kinds)}]"
            case ast.Subscript(value=ast.Name(id="set" | "frozenset" | "tuple" as name)):
                return name
        return "object"

    def _signature(self, function: ast.FunctionDef) -> Iterator[str]:
        arguments = function.args.args
        required = len(arguments) - len(function.args.defaults)
        declared = [
            each.arg
            if each.arg == "self"
            else f"{self._c_type(each.annotation)} {each.arg}{'=*' * (at >= required)}"
            for at, each in enumerate(arguments)
        ]
        kinds = {
            node.target.id: self._c_type(node.annotation)
            for node in ast.walk(function)
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)
        }
        kinds = dict.fromkeys(_counters(function), "long long") | kinds
        if kinds := {name: kind for name, kind in kinds.items() if kind != "object"}:
            listed = ", ".join(f"{name}={kind}" for name, kind in kinds.items())
            yield f"@cython.locals({listed.replace('long long', 'cython.longlong')})"
        result = self._c_type(function.returns).replace("void", "object")
        # Each result that might stand for an error costs a check, and -1 is a common one.
        error = " except? 987654321" * (result in ("long long", "double"))
        yield f"cpdef {result} {function.name}({', '.join(declared)}){error}"

    def _fields(self, start: ast.FunctionDef) -> dict[str, str]:
        """What `__init__` sets, typed by its annotation, its argument or its literal."""
        arguments = {each.arg: self._c_type(each.annotation) for each in start.args.args}
        fields: dict[str, str] = {}

        def add(target: ast.expr, value: ast.expr | None) -> None:
            match target, value:
                case ast.Tuple(elts=targets), ast.Tuple(elts=values):
                    for pair in zip(targets, values, strict=True):
                        add(*pair)
                case ast.Attribute(value=ast.Name(id="self")), ast.Name(id=name):
                    fields.setdefault(target.attr, arguments.get(name, "object"))
                case ast.Attribute(value=ast.Name(id="self")), _:
                    kind = "object"
                    with suppress(ValueError):  # It is no literal.
                        kind = C_TYPES.get(type(ast.literal_eval(value)).__name__, kind)
                    fields.setdefault(target.attr, kind)

        for node in ast.walk(start):
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Attribute):
                fields[node.target.attr] = self._c_type(node.annotation)
            elif isinstance(node, ast.Assign):
                for target in node.targets:
                    add(target, node.value)
        return fields

    def declarations(self) -> str:
        lines = ["cimport cython"]
        lines += [f"from {each.name} cimport {name}" for name, each in self._imported.items()]
        for name, node in self.typed.items():
            if isinstance(node, ast.FunctionDef):
                lines += self._signature(node)
                continue
            lines += "@cython.final", f"cdef class {name}{'(dict)' * len(node.bases)}:"
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                    fields = self._fields(method).items()
                    lines += [f"    cdef public {kind} {field}" for field, kind in fields]
                elif _is_typed(method):
                    lines += [f"    {line}" for line in self._signature(method)]
        return "\n".join(lines) + "\n"

    def source(self) -> bytes:
        """With its constants as literals and its compiled imports left to C, line for line."""
        constants, imported = _constants(self.name), self._imported
        lines, edits = self._source.split(b"\n"), []
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                if (name := ast.unparse(node)) in constants:
                    edits.append((node, _literal(constants[name])))
            elif isinstance(node, ast.Constant) and type(node.value) is int and node.value >> 31:
                edits.append((node, _literal(node.value)))
            elif isinstance(node, ast.ClassDef) and node.name in self.typed:
                if node.name in SHORT_LIVED:
                    lines[node.lineno - 3 : node.lineno - 1] = b"@cython.no_gc", b"@cython.cclass"
                edits += [(base, "dict") for base in node.bases]
            elif isinstance(node, ast.Call) and (test := _as_a_test_of_bits(node, constants)):
                edits.append((node, test))
            elif isinstance(node, ast.ImportFrom):
                module = "cython.cimports.libc.math" if node.module == "math" else node.module
                names = [ast.unparse(each) for each in node.names if each.name not in imported]
                edits.append(
                    (node, f"from {module} import {', '.join(names)}" if names else "pass")
                )
        inner = {each for node, _ in edits for each in ast.walk(node) if each is not node}
        spans = [(*_span(node), text) for node, text in edits if node not in inner]
        for start, end in [_span(node) for node in _truth_values(self._tree) if node not in inner]:
            spans += (start, start, TRUTH), (end, end, ")")
        for (first, start), (last, end), text in sorted(spans, reverse=True):
            line = lines[first][:start] + text.encode() + lines[last][end:]
            lines[first : last + 1] = [line] + [b""] * (last - first)
        return b"import cython; " + b"\n".join(lines)


def _write(path: Path, content: bytes) -> None:
    """Only if it differs, so that nothing is compiled twice."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_bytes() != content:
        path.write_bytes(content)


def _tune(path: Path) -> None:
    if not (code := path.read_text("utf-8")).endswith(TUNED):
        for pattern, tuned in TUNING.items():
            code = re.sub(pattern, tuned, code)
        path.write_text(code + TUNED, "utf-8")


def _start_again_unless_built_with(settings: str) -> None:
    """The tools go by their sources' times, and would keep what other settings made."""
    stamp = BUILD / "settings.txt"
    if stamp.exists() and stamp.read_text("utf-8") != settings:
        shutil.rmtree(BUILD)
    _write(stamp, settings.encode())


def _has_compiler() -> bool:
    command = os.environ.get("CC") or sysconfig.get_config_var("CC") or "cl"
    return os.name == "nt" or bool(shutil.which(command.split()[0]))


def listed_modules() -> dict[str, Module]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    hook = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]
    modules: dict[str, Module] = {}
    for name in hook["modules"]:
        modules[name] = Module(name, modules)
    return modules


def compile_modules(modules: dict[str, Module]) -> list[Path]:
    """Gives the compiled files, under `BUILD / "lib"`."""
    from Cython import __version__
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    # Hashes wrap around, and results must not depend on the processor's fused arithmetic.
    flags = ["-O2", "-g0", "-fwrapv", "-ffp-contract=off", "-DCOLD=__attribute__((cold))"]
    flags += ["-fno-plt"] * (sys.platform == "linux")
    flags += ["-mpopcnt"] * (platform.machine() == "x86_64")
    # Cython 3.3 can mistake a C boolean for an object in `a and (b or c)`, which would crash.
    flags += ["-Werror=int-to-pointer-cast", "-Wno-sign-compare", "-Wno-unused"]
    flags = ["-DCOLD="] if os.name == "nt" else flags
    _start_again_unless_built_with(repr((__version__, DIRECTIVES, TUNING, flags)))
    extensions = [Extension(SHARED, [f"{SHARED.replace('.', '/')}.c"], extra_compile_args=flags)]
    for name, module in modules.items():
        path = Path(*name.split("."))
        for package in path.parents[:-1]:
            _write(BUILD / package / "__init__.py", b"")
        _write(BUILD / path.with_suffix(".py"), module.source())
        _write(BUILD / path.with_suffix(".pxd"), module.declarations().encode())
        extensions.append(Extension(name, [f"{path}.py"], extra_compile_args=flags))
    if not _has_compiler():
        # Unless it is told otherwise, Zig compiles for this very processor.
        zig = f"{shlex.quote(sys.executable)} -m ziglang cc -mcpu=baseline"
        os.environ.update(CC=zig, LDSHARED=f"{zig} -shared")
    with chdir(BUILD):
        built = cythonize(
            extensions, quiet=True, compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=SHARED,
        )  # fmt: skip
        for extension in built:
            _tune(Path(extension.sources[0]))
        command = Distribution({"ext_modules": built}).get_command_obj("build_ext")
        command.build_lib, command.build_temp, command.parallel = "lib", "temp", os.cpu_count()
        command.ensure_finalized()
        command.run()
        return [BUILD / path for path in command.get_outputs()]


def compile_in_place() -> None:
    modules = listed_modules()
    inputs = sorted({path for module in modules.values() for path in module.inputs()})
    checksums = {path.relative_to(PACKAGE).as_posix(): crc32(path.read_bytes()) for path in inputs}
    # First, so that neither a failure nor a module that has left the list leaves an old file.
    for path in PACKAGE.rglob(f"*{sysconfig.get_config_var('EXT_SUFFIX')}"):
        path.unlink()
    COMPILED_FROM.unlink(missing_ok=True)
    for path in compile_modules(modules):
        shutil.copy(path, SOURCE / path.relative_to(BUILD / "lib"))
    COMPILED_FROM.write_text(json.dumps(checksums), "utf-8")


if __name__ == "__main__":
    compile_in_place()
else:
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class CompileHook(BuildHookInterface):
        def dependencies(self) -> list[str]:
            """Where there is no C compiler, Zig's comes as a Python package."""
            return [] if _has_compiler() else ["ziglang>=0.13"]

        def initialize(self, version: str, build_data: dict[str, Any]) -> None:
            from setuptools.errors import BaseError, CCompilerError

            try:
                if version == "editable":
                    compile_in_place()
                    return
                compiled = compile_modules(listed_modules())
            except (BaseError, CCompilerError) as error:  # such as Python's headers are missing
                self.app.display_warning(f"Doorstep stays uncompiled, and slow: {error}")
                return
            build_data |= {"pure_python": False, "infer_tag": True}
            for path in compiled:
                build_data["force_include"][str(path)] = path.relative_to(BUILD / "lib").as_posix()
