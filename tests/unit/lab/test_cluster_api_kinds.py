"""Tests the reading of Cluster API's CRDs from a folder."""

import pytest
import yaml

from hostward.base.errors import InputError
from hostward.lab.cluster_api import kinds


def crds():
    return [{"kind": "CustomResourceDefinition", **each} for each in kinds.definitions(None)]


def test_crds_are_found_among_other_objects_however_the_file_was_saved(tmp_path):
    text = yaml.safe_dump_all([{"kind": "Namespace"}, None, *crds(), "text"])
    (tmp_path / "components.yaml").write_bytes(("\ufeff\n\n" + text).replace("\n", "\r\n").encode())
    assert kinds.definitions(tmp_path) == crds()


def test_a_folder_that_lacks_a_kind_is_refused_by_its_name(tmp_path):
    (tmp_path / "some.yaml").write_text(yaml.safe_dump_all(crds()[:2]))
    with pytest.raises(InputError, match=r"has the CRD kubeadmconfigs\.bootstrap\.cluster\.x-k8s\.io\.$"):
        kinds.definitions(tmp_path)


def test_a_file_that_is_not_yaml_is_named(tmp_path):
    (tmp_path / "bad.yaml").write_bytes(b"{\xff")
    with pytest.raises(InputError, match=r"bad\.yaml is not YAML"):
        kinds.definitions(tmp_path)
