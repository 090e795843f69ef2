"""Tests how kubeconfig files are merged, read and refused."""

import base64
import socket

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from hostward.base import certs
from hostward.base.errors import InputError
from hostward.kube.address_guard import guarded_socket, is_blocked_address
from hostward.kube.config import in_cluster, load_kubeconfig, parse_untrusted_kubeconfig, self_contained

EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "hunter2", "env": None}


def kubeconfig(name="a", cluster=(), user=(("token", "hunter2"),), **top):
    document = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.example:6443"} | dict(cluster)}],
        "users": [{"name": name, "user": dict(user)}],
    }
    return yaml.safe_dump(document | top).encode()


@pytest.fixture
def saved(tmp_path):
    def save(*files):
        paths = [tmp_path / str(n) / "config" for n in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        return paths

    return save


def test_the_first_file_to_set_anything_wins_and_paths_are_relative_to_their_file(saved, tmp_path):
    other = kubeconfig("a", {"server": "https://loser.example"})
    paths = [tmp_path / "absent", *saved(b"", kubeconfig("a"), other, kubeconfig("b", user={"tokenFile": "t"}))]
    access = load_kubeconfig(paths)
    assert (access.server, access.namespace) == ("https://a.example:6443", "default")
    assert load_kubeconfig(paths, "b").credentials.token == tmp_path / "3/t"
    assert "hunter2" not in repr(access)
    with pytest.raises(InputError, match=r"no context named 'c'\. It has: 'a', 'b'"):
        load_kubeconfig(paths, "c")
    with pytest.raises(InputError, match="no kubeconfig at"):
        load_kubeconfig(paths[:1])
    assert b"a.example" not in self_contained(paths, "b")
    assert load_kubeconfig(saved(self_contained(paths))) == access


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_how_the_file_was_saved_changes_nothing(saved, encoding):
    data = ("\n" + kubeconfig().decode()).replace("\n", "\r\n").encode(encoding)
    assert load_kubeconfig(saved(data)) == load_kubeconfig(saved(kubeconfig()))
    assert parse_untrusted_kubeconfig(data) == parse_untrusted_kubeconfig(kubeconfig())


@pytest.mark.parametrize("form", [serialization.PrivateFormat.TraditionalOpenSSL, serialization.PrivateFormat.PKCS8])
def test_an_rsa_key_loads_unless_it_is_encrypted(form):
    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=a")
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *certs.ALWAYS).sign(key, hashes.SHA256())

    def load(encryption):
        pem = serialization.Encoding.PEM
        parts = {"certificate": certificate.public_bytes(pem), "key": key.private_bytes(pem, form, encryption)}
        user = {f"client-{part}-data": base64.b64encode(data).decode() for part, data in parts.items()}
        return parse_untrusted_kubeconfig(kubeconfig(user=user))

    assert load(serialization.NoEncryption()).credentials.key
    with pytest.raises(InputError, match="unencrypted"):
        load(serialization.BestAvailableEncryption(b"password"))


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("a.example", "", True),
        ("a.example", "b.example, .example", False),
        ("a.example", "ample", True),
        ("a.example", "*", False),
        ("10.1.2.3", "10.0.0.0/8", False),
        ("127.0.0.1", "", False),
    ],
)
def test_the_environments_proxy(saved, server, no_proxy, proxied):
    paths = saved(kubeconfig(cluster={"server": f"https://{server}"}))
    access = load_kubeconfig(paths, environ={"HTTPS_PROXY": "proxy.example:3128", "no_proxy": no_proxy})
    assert access.proxy_url == ("http://proxy.example:3128" if proxied else "")


def test_outside_a_pod_says_so():
    with pytest.raises(InputError, match="not a pod"):
        in_cluster({})


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("user", "exec", EXEC),
        ("user", "auth-provider", {"name": "hunter2"}),
        ("user", "client-certificate", "hunter2"),
        ("user", "client-key", "hunter2"),
        ("user", "tokenFile", "hunter2"),
        ("cluster", "certificate-authority", "hunter2"),
        ("cluster", "proxy-url", "http://hunter2.example"),
    ],
)
def test_a_team_may_name_no_program_file_or_proxy(saved, part, field, value):
    data = kubeconfig(**{part: {field: value}})
    for candidate in (data, self_contained(saved(data))):
        with pytest.raises(InputError, match=f"may not use `{field}`") as refusal:
            parse_untrusted_kubeconfig(candidate)
        assert "hunter2" not in str(refusal.value)


REFUSED = {
    "http": (kubeconfig(cluster={"server": "http://a.example"}), "https://"),
    "password in the address": (kubeconfig(cluster={"server": "https://a:hunter2@a.example"}), "not an address"),
    "query": (kubeconfig(cluster={"server": "https://a.example/?"}), "not an address"),
    "port": (kubeconfig(cluster={"server": "https://a.example:hunter2"}), "not an address"),
    "no server": (kubeconfig(cluster={"server": None}), "not an address"),
    "server name": (kubeconfig(cluster={"tls-server-name": "hunter2\0"}), "`tls-server-name`"),
    "link-local": (kubeconfig(cluster={"server": "https://[fe80::1]"}), "link-local"),
    "redacted": (kubeconfig(cluster={"certificate-authority-data": "DATA+OMITTED"}), "not a PEM certificate"),
    "base64": (kubeconfig(user={"client-key-data": "hunter2!"}), "`client-key-data` is not base64"),
    "half a pair": (kubeconfig(user={"client-key-data": "aaaa"}), "both"),
    "type": (kubeconfig(user={"token": ["hunter2"]}), r"users\[0\]\.user\.token"),
    "no such user": (kubeconfig(users=[]), "no user named 'a'"),
    "not yaml": (b"users: [\n token: 'hunter2", "not valid YAML"),
    "not a mapping": (b"hunter2", "not a valid kubeconfig"),
    "empty": (b"", "no current-context"),
    "large": (b"#" * (2**20 + 1), "1 MiB"),
    "deep": (b"a: " + b"[" * 200, "100 levels"),
}


@pytest.mark.parametrize(("data", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_kubeconfig_is_explained_and_not_quoted(data, message):
    with pytest.raises(InputError, match=message) as refusal:
        parse_untrusted_kubeconfig(data)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.0.1", "169.254.0.1.", "2851995649", "0xa9fe0001", "0251.0376.0.1", "169.254.1"),
        *("fe80::1", "fe80::1%lo", "::ffff:169.254.0.1", "::ffff:a9fe:1", "64:ff9b::a9fe:1", "fd00:ec2:0::0254"),
    ],
)
def test_no_socket_is_made_for_a_link_local_address_in_any_form(host):
    with pytest.raises(PermissionError, match="link-local"):  # this only makes a socket, and dials nothing
        guarded_socket((socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 443)))


@pytest.mark.parametrize("host", ["10.0.0.5", "127.0.0.1", "169.255.0.1", "::1", "fd00::1", "a.example", ""])
def test_other_addresses_are_allowed(host):
    assert not is_blocked_address(host)
