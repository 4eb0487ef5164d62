#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Plays us against peers and floors in alternating rounds, and prints a Markdown table."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

import chart
from measure import on_build
from rows import Row, mechanism_rows, ofi_rows, shm_rows, sweep_rows, verbs_rows

PARTS = {
    "shm": ("Shared memory", shm_rows),
    "sweep": ("Shared memory, by size", lambda: sweep_rows(False) + sweep_rows(True)),
    "mechanisms": ("What each mechanism gains", mechanism_rows),
    "ofi": ("libfabric's tcp, between two network namespaces", ofi_rows),
    "verbs": ("Verbs, on emulated Soft-RoCE", verbs_rows),
}


def amount(value: float, unit: str) -> str:
    if unit != "ns":
        return f"{value:,.0f} {unit}"
    for scale, name in ((1e6, "ms"), (1e3, "µs")):
        if value >= scale:
            return f"{value / scale:.3g} {name}"
    return f"{value:.3g} ns"


def play(rows: list[Row], rounds: int) -> list[Row]:
    """A round goes through every row, so that a slow spell of the machine falls on all alike."""
    for turn in range(max(row.rounds or rounds for row in rows)):
        for row in rows:
            if turn < (row.rounds or rounds):
                row.play()
    return rows


def show(title: str, rows: list[Row]) -> None:
    print(f"\n### {title}\n\n| Work | Against | Ours | Theirs | Ratio (range) |")
    print("|---|---|--:|--:|--:|")
    for row in rows:
        ours, rival = (amount(value, row.unit) for value in row.medians())
        spread = f" ({min(row.ratios()):.2f}–{max(row.ratios()):.2f})" if row.samples[1:] else ""
        print(f"| {row.work} | {row.rival_name} | {ours} | {rival} | {row.ratio():.2f}{spread} |",
              flush=True)


def sweep(rounds: int) -> None:
    latency, bandwidth = play(sweep_rows(False), rounds), play(sweep_rows(True), rounds)
    worst = (sorted(latency, key=Row.ratio, reverse=True)[:3] + sorted(bandwidth, key=Row.ratio)[:3])
    show(f"Shared memory: the worst of {len(latency)} sizes from 1 B to 16 MiB", worst)
    Path("performance.svg").write_text(chart.draw(latency, bandwidth))


def against_build(rows: list[Row], build: str) -> list[Row]:
    works = {row.work: row for row in rows if not row.rival_name.startswith("no ")}
    return [replace(row, rival_name=build, rival=on_build(build, row.ours), rate=False)
            for row in works.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="a pattern for the work to measure")
    parser.add_argument("--against", metavar="BUILD",
                        help="compare costs with another build directory, and not with peers")
    options = parser.parse_args()
    if options.part == "sweep" and not options.against:
        sweep(options.rounds)
        return
    title, rows = PARTS[options.part]
    chosen = [row for row in rows() if re.search(options.only, f"{row.work} {row.rival_name}")]
    if options.against:
        chosen = against_build(chosen, options.against)
    if chosen:
        show(title, play(chosen, options.rounds))


if __name__ == "__main__":
    main()
