"""What a site with no internet needs, in a folder that can be carried there."""
