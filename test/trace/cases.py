#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""The cases of trace.sh. Runs the one that is named in the current folder, or lists them all."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Callable, NoReturn

Event = dict[str, Any]

SOURCE = Path(os.environ["top_srcdir"])
BUILD = Path(os.environ["top_builddir"])
SCENARIOS = str(BUILD / "test/trace/scenarios")
FOLDER = Path("traces")
CASES: dict[str, Callable[[], None]] = {}


def case(function: Callable[[], None]) -> Callable[[], None]:
    CASES[function.__name__.replace("_", " ")] = function
    return function


def skip() -> NoReturn:
    sys.exit(77)


def same(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"expected {expected!r}, found {found!r}")


def run(*command: str, status: int = 0, **settings: str) -> str:
    """Returns stderr, without the log's prefixes or repeated spaces."""
    environment = {**os.environ, "DAT_TRACE": str(FOLDER), "DAT_STATS": "1", **settings}
    result = subprocess.run(command, env=environment, stderr=subprocess.PIPE, timeout=300)
    text = result.stderr.decode(errors="replace")
    print(text[-4000:])
    same(result.returncode, status)
    return re.sub(" +", " ", re.sub(r"(?m)^.*?\bdat\[.*?: +", "", text))


def shows(text: str, *patterns: str) -> None:
    for pattern in patterns:
        assert re.search(f"(?m)^{pattern}$", text), pattern


def unique(members: list[tuple[str, Any]]) -> Event:
    same(len(dict(members)), len(members))
    return dict(members)


def load(path: Path) -> list[Event]:
    """Checks what holds for every trace, and returns the events after the process's name."""
    text = path.read_text("ascii")
    events = json.loads(text, object_pairs_hook=unique)
    *lines, last_line = text.removesuffix("]\n").rstrip(" \n").splitlines()
    same([json.loads(line[1:]) for line in (*lines, last_line)], events)
    assert last_line + "\n" in text, "the unused space is on the last event's line"
    same(path.stat().st_mode & 0o077, 0)
    same((events[0]["name"], events[0]["ph"]), ("process_name", "M"))
    same({event["pid"] for event in events}, {events[0]["pid"]})
    assert path.name.startswith(f"dat-{events[0]['args']['host']}-{events[0]['pid']}")

    # A viewer drops the slices of a thread that overlap without nesting.
    ends: dict[int, list[int]] = {}
    slices = [(round(e["ts"] * 1000), round(e["dur"] * 1000), e) for e in events if "dur" in e]
    for start, duration, event in sorted(slices, key=lambda s: (s[0], -s[1])):
        enclosing = [end for end in ends.get(event["tid"], []) if end > start]
        assert all(start + duration <= end for end in enclosing), event
        ends[event["tid"]] = [*enclosing, start + duration]
    return events[1:]


def load_all() -> list[list[Event]]:
    return [load(path) for path in sorted(FOLDER.iterdir())]


def trace(scenario: str, status: int = 0, **settings: str) -> tuple[list[Event], str]:
    """Returns the events after the open, and stderr."""
    text = run(SCENARIOS, scenario, status=status, **settings)
    (events,) = load_all()
    same(events[0]["name"], "dat_ia_openv")
    return events[1:], text


def names(events: list[Event]) -> list[str]:
    return [event["name"] for event in events]


def arguments(events: list[Event], name: str) -> list[Event]:
    return [event["args"] for event in events if event["name"] == name]


def unfinished(events: list[Event]) -> list[Event]:
    return [event for event in events if event["ph"] == "B"]


@case
def both_are_off_by_default() -> None:
    same(run(SCENARIOS, "transfers", DAT_TRACE="", DAT_STATS=""), "")
    same(os.listdir(), [])


@case
def calls_have_their_arguments_results_and_events() -> None:
    events, text = trace("transfers", DAT_STATS="0")
    same((text, unfinished(events)), ("", []))
    (lmr,) = arguments(events, "dat_lmr_create")
    same((lmr["length"], lmr["privileges"], lmr["result"]), (8192, "0x33", "DAT_SUCCESS"))
    (connect,) = arguments(events, "dat_ep_connect")
    same(connect["qualifier"], arguments(events, "dat_psp_create_any")[0]["qualifier"])
    same(connect["ep"], arguments(events, "dat_ep_create")[0]["ep"])
    send = arguments(events, "dat_ep_post_send")[1]
    same(send["local"][1], {"address": lmr["region"], "length": 40, "context": lmr["lmr_context"]})
    same(send["bytes"], 100)
    same(arguments(events, "dat_ep_post_rdma_read")[0]["remote"]["context"], lmr["rmr_context"])
    delivered = [wait["event"] for wait in arguments(events, "dat_evd_wait")]
    same(delivered[0]["cr"], arguments(events, "dat_cr_accept")[0]["cr"])
    same([e["length"] for e in delivered if e.get("operation") == "DAT_DTO_RECEIVE"], [60, 100])
    assert "topsecret" not in str(events)


@case
def every_exported_call_is_traced_and_behaves_as_before() -> None:
    program = BUILD / "test/unit/dispatch"
    if not program.exists():
        skip()
    run(str(program))
    (events,) = load_all()
    declared = "".join((SOURCE / "include/dat2" / name).read_text() for name in ("dat.h", "udat.h"))
    missing = set(re.findall(r"DAT_RETURN (dat_\w+)\(", declared)) - set(names(events))
    same(missing, {"dat_strerror", "dat_registry_list_providers", "dat_ia_close"})
    results = [(call["result"], call.get("subtype")) for call in arguments(events, "dat_pz_free")]
    refusal = ("DAT_INVALID_HANDLE", "DAT_INVALID_HANDLE_PZ")
    same(Counter(results), {("0x4242", None): 1, refusal: 2})


@case
def extension_operations_are_named_and_keep_their_operands_out() -> None:
    events, text = trace("extensions")
    operations = """post_fetch_and_add post_cmp_and_swap post_rdma_write_immed post_send_ud
        ud_cm_free ud_ah_free query_counters print_counters start_counter stop_counter open_query
        close_query"""
    same(names(events), [f"dat_ib_{name}" for name in operations.split()] + ["dat_extension_op"])
    for post in events[:4]:
        same((post["args"]["cookie"], post["args"]["flags"]), ("0xffffffffffffffff", "0x1"))
        same(post["args"].keys() & {"addend", "expected", "desired", "value"}, set())
    same(events[-1]["args"]["op"], 999)
    shows(text, "atomic 2 16 in all")


@case
def rare_events_are_described() -> None:
    events, text = trace("events")
    bind, overflow, unknown, datagram, flushed, failed = (e["args"]["event"] for e in events)
    same((bind["rmr"], overflow["reason"], unknown), ("0x0", 0, {"number": "0x777"}))
    same((datagram["operation"], flushed["status"]), ("DAT_IB_DTO_RECV_UD", "DAT_DTO_ERR_FLUSHED"))
    assert "length" not in failed
    shows(text, "receive 1 48 peer unknown", "failures: 0 calls, 1 completions")


@case
def any_bytes_in_a_name_stay_text() -> None:
    opens = arguments(trace("names")[0], "dat_ia_openv")
    expected = [chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}" for byte in range(1, 256)]
    same([call["name"] for call in opens[::3]], expected)
    assert all(call["name"].endswith("...") for call in opens[2::3])
    assert all(call["reason"] for call in opens)


@case
def runs_of_empty_polls_are_folded() -> None:
    events, text = trace("polls")
    folded = "empty polls"
    same(names(events), [folded, "dat_evd_dequeue", folded, "dat_evd_wait", folded])
    same([(run["count"], len(run["handles"])) for run in arguments(events, folded)], [(200, 2)] * 3)
    same(unfinished(events), [])
    shows(text, "empty polls: 600 in .* s", "waits: 1 in .* s", "failures: 0 calls.*")


@case
def no_poll_is_lost_among_many_threads() -> None:
    events, _ = trace("pollers")
    same(sum(run["count"] for run in arguments(events, "empty polls")), 100 * 200)
    same(unfinished(events), [])


@case
def a_killed_process_shows_the_call_that_it_was_in() -> None:
    events, _ = trace("killed_waiting", -signal.SIGKILL)
    same([send["bytes"] for send in arguments(events, "dat_ep_post_send")], list(range(1000)))
    (wait,) = unfinished(events)
    same((wait["name"], wait["args"]["timeout"]), ("dat_evd_wait", "infinite"))


@case
def a_killed_process_shows_what_it_was_polling() -> None:
    (polls,), _ = trace("killed_polling", -signal.SIGKILL)
    same((polls["name"], polls["ph"], len(polls["args"]["handles"])), ("empty polls", "B", 2))


@case
def calls_nest() -> None:
    events, _ = trace("nested")
    inner = ["dat_lmr_create", "dat_lmr_free"]
    same(names(events), ["empty polls", *inner, "empty polls", *inner, "dat_evd_wait"])
    same(unfinished(events), [])


@case
def threads_lose_nothing_and_are_not_cancelled() -> None:
    events, text = trace("threads")
    same(list(Counter(event["tid"] for event in events).values()), [500] * 4)
    shows(text, f"send 2000 {4 * sum(range(500))} in all")


@case
def a_signal_handler_may_call() -> None:
    events, _ = trace("signals", DAT_TRACE_SIZE="4096")
    same(sum(send["bytes"] for send in arguments(events, "dat_ep_post_send")), 50)


@case
def a_child_has_its_own_file_and_counts() -> None:
    text = run(SCENARIOS, "forks")
    sends = [[send["bytes"] for send in arguments(each, "dat_ep_post_send")] for each in load_all()]
    same(sorted(sends), [[1, 300], [20]])
    shows(text, "send 1 20 in all", "send 2 301 in all")


@case
def exec_keeps_the_earlier_trace() -> None:
    run(SCENARIOS, "execs")
    same(sorted(map(len, load_all())), [1, 6])


def check_stopped(text: str, reason: str) -> None:
    (events,) = load_all()
    same((events[-1]["name"], events[-1]["args"]["reason"]), ("trace stopped", reason))
    same(unfinished(events), [])
    same(len(re.findall(f"DAT_TRACE: stopped .*traces: {reason}", text)), 1)
    shows(text, "send 6000 .* in all")


@case
def the_trace_stops_at_its_size() -> None:
    text = run(SCENARIOS, "flood_in_wait", DAT_TRACE_SIZE="1")
    check_stopped(text, "it has reached DAT_TRACE_SIZE")
    assert 2**20 - 4096 < next(FOLDER.iterdir()).stat().st_size <= 2**20


# A coverage build writes its counters at exit, so the limit must leave room for them.
@case
def a_limit_on_file_size_does_not_kill() -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    check_stopped(run(SCENARIOS, "flood_in_wait"), "File too large")


@case
def a_full_disk_does_not_kill() -> None:
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=192k none disk"
    os.mkdir("disk")
    if subprocess.run([*namespace, mount]).returncode != 0:
        skip()
    script = f'{mount}; "$0" flood_in_wait; "$0" polls; cp -a disk/traces .'
    text = run(*namespace, script, SCENARIOS, DAT_TRACE="disk/traces")
    check_stopped(text, "No space left on device")
    shows(text, "DAT_TRACE: cannot write .*: No space left on device")


@case
def a_bad_folder_costs_one_line() -> None:
    for folder, reason in ("absent/traces", "No such file or directory"), ("a" * 5000, None):
        text = run(SCENARIOS, "polls", DAT_TRACE=folder, DAT_STATS="0")
        same(len(text.splitlines()), 1)
        shows(text, "DAT_TRACE: cannot write a trace in .*" + (reason or ""))


@case
def the_trace_does_not_stand_in_for_a_closed_stdout() -> None:
    run("sh", "-c", 'exec "$0" closed_stdout >&-', SCENARIOS)
    same(len(load_all()), 1)


@case
def a_broken_stderr_does_not_kill() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    os.environ["DAT_STATS"] = "1"
    subprocess.run([SCENARIOS, "polls"], stderr=writer, check=True)


@case
def statistics_count_by_kind_size_and_peer() -> None:
    text = run(SCENARIOS, "transfers", DAT_TRACE="")
    same((text.count("statistics for"), os.listdir()), (1, []))
    shows(text, "send 2 160 in all", "send 1 60 size 33 to 64", "send 1 100 size 65 to 128")
    for row in "send 2 160", "receive 2 160", "RDMA write 1 60", "RDMA read 1 60":
        shows(text, rf"{row} peer \S+ qualifier \d+")
    shows(text, "receives posted: 2, with room for 8192 bytes")
    shows(text, "registrations: 1 in .*", "waits: 9 in .*", "failures: 0 calls, 0 completions")


@case
def statistics_follow_endpoints_to_their_peers() -> None:
    events, text = trace("peers")
    same(events[0]["args"]["address"], "[::1]:7")
    shows(text, "send 2 8589934590 peer ::1 qualifier 5", "send 1 3 peer unknown")
    shows(text, "send 1 40 peer family 1 qualifier 17")


@case
def statistics_come_at_the_last_close_and_at_exit() -> None:
    _, at_close, at_exit = trace("registrations")[1].split("statistics for")
    shows(at_close, "registered bytes: 2230 in all, at most 1230 at once")
    shows(at_close, "registrations: 3 in .*", "deregistrations: 1 in .*", "failures: 1 calls.*")
    shows(at_exit, "registered bytes: 4 in all, at most 4 at once")


@case
def a_privileged_program_ignores_both() -> None:
    if os.geteuid() != 0 or os.statvfs(".").f_flag & os.ST_NOSUID:
        skip()
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        skip()
    # This client loads libdat2 by its path. A bad value of DAT_STATS is reported if it is read.
    client = shutil.copy(BUILD / "test/unit/client", "./client")
    command = (client, str(BUILD / ".libs/libdat2.so.2"), "absent")
    assert "DAT_STATS" in run(*command, DAT_STATS="bad")
    shutil.rmtree(FOLDER)
    try:
        os.chown(client, -1, 65534)
    except OSError:
        skip()
    os.chmod(client, 0o2755)
    os.environ.update(DAT_TRACE=str(FOLDER), DAT_STATS="bad")
    result = subprocess.run(command, capture_output=True)
    assert result.stdout.startswith(b"DAT_PROVIDER_NOT_FOUND") and b"DAT_STATS" not in result.stderr
    assert not FOLDER.exists()


@case
def conformance_passes_with_an_allocator_that_calls_dat() -> None:
    program = BUILD / "test/conformance/conformance"
    if not program.exists():
        skip()
    run(str(program), "@(lmr|rmr|srq|atomics|immediate).*", DAT_TEST_ALLOCATOR="reentrant")
    traced = {event["name"] for events in load_all() for event in events}
    assert {"dat_lmr_free", "dat_rmr_bind", "dat_srq_free", "dat_ib_post_cmp_and_swap"} <= traced


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print(*CASES, sep="\n")
    else:
        CASES[sys.argv[1]]()
