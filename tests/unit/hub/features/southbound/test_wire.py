"""The bytes that Intel's agent sends and expects, and the files that the port is given."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from hostward.base.errors import InputError
from hostward.hub.features.southbound.certificate import read_key_pair
from hostward.install.bundle.contents import own_files
from hostward.wire import southbound_pb2 as pb
from tests.support.southbound import Port


def test_fields_have_the_agents_numbers():
    commands = {"install_cmd": {"command": "i"}, "uninstall_cmd": {"command": "u"}}
    on_the_wire = [
        (pb.RegisterClusterRequest(node_guid="g"), b"\x0a\x01g"),
        (pb.RegisterClusterResponse(**commands, res="ERROR"), b"\x0a\x03\x0a\x01i\x12\x03\x0a\x01u\x18\x01"),
        (pb.UpdateClusterStatusRequest(code="ACTIVE", node_guid="g"), b"\x08\x03\x12\x01g"),
        (pb.UpdateClusterStatusResponse(action_request="REGISTER"), b"\x08\x01"),
        (pb.UpdateClusterStatusResponse(action_request="DEREGISTER"), b"\x08\x02"),
        (pb.GetClusterNumByTemplateIdentifierRequest(templateIdentifier="t"), b"\x0a\x01t"),
        (pb.GetClusterNumByTemplateIdentifierResponse(res="ERROR", clusterNum=5), b"\x08\x01\x10\x05"),
    ]
    for message, data in on_the_wire:
        assert message.SerializeToString() == data
    codes = "INACTIVE REGISTERING INSTALL_IN_PROGRESS ACTIVE DEREGISTERING UNINSTALL_IN_PROGRESS ERROR"
    assert " ".join(map(pb.UpdateClusterStatusRequest.Code.Name, range(7))) == codes


def test_hostwards_own_agent_carries_none_of_it():
    assert not [name for name in own_files() if "southbound" in name]


def test_a_pair_saved_on_windows_or_in_one_file_is_the_same_pair(tmp_path):
    port = Port(tmp_path)
    clean, both = read_key_pair(port.certificate, port.key), tmp_path / "both.pem"
    both.write_bytes(b"\xef\xbb\xbf" + (port.pair.key + b"\n" + port.pair.certificate).replace(b"\n", b"\r\n"))
    assert read_key_pair(both, both) == clean


def test_a_key_that_cannot_be_served_is_named(tmp_path):
    port, key = Port(tmp_path), ed25519.Ed25519PrivateKey.generate()
    locks = {"Use RSA or ECDSA": serialization.NoEncryption(), "password": serialization.BestAvailableEncryption(b"x")}
    for words, lock in locks.items():
        port.key.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock))
        with pytest.raises(InputError, match=words):
            read_key_pair(port.certificate, port.key)
    with pytest.raises(InputError, match="holds no PEM certificate"):
        read_key_pair(port.key, port.key)
