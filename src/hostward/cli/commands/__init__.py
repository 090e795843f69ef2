"""The commands. Each module or package here is one noun of `hostward`, and has a Typer `app`.

The first line of a noun's docstring is its line in `hostward --help`. No noun imports another.
"""
