"""Collects what a site with no internet access needs, in a folder that can be carried there."""
