"""The verbs of networks. With a client in dry-run mode, each makes the same checks and stores nothing."""
