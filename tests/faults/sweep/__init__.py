"""Injects one fault at every write of the hub and every side effect of an agent, and checks that the result is the
same.

A *scenario* is a list of *stages*, such as an install and then an upgrade. Clean runs of a scenario record each stage's
end state and its *points*: the hub's writes and the agents' effects. An *injection* is one fault at one point. The
sweep runs the scenario again for each injection, and compares the end state with the clean run's. *Mutants* are
deliberate defects, which prove that the sweep can fail.
"""
