"""The names that `sd.GP(approximation=...)` takes. docs/large-data.md says what each suits."""

APPROXIMATIONS = ["exact", "variational", "fitc", "stochastic", "vecchia", "spectral", "gmrf"]
