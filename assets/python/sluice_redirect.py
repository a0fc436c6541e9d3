"""Makes an editable install of another git worktree import this worktree's code.

The file `worktrees` beside this one lists this worktree and then the others.
Every interpreter loads this at start-up, so it imports as little as it can.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, PathFinder
from types import MethodType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType
    from typing import Any

BUILD_FOLDERS = {"build", "_build", "dist", "out", "target"}
# setuptools puts this in the names of its link farms and its stand-ins on sys.path.
EDITABLE_MARK = "__editable__"


def read_worktrees() -> list[str]:
    with open(os.path.join(os.path.dirname(__file__), "worktrees"), "rb") as file:
        return [os.fsdecode(top) for top in file.read().split(b"\0")]


WORKTREES = read_worktrees()
OWN = WORKTREES[0]
watched_finders: list[object] = []
real_folders: dict[str, str] = {}


def real_path(path: str) -> str:
    """Like os.path.realpath, but quick for many files in one folder."""
    folder, name = os.path.split(path)
    if name in ("", ".", "..") or not os.path.isabs(path) or os.path.islink(path):
        return os.path.realpath(path)
    if folder not in real_folders:
        real_folders[folder] = os.path.realpath(folder)
    return os.path.join(real_folders[folder], name)


def is_installed(path: str, top: str) -> bool:
    """Whether the path is in a Python environment that is kept inside the worktree."""
    while path != top:
        signs = ("pyvenv.cfg", "conda-meta")
        if os.path.basename(path) == "site-packages" or any(
            os.path.exists(os.path.join(path, sign)) for sign in signs
        ):
            return True
        path = os.path.dirname(path)
    return False


def is_ignored_dependency(relative: str, top: str) -> bool:
    if BUILD_FOLDERS.intersection(relative.split(os.sep)):
        return False
    import subprocess

    command = ["git", "-C", top, "check-ignore", "--quiet", "--", relative]
    try:
        return subprocess.call(command, stderr=subprocess.DEVNULL) == 0
    except OSError:
        return False


def counterpart(path: str) -> str | None:
    """The same path in this worktree, if `path` is another worktree's code."""
    real = real_path(path)
    holders = [top for top in WORKTREES if (real + os.sep).startswith(top + os.sep)]
    top = max(holders, key=len, default=OWN)
    if top == OWN or is_installed(real, top):
        return None
    relative = os.path.relpath(real, top)
    if relative.split(os.sep)[0] == ".git":
        return None
    own = os.path.normpath(os.path.join(OWN, relative))
    if not os.path.exists(own) and is_ignored_dependency(relative, top):
        return None
    return own


def redirect_folder(folder: str) -> str:
    # A link farm stays, and each module is redirected as its link is followed.
    if EDITABLE_MARK in folder or not os.path.isabs(folder):
        return folder
    return counterpart(folder) or folder


def redirect_spec(spec: ModuleSpec) -> ModuleSpec | None:
    """The same module in this worktree, or None if this worktree has deleted it."""
    if not spec.has_location or spec.origin is None:
        if isinstance(spec.submodule_search_locations, list):
            folders = spec.submodule_search_locations
            folders[:] = [redirect_folder(folder) for folder in folders]
        return spec
    own = counterpart(spec.origin)
    if own is None:
        return spec
    from importlib.util import spec_from_file_location

    # The module may have become a package here, or the package a module.
    stem = os.path.splitext(own)[0]
    if os.path.basename(stem) == "__init__":
        stem = os.path.dirname(stem)
    for file in (os.path.join(stem, "__init__.py"), own, stem + ".py"):
        if os.path.isfile(file):
            return spec_from_file_location(spec.name, file)
    return None


def watch(finder: Any) -> None:
    """Has the finder's results redirected."""
    find_original = finder.find_spec

    def find_spec(
        _finder: Any,
        fullname: str,
        path: Sequence[str] | None = None,
        target: ModuleType | None = None,
    ) -> ModuleSpec | None:
        if path is not None and any(EDITABLE_MARK in str(entry) for entry in path):
            path = [redirect_folder(str(entry)) for entry in path]
        spec: ModuleSpec | None = find_original(fullname, path, target)
        if spec is None:
            return None
        # sys.path has been redirected, so only a link can lead this finder astray.
        is_direct = spec.origin is None or real_path(spec.origin) == spec.origin
        if finder is PathFinder and is_direct:
            return spec
        return redirect_spec(spec)

    # A bound method, like the original: pytest keeps it as an attribute of a class of its own.
    finder.find_spec = MethodType(find_spec, finder)


class MetadataFinder:
    """Finds the `.egg-info` that `setup.py develop` left in the other worktree."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(
        self,
        fullname: str,
        path: Sequence[str] | None = None,
        target: ModuleType | None = None,
    ) -> None:
        """Modules are never taken from there."""

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterable[Distribution]:
        from importlib.metadata import DistributionFinder, MetadataPathFinder

        name = None if context is None else context.name
        here = DistributionFinder.Context(name=name, path=[self.folder])
        return MetadataPathFinder.find_distributions(here)


def has_egg_info(folder: str) -> bool:
    try:
        return any(name.endswith(".egg-info") for name in os.listdir(folder))
    except OSError:
        return False


def install() -> None:
    """Redirects sys.path and the finders. Calling it again covers what was added since."""
    for index, entry in enumerate(sys.path):
        own = redirect_folder(entry)
        sys.path[index] = own
        if own != entry and has_egg_info(entry) and not has_egg_info(own):
            sys.meta_path.append(MetadataFinder(entry))
    for finder in sys.meta_path:
        if finder in (BuiltinImporter, FrozenImporter) or finder in watched_finders:
            continue
        watched_finders.append(finder)
        try:
            watch(finder)
        except (AttributeError, TypeError):
            # It has no find_spec or is not written in Python, so it is no editable install's.
            continue
