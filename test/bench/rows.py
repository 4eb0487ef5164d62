# SPDX-License-Identifier: BSD-2-Clause
"""What is compared with what, and the targets."""

import os
import statistics
from dataclasses import dataclass, field
from functools import partial
from typing import Callable, Iterator, Optional

from measure import (SHM, Argument, Environment, bare_verbs, crowd, floor, instructions,
                     libfabric_shm, over_tcp, probe, shm, ucx)

Contestant = Callable[[], float]

KIB, MIB = 1 << 10, 1 << 20
# The last size of each of shm's ways to send: one line, one record, the ring, a choice.
PROTOCOL_LIMITS = [48, 4112, 24 * KIB - 1, 4 * MIB]
SWEEP = sorted([1 << power for power in range(25)] + [3, 100, 1001, 10007, 100003, 1000003])


@dataclass
class Row:
    """Ours against a rival. The ratio is of times, or with `rate` of speeds."""

    work: str
    rival_name: str
    ours: Contestant
    rival: Contestant
    target: Optional[float]
    rate: bool = False
    unit: str = "ns"
    rounds: int = 0  # 0: as many as were asked for
    either_way: bool = False  # the inverse of the ratio must meet the target too
    samples: list[tuple[float, float]] = field(default_factory=list)

    def play(self) -> None:
        if len(self.samples) % 2:
            rival = self.rival()
            self.samples.append((self.ours(), rival))
        else:
            self.samples.append((self.ours(), self.rival()))

    def ratios(self) -> list[float]:
        return [rival / ours if self.rate else ours / rival for ours, rival in self.samples]

    def ratio(self) -> float:
        return statistics.median(self.ratios())

    def medians(self) -> tuple[float, float]:
        ours, rival = zip(*self.samples)
        return statistics.median(ours), statistics.median(rival)


def size_name(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def figure(index: int, name: str, *arguments: Argument, env: Environment = None) -> Contestant:
    return lambda: probe(name, *arguments, env=env)[index]


def latency_rows() -> Iterator[Row]:
    send = partial(shm, "send", 8)
    yield Row("8 B latency", "UCX ucp_am_lat", send, partial(ucx, "ucp_am_lat", 8), 1.0)
    yield Row("8 B latency", "a bare cache line", send, partial(floor, "line"), 1.3)
    yield Row("8 B latency", "libfabric shm", send, partial(libfabric_shm, 8), 0.5)
    for pattern in ("write", "read", "atomic"):
        yield Row(f"8 B {pattern}, each crossing, target polling", "our send",
                  partial(shm, pattern, 8), send, 1.5)
    yield Row("8 B write, target outside the library", "process_vm_writev",
              partial(shm, "write-spin", 8, count=20000), partial(floor, "write", count=20000), 1.2)
    yield Row("8 B latency, dat_evd_wait", "polling", partial(send, "-w"), send, 2.0)
    yield Row("8 B latency, CNO", "polling", partial(send, "-c"), send, 2.0)
    yield Row("8 B latency, waiting, 8 processes on 2 CPUs", "blocking sockets",
              partial(crowd, "transfer", "-w", "-u", SHM, "send", 8, 5000),
              partial(crowd, "floor", "socket", 8, 5000), 2.0)
    yield Row("CPU time of an idle second", "1 ms", figure(1, "transfer", "-z", SHM, "send", 8, 99),
              lambda: 1e6, 1.0, rounds=1)
    yield Row("8 B latency, 1,000 idle connections", "one connection", partial(send, "-i", 1000),
              send, 1.5)
    yield Row("resident memory of an idle connection", "64 KiB",
              figure(1, "transfer", "-i", 1000, SHM, "send", 8, 9999), lambda: 64 * KIB, 1.0,
              unit="B", rounds=1)


def rate_rows() -> Iterator[Row]:
    many = 2_000_000
    yield Row("8 B message rate", "UCX, tag_bw or ucp_am_bw", partial(shm, "stream", 8, count=many),
              lambda: min(ucx("tag_bw", 8, many), ucx("ucp_am_bw", 8, many)), 2.0, rate=True)
    for size in (64 * KIB, MIB, 16 * MIB):
        work, ours = f"{size_name(size)} bandwidth", partial(shm, "stream", size)
        yield Row(work, "UCX tag_bw", ours, partial(ucx, "tag_bw", size), 2.0, rate=True)
        yield Row(work, "both CPUs in process_vm_*", ours, partial(floor, "halves", size), None,
                  rate=True)
    for size in PROTOCOL_LIMITS:
        yield Row(f"latency of {size + 1} B", f"{size} B", partial(shm, "send", size + 1),
                  partial(shm, "send", size), 1.5, either_way=True)


def flat_cost_rows(adapter: str) -> Iterator[Row]:
    for kind in ("lmr", "ep"):
        yield Row(f"creating an {kind.upper()}, among 10,000", "among 100",
                  figure(0, "objects", adapter, kind, 10000),
                  figure(0, "objects", adapter, kind, 100), 1.5, rounds=3)


def shm_rows() -> list[Row]:
    return [*latency_rows(), *rate_rows(), *flat_cost_rows(SHM)]


def sweep_rows(rate: bool) -> list[Row]:
    pattern, test = ("stream", "tag_bw") if rate else ("send", "tag_lat")
    return [Row(f"{size_name(size)} {'bandwidth' if rate else 'latency'}", f"UCX {test}",
                partial(shm, pattern, size), partial(ucx, test, size), 1.0, rate, rounds=5)
            for size in SWEEP]


class TcpRow(Row):
    """One script runs both contestants, between two network namespaces."""

    def __init__(self, work: str, measure: str, target: float, rate: bool) -> None:
        super().__init__(work, "fi_pingpong", float, float, target, rate)
        self.measure = measure

    def play(self) -> None:
        ours, rival = over_tcp()[self.measure]
        self.samples.append((MIB * 1e3 / ours, MIB * 1e3 / rival) if self.rate else
                            (ours * 1e3, rival * 1e3))


def ofi_rows() -> list[Row]:
    return [TcpRow("8 B latency", "latency", 1.15, False),
            TcpRow("1 MiB bandwidth, ping-pong", "pingpong-bandwidth", 0.9, True)]


def verbs_rows() -> list[Row]:
    cma, scm = "ofa-v2-cma", "ofa-v2-scm"
    old = {"LD_LIBRARY_PATH": os.environ["DAPL_OLD_LIBRARIES"],
           "DAT_OVERRIDE": os.environ["DAPL_OLD_CONFIGURATION"]}
    as_on_hardware = {"DAPL_ORDERED_WRITES": "off"}

    def against_old(work: str, target: float, index: int, *command: Argument,
                    rate: bool = False, rounds: int = 0) -> Row:
        name, *arguments = command
        return Row(work, "the old dapl", figure(index, str(name), *arguments),
                   figure(index, str(name), *arguments, env=old), target, rate, rounds=rounds)

    def counted(work: str, loop: str, target: float) -> Row:
        return Row(work, "the old dapl", partial(instructions, cma, loop, as_on_hardware),
                   partial(instructions, cma, loop, old), target, unit="instructions", rounds=1)

    return [
        counted("post_recv, post_send and two dequeues", "message", 0.4),
        counted("an empty poll", "empty", 0.5),
        against_old("8 B latency", 1.0, 0, "transfer", cma, "send", 8, 1000),
        Row("8 B latency", "bare verbs", figure(0, "transfer", cma, "send", 8, 1000),
            partial(bare_verbs, 8, 1000), None),
        against_old("64 KiB bandwidth", 1.0, 0, "transfer", cma, "stream", 64 * KIB, 100, rate=True),
        against_old("connections a second, scm", 2.0, 1, "objects", scm, "connect", 100, rate=True),
        Row("endpoints made and connected a second, cma", "bare RDMA-CM",
            lambda: sum(probe("objects", cma, "connect", 100)),
            figure(0, "bare-cm", "192.0.2.1", 100), 0.9, rate=True),
        against_old("closing 100 connected endpoints, cma", 20.0, 2, "objects", cma, "close", 100,
                    rate=True, rounds=1),
        against_old("registering memory", 1.0, 0, "objects", cma, "lmr", 1000),
        against_old("creating an endpoint", 1.0, 0, "objects", cma, "ep", 300),
        against_old("opening and closing an adapter", 1.0, 0, "objects", cma, "ia", 10),
        *flat_cost_rows(cma),
    ]
