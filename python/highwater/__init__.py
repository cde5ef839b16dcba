"""Finds how much memory a C loop kernel really needs, and rewrites it to need no more.

Each command is a function that takes its files and its flags, and returns its JSON result as a dict.
A budget that is not met is no exception: the result says so. Other threads run while a call works.
"""

from __future__ import annotations

import html
import json
import os
import pathlib
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from . import flags as _flags
from .flags import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "Diagnostic", "Error", "KernelWarning", "Report",
    "analyze", "banks", "compare", "contract", "explore", "map", "model", "parallelize", "patterns", "ports",
    "recurrences", "report", "tile", "transform",
]

Result = dict[str, Any]


@dataclass(frozen=True)
class Diagnostic:
    """A fault or a warning, with its place and a way out if it has those."""

    message: str
    help: str | None
    file: str | None
    line: int | None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.file else ""
        return place + self.message + (f"; {self.help}" if self.help else "")


class Error(Exception):
    """A refusal. `file` and `line` are those of the first of its `diagnostics`."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics
        self.file, self.line = diagnostics[0].file, diagnostics[0].line

    def __str__(self) -> str:
        return "\n".join(str(diagnostic) for diagnostic in self.diagnostics)


class KernelWarning(UserWarning):
    """What the command line would print as a warning."""


class Report(Result):
    """The result of `report`, with the page in `html`. A notebook shows the page."""

    html: str

    def _repr_html_(self) -> str:
        page = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="width: 100%; height: 80vh; border: 0"></iframe>'


def _run(command: str, files: Sequence[Path], flags: Mapping[str, object]) -> Result:
    arguments = [command, "--format=json", *_flags.words(flags), "--", *(os.fspath(file) for file in files)]
    reply = json.loads(_native.call(arguments))
    for warning in reply["warnings"]:
        warnings.warn(str(Diagnostic(**warning)), KernelWarning, stacklevel=3)
    if reply["errors"]:
        error = Error(*(Diagnostic(**fault) for fault in reply["errors"]))
        raise ValueError(str(error)) if reply["is_misuse"] else error
    result: Result = json.loads(reply["output"])
    return result


def analyze(path: Path, *helpers: Path, **flags: Unpack[_flags.Analyze]) -> Result:
    """The peak of live elements and bytes, for each variable and in total."""
    return _run("analyze", [path, *helpers], flags)


def map(path: Path, *helpers: Path, **flags: Unpack[_flags.Map]) -> Result:
    """What each addressing scheme costs for each array."""
    return _run("map", [path, *helpers], flags)


def contract(path: Path, *helpers: Path, **flags: Unpack[_flags.Contract]) -> Result:
    """Folds the temporaries, and lets them share memory."""
    return _run("contract", [path, *helpers], flags)


def model(path: Path, *helpers: Path, **flags: Unpack[_flags.Model]) -> Result:
    """The loops, statements, accesses and dependences."""
    return _run("model", [path, *helpers], flags)


def transform(path: Path, *helpers: Path, **flags: Unpack[_flags.Transform]) -> Result:
    """Reorders the loops by named steps or by a schedule."""
    return _run("transform", [path, *helpers], flags)


def explore(path: Path, *helpers: Path, **flags: Unpack[_flags.Explore]) -> Result:
    """Searches for the order that needs least memory, or that fits with the least work."""
    return _run("explore", [path, *helpers], flags)


def tile(path: Path, *helpers: Path, **flags: Unpack[_flags.Tile]) -> Result:
    """Tiles the loops for a scratchpad."""
    return _run("tile", [path, *helpers], flags)


def parallelize(path: Path, *helpers: Path, **flags: Unpack[_flags.Parallelize]) -> Result:
    """Finds parallel loops, and writes OpenMP."""
    return _run("parallelize", [path, *helpers], flags)


def banks(path: Path, *helpers: Path, **flags: Unpack[_flags.Banks]) -> Result:
    """Places arrays so that memory banks can sleep."""
    return _run("banks", [path, *helpers], flags)


def ports(path: Path, *helpers: Path, **flags: Unpack[_flags.Rewrite]) -> Result:
    """Counts the accesses of each pipelined loop against the ports of its memories."""
    return _run("ports", [path, *helpers], flags)


def patterns(path: Path, **flags: Unpack[_flags.Patterns]) -> Result:
    """The peak of an array that is given by its access patterns."""
    return _run("patterns", [path], flags)


def recurrences(path: Path) -> Result:
    """Schedules a system of uniform recurrence equations, or shows a value that needs itself."""
    return _run("recurrences", [path], {})


def compare(old: Path, new: Path, *helpers: Path, **flags: Unpack[_flags.Compare]) -> Result:
    """Builds and runs two versions of a kernel, and names the first difference."""
    return _run("compare", [old, new, *helpers], flags)


def report(path: Path, *others: Path, **flags: Unpack[_flags.Output]) -> Report:
    """One page of it all. A second file is another version, to compare the first with."""
    with tempfile.TemporaryDirectory() as folder:
        page = flags.get("output") or os.path.join(folder, "report.html")
        result = Report(_run("report", [path, *others], {**flags, "output": page}))
        result.html = pathlib.Path(page).read_text(encoding="utf-8")
    result["output"] = os.fspath(page) if flags.get("output") else None
    return result
