"""Build the image from the Dockerfile, with Docker, Podman or Buildah.

Where the Dockerfile's base image cannot be pulled, the image is built on a Debian root that mmdebstrap makes from
this machine's package sources. So a site with package mirrors and no registry can build the image too.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hostward import __version__
from hostward.base.trust import system_bundle

ROOT = Path(__file__).resolve().parent.parent
BUILDERS = ("docker", "podman", "buildah")
OWN_BASE = "mmdebstrap"
"""As `--base`, this word asks for a base made by mmdebstrap, and no registry is tried."""

_SUITE = "bookworm"
_OWN_BASE_IMAGE = f"localhost/hostward-base:{_SUITE}"
_OWN_BASE_PACKAGES = ("python3-venv", "python-is-python3", "ca-certificates")
_OWN_BASE_DOCKERFILE = "FROM scratch\nADD root.tar /\nENV PATH=/usr/local/bin:/usr/sbin:/usr/bin LANG=C.UTF-8\n"
# Buildah's chroot isolation binds all of /sys into each build step. A build has no use for the machine's cgroups, so
# it runs in a mount namespace of its own, from which they are taken out first.
_WITHOUT_CGROUPS = (
    *("unshare", "--mount", "--propagation", "private", "sh", "-ec"),
    'for tree in $(findmnt -rno TARGET -t cgroup,cgroup2 | sort -r); do umount --lazy "$tree"; done; exec "$@"',
    "sh",
)


@dataclass(frozen=True)
class Builder:
    """One of the three programs. They agree on nearly every flag that is used here."""

    program: str

    def works(self) -> bool:
        """Whether it is installed and answers. Docker's client is often installed with no engine behind it."""
        return bool(shutil.which(self.program)) and _succeeds(self.program, "info")

    def has(self, image: str) -> bool:
        if self.program == "buildah":
            return _succeeds("buildah", "inspect", "--type", "image", image)
        return _succeeds(self.program, "image", "inspect", image)

    def pull(self, image: str) -> bool:
        return subprocess.run([self.program, "pull", image], stdin=subprocess.DEVNULL).returncode == 0

    def build(self, context: Path, tag: str, *flags: str) -> None:
        command = [self.program, "build"]
        if self.program == "buildah":
            # Chroot isolation needs no container runtime, and so also works inside a container.
            command += ["--isolation", "chroot", "--pull-never", "--layers"]
            if os.geteuid() == 0:
                command = [*_WITHOUT_CGROUPS, *command]
        _run([*command, "--tag", tag, *flags, str(context)], f"{self.program} could not build {tag}")

    def save(self, image: str, archive: Path) -> None:
        archive.parent.mkdir(parents=True, exist_ok=True)
        archive.unlink(missing_ok=True)
        if self.program == "buildah":
            command = ["buildah", "push", "--quiet", image, f"docker-archive:{archive}:{image}"]
        else:
            command = [self.program, "save", "--output", str(archive), image]
        _run(command, f"{self.program} could not write {archive}")


def choose_builder(wanted: str) -> Builder:
    candidates = (wanted,) if wanted else BUILDERS
    for builder in map(Builder, candidates):
        if builder.works():
            return builder
    causes = [f"`{name} info` fails" if shutil.which(name) else f"{name} is not installed" for name in candidates]
    sys.exit(f"No image builder works here: {', '.join(causes)}. On Debian and Ubuntu: sudo apt-get install buildah")


def choose_base(builder: Builder, wanted: str) -> str:
    """Give the name of a base image that the builder now has. A base that the user named is never replaced."""
    if wanted == OWN_BASE:
        return _make_base(builder)
    base = wanted or re.findall(r"^ARG BASE=(\S+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[0]
    if builder.pull(base) or builder.has(base):
        return base
    if wanted:
        sys.exit(f"Cannot pull {base}. To build with no registry: make image BASE={OWN_BASE}")
    print(f"Cannot pull {base}, so the base is made by mmdebstrap.", flush=True)
    return _make_base(builder)


def _make_base(builder: Builder) -> str:
    """Make the base anew each time, so that a new image has the day's security updates."""
    if not shutil.which("mmdebstrap"):
        sys.exit("With no registry, the base needs mmdebstrap. On Debian and Ubuntu: sudo apt-get install mmdebstrap")
    options = ["--variant=apt", f"--include={','.join(_OWN_BASE_PACKAGES)}"]
    options += [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("man", "locale")]
    # mmdebstrap copies these two files from this machine.
    options += ['--customize-hook=rm -f "$1/etc/hostname" "$1/etc/resolv.conf"']
    # In namespaces of its own, a build that is killed leaves no mount. Without root, mmdebstrap makes them itself.
    contained = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        _run([*contained, "mmdebstrap", *options, _SUITE, f"{folder}/root.tar"], "mmdebstrap could not make the base")
        Path(folder, "Dockerfile").write_text(_OWN_BASE_DOCKERFILE)
        builder.build(Path(folder), _OWN_BASE_IMAGE)
    return _OWN_BASE_IMAGE


def site_secrets(folder: Path) -> list[str]:
    """Give the flags that lend the build this machine's certificate authorities and pip index.

    They go in as secrets, which are in no layer of the image: an index's address may hold a password.
    """
    flags = []
    if bundle := os.environ.get("SSL_CERT_FILE") or system_bundle():
        flags += ["--secret", f"id=authorities,src={bundle}"]
    setting = subprocess.run([sys.executable, "-m", "pip", "config", "get", "global.index-url"], capture_output=True)
    if index := os.environ.get("PIP_INDEX_URL") or setting.stdout.decode().strip():
        (folder / "pip.conf").write_text(f"[global]\nindex-url = {index}\n")
        flags += ["--secret", f"id=pip,src={folder / 'pip.conf'}"]
    return flags


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _run(command: list[str], failure: str) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"{failure}. Its output above says why.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", default=f"hostward:{__version__}", help="The image's name. Default: %(default)s")
    parser.add_argument("--builder", choices=BUILDERS, help="Default: the first of these that works.")
    parser.add_argument("--base", default="", help=f"An image with Python 3.11 or newer, or the word {OWN_BASE}.")
    parser.add_argument("--archive", type=Path, help="Also write the image to this file, as `docker save` does.")
    arguments = parser.parse_args()

    builder = choose_builder(arguments.builder)
    base = choose_base(builder, arguments.base)
    with tempfile.TemporaryDirectory() as folder:
        builder.build(ROOT, arguments.image, "--build-arg", f"BASE={base}", *site_secrets(Path(folder)))
    if arguments.archive:
        builder.save(arguments.image, arguments.archive)
    print(f"Built {arguments.image} with {builder.program}, on {base}.")


if __name__ == "__main__":
    main()
