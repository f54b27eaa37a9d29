"""Latent maps for inputs that are fields or shapes, learnt from examples."""

from sondage.surrogate.latent.learning import latent_map

__all__ = ["latent_map"]
