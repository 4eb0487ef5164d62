# SPDX-License-Identifier: BSD-2-Clause
"""Draws latency and bandwidth by size, as SVG."""

import math
from typing import Iterator

from rows import SWEEP, Row, size_name

WIDTH, HEIGHT, LEFT, TOP = 360, 240, 60, 50
SERIES = (("dapl-ng", "#0b62a4"), ("UCX", "#d9730d"))


def text(x: float, y: float, words: str, anchor: str, colour: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def panel(left: int, title: str, series: list[list[float]], logarithmic: bool) -> Iterator[str]:
    lowest, highest = min(map(min, series)), max(map(max, series))
    if logarithmic:
        powers = range(math.floor(math.log10(lowest)), math.ceil(math.log10(highest)) + 1)
        ticks = [10.0 ** power for power in powers]
    else:
        ticks = [5.0 * step for step in range(math.ceil(highest / 5) + 1)]
    scale = math.log10 if logarithmic else float

    def x(size: int) -> float:
        return left + WIDTH * math.log2(size) / math.log2(SWEEP[-1])

    def y(value: float) -> float:
        low, high = scale(ticks[0]), scale(ticks[-1])
        return TOP + HEIGHT * (high - scale(value)) / (high - low)

    yield text(left, TOP - 20, title, "start")
    for tick in ticks:
        yield f'<path d="M{left} {y(tick):.0f}h{WIDTH}" stroke="#ddd"/>'
        yield text(left - 6, y(tick) + 4, f"{tick:g}", "end")
    for size in (1 << power for power in range(0, 25, 4)):
        yield text(x(size), TOP + HEIGHT + 18, size_name(size), "middle")
    for index, ((name, colour), values) in enumerate(zip(SERIES, series)):
        points = " ".join(f"{x(size):.0f},{y(value):.0f}" for size, value in zip(SWEEP, values))
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield text(left + 10, TOP + 18 + 16 * index, name, "start", colour)


def draw(latency: list[Row], bandwidth: list[Row]) -> str:
    microseconds = [[row.medians()[side] / 1000 for row in latency] for side in (0, 1)]
    speeds = [[size / row.medians()[side] for size, row in zip(SWEEP, bandwidth)]
              for side in (0, 1)]
    width, height = 2 * (LEFT + WIDTH) + 40, TOP + HEIGHT + 30
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        *panel(LEFT, "One-way latency over shared memory, microseconds", microseconds, True),
        *panel(2 * LEFT + WIDTH, "Bandwidth over shared memory, GB/s", speeds, False),
        "</svg>\n"])
