"""Readers that have no ready build for every Python."""

from importlib import import_module
from types import ModuleType

from annofdr.errors import InputError

_LAST_WITH_WHEELS = {"cyvcf2": "3.14", "pgenlib": "3.14", "pybigtools": "3.13"}


def reader(package: str, file: object, otherwise: str) -> ModuleType:
    try:
        return import_module(package)
    except ImportError:
        raise InputError(
            f"Reading {file} needs {package}, which has no ready build for this Python. Install it with "
            f"'pip install {package}' (that may need a compiler), use Python {_LAST_WITH_WHEELS[package]}, "
            f"or {otherwise}."
        ) from None
