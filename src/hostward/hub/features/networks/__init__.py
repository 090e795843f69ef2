"""Lending networks: the broker and its DHCP on one side, and the teams' Networks on the other."""
