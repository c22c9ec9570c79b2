#!/usr/bin/env python3
"""The HIP and CUDA units of a compile_commands.json, and copies of the tree that they are built in."""
import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

LAUNCHERS = {"ccache", "sccache", "offcut"}
OUTPUT_FLAGS = {"-MD", "-MMD", "-MP", "--generate-dependencies-with-compile", "--generate-nonsystem-dependencies-with-compile"}
OUTPUT_OPTIONS = ("-o", "-MF", "-MT", "-MQ", "-MJ", "--output-file", "--dependency-output", "--dependency-target-name")
JOINED_OUTPUT = re.compile(r"-M[FTQJ].|-o.*\.o(bj)?$|-Wp,-MM?D,|(%s)=" % "|".join(OUTPUT_OPTIONS))
NOT_COPIED = shutil.ignore_patterns(".git", "*.o", "*.a", "*.so", "*.so.*")
MOST_NESTING = 16


class Unusable(Exception):
    """Ends the run, with this message."""


@dataclass(frozen=True)
class Unit:
    number: int
    directory: Path
    source: Path
    words: tuple[str, ...]  # without response files, launchers, the object and the depfile

    @property
    def is_nvcc(self) -> bool:
        return "nvcc" in Path(self.words[0]).name

    @property
    def language(self) -> str | None:
        text = " ".join(self.words)
        named = re.findall(r" (?:-x ?|--x[ =])(\S+)", text)
        if named:
            return {"hip": "HIP", "cu": "CUDA", "cuda": "CUDA"}.get(named[-1])
        if self.source.suffix == ".hip" or (Path(self.words[0]).name == "hipcc" and self.source.suffix != ".c"):
            return "HIP"
        return "CUDA" if self.source.suffix == ".cu" else None


def expand(words: list[str], directory: Path, depth: int = 0) -> list[str]:
    """Puts the words of each @FILE, and of nvcc's --options-file, in its place."""
    if depth > MOST_NESTING:
        raise Unusable(f"response files in {directory} include each other")
    result = []
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if word.startswith("@") and (directory / word[1:]).is_file():
            files = [word[1:]]
        elif option in ("--options-file", "-optf"):
            files = (value or next(rest, "")).split(",")
        else:
            result.append(word)
            continue
        for file in files:
            result += expand(shlex.split((directory / file).read_text()), directory, depth + 1)
    return result


def without_outputs(words: list[str]) -> list[str]:
    result: list[str] = []
    rest = iter(words)
    for word in rest:
        if result and result[-1].startswith("-X"):
            result.append(word)
        elif word in OUTPUT_OPTIONS:
            next(rest, "")
        elif word not in OUTPUT_FLAGS and not JOINED_OUTPUT.match(word):
            result.append(word)
    return result


def read_units(path: Path) -> list[Unit]:
    units = []
    for number, entry in enumerate(json.loads(path.read_text())):
        directory = Path(os.path.abspath(path.parent / entry["directory"]))
        words = entry.get("arguments") or shlex.split(entry["command"])
        while Path(words[0]).name in LAUNCHERS:
            words = words[1:]
        units.append(Unit(number, directory, Path(os.path.abspath(directory / entry["file"])),
                          tuple(without_outputs(expand(words, directory)))))
    return [unit for unit in units if unit.language]


def in_even_order(units: list[Unit], count: int) -> list[Unit]:
    """First the middle one of each of `count` equal stretches, then the next of each, and so on."""
    starts = [(2 * stretch + 1) * len(units) // (2 * count) for stretch in range(count)]
    return list(dict.fromkeys(units[(start + step) % len(units)] for step in range(len(units)) for start in starts))


def common_folder(paths: list[Path]) -> Path:
    return Path(os.path.commonpath(paths))


@dataclass(frozen=True)
class Tree:
    """A checkout and its build folder, which may lie inside it or elsewhere."""
    root: Path
    build: Path

    @staticmethod
    def of(units: list[Unit], database: Path, root: Path | None) -> "Tree":
        build = common_folder([unit.directory for unit in units])
        build = database.parent if build.is_relative_to(database.parent) else build
        if not root:
            sources = [unit.source.parent for unit in units]
            shared = common_folder([folder for folder in sources if not folder.is_relative_to(build)] or sources)
            root = next((folder for folder in (shared, *shared.parents) if (folder / ".git").exists()), shared)
        return Tree(build if root.is_relative_to(build) else root, build)

    def under(self, folder: Path) -> "Tree":
        """Its place in another folder, such that relative paths from the build folder to the sources still hold."""
        top = common_folder([self.root, self.build]).parent
        return Tree(folder / self.root.relative_to(top), folder / self.build.relative_to(top))

    def holds(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in (self.root, self.build))

    def rewrite(self, text: str, other: "Tree") -> str:
        """Replaces this tree's paths with the other's, also where they follow an option such as -I."""
        names = {str(spelling): str(new) for old, new in ((self.root, other.root), (self.build, other.build))
                 for spelling in (old, old.resolve())}
        either = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(rf"""((?:^|[\s=,:;"'])(?:-[\w-]+)?)({either})(?![^/\s=,:;"'])""",
                      lambda found: found[1] + names[found[2]], text)

    def copy_to(self, other: "Tree") -> None:
        """Files get new times, as in a checkout. Links stay links, and absolute ones into the tree move along."""
        for old, new in ((self.root, other.root), (self.build, other.build)):
            if new.exists():
                continue
            shutil.copytree(old, new, symlinks=True, ignore=NOT_COPIED, copy_function=shutil.copy)
            for path in list(new.rglob("*")):
                if path.is_symlink():
                    target = self.rewrite(os.readlink(path), other)
                    path.unlink()
                    path.symlink_to(target)
                else:
                    path.chmod(path.stat().st_mode | 0o200)
