"""Runs the real agent on a lab host, in place of its launcher, and kills it at the worst moments.

It dies once just before each write of a task's journal, when a step has been carried out and is not yet recorded; and
once half way through removing the node's programs.
"""

import json
import os
import runpy
import signal
import sys
from pathlib import Path


def die_once(moment):
    mark = Path("/var/tmp/test/died") / moment
    if not mark.exists():
        mark.parent.mkdir(exist_ok=True)
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)


def watch(event, arguments):
    if event == "os.rename" and Path(arguments[1]).match("/var/lib/hostward/tasks/*.json"):
        entry = json.loads(Path(arguments[0]).read_text())
        if "/install-" in entry["id"]:
            die_once(f"{entry['state']}-{len(entry['steps'])}")
    elif event == "os.remove" and str(arguments[0]) == "/usr/local/bin/kubeadm":
        die_once("clean-up")


if __name__ == "__main__":
    sys.addaudithook(watch)
    runpy.run_path("/opt/hostward/current/libexec/hostward", run_name="__main__")
