"""Tests which certificate authorities the hub accepts as its own."""

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from hostward.base import certs
from hostward.base.clock import now
from hostward.hub.runtime.signing import Keys
from tests.support.authorities import cert_manager_style_ca as ca

FAULTY = {
    "ECDSA": lambda: ca(rsa.generate_private_key(65537, 2048)),
    "P-256 or P-384": lambda: ca(ed25519.Ed25519PrivateKey.generate()),
    "not the certificate's": lambda: certs.KeyPair(ca().certificate, ca().key),
    "isCA": lambda: ca(ca=False),
    "signing certificates": lambda: ca(signs=False),
    "allow servers": lambda: ca(more=[x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CLIENT_AUTH])]),
    "commonName": lambda: ca(name=""),
    "self-signed": lambda: ca(signer=certs.new_key()),
    "name constraints": lambda: ca(more=[x509.NameConstraints([x509.DNSName("example.com")], None)]),
    "expired": lambda: ca(days=-1),
    "as PEM": lambda: certs.KeyPair(b"", b"\xff"),
}


@pytest.mark.parametrize("words", FAULTY)
def test_a_ca_that_agents_could_not_trust_is_refused_with_the_cause(words):
    with pytest.raises(ValueError, match=words):
        certs.checked_authority(FAULTY[words](), now())


@pytest.mark.parametrize("curve", [ec.SECP256R1, ec.SECP384R1])
def test_a_ca_that_is_taken_gives_the_hub_all_its_keys(curve):
    given = ca(ec.generate_private_key(curve()))
    taken = certs.checked_authority(certs.KeyPair(given.certificate + ca().certificate, given.key), now())
    assert taken.certificate == given.certificate
    assert Keys.of(taken).public_key == Keys.of(given).public_key
    own, root = (
        x509.load_pem_x509_certificate(each.certificate).extensions
        for each in (certs.issue(taken, "hub", certs.ALWAYS, hosts=["hub"]), taken)
    )
    named = own.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
    assert named == root.get_extension_for_class(x509.SubjectKeyIdentifier).value.digest
