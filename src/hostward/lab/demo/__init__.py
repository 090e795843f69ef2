"""The demo, whose chapters drive a lab with the commands that a user would type."""
