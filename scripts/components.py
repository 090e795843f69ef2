"""Write clusterctl's infrastructure-components.yaml from the models and hub.yaml. With --check, fail if it differs."""

import sys
from pathlib import Path

import yaml

from hostward.api import cluster_api, crds, protection, roles

FOLDER = Path(__file__).resolve().parent.parent / "deploy/cluster-api"
TARGET = FOLDER / "infrastructure-components.yaml"


def wanted() -> str:
    namespace, *others = yaml.safe_load_all((FOLDER / "hub.yaml").read_text())
    definitions = [crds.definition(model) for model in crds.KINDS]
    for rule in (rule for each in others for rule in each.get("rules", [])):
        if rule["resources"] == ["customresourcedefinitions"]:
            rule["resourceNames"] = [definition["metadata"]["name"] for definition in definitions]
    documents = [namespace, *definitions, *others, *roles.manifests(), *protection.manifests()]
    for metadata in (each["metadata"] for each in documents):
        metadata["labels"] = {**metadata.get("labels", {}), cluster_api.PROVIDER_LABEL: cluster_api.PROVIDER}
    text = yaml.safe_dump_all(documents, sort_keys=False, width=120)
    return f"# Made by `make generate`, from hub.yaml and the models. Do not edit.\n{text}"


def main() -> None:
    text = wanted()
    if "--check" not in sys.argv:
        TARGET.write_text(text)
    elif not TARGET.exists() or TARGET.read_text() != text:
        sys.exit(f"Out of date; run `make generate`: deploy/cluster-api/{TARGET.name}")


if __name__ == "__main__":
    main()
