"""The checks and writes that delete machines, which the verbs of several features share."""
