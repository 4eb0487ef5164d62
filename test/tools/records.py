# SPDX-License-Identifier: BSD-2-Clause
"""Reads a tool's JSON or CSV from standard input, and exits 0 if a condition on `rows` holds."""
import csv
import json
import sys


def main(form: str, condition: str) -> int:
    if form == "json":
        rows = [json.loads(line) for line in sys.stdin]
    else:
        rows = list(csv.DictReader(sys.stdin, strict=True))
    return 0 if rows and eval(f"({condition})", {"rows": rows}) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]))
