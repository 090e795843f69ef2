"""A script that writes one layer of the bundle: pack.py MANIFEST OUTPUT first|last

MANIFEST is JSON, from names in the archive to files. The same files give the same bytes, whenever and wherever they are
packed. Only the last layer has tar's end mark, so the layers laid end to end are one valid .tar.gz.

It runs on the bundle's own version of Python, as the byte code must be that version's.
"""

import gzip
import importlib.util
import io
import json
import py_compile
import sys
import tarfile
from pathlib import Path

_MODIFIED = 1_700_000_000


def main(manifest: str, output: str, position: str) -> None:
    files: dict[str, str] = json.loads(Path(manifest).read_text())
    scratch = Path(f"{output}.pyc")
    with open(output, "wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
        archive = tarfile.TarFile(fileobj=compressed, mode="w")
        for name, source in sorted(files.items()):
            _add(archive, name, Path(source))
            if name.endswith(".py"):
                # Unchecked, because unpacking changes the times by which Python would judge the byte code stale.
                unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
                py_compile.compile(source, str(scratch), name, doraise=True, invalidation_mode=unchecked)
                _add(archive, importlib.util.cache_from_source(name), scratch)
        if position == "last":
            archive.close()


def _add(archive: tarfile.TarFile, name: str, source: Path) -> None:
    entry = tarfile.TarInfo(name)
    entry.mtime = _MODIFIED
    entry.mode = 0o755 if name.startswith("bin/") else 0o644
    if source.is_symlink():
        entry.type, entry.linkname = tarfile.SYMTYPE, str(source.readlink())
        archive.addfile(entry)
    else:
        data = source.read_bytes()
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
