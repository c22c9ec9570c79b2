#!/usr/bin/env python3
"""ccache, sccache and Offcut behind one interface, each with caches, settings and servers of its own."""
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from database import Unusable
from measuring import Usage

SERVER_START_SECONDS = 20
COUNTS = ("steps_cached", "parts_compiled", "parts_cached", "kernels_compiled", "kernels_cached", "host_objects_cached",
          "preambles_used", "preambles_written")


@dataclass
class Command:
    words: list[str]
    directory: Path
    output: Path

    @property
    def depfile(self) -> Path:
        return Path(f"{self.output}.d")

    @property
    def log(self) -> Path:
        """It gets the command's messages."""
        return Path(f"{self.output}.log")


@dataclass
class Machine:
    """How a tool is set up for a build."""
    name: str = "first"  # Each has a local cache of its own.
    shares: bool = False
    base_dirs: list[Path] = field(default_factory=list)  # the checkouts, for a tool that can be told of them
    settings: dict[str, str] = field(default_factory=dict)  # further variables for Offcut


@dataclass
class Result:
    usage: Usage
    hit: bool = False
    miss: str | None = None  # why, in the tool's words
    counts: dict[str, int] = field(default_factory=dict)  # from Offcut's report


def run(command: Command, launcher: list[str], env: dict[str, str], most_seconds: float | None = None) -> Usage:
    """Raises TimeoutError if it takes longer, and CalledProcessError if it fails."""
    command.output.unlink(missing_ok=True)
    command.depfile.unlink(missing_ok=True)
    with command.log.open("w+b") as log:
        start = time.monotonic()
        process = subprocess.Popen([*launcher, *command.words], cwd=command.directory, stdin=subprocess.DEVNULL, stdout=log,
                                   stderr=log, env=env | {"PWD": str(command.directory)}, start_new_session=True)
        timer = threading.Timer(most_seconds or threading.TIMEOUT_MAX, os.killpg, (process.pid, signal.SIGTERM))
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.monotonic() - start
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGTERM)
            raise
        finally:
            timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        if most_seconds and wall >= most_seconds:
            raise TimeoutError
        if process.returncode != 0:
            log.seek(0)
            raise subprocess.CalledProcessError(process.returncode, process.args, log.read().decode(errors="replace"))
    return Usage(wall, usage.ru_utime + usage.ru_stime)


@contextmanager
def http_server() -> Iterator[str]:
    """Yields the URL of an empty cache server on loopback."""
    entries: dict[str, bytes] = {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self, status: int, body: bytes = b"") -> None:
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def do_GET(self) -> None:
            self.answer(200 if self.path in entries else 404, entries.get(self.path, b""))

        do_HEAD = do_GET

        def do_PUT(self) -> None:
            entries[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(201)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def handle_error(self, request: Any, client_address: Any) -> None:
            """Clients hang up on look-ups that they no longer need."""

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Tool:
    name: str

    def __init__(self, program: str, folder: Path, shared: str, env: dict[str, str]) -> None:
        self.program = program
        self.folder = folder / self.name
        self.shared = f"{shared}/{self.name}"
        self.env = env
        self.folder.mkdir()
        self.empty_file = self.folder / "empty"
        self.empty_file.touch()

    def version(self) -> str:
        return subprocess.run([self.program, "--version"], env=self.env, check=True, capture_output=True,
                              text=True).stdout.splitlines()[0]

    def compile(self, command: Command, machine: Machine) -> Result:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def empty(self, machine: Machine) -> None:
        """Removes its local cache."""
        self.close()
        shutil.rmtree(self.folder / machine.name, ignore_errors=True)


class Offcut(Tool):
    name = "offcut"

    def compile(self, command: Command, machine: Machine) -> Result:
        path = self.folder / "report"
        path.unlink(missing_ok=True)
        usage = run(command, [self.program], self.env | machine.settings | {
            "OFFCUT_CACHE_DIR": str(self.folder / machine.name), "OFFCUT_REPORT": str(path),
            "OFFCUT_REMOTE_CACHE": self.shared if machine.shares else "off", "OFFCUT_REMOTE_TIMEOUT": "10000"})
        report = json.loads(path.read_text().splitlines()[-1])
        if report["remote_problem"]:
            raise Unusable(f"Offcut cannot use the shared cache ({report['remote_problem']}); try --shared folder")
        hit = 0 < report["steps"] == report["steps_cached"]
        return Result(usage, hit, None if hit else report.get("miss") or report["fallback_detail"] or report["uncacheable"],
                      {name: report.get(name) or 0 for name in COUNTS})

    def compile_uncached(self, command: Command) -> None:
        run(command, [self.program], self.env | {"OFFCUT_CACHE": "off"})


class Ccache(Tool):
    name = "ccache"

    def compile(self, command: Command, machine: Machine) -> Result:
        log = self.folder / "log"
        log.unlink(missing_ok=True)
        env = self.env | {"CCACHE_CONFIGPATH": str(self.empty_file), "CCACHE_DIR": str(self.folder / machine.name),
                          "CCACHE_TEMPDIR": str(self.folder / "tmp"), "CCACHE_STATSLOG": str(log)}
        if machine.shares:
            env["CCACHE_REMOTE_STORAGE"] = self.shared
        if machine.base_dirs:
            # It knows that the prefix map itself is no input, but not behind nvcc's -Xcompiler.
            env |= {"CCACHE_BASEDIR": str(machine.base_dirs[0]), "CCACHE_IGNOREOPTIONS": "-Xcompiler=-ffile-prefix-map=*"}
        usage = run(command, [self.program], env)
        counters = [line for line in log.read_text().splitlines() if not line.startswith("#")]
        hit = "direct_cache_hit" in counters or "preprocessed_cache_hit" in counters
        return Result(usage, hit, None if hit or "cache_miss" in counters else ", ".join(counters))


class Sccache(Tool):
    """Its server does the work, so it runs as our child and its CPU time is added. Not every build of sccache can use a
    cache server. A machine that shares therefore gets a new server process, and a copy of the first such machine's
    results without the `preprocessor` folder, which sccache never shares."""
    name = "sccache"
    server: subprocess.Popen[bytes] | None = None
    serving: tuple[str, list[Path]] | None = None
    first_to_share: Path | None = None

    def serve(self, machine: Machine) -> None:
        self.close()
        cache, path = self.folder / machine.name, self.folder / "socket"
        if machine.shares:
            self.first_to_share = self.first_to_share or cache
            if self.first_to_share.exists() and not cache.exists():
                shutil.copytree(self.first_to_share, cache, ignore=shutil.ignore_patterns("preprocessor"))
        path.unlink(missing_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]  # keeps a release that knows no sockets away from the user's server
        self.env = self.env | {"SCCACHE_CONF": str(self.empty_file), "SCCACHE_DIR": str(cache), "SCCACHE_IDLE_TIMEOUT": "0",
                               "SCCACHE_SERVER_UDS": str(path), "SCCACHE_SERVER_PORT": str(port)}
        base_dirs = {"SCCACHE_BASEDIRS": ":".join(map(str, machine.base_dirs))} if machine.base_dirs else {}
        self.server = subprocess.Popen([self.program], cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                       env=self.env | base_dirs | {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1"})
        end = time.monotonic() + SERVER_START_SECONDS
        while not path.exists():
            if self.server.poll() is not None or time.monotonic() > end:
                raise Unusable(f"sccache's server does not listen on {path}")
            time.sleep(0.02)
        self.serving = (machine.name, machine.base_dirs)

    def server_cpu(self) -> float:
        """With that of the compilers that it has waited for."""
        assert self.server
        fields = Path(f"/proc/{self.server.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def ask(self, *words: str) -> bytes:
        return subprocess.run([self.program, *words], env=self.env, check=True, capture_output=True).stdout

    def compile(self, command: Command, machine: Machine) -> Result:
        if self.serving != (machine.name, machine.base_dirs):
            self.serve(machine)
        self.ask("--zero-stats")
        before = self.server_cpu()
        usage = run(command, [self.program], self.env)
        usage.cpu += self.server_cpu() - before
        stats = json.loads(self.ask("--show-stats", "--stats-format=json"))["stats"]
        # With nvcc it counts each of the compiler's steps.
        hit = bool(stats["cache_hits"]["counts"]) and not stats["cache_misses"]["counts"]
        return Result(usage, hit, None if hit else ", ".join(stats["not_cached"]) or None)

    def close(self) -> None:
        if self.server:
            self.server.terminate()
            self.server.wait()
        self.server = self.serving = None
