#!/usr/bin/env python3
"""The cases in which a tool has to compile: cold caches, edits, and Offcut's preambles turned on and off."""
import os
import subprocess
import time
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from statistics import median
from typing import Any

from caches import Machine, Offcut, Result
from database import Unit, Unusable
from edits import Edit, find_edits
from measuring import Usage
from sample import SETTLE_SECONDS, Bench, Setup
from stock import host_code, read_object

MOST_AGAINST_STOCK_ALONE, LEAST_SAME_INSTRUCTIONS = 1.15, 99.5
MOST_TRIES = 3  # of edits to one unit; each costs a stock build


@dataclass
class Measured:
    unit: Unit
    stock: Usage
    results: dict[str, Result] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


def sum_rows(bench: Bench, measured: list[Measured]) -> dict[str, Any]:
    return {tool.name: bench.sum_row(tool.name, [each.stock for each in measured], [each.results[tool.name] for each in measured])
            for tool in bench.tools}


def summarise(bench: Bench, measured: list[Measured]) -> dict[str, Any]:
    return {"tools": sum_rows(bench, measured),
            "units": [{"source": str(each.unit.source), "stock": asdict(each.stock), **each.facts,
                       "tools": {name: asdict(result) for name, result in each.results.items()}} for each in measured]}


def code_rows(bench: Bench, measured: list[Measured]) -> dict[str, int] | None:
    compared = [each.facts["code"] for each in measured if "code" in each.facts]
    sums = {key: sum(each[key] for each in compared) for key in ("kernels", "same_resources", "same_instructions")}
    if not sums["kernels"]:
        return None
    for key, least in (("resources", 100.0), ("instructions", LEAST_SAME_INSTRUCTIONS)):
        same = sums[f"same_{key}"]
        bench.target(f"same {key}", 100 * same / sums["kernels"], "%", f"{same} of {sums['kernels']} kernels", least=least)
    return sums


def cold(bench: Bench) -> dict[str, Any]:
    """It fills the local caches that the other cases start from."""
    time.sleep(SETTLE_SECONDS)
    measured = []
    for unit, stock in bench.stock.items():
        each, detail = Measured(unit, stock.usage), ""
        command = bench.command(unit, Setup(bench.home))
        for tool in bench.in_turn():
            each.results[tool.name] = tool.compile(command, Machine())
            bench.cold_objects[tool.name, unit] = read_object(command.output)
            if isinstance(tool, Offcut):
                code = each.facts["code"] = bench.checker.compare(stock.object, command.output)
                detail = f"{code['same_instructions']} of {code['kernels']} kernels the same"
        bench.unit_row(unit, each.stock, each.results, detail)
        measured.append(each)
    return summarise(bench, measured) | {"code": code_rows(bench, measured)}


def alone(bench: Bench) -> dict[str, Any]:
    machine = Machine("alone")
    measured = []
    for unit, stock in bench.stock.items():
        each = Measured(unit, stock.usage)
        for tool in bench.in_turn():
            each.results[tool.name] = tool.compile(bench.command(unit, Setup(bench.home)), machine)
            tool.empty(machine)
        bench.unit_row(unit, each.stock, each.results)
        measured.append(each)
    summary = summarise(bench, measured)
    if "offcut" in summary["tools"]:
        ratio, name = max((each.results["offcut"].usage.cpu / each.stock.cpu, each.unit.source.name) for each in measured)
        bench.target("worst CPU time, to stock's", ratio, "x", name, most=MOST_AGAINST_STOCK_ALONE)
    return summary


def parallel(bench: Bench) -> dict[str, Any] | None:
    """By wall time."""
    offcut = next((tool for tool in bench.tools if isinstance(tool, Offcut)), None)
    units = [unit for unit in bench.units if unit.is_nvcc]
    if not offcut or not units:
        return None
    cores = len(os.sched_getaffinity(0))
    machine = Machine("parallel", settings={"OFFCUT_JOBS": str(cores)})
    rows: list[dict[str, Any]] = []
    for unit in units:
        command = bench.command(unit, Setup(bench.home))
        stock = bench.compiler.build(replace(command, words=[*command.words, f"--threads={cores}", f"--split-compile={cores}"])).usage
        ours = offcut.compile(command, machine).usage
        offcut.empty(machine)
        print(f"    {unit.source.name:<28} stock {stock.wall:6.2f} s wall  offcut {ours.wall:6.2f} s, {ours.wall / stock.wall:4.2f} of stock",
              flush=True)
        rows.append({"source": str(unit.source), "stock": asdict(stock), "offcut": asdict(ours)})
    ratio, name = max((row["offcut"]["wall"] / row["stock"]["wall"], os.path.basename(row["source"])) for row in rows)
    bench.target("worst wall time, to stock's", ratio, "x", name, most=1.0)
    return {"units": rows}


def try_edit(bench: Bench, unit: Unit, kind: str, edit: Edit) -> Measured | str:
    """Or says why the edit is of no use. The tools see only an edit that has changed the stock compiler's code."""
    command = bench.command(unit, Setup(bench.home))
    with bench.edited({edit.file}, edit.apply):
        settled = time.monotonic() + SETTLE_SECONDS
        try:
            stock = bench.compiler.build(command, repr(edit))
        except subprocess.CalledProcessError as error:
            return "does not compile: " + next((line for line in error.output.splitlines() if "error" in line), "")
        before = bench.stock[unit].object
        code = bench.checker.compare(before, stock.object)
        changed = code["kernels"] - code["same_instructions"]
        if kind != "host" and not changed:
            return "changes no kernel"
        if kind == "host" and (changed or host_code(before) == host_code(stock.object)):
            return "changes a kernel" if changed else "changes no host code"
        each = Measured(unit, stock.usage, facts={
            "file": edit.file.name, "place": edit.place, "in_source": edit.file == bench.source(unit), "kernels_changed": changed})
        time.sleep(max(0.0, settled - time.monotonic()))
        for tool in bench.in_turn():
            each.results[tool.name] = tool.compile(command, Machine())
            if isinstance(tool, Offcut):
                each.facts["code"] = bench.checker.compare(stock.object, command.output)
    bench.unit_row(unit, each.stock, each.results, f"{edit}" + (f", reaches {changed} of {code['kernels']} kernels" if changed else ""))
    return each


def edit_unit(bench: Bench, unit: Unit, kind: str) -> Measured | None:
    if given := bench.options.edits.get((unit, kind)):
        edit = given.moved(bench.original, bench.home)
        if isinstance(outcome := try_edit(bench, unit, kind, edit), str):
            raise Unusable(f"the {kind} edit for {unit.source.name} {outcome}")
        return outcome
    stock, uses = bench.stock[unit].object, bench.header_uses()
    files = [bench.source(unit), *sorted(bench.headers[unit], key=lambda header: uses[header])]
    for edit in islice(find_edits(kind, unit, files, bench.checker.kernels(stock), stock.read_bytes()), MOST_TRIES):
        if not isinstance(outcome := try_edit(bench, unit, kind, edit), str):
            return outcome
        print(f"    {unit.source.name}: passed over an edit to {edit}, which {outcome}", flush=True)
    print(f"    {unit.source.name}: found no such edit", flush=True)
    return None


def edited(bench: Bench, kind: str) -> dict[str, Any] | None:
    """One unit at a time is edited, built, and put back."""
    measured = [each for unit in bench.units if (each := edit_unit(bench, unit, kind))]
    if not measured:
        return None
    summary = summarise(bench, measured)
    for tool in bench.tools:
        speedups = [each.stock.cpu / each.results[tool.name].usage.cpu for each in measured]
        summary["tools"][tool.name]["median_against_stock"] = median(speedups)
        print(f"  {tool.name:<10}median {median(speedups):.2f}x as fast, from {min(speedups):.2f}x to {max(speedups):.2f}x")
    if 0 < len(in_source := [each for each in measured if each.facts["in_source"]]) < len(measured):
        print(f"  only the {len(in_source)} edits to a unit's own source:")
        summary["tools_in_source"] = sum_rows(bench, in_source)
    return summary | {"code": code_rows(bench, measured)}


def with_and_without_preambles(bench: Bench) -> dict[str, Any] | None:
    """The setting is in the key of a step and not of a part, so the cold build's cache saves only the back ends."""
    offcut = next((tool for tool in bench.tools if isinstance(tool, Offcut)), None)
    if not offcut:
        return None
    units: list[dict[str, Any]] = []
    for unit, stock in bench.stock.items():
        command = bench.command(unit, Setup(bench.home))
        results, outputs = {}, {}
        for setting in ("always", "never"):
            results[setting] = offcut.compile(command, Machine(settings={"OFFCUT_PREAMBLES": setting}))
            outputs[setting] = {"object": read_object(command.output), "messages": command.log.read_bytes(),
                                "depfile": command.depfile.read_bytes()}
        differs = [name for name, data in outputs["always"].items() if data != outputs["never"][name]]
        if outputs["never"]["object"] != bench.cold_objects[offcut.name, unit]:
            differs.append("the cold build's object")
        used = results["always"].counts["preambles_used"]
        bench.unit_row(unit, stock.usage, results, f"{used} preambles used; " + (f"DIFFERENT: {', '.join(differs)}" if differs else "same"))
        units.append({"source": str(unit.source), "differs": differs, **{name: asdict(result) for name, result in results.items()}})
    bench.target("units that differ", sum(bool(each["differs"]) for each in units), "", f"of {len(units)}", most=0)
    # Otherwise their being the same shows nothing.
    bench.target("units with a preamble", sum(each["always"]["counts"]["preambles_used"] > 0 for each in units), "",
                 least=1 if any(not unit.is_nvcc for unit in bench.units) else None)
    bench.target("settings without effect", sum(
        each["always"]["hit"] or each["never"]["hit"] or each["never"]["counts"]["preambles_used"] > 0
        for unit, each in zip(bench.units, units) if not unit.is_nvcc), "", most=0)
    return {"units": units}
