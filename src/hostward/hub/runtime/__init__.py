"""What every feature of the hub builds on: caches, status, scope, tenancy and ownership."""
