"""A seeded simulation of three devices, two games and a bad remote, driving the real sync code.

Replay a seed with `python -m tests.simulation --seed N`.
"""
