"""The benchmarks. docs/performance.md gives their method and results."""
