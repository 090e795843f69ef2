"""The formats that two of Hostward's programs both read: the link protocol, join tokens and settings."""
