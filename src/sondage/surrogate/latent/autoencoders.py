"""Auto-encoders of the examples' principal scores: variational (Kingma and Welling, 2014), or supervised by outputs."""

from typing import Any

import numpy as np

from sondage.arrays import Array
from sondage.networks import Layers, forward, random_layers, training
from sondage.surrogate.latent.linear import unrolled

WIDTH, HEAD_WIDTH, BATCH, STEPS = 64, 32, 96, 6000
LEARNING_RATE, DECAY = 6e-3, 1e-2
# For this share of the steps the codes are drawn towards a first guess, so that they do not fold over.
GUIDED = 0.2
MOST_UNROLLED = 1000
# An output's error counts this many times a field's, each as a share of its variance.
SUPERVISION = 5.0
BLUR = 0.03
# Scores are small, as their squares sum to 1, so the networks work on multiples of them.
GAIN = 3.0


def _first_guess(scores: Array, size: int) -> Array:
    """Codes for the leading examples, and NaN for the rest."""
    guess = np.full((len(scores), size), np.nan)
    guess[:MOST_UNROLLED] = unrolled(scores[:MOST_UNROLLED], size)
    return np.asarray(guess / np.nanstd(guess, axis=0))


def _train(
    what: str, loss_with: Any, networks: dict[str, Layers], count: int, size: int, rng: Any
) -> dict[str, Layers]:
    """`loss_with(jnp)` takes the networks, a batch's rows, normal numbers for its codes, and the progress."""
    rows = rng.integers(count, size=(STEPS, BATCH))
    with training(what) as (jax, optax):
        schedule = optax.warmup_cosine_decay_schedule(0, LEARNING_RATE, STEPS // 50, STEPS, LEARNING_RATE / 100)
        optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=DECAY))
        gradient = jax.grad(loss_with(jax.numpy))

        def step(carried: Any, batch: Any) -> Any:
            changes, state = optimiser.update(gradient(carried[0], *batch), carried[1], carried[0])
            return (optax.apply_updates(carried[0], changes), state), None

        batches = rows, rng.standard_normal((*rows.shape, size)), np.linspace(0, 1, STEPS)
        return dict(jax.tree.map(np.array, jax.lax.scan(step, (networks, optimiser.init(networks)), batches)[0][0]))


def _mean_square(jnp: Any, values: Any, targets: Any) -> Any:
    """Over the targets that are known."""
    known = ~jnp.isnan(targets)
    return (known * (values - jnp.nan_to_num(targets)) ** 2).sum() / jnp.maximum(known.sum(), 1)


def variational(scores: Array, size: int, rng: np.random.Generator) -> tuple[Array, Layers]:
    """The examples' codes and the decoder. The noise is solved for in each batch, so nothing needs balancing."""
    (count, width), guess = scores.shape, _first_guess(scores, size)
    networks = {
        "encoder": random_layers([width, WIDTH, WIDTH, 2 * size], rng),
        "decoder": random_layers([size, WIDTH, WIDTH, width], rng),
    }

    def loss_with(jnp: Any) -> Any:
        def loss(networks: Any, rows: Any, normal: Any, progress: Any) -> Any:
            batch = jnp.asarray(scores)[rows]
            means, log_sds = jnp.split(forward(networks["encoder"], GAIN * batch, jnp), 2, axis=1)
            sds = jnp.exp(log_sds - 3)
            lost = _mean_square(jnp, forward(networks["decoder"], means + sds * normal, jnp) / GAIN, batch)
            divergence = ((means**2 + sds**2) / 2 - log_sds).sum(axis=1).mean()
            guidance = (progress < GUIDED) * 10 * _mean_square(jnp, means, jnp.asarray(guess)[rows])
            return 0.5 * jnp.log(lost + 1e-12) + divergence / width + guidance

        return loss

    networks = _train("A variational auto-encoder", loss_with, networks, count, size, rng)
    return forward(networks["encoder"], GAIN * scores)[:, :size], _to_scores(networks["decoder"])


def supervised(scores: Array, outputs: Array, size: int, rng: np.random.Generator) -> tuple[Array, Layers, Layers]:
    """The codes, decoder and encoder. `outputs` are standardised, and NaN where they are not known."""
    (count, width), labelled = scores.shape, np.flatnonzero(np.isfinite(outputs).any(axis=1))
    networks = {
        "encoder": random_layers([width, WIDTH, WIDTH, size], rng),
        "decoder": random_layers([size, WIDTH, WIDTH, width], rng),
        "head": random_layers([size, HEAD_WIDTH, outputs.shape[1]], rng),
    }

    def loss_with(jnp: Any) -> Any:
        def loss(networks: Any, rows: Any, normal: Any, progress: Any) -> Any:
            # Half of each batch has outputs, however few examples do.
            rows = jnp.where(jnp.arange(BATCH) % 2, rows, jnp.asarray(labelled)[rows % len(labelled)])
            batch = jnp.asarray(scores)[rows]
            codes = forward(networks["encoder"], batch, jnp)
            blurred = codes + BLUR * normal
            rebuilt = forward(networks["decoder"], blurred, jnp) / GAIN
            missed = _mean_square(jnp, forward(networks["head"], blurred, jnp), jnp.asarray(outputs)[rows])
            # A simulator gets decoded fields, so those must encode to where they came from.
            cycle = _mean_square(jnp, forward(networks["encoder"], rebuilt, jnp), blurred)
            spread = ((codes.T @ codes / BATCH - jnp.eye(size)) ** 2).mean()
            return width * _mean_square(jnp, rebuilt, batch) + SUPERVISION * missed + cycle + 0.1 * spread

        return loss

    networks = _train("A supervised auto-encoder", loss_with, networks, count, size, rng)
    return forward(networks["encoder"], scores), _to_scores(networks["decoder"]), networks["encoder"]


def _to_scores(decoder: Layers) -> Layers:
    return [*decoder[:-1], (decoder[-1][0] / GAIN, decoder[-1][1] / GAIN)]
