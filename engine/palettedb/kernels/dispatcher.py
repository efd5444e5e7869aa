"""numba's compiler, with changes that together halve its work.

It would compile a kernel anew for each constant that is passed to it, wrap every kernel for calls from
Python, and optimise and assemble a copy of each callee inside each of its callers. This is the only file
that extends its internals, and it serves only the release in `numba_version.py`.
"""

import hashlib
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from llvmlite.binding import ffi
from numba.core import codegen, compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.types.misc import unliteral

from palettedb import forks
from palettedb.kernels.cache import KernelCache

_INLINED_INSTRUCTIONS = 400  # LLVM would not inline a longer kernel
# A kernel would inherit any of these that it left unset from whichever caller was compiled first.
_OPTIONS = {"nopython": True, "_nrt": True, "fastmath": False, "forceinline": False}

# The application may use numba too, and any thread's garbage collection may free LLVM's objects.
forks.wait_for(global_compiler_lock, ffi.lib._lock)


class Callee(NamedTuple):
    """A compiled kernel that must be loaded before its caller."""

    module: str
    name: str
    argument_types: tuple[Any, ...]
    symbol: str

    def load(self) -> bool:
        """False if it has been compiled again under another symbol, which its caller would not find."""
        kernel = getattr(import_module(self.module), self.name).for_kernels()
        kernel.compile(self.argument_types)
        return bool(kernel.overloads[self.argument_types].fndesc.mangled_name == self.symbol)


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Calls a long kernel by its symbol, where numba would take a copy."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.callees: set[Callee] = set()
        self.enable_object_caching()

    def _optimize_functions(self, module: Any) -> None:
        """Spares the mere declarations a pass manager each."""
        module.data_layout = self.codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self.codegen._function_pass_manager()
                passes.run(function, builder)

    def add_linking_library(self, library: Any) -> None:
        if callee := getattr(library, "called_as", None):
            self.callees.add(callee)
        else:
            self.callees.update(getattr(library, "callees", ()))
            super().add_linking_library(library)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state, function = self.state, self.state.func_id.func
        state.library = _Library(state.targetctx.codegen(), function.__name__)
        # numba counts here, so a symbol would differ from one process to the next.
        state.func_id.unique_id = int(hashlib.sha256(function.source.encode()).hexdigest()[:12], 16)
        return super().define_pipelines()


class Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str, is_inner: bool, **options: Any) -> None:
        """Only other kernels can call an inner one. `source` is a digest of all that goes into it."""
        vars(function)["source"] = source
        wrappers = {"no_cpython_wrapper": is_inner, "no_cfunc_wrapper": True}
        super().__init__(function, {}, {**_OPTIONS, **wrappers, **options}, _Compiler)
        self._files, self._is_inner = KernelCache(function, source, is_inner), is_inner

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)

    def _compile_for_args(self, *arguments: Any, **keywords: Any) -> Any:
        with forks.postponed():
            return super()._compile_for_args(*arguments, **keywords)

    def compile(self, signature: Any) -> Any:
        with forks.postponed(), global_compiler_lock:
            if signature not in self.overloads and not self._load(signature):
                with self._files.sole_compiler(signature):
                    if not self._load(signature):  # another process may have been at it
                        self._compile(signature)
            return self.overloads[signature].entry_point

    def _load(self, signature: Any) -> bool:
        if (saved := self._files.load(signature)) is None:
            return False
        callees, is_long, reduced = saved
        if not all(callee.load() for callee in callees):
            return False
        self.targetctx.refresh()
        result = compiler.CompileResult._rebuild(self.targetctx, *reduced)
        self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        self._mark(result, signature, callees, is_long)
        self.add_overload(result)
        return True

    def _compile(self, signature: Any) -> None:
        self._files.announce()
        super().compile(signature)
        result = self.overloads[signature]
        library, body = result.library, result.library.get_function(result.fndesc.mangled_name)
        is_long = sum(1 for block in body.blocks for _ in block.instructions) > _INLINED_INSTRUCTIONS
        self._mark(result, signature, library.callees, is_long)
        if library.has_dynamic_globals:  # it holds addresses of this process
            return self._files.give_up("it refers to a large global")
        self._files.save(signature, dumps((library.callees, is_long, result._reduce())))

    def _mark(self, result: Any, signature: Any, callees: set[Callee], is_long: bool) -> None:
        result.library.callees, function = callees, self.py_func
        # Code for two kinds of processor may be linked, and each would pass vectors in its own way.
        must_be_copied = self.targetoptions["forceinline"] or "Lanes" in str(result.signature)
        if is_long and self._is_inner and not must_be_copied:
            result.library.called_as = Callee(
                function.__module__, function.__name__, signature, result.fndesc.mangled_name
            )
