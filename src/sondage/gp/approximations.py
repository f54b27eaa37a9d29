"""The names that `sd.GP(approximation=...)` takes."""

APPROXIMATIONS = ["exact"]
