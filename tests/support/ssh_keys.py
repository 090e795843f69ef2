"""Generates SSH keys when they are needed, so that none is kept in the repository."""

import base64
import hashlib
import textwrap

from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class Key:
    """An SSH key pair, in the formats that users hand in."""

    def __init__(self, comment="dana@laptop", private=None):
        self._private = private or Ed25519PrivateKey.generate()
        self.comment = comment
        self.bare = self._private.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode()
        self.line = f"{self.bare} {comment}"
        self.data = self.bare.split()[1]
        digest = hashlib.sha256(base64.b64decode(self.data)).digest()
        self.fingerprint = f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"

    def private(self, form=forms.PrivateFormat.OpenSSH):
        return self._private.private_bytes(forms.Encoding.PEM, form, forms.NoEncryption()).decode()

    def rfc_4716(self, headers=None):
        headers = [f'Comment: "{self.comment}"'] if headers is None else headers
        lines = ["---- BEGIN SSH2 PUBLIC KEY ----", *headers, *textwrap.wrap(self.data, 64)]
        return "\r\n".join([*lines, "---- END SSH2 PUBLIC KEY ----", ""])
