"""Write the generated files: CRDs, roles, OpenAPI and protobuf code. With --check, fail if any is out of date."""

import json
import sys
import tempfile
from pathlib import Path

import yaml
from grpc_tools import protoc

from hostward.api import crds, roles
from hostward.hub.web import broker

ROOT = Path(__file__).resolve().parent.parent
CRDS = ROOT / "deploy/crds"


def wanted() -> dict[Path, str]:
    files = {}
    for definition in map(crds.definition, crds.KINDS):
        text = yaml.safe_dump(definition, sort_keys=False, width=120)
        files[CRDS / f"{definition['metadata']['name']}.yaml"] = f"# Made by `make generate`. Do not edit.\n{text}"
    text = yaml.safe_dump_all(roles.manifests(), sort_keys=False, width=120)
    files[ROOT / "deploy/roles.yaml"] = f"# Made by `make generate`. Do not edit.\n{text}"
    files[ROOT / "deploy/network-broker.openapi.json"] = json.dumps(broker.description(), indent=1) + "\n"
    with tempfile.TemporaryDirectory() as out:
        protos = [str(path) for path in (ROOT / "src").rglob("*.proto")]
        if protoc.main(["protoc", f"-I{ROOT / 'src'}", f"--python_out={out}", f"--pyi_out={out}", *protos]):
            sys.exit("protoc failed")
        files |= {ROOT / "src" / path.relative_to(out): path.read_text() for path in Path(out).rglob("*.py*")}
    return files


def main() -> None:
    files = wanted()
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    stale += set(CRDS.glob("*")) - set(files)
    if "--check" in sys.argv and stale:
        sys.exit(f"Out of date; run `make generate`: {', '.join(str(path.relative_to(ROOT)) for path in stale)}")
    for path in stale:
        if path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(files[path])
        else:
            path.unlink()


if __name__ == "__main__":
    main()
