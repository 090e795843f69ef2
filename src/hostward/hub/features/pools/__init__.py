"""Decides which team and machine holds each host. No other feature writes claims."""
