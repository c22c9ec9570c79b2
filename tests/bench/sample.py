#!/usr/bin/env python3
"""A sample of a project's units in a copy of its checkout, with the tools that build them."""
import argparse
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from caches import Ccache, Command, Machine, Offcut, Result, Sccache, Tool, http_server
from database import Tree, Unit, Unusable, in_even_order
from measuring import Session, Usage
from stock import Checker, Stock, StockBuild

TOOLS: dict[str, type[Tool]] = {tool.name: tool for tool in (Ccache, Sccache, Offcut)}
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".cuh")
OUTPUTS = "offcut-bench"  # a new folder wherever a command runs
SETTLE_SECONDS = 1.1  # ccache and sccache distrust a file that changed in the second in which the compile began


@dataclass
class Setup:
    """Where and how the units are built."""
    tree: Tree
    machine: Machine = field(default_factory=Machine)
    maps_prefix: bool = False
    as_cold: bool = False  # The files and the commands are those of the cold build, so its objects are the right ones.


def total(usages: list[Usage]) -> Usage:
    return Usage(sum(usage.wall for usage in usages), sum(usage.cpu for usage in usages))


class Bench(Session):
    def __init__(self, options: argparse.Namespace, folder: Path, stock: Path, original: Tree, stack: ExitStack) -> None:
        super().__init__(options, folder)
        self.env = {name: value for name, value in self.env.items()
                    if not name.startswith(("OFFCUT_", "CCACHE_", "SCCACHE_")) and not name.lower().endswith("_proxy")}
        self.env |= {"OFFCUT_CONFIG": "off", "TMPDIR": str(folder / "tmp")}
        self.env |= {"OFFCUT_JOBS": str(options.jobs)} if options.jobs else {}
        (folder / "tmp").mkdir()
        self.original = original
        self.home = self.checkout("one")
        self.units: list[Unit] = []
        self.compiler = Stock(stock, self.env)
        self.checker = Checker(options.build / "bin/offcut-check")
        self.stock: dict[Unit, StockBuild] = {}
        self.headers: dict[Unit, list[Path]] = {}
        self.cold_objects: dict[tuple[str, Unit], bytes] = {}  # by the tool's name
        self.targets: list[dict[str, Any]] = []
        self.turns = 0
        shared = stack.enter_context(http_server()) if options.shared == "http" else f"file:{folder}/shared"
        self.tools: list[Tool] = []
        for name in options.tools:
            if program := shutil.which(self.offcut if name == "offcut" else name):
                self.tools.append(TOOLS[name](program, folder, shared, self.env))
                stack.callback(self.tools[-1].close)
            else:
                print(f"{name} is not installed")

    # What the cases are made of.

    def checkout(self, name: str) -> Tree:
        tree = self.original.under(self.folder / name)
        self.original.copy_to(tree)
        return tree

    def source(self, unit: Unit) -> Path:
        return Path(self.original.rewrite(str(unit.source), self.home))

    def sources(self) -> set[Path]:
        return set(map(self.source, self.units))

    def header_uses(self) -> Counter[Path]:
        return Counter(header for unit in self.units for header in self.headers[unit])

    def shared_headers(self) -> set[Path]:
        """Of each unit's own headers, the one that most units include; or its source, if it has none."""
        uses = self.header_uses()
        return {max(self.headers[unit], key=lambda header: uses[header], default=self.source(unit)) for unit in self.units}

    @contextmanager
    def edited(self, paths: set[Path], edit: Callable[[bytes], bytes]) -> Iterator[None]:
        before = {path.resolve(): path.read_bytes() for path in paths}
        for path, text in before.items():
            if not self.home.holds(path):
                raise Unusable(f"{path} lies outside the checkout; name a folder that holds it with --root")
            path.write_bytes(edit(text))
        yield
        for path, text in before.items():
            path.write_bytes(text)

    def build(self, setup: Setup) -> None:
        """With every tool, unmeasured."""
        time.sleep(SETTLE_SECONDS)
        for unit in self.units:
            for tool in self.tools:
                tool.compile(self.command(unit, setup), setup.machine)

    # Measuring.

    def command(self, unit: Unit, setup: Setup) -> Command:
        directory = Path(self.original.rewrite(str(unit.directory), setup.tree))
        output = f"{OUTPUTS}/{unit.number}-{unit.source.name}.o"
        words = [unit.words[0], *(self.original.rewrite(word, setup.tree) for word in unit.words[1:])]
        words += self.options.flags
        if setup.maps_prefix:
            words += [f"{'-Xcompiler=' if unit.is_nvcc else ''}-ffile-prefix-map={folder}={name}"
                      for folder, name in ((setup.tree.root, "."), (setup.tree.build, "build"))
                      if name == "." or not folder.is_relative_to(setup.tree.root)]
        if not setup.tree.holds(directory / OUTPUTS):
            raise Unusable(f"{unit.directory} leads out of the build folder")
        (directory / OUTPUTS).mkdir(parents=True, exist_ok=True)
        return Command([*words, "-MD", "-MT", output, "-MF", f"{output}.d", "-o", output], directory, directory / output)

    def sample(self, units: list[Unit]) -> None:
        """Builds units with the stock compiler until enough of them have succeeded in time."""
        for unit in in_even_order(units, self.options.units):
            if len(self.units) == self.options.units:
                break
            command = self.command(unit, Setup(self.home))
            try:
                build = self.compiler.build(command, most_seconds=self.options.most_seconds)
            except TimeoutError:
                print(f"  passed over {unit.source.name}: it takes more than {self.options.most_seconds:g} s", flush=True)
                continue
            except subprocess.CalledProcessError as error:
                print(f"  passed over {unit.source.name}: the stock compiler fails\n{error.output[:500]}", flush=True)
                continue
            print(f"  {unit.source.name}: {unit.language}, {build.usage.cpu:.2f} s of CPU"
                  + (" in an earlier run" if build.reused else ""), flush=True)
            self.units.append(unit)
            self.stock[unit] = build
            self.headers[unit] = [file for file in build.files
                                  if file.suffix in HEADER_SUFFIXES and file.is_relative_to(self.home.root)]
        if not self.units:
            raise Unusable("no unit could be built")

    def in_turn(self) -> list[Tool]:
        """Backwards every other time, so that a change in the machine's speed meets all alike."""
        self.turns += 1
        return self.tools[::-1] if self.turns % 2 else self.tools

    # Rows.

    def unit_row(self, unit: Unit, stock: Usage, results: dict[str, Result], detail: str = "") -> None:
        times = "".join(f"  {name} {result.usage.cpu:6.2f} s, {result.usage.cpu / stock.cpu:4.2f} of stock"
                        for name, result in sorted(results.items()))
        counts = results["offcut"].counts if "offcut" in results else {}
        work = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if count)
        print(f"    {unit.source.name:<28} stock {stock.cpu:6.2f} s{times}  {'; '.join(filter(None, (detail, work)))}", flush=True)

    def sum_row(self, name: str, stock: list[Usage], results: list[Result], detail: str = "") -> dict[str, Any]:
        usage, hits = total([result.usage for result in results]), sum(result.hit for result in results)
        speedup = total(stock).cpu / usage.cpu
        print(f"  {name:<10}{usage.cpu:9.3f} s CPU{usage.wall:9.3f} s wall{1 / speedup:7.2f} of stock{speedup:9.1f}x as fast"
              f"   {hits} of {len(results)} hit{detail}")
        return {**asdict(usage), "against_stock": speedup, "hits": hits}

    def target(self, label: str, value: float, unit: str, detail: str = "", most: float | None = None,
               least: float | None = None) -> None:
        before = self.missed
        self.row(label, value, unit, detail, most, least)
        self.targets.append({"name": label, "value": value, "most": most, "least": least, "met": self.missed == before})
