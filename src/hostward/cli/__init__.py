"""The `hostward` command: a module for each noun, or a package if it needs several."""
