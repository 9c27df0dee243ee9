"""Builds the pump. Everything else is declared in pyproject.toml."""

from setuptools import Extension, setup

NATIVE = "rpcd/wire/native"

setup(
    ext_modules=[
        Extension(
            "rpcd.wire.pump",
            sources=[f"{NATIVE}/{name}.c" for name in ("port", "scan", "call", "module")],
            depends=[f"{NATIVE}/pump.h", f"{NATIVE}/call.h"],
            extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden"],
        )
    ]
)
