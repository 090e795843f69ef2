"""Networks: the broker and DHCP on the lending side, and teams' Networks on the borrowing side."""
