"""One module a page. Each takes a visit, and gives a template and its values."""
