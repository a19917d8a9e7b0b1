"""What mixstack costs. Each file in benchmarks/ is one benchmark; `make bench` runs them all."""
