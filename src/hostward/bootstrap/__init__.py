"""Builds the steps of the tasks that install, upgrade and remove nodes. It only reads its own script files."""
