"""The progressive GAN's step: WGAN-GP, and a running average of the generator."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from gestalt_jax.models import progan
from gestalt_jax.models.layers import Tree
from gestalt_jax.training.steps import exponential_moving_average, gradient_step, normalise_pixels

Array = jax.Array
PENALTY_WEIGHT, DRIFT_WEIGHT, AVERAGE_DECAY = 10.0, 0.001, 0.999


@dataclasses.dataclass(frozen=True)
class WganObjective:
    channels: tuple[int, ...]
    latent_size: int
    learning_rate: float
    one_sided: bool = False  # see `gradient_penalty`

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate, b1=0.0, b2=0.99)

    def create_state(self, key: Array) -> Tree:
        """Holds every stage's layers from the start, so that checkpoints keep one shape."""
        last, keys = len(self.channels) - 1, jax.random.split(key)
        images, generator = progan.ProgressiveGenerator(self.channels).init_with_output(
            keys[0], jnp.zeros((1, self.latent_size)), last, 1.0
        )
        critic = progan.ProgressiveCritic(self.channels).init(
            keys[1], images, jnp.ones(1), last, 1.0
        )
        networks = {"generator": generator, "critic": critic}
        optimizers = {name: self.optimizer.init(params) for name, params in networks.items()}
        return {**networks, "average": jax.tree.map(jnp.copy, generator), "optimizers": optimizers}

    def train_step(
        self, state: Tree, batch: dict[str, Array], key: Array, *, stage: int, axis: str | None
    ) -> tuple[Tree, dict[str, Any]]:
        """One update of the critic, and one of the generator.

        Beside `sheet` and `mask`, the batch has `latents` [N, 2, latent size] and the penalty's
        interpolation weights `mix` [N], so that the noise is the same on any number of devices.
        """
        fade, age, mask = batch["fade"], batch["steps_in_stage"], batch["mask"]

        def generate(params: Tree, latents: Array) -> Any:
            return progan.ProgressiveGenerator(self.channels).apply(params, latents, stage, fade)

        def critic_scores(params: Tree, images: Array) -> Any:
            return progan.ProgressiveCritic(self.channels, axis).apply(
                params, images, mask, stage, fade
            )

        reals = fade_reals(normalise_pixels(batch["sheet"]), stage, fade)
        fakes = generate(state["generator"], batch["latents"][:, 0])
        interpolates = reals + batch["mix"][:, None, None, None] * (fakes - reals)

        def critic_loss(params: Tree) -> tuple[Array, None]:
            on_reals = critic_scores(params, reals)
            penalty = gradient_penalty(
                lambda images: critic_scores(params, images) * mask, interpolates, self.one_sided
            )
            distance = on_reals - critic_scores(params, fakes)
            return -distance + PENALTY_WEIGHT * penalty + DRIFT_WEIGHT * on_reals**2, None

        def generator_loss(params: Tree) -> tuple[Array, None]:
            return -critic_scores(critic, generate(params, batch["latents"][:, 1])), None

        # Adam starts afresh with each stage, as in the original: new layers have no moments yet.
        optimizer_states = jax.tree.map(lambda x: jnp.where(age > 0, x, 0), state["optimizers"])
        critic, optimizer_states["critic"], critic_value, _ = gradient_step(
            critic_loss, state["critic"], optimizer_states["critic"], self.optimizer, mask, axis
        )
        generator, optimizer_states["generator"], generator_value, _ = gradient_step(
            generator_loss,
            state["generator"],
            optimizer_states["generator"],
            self.optimizer,
            mask,
            axis,
        )
        average = exponential_moving_average(state["average"], generator, age, AVERAGE_DECAY)
        state = {
            "generator": generator,
            "critic": critic,
            "average": average,
            "optimizers": optimizer_states,
        }
        return state, {"critic": critic_value, "generator": generator_value}


def gradient_penalty(
    critic: Callable[[Array], Array], images: Array, one_sided: bool = False
) -> Array:
    """(‖∇D(x)‖ − 1)² for each image (Gulrajani et al., 2017).

    The one-sided form (Petzka et al., 2018) leaves slopes below 1 free. A critic that slopes the
    wrong way can then turn round, which takes it through a slope of 0.
    """
    gradients = jax.grad(lambda x: critic(x).sum())(images)
    excess = jnp.sqrt(jnp.square(gradients).sum(axis=(1, 2, 3)) + 1e-12) - 1
    return jnp.square(jnp.maximum(excess, 0) if one_sided else excess)


def fade_reals(images: Array, stage: int, fade: Array) -> Array:
    """Real images at the stage's size, blended with the stage before just as generated ones are."""
    images = progan.downsample(images, images.shape[1] // (4 << stage))
    coarse = progan.upsample(progan.downsample(images))
    return fade * images + (1 - fade) * coarse if stage else images
