"""Measures embstore against its peers and the hardware's limits. Run it with scripts/bench.

A suite (see suites.py) takes filled servers from a Lab, races Jobs on them, and gives Rows. A job
runs in a driver process, which times the calls and checks their results: ../driver in C, and
../*_driver.py for Python, PyTorch and the peers that run in process.
"""
