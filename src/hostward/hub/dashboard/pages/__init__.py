"""The dashboard's pages. Each takes a `PageContext`, and gives a template's name and its values."""
