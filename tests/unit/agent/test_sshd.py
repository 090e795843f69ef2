"""Tests that the agent names what in sshd's configuration keeps an account or a key out."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from hypothesis import given
from hypothesis import strategies as st

from hostward.agent.access import sshd_files
from hostward.agent.access.sshd import expiry_option, include_advice
from hostward.agent.access.sshd_policy import folder_obstacle, key_obstacle_in, obstacle_in, parse_effective, rsa_bits
from hostward.wire.ssh_keys import split_line
from tests.support.ssh_keys import Key

OURS = "authorizedkeysfile /etc/ssh/hostward-keys/%u\nauthorizedkeyscommand none\ntrustedusercakeys none\n"


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("", None),
        ("allowusers root\nallowusers d*@10.0.0.0/8", None),
        ("denyusers dana@10.0.0.1", None),
        ("allowgroups wheel\nallowgroups hostward-ssh", None),
        ("allowusers root", "AllowUsers"),
        ("denyusers d?na", "DenyUsers"),
        ("allowgroups wheel", "AllowGroups lacks hostward-ssh"),
        ("denygroups video", "DenyGroups"),
        ("pubkeyauthentication no", "PubkeyAuthentication"),
        ("refuseconnection yes", "RefuseConnection"),
        ("maxsessions 0\ndenyusers dana", "MaxSessions is 0; DenyUsers"),
    ],
)
def test_what_in_sshds_configuration_keeps_an_account_out_is_named(more, words):
    obstacle = obstacle_in(parse_effective(OURS + more), "dana", ("dana", "hostward-ssh", "video"))
    assert obstacle is None if words is None else words in str(obstacle)


def test_an_sshd_that_knows_no_utc_is_given_local_standard_time():
    noon_in_july = 1909137600
    assert expiry_option(noon_in_july, None) == 'expiry-time="20300701120000Z"'
    assert expiry_option(noon_in_july, -3600) == 'expiry-time="20300701130000"'


@pytest.mark.parametrize(
    ("earlier", "found"),
    [
        ("AuthorizedKeysFile shared", ""),
        ("Match Address 10.0.0.0/8\n  X11Forwarding no", ""),
        ("Match Address 10.0.0.0/8\n  authorizedkeysfile shared", "AuthorizedKeysFile"),
        ("Match User backup Address 10.0.0.0/8\nAuthorizedKeysFile shared", ""),
        ("Match Group *,!video LocalPort 2222\nAuthorizedKeysFile shared", ""),
        ("Match User d* Host=*.example\r\nInclude inner\r\n", "AuthorizedKeysFile"),
    ],
)
def test_a_match_block_that_wins_only_for_some_callers_is_found(tmp_path, monkeypatch, earlier, found):
    monkeypatch.setattr(sshd_files, "SSHD_CONFIG", tmp_path / "top")
    later = "Match Address *\nAuthorizedKeysFile too-late"
    texts = {"top": "Include *.conf", "0.conf": earlier, "1.conf": "Match Group g", "2.conf": later}
    for name, text in (texts | {"inner": "AuthorizedKeysFile shared\nInclude inner"}).items():
        (tmp_path / name).write_text(text)
    top, ours = tmp_path / "top", tmp_path / "1.conf"
    files = sshd_files.read(top)
    assert sshd_files.set_for_some_callers(files, top, ours, ["AuthorizedKeysFile"], "dana", ["video"]) == found


KEYS = {
    "ed25519": Key(),
    "ecdsa": Key(private=ec.generate_private_key(ec.SECP256R1())),
    "rsa": Key(private=rsa.generate_private_key(65537, 2048)),
}
FIPS = "pubkeyacceptedalgorithms ecdsa-sha2-nistp256,ecdsa-sha2-nistp256-cert-v01@openssh.com,rsa-sha2-512"


@pytest.mark.parametrize(
    ("settings", "names", "words"),
    [
        (FIPS, "ecdsa rsa", None),
        (FIPS, "ed25519", "PubkeyAcceptedAlgorithms has ecdsa-sha2-nistp256, rsa-sha2-512. Add a key"),
        (FIPS, "rsa ed25519", "It takes the user's other keys."),
        ("pubkeyacceptedkeytypes ssh-ed25519", "rsa", "it is ssh-rsa"),
        ("pubkeyacceptedalgorithms ssh-ed25519-cert-v01@openssh.com", "ed25519", "no plain key"),
        ("requiredrsasize 2048", "rsa ed25519", None),
        ("requiredrsasize 3072", "rsa", "2048 bits, and RequiredRSASize is 3072"),
        ("revokedkeys none", "rsa", None),
        ("revokedkeys FOLDER/revoked", "rsa", None),
        ("revokedkeys FOLDER/revoked", "ecdsa", "/revoked has it"),
        ("revokedkeys FOLDER/missing", "rsa", "revokes every key"),
        ("authenticationmethods any", "rsa", None),
        ("authenticationmethods publickey,password publickey", "rsa", None),
        ("authenticationmethods publickey,publickey", "rsa ecdsa", None),
        ("authenticationmethods publickey,publickey", "rsa rsa", "asks for 2 keys, and it has 1"),
        ("authenticationmethods publickey,keyboard-interactive:pam", "rsa", "under `Match Group hostward-ssh`"),
        ("authenticationmethods password", "rsa", "AuthenticationMethods is `password`"),
    ],
)
def test_a_key_that_sshd_would_not_take_is_named(tmp_path, settings, names, words):
    (tmp_path / "revoked").write_text(f"# {KEYS['rsa'].line}\n{KEYS['ecdsa'].bare} lost\n")
    keys = [split_line(KEYS[name].line) for name in names.split()]
    obstacle = key_obstacle_in(parse_effective(settings.replace("FOLDER", str(tmp_path))), keys)
    assert obstacle is None if words is None else words in str(obstacle)


@given(st.integers(1, 2**4096), st.binary(max_size=40))
def test_an_rsa_keys_size_is_that_of_its_modulus_and_a_damaged_key_raises_nothing(modulus, damaged):
    fields = (b"ssh-rsa", b"\1\0\1", modulus.to_bytes(modulus.bit_length() // 8 + 1))
    assert rsa_bits(b"".join(len(field).to_bytes(4) + field for field in fields)) == modulus.bit_length()
    assert rsa_bits(damaged) <= 8 * len(damaged)


@pytest.mark.parametrize(("mode", "words"), [(0o750, "chmod o+x"), (0o775, "chmod go-w")])
def test_a_folder_that_keeps_sshd_from_the_key_files_is_named(tmp_path, mode, words):
    tmp_path.chmod(mode)
    assert f"{words} {tmp_path}" in str(folder_obstacle({}, tmp_path / "keys"))


def test_suses_file_counts_until_etc_has_one_and_the_advice_does_not_hide_it(tmp_path, monkeypatch):
    own, vendors = tmp_path / "etc/ssh/sshd_config", tmp_path / "usr/etc/ssh/sshd_config"
    assert "Copy /usr/etc/ssh/sshd_config to /etc/ssh/sshd_config" in include_advice(sshd_files.VENDOR_SSHD_CONFIG)
    monkeypatch.setattr(sshd_files, "SSHD_CONFIG", own)
    monkeypatch.setattr(sshd_files, "VENDOR_SSHD_CONFIG", vendors)
    for path, text in {vendors: "Include site", own.with_name("site"): "", vendors.with_name("site"): ""}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert list(sshd_files.read(sshd_files.main_file())) == [vendors, own.with_name("site")]
    own.touch()
    assert sshd_files.main_file() == own


@pytest.mark.parametrize(
    ("flags", "file", "settings"),
    [
        ("-D", None, ()),
        ("-D -oCiphers=a,b -o PubkeyAuthentication=no -p 22", None, ("Ciphers=a,b", "PubkeyAuthentication=no")),
        ("-D -f /etc/ssh/other", "/etc/ssh/other", ()),
    ],
)
def test_what_a_running_sshd_was_started_with_is_read_from_its_title(flags, file, settings):
    found = sshd_files.command_line_settings(f"sshd: /usr/sbin/sshd {flags} [listener] 0 of 10-100 startups")
    assert (found[0] and str(found[0]), found[1]) == (file, settings)
