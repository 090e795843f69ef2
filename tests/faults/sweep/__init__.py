"""Plays a story cleanly, lists its writes and host effects, and plays it again with one fault at each of them."""
