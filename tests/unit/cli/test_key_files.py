"""Reading SSH public keys and expiries as people give them."""

import base64
import codecs
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given, settings
from hypothesis import strategies as st

from hostward.base.errors import InputError
from hostward.cli.commands.user import key_files
from hostward.cli.commands.user.add import expiry
from hostward.hub.features.access.actions import merge_keys
from hostward.wire.ssh_keys import fingerprints_in, read_key, split_line
from tests.support.ssh_keys import Key

DANA, OTHER = Key(), Key("other")
RSA = Key("rsa", rsa.generate_private_key(65537, 2048))


def read(tmp_path, content):
    (tmp_path / "keys").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [key.line for key in key_files.read_all([str(tmp_path / "keys")])]


def blob(*fields):
    return base64.b64encode(b"".join(len(field).to_bytes(4) + field for field in fields)).decode()


@pytest.mark.parametrize(
    "saved",
    [
        DANA.line,
        f"{DANA.line}\r\n",
        f"\ufeff{DANA.line}\r\n",
        codecs.BOM_UTF16_LE + f"{DANA.line}\r\n".encode("utf-16-le"),
        f"# Dana's\n\n  {DANA.line}  \n\n{DANA.line}\n",
        DANA.line.replace(" ", "\t"),
        DANA.line.replace(" ", "\xa0"),
        DANA.rfc_4716(),
        DANA.rfc_4716(["Subject: dana", "COMMENT: dana@\\", "laptop"]),
    ],
    ids=range(9),
)
def test_a_key_is_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved) == [DANA.line]


def test_every_kind_of_key_that_sshd_takes_is_read_from_files_that_were_joined(tmp_path):
    curve = Key("ecdsa", ec.generate_private_key(ec.SECP384R1()))
    token = (
        f"sk-ssh-ed25519@openssh.com {blob(b'sk-ssh-ed25519@openssh.com', base64.b64decode(DANA.data)[-32:], b'ssh:')}"
    )
    text = f"{curve.line}\n\ufeff{token}\n{RSA.rfc_4716()}{DANA.line}"
    assert read(tmp_path, text) == [curve.line, token, RSA.line, DANA.line]
    assert fingerprints_in(f"#{OTHER.line}\n{curve.line}\n{RSA.line}") == [curve.fingerprint, RSA.fingerprint]


def test_options_are_kept_as_they_were_written(tmp_path):
    line = (
        f'restrict,No-Pty,from="10.0.0.0/8,!10.1.1.1",command="echo \\"a, b\\" \\x",permitopen="[::1]:80" {DANA.line}'
    )
    assert read(tmp_path, line) == [line]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (DANA.bare[:-4], "damaged"),
        (DANA.bare[:-3], "damaged"),
        (DANA.bare.replace("ssh-ed25519", "ssh-rsa"), "damaged"),
        (f"{RSA.bare[:70]}\n{RSA.bare[70:]}", "damaged"),
        (Key("", rsa.generate_private_key(65537, 1024)).bare, "weak: it is an RSA key of 1024 bits"),
        (f"ssh-dss {blob(b'ssh-dss')}", "weak: it is a DSA key"),
        (f"ssh-ed25519-cert-v01@openssh.com {DANA.data}", "certificate"),
        (f"cert-authority {DANA.line}", "cert-authority"),
        (f"no-such-option {DANA.line}", "option number 1"),
        (f'restrict,from="a",from="b" {DANA.line}', "from twice"),
        (f'command="a\\" {DANA.line}', "not a list of options"),
        (f'expiry-time="20301340" {DANA.line}', "expiry-time"),
        (f"from {DANA.line}", "from lacks a value"),
        (f"rack4.example {DANA.line}", "not a list of options"),
        (f"{DANA.line}{OTHER.line}", "second key"),
        (f"{DANA.line}\x1b[2J", "cannot be shown"),
        (f"{DANA.line} {'x' * 9000}", "limit of 8192"),
        ("correct horse battery staple", "not a public key"),
        (DANA.rfc_4716()[:-40], "lacks its last line"),
        (DANA.rfc_4716(["x-command: /bin/true"]), "would be lost"),
    ],
    ids=range(20),
)
def test_a_bad_key_is_refused_with_its_line_and_is_not_quoted(tmp_path, line, words):
    with pytest.raises(InputError, match=f"keys, line 3: .*{words}") as refusal:
        read(tmp_path, f"{OTHER.line}\n\n{line}\n")
    assert not any(word in str(refusal.value) for word in ("AAAA", "horse", "no-such"))


@pytest.mark.parametrize(
    "secret",
    [
        DANA.private(),
        "\n".join(DANA.private().splitlines()[1:-1]),
        RSA.private(serialization.PrivateFormat.TraditionalOpenSSL),
        f"{OTHER.line}\n{RSA.private(serialization.PrivateFormat.PKCS8)}",
        f"PuTTY-User-Key-File-3: ssh-ed25519\nPublic-Lines: 1\n{DANA.data}\nPrivate-Lines: 1\nAAAAIGsecretsecret\n",
    ],
    ids=range(5),
)
def test_a_private_key_is_refused_and_never_echoed(tmp_path, secret):
    for attempt in (lambda: read(tmp_path, secret), lambda: key_files.read_all([secret])):
        with pytest.raises(InputError, match="holds a private key") as refusal:
            attempt()
        assert not any(line[:16] in str(refusal.value) for line in secret.splitlines())


def test_an_empty_file_and_too_many_keys_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no key"):
        read(tmp_path, "# none\n")
    with pytest.raises(InputError, match="limit of 64 keys"):
        read(tmp_path, "\n".join(Key().line for _ in range(65)))


_PIECES = st.sampled_from(
    [*'",\\ \t\n\r\0=#\u2028\x85é', "command=", 'command="', 'from="a"', "restrict", "no-pty,", DANA.bare, OTHER.bare]
)


@settings(max_examples=600)
@given(st.lists(_PIECES, max_size=6), st.lists(_PIECES, max_size=3))
def test_whatever_is_accepted_is_one_line_that_reads_the_same_again(before, after):
    try:
        key = read_key(f"{''.join(before)} {DANA.bare} {''.join(after)}")
    except InputError:
        return
    assert len(key.line.splitlines()) == 1
    assert split_line(key.line) == key
    assert key.fingerprint in fingerprints_in(key.line)
    assert split_line(f'expiry-time="20300101",{key.line}' if key.options else key.line).blob == key.blob


def test_adding_a_key_again_never_loses_its_options():
    limited = f'from="10.0.0.1" {DANA.line}'
    assert merge_keys((DANA.line, OTHER.line), [read_key(limited)]) == (limited, OTHER.line)
    assert merge_keys((limited,), [read_key(OTHER.line), read_key(limited)]) == (limited, OTHER.line)
    with pytest.raises(InputError, match=r'from="10.0.0.1", which would be lost'):
        merge_keys((limited,), [read_key(DANA.line)])


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("14d", datetime(2030, 1, 15, tzinfo=UTC)),
        ("2030-02-01", datetime(2030, 2, 1, tzinfo=UTC)),
        ("2030-02-01 18:00+02:00", datetime(2030, 2, 1, 16, tzinfo=UTC)),
        ("Never", None),
    ],
)
def test_an_expiry_is_a_span_or_a_time(text, moment):
    assert expiry(text, datetime(2030, 1, 1, tzinfo=UTC)) == moment


@pytest.mark.parametrize(("text", "words"), [("01/02/2031", "not a time"), ("2029-12-31", "has passed")])
def test_an_unclear_or_past_expiry_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        expiry(text, datetime(2030, 1, 1, tzinfo=UTC))
