"""Regular expressions for the values in documents, such that none can hold a space, a comma or a line break."""

_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = f"{_OCTET}([.]{_OCTET}){{3}}"
LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
MAC = "[0-9a-f]{2}(:[0-9a-f]{2}){5}"
INTERFACE = "[A-Za-z0-9_][-A-Za-z0-9_.]{0,14}"


def whole(pattern: str) -> str:
    """Anchor a pattern at both ends. Python's `$` alone would accept a final newline."""
    return f"^({pattern})$(?!\\n)"
