"""Ask and tell, the run loop, the journal and `study.toml`. SciPy and pandas are imported only when needed."""
