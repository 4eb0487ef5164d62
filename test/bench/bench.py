#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Plays us against peers and floors in alternating rounds, and prints a Markdown table."""

import argparse
import re
from pathlib import Path

import chart
from rows import Row, ofi_rows, shm_rows, sweep_rows, verbs_rows

PARTS = {
    "shm": ("Shared memory", shm_rows),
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


def verdict(row: Row) -> str:
    if row.target is None:
        return "| | |"
    if row.rate:
        bounds, met = f"≥ {row.target:g}", row.ratio() >= row.target
    elif row.either_way:
        least = 1 / row.target
        bounds, met = f"{least:.2f}–{row.target:g}", least <= row.ratio() <= row.target
    else:
        bounds, met = f"≤ {row.target:g}", row.ratio() <= row.target
    return f"| {bounds} | {'met' if met else '**missed**'} |"


def play(rows: list[Row], rounds: int) -> list[Row]:
    """A round goes through every row, so that each meets the machine in all its moods."""
    for turn in range(max(row.rounds or rounds for row in rows)):
        for row in rows:
            if turn < (row.rounds or rounds):
                row.play()
    return rows


def show(title: str, rows: list[Row]) -> None:
    print(f"\n### {title}\n\n| Work | Against | Ours | Theirs | Ratio (range) | Target | |")
    print("|---|---|--:|--:|--:|--:|---|")
    for row in rows:
        ours, rival = (amount(value, row.unit) for value in row.medians())
        spread = f" ({min(row.ratios()):.2f}–{max(row.ratios()):.2f})" if row.samples[1:] else ""
        print(f"| {row.work} | {row.rival_name} | {ours} | {rival} | {row.ratio():.2f}{spread} "
              + verdict(row), flush=True)


def sweep(rounds: int) -> None:
    latency, bandwidth = play(sweep_rows(False), rounds), play(sweep_rows(True), rounds)
    worst = (sorted(latency, key=Row.ratio, reverse=True)[:3] + sorted(bandwidth, key=Row.ratio)[:3])
    show(f"Shared memory: the worst of {len(latency)} sizes from 1 B to 16 MiB", worst)
    Path("performance.svg").write_text(chart.draw(latency, bandwidth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*PARTS, "sweep"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="a pattern for the work to measure")
    options = parser.parse_args()
    if options.part == "sweep":
        sweep(options.rounds)
        return
    title, rows = PARTS[options.part]
    chosen = [row for row in rows() if re.search(options.only, row.work)]
    if chosen:
        show(title, play(chosen, options.rounds))


if __name__ == "__main__":
    main()
