"""The verbs for join tokens and hosts, which the CLI and the dashboard share.

A verb that needs a person's consent has two halves: `plan_*` makes the checks and describes the change, and
`changes.apply_change` writes it. With a client in dry-run mode the store checks each write and keeps nothing.
"""
