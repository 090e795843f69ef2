import pytest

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
