"""SSH users: decides who can log in to which host, and tracks what each host has confirmed."""
