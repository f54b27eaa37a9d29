"""One member of a pool. Arrays only: scaled float64 columns in, a latent Gaussian and its link out."""
