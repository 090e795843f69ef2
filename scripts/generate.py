"""Write the CRDs, roles, OpenAPI, protobuf code and the reference. With --check, fail if any is out of date."""

import json
import sys
import tempfile
from pathlib import Path

import yaml
from grpc_tools import protoc

from hostward.api import admission, crds, roles

ROOT = Path(__file__).resolve().parent.parent
CRDS = ROOT / "deploy/crds"
REFERENCE = ROOT / "docs/reference"


def stubs() -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as out:
        protos = [str(path) for path in (ROOT / "src").rglob("*.proto")]
        if protoc.main(["protoc", f"-I{ROOT / 'src'}", f"--python_out={out}", f"--pyi_out={out}", *protos]):
            sys.exit("protoc failed")
        return {ROOT / "src" / path.relative_to(out): path.read_text() for path in Path(out).rglob("*.py*")}


def described() -> dict[Path, str]:
    import conditions  # only now, since these import the stubs
    import reference

    from hostward.hub.features.capabilities import routes as capabilities
    from hostward.hub.features.networks import routes as broker

    files = {REFERENCE / "commands.md": reference.commands(), REFERENCE / "resources.md": reference.resources()}
    files[ROOT / "docs/conditions.md"] = conditions.page()
    for definition in map(crds.definition, crds.KINDS):
        text = yaml.safe_dump(definition, sort_keys=False, width=120)
        files[CRDS / f"{definition['metadata']['name']}.yaml"] = f"# Made by `make generate`. Do not edit.\n{text}"
    for name, source in ("roles", roles), ("protection", admission):
        text = yaml.safe_dump_all(source.manifests(), sort_keys=False, width=120)
        files[ROOT / f"deploy/{name}.yaml"] = f"# Made by `make generate`. Do not edit.\n{text}"
    for name, routes in (("network-broker", broker), ("capabilities", capabilities)):
        files[ROOT / f"deploy/{name}.openapi.json"] = json.dumps(routes.description(), indent=1) + "\n"
    return files


def write(files: dict[Path, str], *folders: Path) -> None:
    """Any other file in one of `folders` is removed."""
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    stale += {path for folder in folders for path in folder.iterdir()} - set(files)
    if "--check" in sys.argv and stale:
        sys.exit(f"Out of date; run `make generate`: {', '.join(str(path.relative_to(ROOT)) for path in stale)}")
    for path in stale:
        if path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(files[path])
        else:
            path.unlink()


if __name__ == "__main__":
    write(stubs())
    write(described(), CRDS)
