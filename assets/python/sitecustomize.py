"""Sluice puts this on PYTHONPATH. It loads the redirect, and then any other sitecustomize."""

import os
import sys
from importlib.machinery import PathFinder

import sluice_redirect


def run_hidden_sitecustomize() -> None:
    """Runs the module that Python would have found without this one."""
    others = [
        entry
        for entry in sys.path
        if not os.path.exists(os.path.join(entry, "sluice_redirect.py"))
    ]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        module = module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


sluice_redirect.install()
run_hidden_sitecustomize()
