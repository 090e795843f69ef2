"""Works out what needs a person, why, and what they should type.

This engine is pure and knows no feature, so `status`, `why` and the dashboard always agree. It knows hosts, machines,
clusters and tasks. All else comes from each kind's `Reason` enum and its `DiagnosisPolicy`.
"""
