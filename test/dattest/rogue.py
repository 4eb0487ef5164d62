# SPDX-License-Identifier: BSD-2-Clause
"""rogue.py PORT MISDEED: a client that breaks dattest's protocol, for a server on this host."""
import contextlib
import socket
import struct
import sys

HOST, PLAN, RUN, STATE, STOP, RESUME, OUTCOME, FINISH = range(8)
GREETING_SIZE = 128
FACTS_SIZE = 160 * 320
FAILED = 2
FORGERY = b"\x1b[2J\ndattest: PASSED"


def frame(kind: int, payload: bytes = b"", size: int = 0) -> bytes:
    return struct.pack("=I", kind) + payload.ljust(size, b"\0")


def numbers(*values: int) -> bytes:
    return struct.pack(f"={len(values)}I", *values)


def opening(tests: int, facts: int = 2) -> bytes:
    name = b"\0name".ljust(64, b"\0") + FORGERY.ljust(256, b"x")
    guid = b"\2DAT_IB_NODE_GUID".ljust(64, b"\0") + b"1"
    host = frame(HOST, numbers(facts) + name + guid, 4 + FACTS_SIZE)
    return host + frame(PLAN, numbers(tests, 60))


def run(name: bytes) -> bytes:
    return frame(RUN, name, 128)


def outcome(status: int, text: bytes = b"") -> bytes:
    return frame(OUTCOME, bytes([status]) + text, 4096)


IN_A_TEST = opening(1) + run(b"transfers.take_effect_in_order")
ENDING = frame(FINISH) + outcome(0)
MISDEEDS = {
    "name": opening(1) + run(b"*"),
    "nothing": opening(0) + ENDING,
    "cut": opening(1)[:1000],
    "kind": frame(1000),
    "facts": opening(1, facts=161),
    "unplanned": opening(0) + run(b"library.tells_its_version"),
    "rank": IN_A_TEST + frame(STOP, numbers(4)),
    "own-rank": IN_A_TEST + frame(STATE, numbers(1), 20 + 256),
    "status": IN_A_TEST + outcome(3),
    "text": IN_A_TEST + outcome(FAILED, FORGERY.ljust(4095, b"x")) + ENDING,
}


def main(port: str, misdeed: str) -> None:
    with socket.create_connection(("127.0.0.1", int(port))) as server:
        greeting = server.recv(GREETING_SIZE, socket.MSG_WAITALL)
        # The server hangs up as soon as it has seen enough.
        with contextlib.suppress(OSError):
            if misdeed == "greeting":
                server.sendall(FORGERY.ljust(GREETING_SIZE, b"x"))
            else:
                server.sendall(greeting + MISDEEDS[misdeed])
            server.shutdown(socket.SHUT_WR)
            while server.recv(65536):
                pass


if __name__ == "__main__":
    main(*sys.argv[1:])
