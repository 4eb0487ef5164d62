# SPDX-License-Identifier: BSD-2-Clause
"""The contestants. Each function runs one for a moment and returns nanoseconds."""

import itertools
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterable, Mapping, Optional, Union
from unittest.mock import patch

Argument = Union[str, int]
Environment = Optional[Mapping[str, str]]
Contestant = Callable[[], float]

SHM, TCP = "ofa-v2-shm", "ofa-v2-tcp"
TIMEOUT = 300
ports = itertools.count(20000)


def start(command: Iterable[Argument], env: Environment = None) -> "subprocess.Popen[str]":
    return subprocess.Popen([str(word) for word in command], env={**os.environ, **(env or {})},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process: "subprocess.Popen[str]") -> str:
    try:
        output = process.communicate(timeout=TIMEOUT)[0]
    finally:
        process.kill()
    if process.returncode:
        raise SystemExit(f"bench: {process.args!r} failed:\n{output}")
    return output


def numbers(output: str) -> list[float]:
    return [float(line) for line in output.splitlines() if re.fullmatch(r"-?[\d.]+", line)]


def probe(name: str, *arguments: Argument, env: Environment = None) -> list[float]:
    return numbers(finish(start([f"test/bench/{name}", *arguments], env)))


def on_build(build: str, contestant: Contestant, env: Environment = None) -> Contestant:
    """The same work on the libraries of another build directory."""
    libraries = {"BENCH_BUILD": build, "LD_LIBRARY_PATH": f"{build}/.libs",
                 "DAT_OVERRIDE": f"{build}/test/dat.conf"}

    def run() -> float:
        with patch.dict(os.environ, {**libraries, **(env or {})}):
            return contestant()

    return run


def count_for(size: int) -> int:
    """Enough operations to take some tens of milliseconds."""
    return max(40, 300_000_000 // (size + 3000))


def shm(pattern: str, size: int, *options: Argument, count: int = 0) -> float:
    return probe("transfer", *options, SHM, pattern, size, count or count_for(size))[0]


def threads(adapter: str, mode: str, count: int = 1_000_000) -> float:
    on_loopback = f"{os.environ['top_srcdir']}/test/stress/tcp.conf"
    env = {"DAT_OVERRIDE": on_loopback} if adapter == TCP else None
    return probe("threads", adapter, mode, count, env=env)[0]


def floor(kind: str, size: int = 8, count: int = 0) -> float:
    return probe("floor", kind, size, count or count_for(size))[0]


def crowd(name: str, *arguments: Argument) -> float:
    """The slowest of four pairs that share two CPUs."""
    pairs = [start(["taskset", "-c", "0,1", f"test/bench/{name}", *arguments]) for _ in range(4)]
    return max(numbers(finish(pair))[0] for pair in pairs)


def client_output(server: list[Argument], client: list[Argument], port: int,
                  env: Environment = None) -> str:
    serving = start(["taskset", "-c", 1, *server], env)
    while f":{port:04X} " not in Path("/proc/net/tcp").read_text() and serving.poll() is None:
        time.sleep(0.005)
    try:
        output = finish(start(["taskset", "-c", 0, *client], env))
        finish(serving)
    finally:
        serving.kill()
    return output


def ucx_program() -> str:
    return os.environ.get("UCX_PERFTEST", "ucx_perftest")


def ucx(test: str, size: int, count: int = 0) -> float:
    port, count = next(ports), count or count_for(size)
    common: list[Argument] = [ucx_program(), "-p", port]
    output = client_output(common, [*common, "127.0.0.1", "-t", test, "-s", size, "-n", count,
                                    "-w", count // 10 + 1, "-f", "-v"], port,
                           {"UCX_TLS": "sm,self"})
    # The last column is the overall rate, which is printed more finely than the time.
    return 1e9 / float(output.splitlines()[-1].split(",")[-1])


def libfabric_shm(size: int) -> float:
    port = next(ports)
    common: list[Argument] = ["fi_pingpong", "-p", "shm", "-e", "rdm", "-S", size,
                              "-I", count_for(size)]
    output = client_output([*common, "-B", port], [*common, "-P", port, "127.0.0.1"], port)
    return float(output.splitlines()[-1].split()[-2]) * 1000


def over_tcp() -> dict[str, tuple[float, float]]:
    """Ours and fi_pingpong's figure for each measure, in microseconds or MB/s."""
    output = finish(start(["env", "-C", os.environ.get("BENCH_BUILD", "."),
                           f"{os.environ['top_srcdir']}/test/ofi/bench"]))
    return {name: (float(ours), float(theirs))
            for name, _, ours, theirs in map(str.split, output.splitlines())}


def bare_verbs(size: int, count: int) -> float:
    port = next(ports)
    common: list[Argument] = ["ibv_rc_pingpong", "-d", "rxe0", "-g", 1, "-p", port,
                              "-s", size, "-n", count]
    output = client_output(common, [*common, "127.0.0.1"], port)
    return float(output.split()[-2]) * 1000 / 2


def instructions(adapter: str, loop: str, env: Environment) -> float:
    """What one turn of a loop executes in libdat2 and the provider."""
    turns, total, ours, skip = 300, 0, False, False
    with tempfile.NamedTemporaryFile("r") as profile:
        finish(start(["valgrind", "-q", "--tool=callgrind", "--toggle-collect=counted_*",
                      "--compress-strings=no", f"--callgrind-out-file={profile.name}",
                      "test/bench/counted", adapter, loop, turns], env))
        for line in profile:
            if line.startswith("ob="):
                ours = bool(re.search(r"/lib(dat2|dapl)[^/]*$", line))
            elif re.match(r"[-+*\d]", line) and ours and not skip:
                total += int(line.split()[1])
            skip = line.startswith("calls=")  # the next line is the callee's cost
    return total / turns
