"""Tests the formatting of names and lists in messages."""

import pytest

from hostward.base.text import counted, first_few, looks_like_name

NAMES = """packages ec2_metadata availability_zone ds.meta_data.region preKubeadmCommands preRKE2Commands providerID
ipv6Address apiServerURL HTTP_PROXY INSTALL_K3S_VERSION k3s-killall.sh sha256sum mkfs.ext4 python3.11 ip6tables lsblk
update-ca-certificates systemctl NetworkManager __class__ x"""
SECRETS = """Xk29fjs83kQ AKIAIOSFODNN7EXAMPLE Sup3rS3cretPw Passw0rd abcdef.0123456789abcdef wJalrXUtnFEMI f81d4fae7dec
a1-b2-c3-d4 ghp_16C7e42F292c qwrtzpsdfghk correcthorsebatterystaple 12345 a=b"""


@pytest.mark.parametrize("text", NAMES.split())
def test_names_look_like_names(text):
    assert looks_like_name(text)


@pytest.mark.parametrize("text", [*SECRETS.split(), "", "two words", "name\n", "a_" * 100])
def test_pieces_of_secrets_do_not(text):
    assert not looks_like_name(text)


def test_plurals():
    assert [counted(1200, noun) for noun in ("host", "key", "capability")] == [
        "1,200 hosts",
        "1,200 keys",
        "1,200 capabilities",
    ]
    assert counted(1, "capability") == "1 capability"


def test_a_long_list_ends_in_a_count():
    assert [first_few("abcd", most) for most in (2, 4)] == ["a, b and 2 more", "a, b, c, d"]
