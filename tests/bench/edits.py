#!/usr/bin/env python3
"""Edits to a unit's kernels, device functions and host functions: found in its files, or read from a list.

An edit that is found adds a statement to the line on which a function's body opens, so no line moves. Functions are
recognised by their looks, without a preprocessor. The caller must therefore try each edit on the compiler.
"""
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from database import Tree, Unit, Unusable

KINDS = ("kernel", "helper", "host")
NO_CODE = re.compile(rb"""/\*.*?\*/|//[^\n]*|^[ \t]*#(?:\\\r?\n|[^\n])*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL | re.MULTILINE)
HEAD = re.compile(rb"\b(?!(?:if|for|while|switch|catch|constexpr|noexcept|decltype|__attribute__)\b)(\w+)\s*\(")
BEFORE_BODY = re.compile(rb"(?:\s|const\b|noexcept\b)*(?:->[^;{}]*)?\{")


@dataclass(frozen=True)
class Edit:
    file: Path
    place: str
    start: int
    length: int
    text: bytes

    def __str__(self) -> str:
        return f"{self.place} in {self.file.name}"

    def apply(self, data: bytes) -> bytes:
        return data[:self.start] + self.text + data[self.start + self.length:]

    def moved(self, tree: Tree, other: Tree) -> "Edit":
        return replace(self, file=Path(tree.rewrite(str(self.file), other)))


@dataclass(frozen=True)
class Function:
    file: Path
    name: bytes
    qualifiers: bytes  # all that stands before the name
    start: int  # of its body, after the brace
    words: frozenset[bytes]  # in its body

    def has(self, pattern: bytes) -> bool:
        return re.search(pattern, self.qualifiers) is not None

    def is_named_in(self, symbols: bytes) -> bool:
        """Mangled, or as in C."""
        return b"%d%s" % (len(self.name), self.name) in symbols or b"\0%s\0" % self.name in symbols


def bracket_ends(code: bytes) -> dict[int, int]:
    """From the place of each opening bracket to that after its closing one."""
    ends = {}
    for pattern in (rb"[()]", rb"[{}]"):
        opened = []
        for found in re.finditer(pattern, code):
            if found[0] in b"({":
                opened.append(found.start())
            elif opened:
                ends[opened.pop()] = found.end()
    return ends


@cache
def functions_in(file: Path) -> list[Function]:
    code = NO_CODE.sub(lambda found: b" " * len(found[0]), file.read_bytes())
    ends = bracket_ends(code)
    functions = []
    for head in HEAD.finditer(code):
        if body := BEFORE_BODY.match(code, ends.get(head.end() - 1, len(code))):
            start = max(code.rfind(mark, 0, head.start()) for mark in (b";", b"{", b"}")) + 1
            words = re.findall(rb"\w+", code[body.end():ends.get(body.end() - 1)])
            functions.append(Function(file, head[1], code[start:head.start()], body.end(), frozenset(words)))
    return functions


def find_helpers(kernels: list[Function], functions: list[Function], source: Path) -> list[Function]:
    """Those that the kernels name, then those that these name, and so on; but the source's own come first."""
    rest = [each for each in functions if each.has(rb"__device__|DEVICE") and not each.has(rb"__host__|HOST") and each not in kernels]
    helpers: list[Function] = []
    callers = kernels
    while callers:
        named = frozenset().union(*(caller.words for caller in callers))
        callers = [each for each in rest if each.name in named]
        rest = [each for each in rest if each.name not in named]
        helpers += callers
    # One that is a template's argument is named only by host code.
    own = [each for each in rest if each.file == source and any(each.name in other.words for other in functions)]
    return sorted(helpers + own, key=lambda each: each.file != source)


def find_edits(kind: str, unit: Unit, files: list[Path], kernel_symbols: list[str], stock_object: bytes) -> Iterator[Edit]:
    """The likeliest first. `files` are the source, and then its headers in the order in which they should be tried."""
    functions = [each for file in files for each in functions_in(file) if not each.has(rb"\bconst(expr|eval)\b")]
    symbols = "\0".join(["", *kernel_symbols, ""]).encode()
    kernels = [each for each in functions if each.has(rb"__global__|KERNEL|GLOBAL") and each.is_named_in(symbols)]
    if kind == "kernel":
        chosen, statement = kernels, "if (blockIdx.y == 54321) return;"
    elif kind == "helper":
        chosen = find_helpers(kernels, functions, files[0])
        statement = f"if (blockIdx.y == 54321) {'__builtin_trap' if unit.language == 'HIP' else '__trap'}();"
    else:  # A test's body follows a macro.
        chosen = [each for each in functions if not each.has(rb"__global__|__device__|KERNEL|GLOBAL|DEVICE")
                  and (each.is_named_in(stock_object) or (each.file == files[0] and each.name.isupper()))]
        statement = "{ volatile int offcut_bench = 54321; (void)offcut_bench; }"
    for each in chosen:
        yield Edit(each.file, f"{each.name.decode()}()", each.start, 0, f" {statement}".encode())


def read_edits(path: Path, units: list[Unit], root: Path) -> dict[tuple[Unit, str], Edit]:
    """See "Measuring a real project" in share/doc/development.md for the format."""
    edits = {}
    for entry in json.loads(path.read_text()):
        if not isinstance(entry, dict) or entry.get("case") not in KINDS or not entry.keys() >= {"unit", "old", "new"}:
            raise Unusable(f"each edit in {path} needs a unit, old, new, and a case that is one of {', '.join(KINDS)}")
        named = [unit for unit in units if unit.source.match(entry["unit"])]
        if not named:
            raise Unusable(f"{path} names {entry['unit']}, which is no unit")
        for unit in named:
            file = root / entry["file"] if "file" in entry else unit.source
            data, old = file.read_bytes(), entry["old"].encode()
            if data.count(old) != 1:
                raise Unusable(f"{file} has '{entry['old']}' {data.count(old)} times, and an edit needs it once")
            start = data.index(old)
            line = data.count(b"\n", 0, start) + 1
            edits[unit, entry["case"]] = Edit(file, f"line {line}", start, len(old), entry["new"].encode())
    return edits
