"""What needs a person, why, and what they should type. Pure: `status`, `why` and the dashboard all say the same."""
