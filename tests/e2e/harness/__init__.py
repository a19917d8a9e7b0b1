"""Starts workloads and mixstack, and reads the results. Shared by the tests and the benchmarks."""
