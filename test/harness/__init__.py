"""Starts the programs that tests and benchmarks run against, all on loopback."""
