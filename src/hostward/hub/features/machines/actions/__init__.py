"""What people can do to machines. The CLI and the dashboard call these, and only parse, ask and print."""
