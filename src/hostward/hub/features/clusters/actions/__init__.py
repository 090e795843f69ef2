"""What people can do to clusters. The CLI and the dashboard call these, and only parse, ask and print."""
