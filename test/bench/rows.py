# SPDX-License-Identifier: BSD-2-Clause
"""What is compared with what."""

import os
import statistics
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Iterator

from measure import (SHM, TCP, Argument, Contestant, Environment, bare_verbs, crowd, floor,
                     instructions, libfabric_shm, on_build, over_tcp, probe, shm, threads, ucx)

KIB, MIB = 1 << 10, 1 << 20
MANY = 2_000_000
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
    rate: bool = False
    unit: str = "ns"
    rounds: int = 0  # 0: as many as were asked for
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


def waiting_crowd() -> float:
    return crowd("transfer", "-w", "-u", SHM, "send", 8, 5000)


def latency_rows() -> Iterator[Row]:
    send = partial(shm, "send", 8)
    yield Row("8 B latency", "UCX ucp_am_lat", send, partial(ucx, "ucp_am_lat", 8))
    yield Row("8 B latency", "a bare cache line", send, partial(floor, "line"))
    yield Row("8 B latency", "libfabric shm", send, partial(libfabric_shm, 8))
    for pattern in ("write", "read", "atomic"):
        yield Row(f"8 B {pattern}, each crossing, target polling", "our send",
                  partial(shm, pattern, 8), send)
    yield Row("8 B write, target outside the library", "process_vm_writev",
              partial(shm, "write-spin", 8, count=20000), partial(floor, "write", count=20000))
    yield Row("8 B latency, dat_evd_wait", "polling", partial(send, "-w"), send)
    yield Row("8 B latency, CNO", "polling", partial(send, "-c"), send)
    yield Row("8 B latency, waiting, 8 processes on 2 CPUs", "blocking sockets", waiting_crowd,
              partial(crowd, "floor", "socket", 8, 5000))
    yield Row("CPU time of an idle second", "1 ms", figure(1, "transfer", "-z", SHM, "send", 8, 99),
              lambda: 1e6, rounds=3)
    yield Row("8 B latency, 1,000 idle connections", "one connection", partial(send, "-i", 1000),
              send)
    yield Row("resident memory of an idle connection", "64 KiB",
              figure(1, "transfer", "-i", 1000, SHM, "send", 8, 9999), lambda: 64 * KIB, unit="B",
              rounds=1)


def rate_rows() -> Iterator[Row]:
    yield Row("8 B message rate", "UCX, tag_bw or ucp_am_bw", partial(shm, "stream", 8, count=MANY),
              lambda: min(ucx("tag_bw", 8, MANY), ucx("ucp_am_bw", 8, MANY)), rate=True)
    for size in (64 * KIB, MIB, 16 * MIB):
        work, ours = f"{size_name(size)} bandwidth", partial(shm, "stream", size)
        yield Row(work, "UCX tag_bw", ours, partial(ucx, "tag_bw", size), rate=True)
        yield Row(work, "both CPUs in process_vm_*", ours, partial(floor, "halves", size),
                  rate=True)
    for size in PROTOCOL_LIMITS:
        yield Row(f"latency of {size + 1} B", f"{size} B", partial(shm, "send", size + 1),
                  partial(shm, "send", size))


def thread_rows(adapter: str, count: int) -> Iterator[Row]:
    for mode, work in (("disjoint", "two threads, an EVD each"), ("shared", "two threads, one EVD"),
                       ("other", "a thread that did not make the objects")):
        yield Row(f"message rate of {work}", "one thread", partial(threads, adapter, mode, count),
                  partial(threads, adapter, "creator", count), rate=True)


def flat_cost_rows(adapter: str) -> Iterator[Row]:
    for kind in ("lmr", "ep"):
        yield Row(f"creating an {kind.upper()}, among 10,000", "among 100",
                  figure(0, "objects", adapter, kind, 10000),
                  figure(0, "objects", adapter, kind, 100))


def shm_rows() -> list[Row]:
    return [*latency_rows(), *rate_rows(), *thread_rows(SHM, MANY), *flat_cost_rows(SHM)]


def sweep_rows(rate: bool) -> list[Row]:
    pattern, test = ("stream", "tag_bw") if rate else ("send", "tag_lat")
    return [Row(f"{size_name(size)} {'bandwidth' if rate else 'latency'}", f"UCX {test}",
                partial(shm, pattern, size), partial(ucx, test, size), rate, rounds=5)
            for size in SWEEP]


def switched_off(tunable: str, work: str, run: Contestant) -> Row:
    """A tunable, on the work that it is for, against the same build without it."""
    build = os.path.abspath("test/bench/tunables")
    return Row(work, f"no {tunable}", on_build(build, run),
               on_build(build, run, {f"DAPL_TUNE_{tunable}": "0"}), rate=True)


def mechanism_rows() -> list[Row]:
    rate = partial(shm, "stream", 8, count=MANY)
    by_turns = ("8 B write, target polling and spinning by turns",
                partial(shm, "write-poll-spin", 8, count=100))
    works: dict[str, tuple[str, Contestant]] = {
        "LOCK_BIAS": ("8 B stream", rate),
        "LOCK_TIME_SLICE": ("two threads, one EVD", partial(threads, SHM, "shared")),
        "POLL_HOLD_OFF": by_turns,
        "WAIT_SPIN": ("8 B latency, dat_evd_wait", partial(shm, "send", 8, "-w", count=10000)),
        "WAIT_SPIN_BACK_OFF": ("waiting, 8 processes on 2 CPUs", waiting_crowd),
        "SHM_EAGER": ("8 B stream", rate),
        "SHM_POLL_BATCH": ("8 B stream", rate),
        "SHM_RECORDS_AHEAD": ("8 B stream", rate),
        "SHM_PAIRS_AHEAD": ("100 B stream", partial(shm, "stream", 100, count=MANY)),
        "SHM_PAYLOADS_AHEAD": ("256 B stream", partial(shm, "stream", 256, count=MANY // 2)),
        "SHM_PREFETCH_ANSWER": ("8 B latency", partial(shm, "send", 8)),
        "SHM_PREFETCH_PAYLOAD": ("512 B latency", partial(shm, "send", 512)),
        "SHM_POLL_BOTH_LINES": ("100 B latency", partial(shm, "send", 100)),
        "SHM_STALL_REPORT": by_turns,
        "SHM_IDLE_LIST": ("8 B latency, 1,000 idle connections",
                          partial(shm, "send", 8, "-i", 1000, count=20000)),
        "SHM_DIRECT": ("8 B write, target outside the library",
                       partial(shm, "write-spin", 8, count=1000)),
        "SHM_SELECT_BY_COST": ("64 KiB latency", partial(shm, "send", 64 * KIB)),
        "SHM_SHARE_COPY": ("16 MiB latency", partial(shm, "send", 16 * MIB)),
        "SHM_WHOLE_MESSAGES": ("128 KiB stream", partial(shm, "stream", 128 * KIB)),
    }
    return [switched_off(name, *work) for name, work in works.items()]


def ofi_rows() -> list[Row]:
    def latency(side: int) -> float:
        return over_tcp()["latency"][side] * 1e3

    def mebibyte(side: int) -> float:
        return MIB * 1e3 / over_tcp()["pingpong-bandwidth"][side]

    return [Row("8 B latency", "fi_pingpong", partial(latency, 0), partial(latency, 1)),
            Row("1 MiB bandwidth, ping-pong", "fi_pingpong", partial(mebibyte, 0),
                partial(mebibyte, 1), rate=True),
            *thread_rows(TCP, 20000)]


def verbs_rows() -> list[Row]:
    cma, scm = "ofa-v2-cma", "ofa-v2-scm"
    old = {"LD_LIBRARY_PATH": os.environ["DAPL_OLD_LIBRARIES"],
           "DAT_OVERRIDE": os.environ["DAPL_OLD_CONFIGURATION"]}
    as_on_hardware = {"DAPL_ORDERED_WRITES": "off"}

    def against_old(work: str, index: int, *command: Argument, rate: bool = False,
                    rounds: int = 0) -> Row:
        name, *arguments = command
        return Row(work, "the old dapl", figure(index, str(name), *arguments),
                   figure(index, str(name), *arguments, env=old), rate, rounds=rounds)

    def counted(work: str, loop: str) -> Row:
        return Row(work, "the old dapl", partial(instructions, cma, loop, as_on_hardware),
                   partial(instructions, cma, loop, old), unit="instructions", rounds=1)

    return [
        counted("post_recv, post_send and two dequeues", "message"),
        counted("an empty poll", "empty"),
        against_old("8 B latency", 0, "transfer", cma, "send", 8, 1000),
        Row("8 B latency", "bare verbs", figure(0, "transfer", cma, "send", 8, 1000),
            partial(bare_verbs, 8, 1000)),
        against_old("64 KiB bandwidth", 0, "transfer", cma, "stream", 64 * KIB, 100, rate=True),
        against_old("connections a second, scm", 1, "objects", scm, "connect", 100, rate=True),
        Row("endpoints made and connected a second, cma", "bare RDMA-CM",
            lambda: sum(probe("objects", cma, "connect", 100)),
            figure(0, "bare-cm", "192.0.2.1", 100), rate=True),
        against_old("closing 100 connected endpoints, cma", 2, "objects", cma, "close", 100,
                    rate=True, rounds=1),
        against_old("registering memory", 0, "objects", cma, "lmr", 1000),
        against_old("creating an endpoint", 0, "objects", cma, "ep", 300),
        against_old("opening and closing an adapter", 0, "objects", cma, "ia", 10),
        *(replace(row, rounds=3) for row in flat_cost_rows(cma)),
        replace(switched_off("VERBS_POLL_BATCH", "a message's instructions",
                             partial(instructions, cma, "message", as_on_hardware)),
                unit="instructions", rounds=1),
        switched_off("SCM_DESCRIPTOR_TABLE", "connections, scm",
                     figure(1, "objects", scm, "connect", 100)),
        switched_off("CMA_EVENT_BATCH", "connections, cma", figure(1, "objects", cma, "connect", 100)),
    ]
