"""Runs pods in the lab's cluster, and reads what a drain leaves on their nodes."""

import json
import secrets

from hostward.lab import images


def deploy(site, replicas=1, budget=None):
    """Create a Deployment whose pods stop at once, and return its name."""
    name = f"web-{secrets.token_hex(3)}"
    site.lab.kubectl(
        "create", "deployment", name, f"--image={images.BUSYBOX}", f"--replicas={replicas}", "--", "/pause"
    )
    site.afterwards.callback(site.lab.kubectl, "delete", "deployment,pdb,pods", "-l", f"app={name}", "--force")
    site.lab.kubectl("rollout", "status", f"deployment/{name}", "--timeout=2m")
    if budget is not None:
        site.lab.kubectl("create", "pdb", name, f"--selector=app={name}", f"--min-available={budget}")
        site.lab.kubectl("label", "pdb", name, f"app={name}")
    return name


def pods(site, app):
    return site.lab.get("pods", "-l", f"app={app}")["items"]


def marks(site, node):
    """Return whether a node is cordoned, and its notices."""
    found = site.lab.get("node", node)
    notes = found["metadata"].get("annotations", {})
    notices = [json.loads(text) for name, text in notes.items() if name.startswith("notice.hostward.dev/")]
    return found["spec"].get("unschedulable", False), notices
