#!/usr/bin/env python3
"""The stock compiler's builds, which are kept so that none is made twice, and what objects show when compared."""
import hashlib
import json
import re
import shutil
import struct
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from caches import Command, run
from database import Unusable
from measuring import Usage

SHF_EXECINSTR = 4


@dataclass
class StockBuild:
    usage: Usage
    object: Path
    files: list[Path]  # that it read
    reused: bool


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def state_of(files: list[Path]) -> str:
    return digest("".join(digest(file.read_bytes()) if file.is_file() else "-" for file in files).encode())


class Stock:
    """A build counts again while the compiler's version, the command and the files in its depfile are the same."""

    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        self.env = env
        self.versions: dict[str, str] = {}
        folder.mkdir(exist_ok=True)

    def version(self, command: Command) -> str:
        program = command.words[0]
        if program not in self.versions:
            self.versions[program] = subprocess.run([program, "--version"], cwd=command.directory, env=self.env,
                                                    stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
        return self.versions[program]

    def build(self, command: Command, variant: str = "", most_seconds: float | None = None) -> StockBuild:
        """`variant` tells apart the builds of one command from edited files. Raises what run() does."""
        key = digest(repr((self.version(command), command, variant)).encode())
        record, kept = self.folder / f"{key}.json", self.folder / f"{key}.o"
        if record.exists():
            known = json.loads(record.read_text())
            usage, files = Usage(**known["usage"]), list(map(Path, known["files"]))
            if known["state"] == state_of(files):
                if most_seconds and usage.wall >= most_seconds:
                    raise TimeoutError
                return StockBuild(usage, kept, files, reused=True)
            record.unlink()
        usage = run(command, [], self.env, most_seconds)
        words = re.findall(r"(?:\\ |\S)+", command.depfile.read_text().partition(":")[2])
        files = list(dict.fromkeys((command.directory / word.replace("\\ ", " ")).resolve() for word in words))
        shutil.copy(command.output, kept)
        record.write_text(json.dumps({"usage": asdict(usage), "files": list(map(str, files)), "state": state_of(files)}))
        return StockBuild(usage, kept, files, reused=False)


def read_object(path: Path) -> bytes:
    """Without the process ID that nvcc puts into the name of a temporary file."""
    return re.sub(rb"tmpxft_[0-9a-f]{8}_", b"tmpxft_00000000_", path.read_bytes())


def named_files(contents: bytes) -> set[bytes]:
    return set(re.findall(rb"[\w.+/-]*/[\w.+-]+\.(?:cuh?|hip|hpp|cpp|cc|h)(?=\0)", contents))


def host_code(path: Path) -> bytes:
    """The instructions and constants of a 64-bit ELF object, which debug information does not change; else all of it."""
    data = read_object(path)
    if not data.startswith(b"\x7fELF\2\1"):
        return data
    table, size, count, names = struct.unpack_from("<Q10xHHH", data, 40)
    if not count:
        return data
    sections = [struct.unpack_from("<I4xQ8xQQ", data, table + index * size) for index in range(count)]
    return b"".join(data[start:start + length] for name, flags, start, length in sections
                    if flags & SHF_EXECINSTR or data.startswith(b".rodata", sections[names][2] + name))


@dataclass
class Checker:
    """offcut-check."""
    program: Path

    def report(self, *words: str | Path) -> dict[str, Any]:
        result = subprocess.run([self.program, "--json", *words], capture_output=True, text=True)
        if not result.stdout:
            raise Unusable(f"{self.program} failed: {result.stderr}")
        report: dict[str, Any] = json.loads(result.stdout)
        return report

    def kernels(self, path: Path) -> list[str]:
        """Their symbols."""
        return [kernel["symbol"] for kernel in self.report(path).get("kernels", [])]

    def compare(self, reference: Path, path: Path) -> dict[str, int]:
        """A kernel that only one of them has counts as different."""
        found = self.report("--against", reference, path).get("comparison") or {}
        return {"kernels": sum(found.get(key, 0) for key in ("compared", "lost", "added")),
                "same_resources": found.get("same_resources", 0), "same_instructions": found.get("same_instructions", 0)}
