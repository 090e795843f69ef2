"""Run, inspect or remove the agent on this host.

The agent's bundle has no Typer, so this noun has no `app`. `cli/main.py` hands it to the agent's own parser.
"""
