"""mixstack's cost and accuracy. Each file in benchmarks/ is a benchmark that `make bench` runs."""
