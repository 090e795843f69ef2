"""Put a release's files beside its wheel: release_files.py TAG IMAGE FOLDER

They are the packaged chart and clusterctl's files, which name IMAGE at this version, the changelog, and the sums
of all.
"""

import asyncio
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import helm

from hostward import __version__
from hostward.cli.paths import cache_dir

ROOT = Path(__file__).resolve().parent.parent
_AS_THEY_ARE = (
    "CHANGELOG.md",
    "constraints.txt",
    "deploy/cluster-api/metadata.yaml",
    "deploy/cluster-api/cluster-template.yaml",
    "deploy/monitoring/alerts.yaml",
)


def main(tag: str, image: str, folder: Path) -> None:
    if tag != f"v{__version__}":
        sys.exit(f"The tag is {tag}, and the code is v{__version__}. Change src/hostward/__init__.py first.")
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*(:[0-9]+)?(/[-a-z0-9._]+)+", image):
        sys.exit(f"{image!r} is not an image's repository, in lower case and with no tag.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        chart = shutil.copytree(ROOT / "deploy/chart", Path(scratch, "chart"))
        shutil.copyfile(ROOT / "CHANGELOG.md", chart / "CHANGELOG.md")
        values = chart / "values.yaml"
        values.write_text(values.read_text().replace("repository: hostward\n", f"repository: {image}\n", 1))
        subprocess.run([asyncio.run(helm.program(cache_dir())), "package", chart, "--destination", folder], check=True)
    for name in _AS_THEY_ARE:
        shutil.copyfile(ROOT / name, folder / Path(name).name)
    components = (ROOT / "deploy/cluster-api/infrastructure-components.yaml").read_text()
    components = components.replace("${HOSTWARD_IMAGE}", f"${{HOSTWARD_IMAGE:={image}:{__version__}}}")
    (folder / "infrastructure-components.yaml").write_text(components)
    files = sorted(path for path in folder.iterdir() if path.name != "SHA256SUMS")
    sums = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in files)
    (folder / "SHA256SUMS").write_text("".join(sums))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
