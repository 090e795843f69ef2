"""Looks after the holds that a restore has left, and lets people end them."""
