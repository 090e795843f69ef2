"""The life of capabilities: their settings, what they collect, and their uninstalls."""
