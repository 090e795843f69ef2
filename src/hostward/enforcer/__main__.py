"""The enforcer's process. When it ends, its rules stay in the kernel: only the agent or a clean-up removes them."""

import argparse
import contextlib
import os
import threading
import time
from pathlib import Path

import msgspec

from hostward.base.files import read_or_empty, write_atomic
from hostward.base.systemd import notify
from hostward.enforcer import ruleset
from hostward.enforcer.api_client import ApiClient
from hostward.enforcer.attachments import RESULT_FOLDERS, Attachments
from hostward.enforcer.cache import ClusterCache
from hostward.enforcer.controller import Controller
from hostward.enforcer.kernel import Kernel
from hostward.wire.network_policy import DENY_ALL_FILE, FOLDER, RULES_FILE, RUNTIME_FOLDER, STATUS_FILE

_PAUSE_SECONDS = 0.05
"""The pause between two passes.

A pass with nothing new reads one folder, and a burst of changes shares one transaction.
"""
_WATCHDOG_SECONDS = 10


def main() -> None:
    options = _parser().parse_args()
    cache = ClusterCache(lambda: ApiClient(options.login, options.kubernetes))
    attachments = Attachments(options.cni_results or RESULT_FOLDERS)
    deny_all = ruleset.render([], options.range)
    _save_for_boot(options.login / DENY_ALL_FILE, deny_all)
    kernel = Kernel(options.runtime / RULES_FILE, deny_all=deny_all)
    controller = Controller(options.range, cache, attachments, kernel)
    threading.Thread(target=kernel.watch_tables, daemon=True).start()
    reader = threading.Thread(target=cache.run, daemon=True)
    reader.start()
    written, next_sign_of_life = None, 0.0
    while reader.is_alive():
        status = controller.reconcile()
        if status != written:
            with contextlib.suppress(OSError):  # enforcement goes on with /run full
                write_atomic(options.runtime / STATUS_FILE, msgspec.json.encode(status))
                print(status.reason, status.message, flush=True)
                written = status
        if time.monotonic() >= next_sign_of_life:
            notify(os.environ.get("NOTIFY_SOCKET", ""), "READY=1\nWATCHDOG=1")
            next_sign_of_life = time.monotonic() + _WATCHDOG_SECONDS
        time.sleep(_PAUSE_SECONDS)
    raise SystemExit("The thread that reads the cluster has failed.")


def _save_for_boot(path: Path, rules: str) -> None:
    try:
        if read_or_empty(path) != rules.strip():
            write_atomic(path, rules)
    except OSError as error:  # enforcement goes on with a full disk
        print(f"Cannot save the rules for the next boot: {error}", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hostward.enforcer", description="Enforce NetworkPolicy on this node.")
    parser.add_argument("range", help="The addresses of this node's pods.")
    parser.add_argument("--login", type=Path, default=FOLDER, help="The folder with its key and certificate.")
    parser.add_argument("--runtime", type=Path, default=RUNTIME_FOLDER, help="The folder for its status and rules.")
    parser.add_argument("--kubernetes", type=Path, default=Path("/etc/kubernetes"), help="kubeadm's folder.")
    parser.add_argument("--cni-results", type=Path, action="append", help="Where the runtime keeps CNI results.")
    return parser


if __name__ == "__main__":
    main()
