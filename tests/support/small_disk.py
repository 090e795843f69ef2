"""Mounts a real file system that is small enough to fill."""

import contextlib
import errno
import os
import subprocess

import pytest


class SmallDisk:
    """A mounted file system that a test can fill and free again."""

    def __init__(self, path):
        self.path = path
        self._filler = path / "filler"

    def fill(self, leaving=0):
        """Use up all free space except for `leaving` bytes."""
        with self._filler.open("ab", buffering=0) as filler:
            for size in (2**20, 2**10):
                try:
                    while True:
                        filler.write(bytes(size))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                os.fsync(filler.fileno())
            filler.truncate(max(0, filler.tell() - leaving))

    def make_room(self):
        self._filler.unlink()


@contextlib.contextmanager
def small_disk(path, mib, kind="tmpfs"):
    """Mount a small file system on a new folder. The test is skipped where mounting is not allowed."""
    path.mkdir()
    image = path.with_suffix(".image")
    source = ["-t", kind, "-o", f"size={mib}m", "small"]
    if kind == "ext4":
        subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", image, f"{mib}M"], check=True, capture_output=True)
        source = ["-o", "loop", image]
    if (mounting := subprocess.run(["mount", *source, path], capture_output=True, text=True)).returncode:
        pytest.skip(f"cannot mount a {kind}: {mounting.stderr}")
    try:
        yield SmallDisk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
        image.unlink(missing_ok=True)


class HostDisk:
    """A tmpfs that is mounted over a lab host's folder, with a copy of that folder's content."""

    def __init__(self, host, path, mib):
        self._host, self.path = host, path
        host.sh(f"""
            mkdir -p {path} /mnt/small
            mount -t tmpfs -o size={mib}m small /mnt/small
            cp -a {path}/. /mnt/small
            mount --bind /mnt/small {path}
            umount /mnt/small
        """)

    def fill(self):
        assert "No space left" in self._host.run("sh", "-c", f"cat /dev/zero >> {self.path}/filler", check=False).stderr

    def free_a_page(self):
        self._host.sh(f"truncate --size=-$(getconf PAGESIZE) {self.path}/filler")

    def make_room(self):
        self._host.sh(f"rm {self.path}/filler")
