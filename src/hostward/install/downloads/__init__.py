"""Downloads of programs and releases, each verified against its published checksum or signature."""
