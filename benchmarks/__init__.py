"""Speed and quality benchmarks against comparable libraries. See docs/benchmarks.md."""
