"""Enrols agents with join tokens, keeps each Host's status true, and retires hosts."""
