"""Side-by-side measurements against other toolkits. `benchmarks/run` installs what they need, and runs them."""
