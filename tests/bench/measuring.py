#!/usr/bin/env python3
"""What the benchmarks of the launcher share: options, timed commands and rows."""
import argparse
import json
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TWO_ARCHITECTURES = ["--offload-arch=gfx90a", "--offload-arch=gfx1030"]
LEAST_SAME_INSTRUCTIONS = 90.0
MOST_CPU_SPREAD = 1.1


@dataclass
class Usage:
    wall: float
    cpu: float


def median_wall(usages: list[Usage]) -> float:
    return statistics.median(usage.wall for usage in usages)


def median_cpu(usages: list[Usage]) -> float:
    return statistics.median(usage.cpu for usage in usages)


def in_turn(builds: list[Callable[[], None]], rounds: int) -> None:
    """Every other round runs backwards, so that a steady change in the machine's speed meets all builds alike."""
    for number in range(rounds):
        for build in builds[::-1] if number % 2 else builds:
            build()


def find_drift(stock: list[Usage], cold: list[Usage], others: list[list[Usage]], cores: int) -> str | None:
    """Says what shows that the machine changed its speed. The same build does the same work in every round, and
    Offcut does at least the stock compiler's."""
    for usages in (stock, cold, *others):
        least, most = min(usage.cpu for usage in usages), max(usage.cpu for usage in usages)
        if most > least * MOST_CPU_SPREAD:
            return f"the same build took from {least:.2f} to {most:.2f} s of CPU time"
    speedup = median_wall(stock) / median_wall(cold)
    return f"a cold speed-up of {speedup:.2f}x on {cores} cores" if speedup > cores else None


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=HERE.parents[1] / "build",
                        help="an optimised build of Offcut (default: build)")
    parser.add_argument("--compiler", type=shlex.split, default=["hipcc"], help="a command line (default: hipcc)")
    return parser


class Session:
    """Runs commands in a folder, and counts the targets that they miss."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.offcut = str(options.build / "bin/offcut")
        self.missed = 0
        self.caches = 0
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith("OFFCUT_") and name != "MAKEFLAGS"}
        self.env |= {"OFFCUT_CONFIG": "off", "OFFCUT_STRICT": "1", "OFFCUT_REPORT": str(folder / "report")}
        self.empty_cache()

    def empty_cache(self) -> None:
        self.caches += 1
        self.env["OFFCUT_CACHE_DIR"] = str(self.folder / f"cache-{self.caches}")

    def run_together(self, commands: list[list[str]], **settings: str) -> list[Usage]:
        """At the same time, so that a drifting machine slows all alike. Then only CPU times mean anything."""
        start = time.monotonic()
        usages = []
        for process in [subprocess.Popen(command, cwd=self.folder, env=self.env | settings) for command in commands]:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode != 0:
                raise subprocess.CalledProcessError(process.returncode, process.args)
            usages.append(Usage(time.monotonic() - start, usage.ru_utime + usage.ru_stime))
        return usages

    def run(self, command: list[str], **settings: str) -> Usage:
        return self.run_together([command], **settings)[0]

    def reports(self) -> list[dict[str, Any]]:
        """Those since the last call."""
        path = self.folder / "report"
        lines = path.read_text().splitlines()
        path.unlink()
        return [json.loads(line) for line in lines]

    def row(self, label: str, value: float, unit: str, detail: str = "", most: float | None = None,
            least: float | None = None) -> None:
        verdict = ""
        if most is not None:
            self.missed += value > most
            verdict = f"at most {most:g}{unit}: {'MISSED' if value > most else 'met'}"
        elif least is not None:
            self.missed += value < least
            verdict = f"at least {least:g}{unit}: {'MISSED' if value < least else 'met'}"
        print(f"  {label:<28}{value:8.2f}{unit:<6}{verdict:<28}{detail}", flush=True)

    def conclude(self) -> int:
        print(f"\n{self.missed} targets missed")
        return 1 if self.missed else 0


class Comparison(Session):
    """Holds Offcut's cold.o against the compiler's stock.o."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        super().__init__(options, folder)
        self.compiler: list[str] = [*options.compiler, "-std=c++17", "-w"]

    def report(self) -> dict[str, Any]:
        return self.reports()[-1]

    def compare(self, tool: str) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(subprocess.run([HERE.parent / "tools" / tool, "stock.o", "cold.o"],
                                                           cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout)
        return result

    def sameness_rows(self, comparison: dict[str, Any], least_instructions: float | None) -> None:
        kernels = comparison["kernels"]
        for key, least in (("resources", 100.0), ("instructions", least_instructions)):
            same = kernels - len(comparison[key])
            self.row(f"same {key}", 100 * same / kernels, "%", f"{same} of {kernels} kernels", least=least)

    def code_rows(self, least_instructions: float | None) -> dict[str, Any]:
        """For AMD's code. Returns the comparison."""
        comparison = self.compare("compare-code")
        self.sameness_rows(comparison, least_instructions)
        self.row("other differences", sum(len(comparison[key]) for key in
                                          ("entries", "symbols", "interfaces", "less_occupancy")), "", most=0)
        return comparison

    def size_row(self, cold: dict[str, Any]) -> None:
        sizes = [(self.folder / file).stat().st_size for file in ("cold.o", "stock.o")]
        self.row("object size", sizes[0] / sizes[1], "x",
                 f"{sizes[0]:,} bytes against {sizes[1]:,}, compression {cold['compression']}")
