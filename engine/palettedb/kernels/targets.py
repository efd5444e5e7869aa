"""The kinds of processor that kernels are compiled for."""

import platform
from functools import cache
from typing import NamedTuple

from llvmlite import binding
from numba import config

from palettedb.kernels.numba_version import is_tested


class Target(NamedTuple):
    """In LLVM's words."""

    processor: str
    features: str

    def variables(self) -> dict[str, str]:
        """The environment in which numba compiles for it."""
        return {"NUMBA_CPU_NAME": self.processor, "NUMBA_CPU_FEATURES": self.features}


_AVX2 = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse4.2,+ssse3,+xsave"
_AVX512 = f"{_AVX2},+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl,+avx512vnni,+avx512vpopcntdq"
# Quickest first. Each lists all that its processor implies, so the list tells where it runs.
_X86_FAMILIES = (Target("x86-64-v4", _AVX512), Target("x86-64-v3", _AVX2))


def _host_features() -> str:
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on every system
        return ""
    if not config.ENABLE_AVX:
        features.update({name: False for name in features if name.startswith("avx")})
    return str(features.flatten())


@cache
def own() -> Target:
    """What this process compiles for."""
    features = _host_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return Target(config.CPU_NAME or binding.get_host_cpu_name(), features)


def known_families() -> tuple[Target, ...]:
    """Those of this machine's architecture."""
    return _X86_FAMILIES if platform.machine() == "x86_64" else (Target("generic", ""),)


def families(member: Target) -> list[Target]:
    """Those whose code a processor can run, and would take: numba's own cache has no families."""
    features = {"", *member.features.split(",")}
    return [
        each for each in known_families() if is_tested() and features.issuperset(each.features.split(","))
    ]


@cache
def usable() -> list[Target]:
    """Best first. A process that compiles for a family takes no lesser one's code in place of its own."""
    kin = families(own())
    return [own()] if own() in kin else [own(), *kin]
