"""Fuzz each parser for a bounded time. What it learns is kept in build/fuzz, and the next run starts from there."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS

_BOUNDS = ("-max_len=16384", "-timeout=20", "-rss_limit_mb=1024", "-print_final_stats=1")


def fuzz(name, seconds):
    """Fuzz one parser, and return whether nothing was found."""
    folder = Path("build/fuzz") / name
    command = [sys.executable, "-m", "tests.fuzz.one", name, folder, f"-max_total_time={seconds}", *_BOUNDS]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=seconds + 600)
    output = done.stdout + done.stderr
    runs = re.search(r"number_of_executed_units: (\d+)", output)
    if done.returncode == 0 and runs:
        print(f"{name:<18}{int(runs[1]):>12,} inputs, nothing found", flush=True)
        return True
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "log").write_text(output)
    cause = re.search(r"Uncaught Python exception: ===\n(.{,200})|ERROR: (libFuzzer.*)", output)
    print(f"{name:<18}FAILED, see {folder}/log: {cause and (cause[1] or cause[2])}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: all of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each parser")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(TARGETS):
        parser.error(f"there is no parser {min(unknown)}")
    results = [fuzz(name, max(asked.seconds, 1)) for name in asked.names or TARGETS]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
