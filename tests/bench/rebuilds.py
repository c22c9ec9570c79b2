#!/usr/bin/env python3
"""The cases in which a whole result could come from a cache: the same files, elsewhere or with other comments."""
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

from caches import Machine, Offcut, Result, run
from database import Tree, Unit
from measuring import Usage, median_cpu, median_wall
from sample import SETTLE_SECONDS, Bench, Setup, total
from stock import named_files, read_object

LEAST_AGAINST_STOCK, MOST_AGAINST_CCACHE_UNCHANGED = 25.0, 3.0


@dataclass
class Rebuild:
    prepare: Callable[[Bench], AbstractContextManager[Setup | None]]  # None if the project has no such case
    travels: bool = False  # It should be far faster than stock, and faster than sccache.
    most_against_ccache: float | None = None
    language: str | None = None  # the only one for which that holds
    repeats: int = 1

    def __call__(self, bench: Bench) -> dict[str, Any] | None:
        with self.prepare(bench) as setup:
            if not setup:
                return None
            time.sleep(SETTLE_SECONDS)
            measured = [measure(bench, unit, setup, self.repeats) for unit in bench.units]
        results = {tool.name: [each[tool.name] for each, _ in measured] for tool in bench.tools}
        findings = [each for _, each in measured]
        sums = {name: tool_rows(bench, name, each, findings) for name, each in results.items()}
        if "offcut" in results:
            target_rows(bench, self, results, findings)
        return {"tools": sums,
                "units": [{"source": str(unit.source), "tools": {name: asdict(result) for name, result in each.items()}, **found}
                          for unit, (each, found) in zip(bench.units, measured)]}


def ccache_difference(bench: Bench, unit: Unit, setup: Setup, theirs: bytes) -> str | None:
    """How its hit differs from what the stock compiler gives at that place."""
    stock = at_home = read_object(bench.stock[unit].object)
    if not setup.as_cold:
        command = bench.command(unit, setup)
        run(command, [], bench.env)
        stock = read_object(command.output)
    if wrong := named_files(theirs) - named_files(stock):
        return f"it names {min(wrong).decode()}, and the stock object does not"
    # Where even its miss differs from a stock build, the bytes say nothing about a hit.
    comparable = bench.cold_objects["ccache", unit] == at_home
    return "its bytes are not the stock compiler's" if comparable and theirs != stock else None


def is_right(bench: Bench, offcut: Offcut, unit: Unit, setup: Setup, ours: bytes) -> bool | None:
    """Whether its hit is what it gives without a cache; None if that would take a compile that was not asked for."""
    if not bench.options.check:
        return ours == bench.cold_objects[offcut.name, unit] if setup.as_cold else None
    command = bench.command(unit, setup)
    offcut.compile_uncached(command)
    return ours == read_object(command.output)


def measure(bench: Bench, unit: Unit, setup: Setup, repeats: int) -> tuple[dict[str, Result], dict[str, Any]]:
    """Returns each tool's result, and what the objects show."""
    command = bench.command(unit, setup)
    runs: dict[str, list[Result]] = {tool.name: [] for tool in bench.tools}
    objects = {}
    for _ in range(repeats):
        for tool in bench.in_turn():
            if not runs[tool.name] or runs[tool.name][0].hit:
                runs[tool.name].append(tool.compile(command, setup.machine))
                objects[tool.name] = read_object(command.output)
    results = {}
    for name, each in runs.items():
        usages = [result.usage for result in each]
        results[name] = replace(each[0], usage=Usage(median_wall(usages), median_cpu(usages)))
    hits = {name for name, result in results.items() if result.hit}
    findings: dict[str, Any] = {"ccache_compared": "ccache" in hits and (
        setup.as_cold or bench.options.check or ("offcut" in results and "offcut" not in hits))}
    findings["ccache_differs"] = ccache_difference(bench, unit, setup, objects["ccache"]) if findings["ccache_compared"] else None
    findings["offcut_right"] = next((is_right(bench, tool, unit, setup, objects[tool.name]) for tool in bench.tools
                                     if isinstance(tool, Offcut) and tool.name in hits), None)
    return results, findings


def tool_rows(bench: Bench, name: str, results: list[Result], findings: list[dict[str, Any]]) -> dict[str, Any]:
    unchecked = sum(result.hit and not found["ccache_compared"] for result, found in zip(results, findings))
    sums = bench.sum_row(name, [build.usage for build in bench.stock.values()], results,
                         f", {unchecked} not compared with stock" if unchecked and name == "ccache" else "")
    for unit, result, found in zip(bench.units, results, findings):
        if result.miss:
            print(f"    {unit.source.name} missed: {result.miss}")
        if name == "ccache" and found["ccache_differs"]:
            print(f"    {unit.source.name} hit, but {found['ccache_differs']}")
        if name == "offcut" and found["offcut_right"] is False:
            print(f"    {unit.source.name} hit, but the object is NOT the one that Offcut builds there")
    return sums


def cpu_of(results: list[Result]) -> float:
    return sum(result.usage.cpu for result in results)


def target_rows(bench: Bench, case: Rebuild, results: dict[str, list[Result]], findings: list[dict[str, Any]]) -> None:
    ours = results["offcut"]
    if case.travels:
        stock = total([build.usage for build in bench.stock.values()])
        bench.target("faster than stock", stock.cpu / cpu_of(ours), "x", least=LEAST_AGAINST_STOCK)
        if "sccache" in results:
            bench.target("faster than sccache", cpu_of(results["sccache"]) / cpu_of(ours), "x", least=1.0)
    judged = [index for index, unit in enumerate(bench.units) if case.language in (None, unit.language)]
    if "ccache" in results and case.most_against_ccache and judged:
        cpu = [cpu_of([results[name][index] for index in judged]) for name in ("offcut", "ccache")]
        bench.target("CPU time, to ccache's", cpu[0] / cpu[1], "x", case.language or "", most=case.most_against_ccache)
    if any(result.hit for result in results.get("ccache", [])):
        behind = [found for mine, theirs, found in zip(ours, results["ccache"], findings) if theirs.hit and not mine.hit]
        excused = sum(found["ccache_differs"] is not None for found in behind)
        bench.target("misses where ccache hits", len(behind) - excused, "",
                    f"and {excused} where its object is not the stock one" if excused else "", most=0)
    if checked := [found["offcut_right"] for found in findings if found["offcut_right"] is not None]:
        bench.target("wrong hits", checked.count(False), "", f"of {len(checked)} checked", most=0)


# Each case starts from the files of the cold build, and leaves them so.

@contextmanager
def filling(bench: Bench) -> Iterator[Setup]:
    yield Setup(bench.home, Machine("filling", shares=True), as_cold=True)


@contextmanager
def unchanged(bench: Bench) -> Iterator[Setup]:
    yield Setup(bench.home, as_cold=True)


@contextmanager
def fresh_runner(bench: Bench) -> Iterator[Setup]:
    """It checks the files out anew, at the same path."""
    shutil.rmtree(bench.folder / "one")
    yield Setup(bench.checkout("one"), Machine("fresh", shares=True), as_cold=True)


@contextmanager
def earlier_branch(bench: Bench) -> Iterator[Setup]:
    with bench.edited(bench.shared_headers(), lambda text: text + b"\ntypedef int offcut_bench_branch;\n"):
        bench.build(Setup(bench.home))
    yield Setup(bench.home, as_cold=True)


@contextmanager
def other_build_folder(bench: Bench) -> Iterator[Setup | None]:
    home = bench.home
    if home.build == home.root:
        yield None
    else:
        tree = Tree(home.root, home.build.with_name(f"{home.build.name}-other"))
        bench.original.copy_to(tree)
        yield Setup(tree)


@contextmanager
def other_checkout(bench: Bench) -> Iterator[Setup]:
    yield Setup(bench.checkout("two"))


@contextmanager
def mapped_checkout(bench: Bench) -> Iterator[Setup]:
    first, second = bench.folder / "one", bench.folder / "mapped"
    bench.build(Setup(bench.home, Machine(base_dirs=[first, second]), maps_prefix=True))
    yield Setup(bench.checkout(second.name), Machine(base_dirs=[second, first]), maps_prefix=True)


@contextmanager
def comments_appended(bench: Bench) -> Iterator[Setup]:
    with bench.edited(bench.sources() | bench.shared_headers(), lambda text: text + b"// a comment\n"):
        yield Setup(bench.home)


@contextmanager
def comment_on_top(bench: Bench) -> Iterator[Setup]:
    with bench.edited(bench.sources(), lambda text: b"// a comment\n" + text.removeprefix(b"\xef\xbb\xbf")):
        yield Setup(bench.home)
