"""The keywords of each command. Each is its flag with `_` for `-`; `highwater COMMAND --help` explains them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypedDict, Union

Path = Union[str, "os.PathLike[str]"]
Names = Union[str, Sequence[str]]
Size = Union[int, str]

_SHORT = {"include": "-I", "I": "-I", "define": "-D", "D": "-D", "compile_commands": "-p", "p": "-p", "o": "-o"}


class Kernel(TypedDict, total=False):
    include: Path | Sequence[Path]
    define: Names | Mapping[str, object]
    compile_commands: Path
    function: str
    init: Names
    param: Names | Mapping[str, int]
    temp: Names
    keep: Names
    stream: Names
    raster: Names
    time_limit: float


class Analyze(Kernel, total=False):
    engine: Literal["auto", "exact", "estimate", "enumerate"]
    budget: Size
    trace: Path
    symbolic: Names
    sweep: str
    scenarios: str
    threads: int
    fill_holes: int
    solid: bool
    plot: Path
    patterns: Names


class Map(Kernel, total=False):
    happens_before: str
    powers_of_two: bool
    symbolic: Names
    work: int


class Model(Kernel, total=False):
    lattices: Names
    symbolic: Names


class Patterns(TypedDict, total=False):
    fill_holes: int
    solid: bool


class Output(Kernel, total=False):
    output: Path


class Rewrite(Output, total=False):
    testbench: Path


class Folding(Rewrite, total=False):
    model: str
    no_share: bool
    addressing: Literal["least-memory", "powers-of-two", "counters"]


class Contract(Folding, total=False):
    target: Literal["cpu", "hls"]
    symbolic: Names


class Transform(Folding, total=False):
    apply: str
    schedule: str
    contract: bool


class Explore(Contract, total=False):
    contract: bool
    parallel: bool
    work: int
    dataflow: bool
    recompute: float
    budget: Size
    blocks: Size
    plot: Path


class Tile(Rewrite, total=False):
    sizes: str | Sequence[Size]
    budget: Size
    blocks: str
    schedule: str
    double_buffer: bool
    processes: bool
    parallel: bool
    burst_cost: int
    symbolic: Names
    plot: Path


class Parallelize(Folding, total=False):
    algorithm: Literal["allen-kennedy", "darte-vivien", "feautrier", "pluto"]
    contract: bool


class Banks(Rewrite, total=False):
    banks: int | str
    folding: str
    ignore_conversion: bool
    output_dir: Path
    linker_script: Path
    bank_size: Size
    memory: Path
    strategy: Literal["locality", "layout-only", "best"]
    cache: Size
    waking: str
    sweep: bool
    details: bool
    timeline: Path


class Compare(Kernel, total=False):
    cc_flag: Names
    trials: int
    stack_allowance: Size


def words(flags: Mapping[str, object]) -> Iterator[str]:
    """`flags` as the command line has them. A list or a dict repeats its flag."""
    for name, given in flags.items():
        flag = _SHORT.get(name, "--" + name.replace("_", "-"))
        if given is True:
            yield flag
        elif isinstance(given, Mapping):
            yield from (f"{flag}={key}" + ("" if value is None else f"={value}") for key, value in given.items())
        elif isinstance(given, Sequence) and not isinstance(given, str):
            yield from (f"{flag}={item}" for item in given)
        elif given is not None and given is not False:
            yield f"{flag}={given}"
