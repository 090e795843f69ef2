"""Capabilities, the add-ons that a cluster agent runs: their settings, the data that they collect, and uninstalls."""
