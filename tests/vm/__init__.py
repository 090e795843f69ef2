"""A package, so that the shared lab stops when its tests are over."""
