import pytest

from hostward.agent.access import sshd_files
from hostward.agent.access.sshd import expiry_option, obstacle_in, parse_effective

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
def test_a_match_block_that_wins_only_for_some_callers_is_found(tmp_path, earlier, found):
    later = "Match Address *\nAuthorizedKeysFile too-late"
    texts = {"top": "Include *.conf", "0.conf": earlier, "1.conf": "Match Group g", "2.conf": later}
    for name, text in (texts | {"inner": "AuthorizedKeysFile shared\nInclude inner"}).items():
        (tmp_path / name).write_text(text)
    top, ours = tmp_path / "top", tmp_path / "1.conf"
    files = sshd_files.read(top)
    assert sshd_files.set_for_some_callers(files, top, ours, ["AuthorizedKeysFile"], "dana", ["video"]) == found
