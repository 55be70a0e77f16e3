"""CycleGAN's step. `good` and `bad` name a domain, or the network that makes or judges it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax

from gestalt_jax.models.cyclegan import PatchDiscriminator, ResNetGenerator
from gestalt_jax.models.layers import Tree, sum_across_devices
from gestalt_jax.training.steps import gradient_step, normalise_pixels

Array = jax.Array
OTHER = {"good": "bad", "bad": "good"}


def schedule(rate: float, steps: int) -> optax.Schedule:
    """Flat for the first half, then linearly to zero."""
    return optax.linear_schedule(rate, 0.0, steps - steps // 2, transition_begin=steps // 2)


@dataclasses.dataclass(frozen=True)
class CycleGanObjective:
    generator: ResNetGenerator
    discriminator: PatchDiscriminator
    optimizer: optax.GradientTransformation
    cycle_weight: float
    identity_weight: float
    pool_size: int
    discriminator_optimizer: optax.GradientTransformation | None = None  # the same, at another rate

    def create_state(self, key: Array, shape: tuple[int, ...], template: Any = 0.0) -> Tree:
        keys, image = iter(jax.random.split(key, 4)), jnp.full((1, *shape), template)
        networks = {
            "generators": {name: self.generator.init(next(keys), image) for name in OTHER},
            "discriminators": {name: self.discriminator.init(next(keys), image) for name in OTHER},
        }
        optimizers = {name: self.optimizer.init(params) for name, params in networks.items()}
        pools = {name: empty_pool(self.pool_size, shape) for name in OTHER}
        return {**networks, "optimizers": optimizers, "pools": pools}

    def train_step(
        self, state: Tree, batch: dict[str, Array], key: Array, *, axis: str | None
    ) -> tuple[Tree, dict[str, Any]]:
        """`batch` has `good` and `bad` grids, uint8 [N, H, W, 3], and `mask` [N]."""
        reals, mask = {name: normalise_pixels(batch[name]) for name in OTHER}, batch["mask"]
        optimizer_states, pools = dict(state["optimizers"]), {}
        pooled_fakes: dict[str, Array] = {}

        def least_squares_loss(params: Tree, images: Array, target: float) -> Array:
            patch_scores: Any = self.discriminator.apply(params, images)
            return jnp.square(patch_scores - target).mean(axis=(1, 2, 3))

        def generators_loss(params: Tree) -> tuple[Array, Tree]:
            fakes, loss, cycle = {}, jnp.zeros(len(mask)), jnp.zeros(len(mask))
            for name, other in OTHER.items():
                both: Any = self.generator.apply(
                    params[name], jnp.vstack([reals[other], reals[name]])
                )
                fakes[name], identity = jnp.split(both, 2)
                cycle += l1(self.generator.apply(params[other], fakes[name]), reals[other])
                loss += least_squares_loss(state["discriminators"][name], fakes[name], 1)
                loss += self.identity_weight * l1(identity, reals[name])
            return loss + self.cycle_weight * cycle, (fakes, cycle)

        def discriminators_loss(params: Tree) -> tuple[Array, None]:
            losses = [
                least_squares_loss(params[n], reals[n], 1)
                + least_squares_loss(params[n], pooled_fakes[n], 0)
                for n in OTHER
            ]
            return 0.5 * (losses[0] + losses[1]), None

        generators, optimizer_states["generators"], generators_value, (fakes, cycle) = (
            gradient_step(
                generators_loss,
                state["generators"],
                optimizer_states["generators"],
                self.optimizer,
                mask,
                axis,
            )
        )
        for name, pool_key in zip(OTHER, jax.random.split(key), strict=True):
            pools[name], pooled_fakes[name] = _shared_query(
                state["pools"][name], fakes[name], mask, pool_key, axis
            )
        discriminators, optimizer_states["discriminators"], discriminators_value, _ = gradient_step(
            discriminators_loss,
            state["discriminators"],
            optimizer_states["discriminators"],
            self.discriminator_optimizer or self.optimizer,
            mask,
            axis,
        )
        state = {"generators": generators, "discriminators": discriminators}
        return {**state, "optimizers": optimizer_states, "pools": pools}, {
            "generators": generators_value,
            "discriminators": discriminators_value,
            "cycle": sum_across_devices(((cycle * mask).sum(), mask.sum()), axis),
        }


def l1(first: Any, second: Any) -> Array:
    return jnp.abs(first - second).mean(axis=(1, 2, 3))


def empty_pool(size: int, shape: tuple[int, ...]) -> Tree:
    return {"images": jnp.zeros((size, *shape)), "count": jnp.zeros((), jnp.int32)}


def query_image_pool(pool: Tree, images: Array, mask: Array, key: Array) -> tuple[Tree, Array]:
    """Stores images until the pool is full, then swaps each for a stored one with chance 1/2."""
    size = len(pool["images"])

    def offer(pool: Tree, offered: tuple[Array, Array, Array]) -> tuple[Tree, Array]:
        image, is_paper, index = offered
        coin, lot = jax.random.split(jax.random.fold_in(key, index))
        filling = is_paper & (pool["count"] < size)
        trading = is_paper & ~filling & jax.random.bernoulli(coin)
        slot = jnp.where(filling, pool["count"], jax.random.randint(lot, (), 0, size))
        stored = pool["images"][slot]
        kept = pool["images"].at[slot].set(jnp.where(filling | trading, image, stored))
        return {"images": kept, "count": pool["count"] + filling}, jnp.where(trading, stored, image)

    return jax.lax.scan(offer, pool, (images, mask > 0, jnp.arange(len(images))))


def _shared_query(pool: Tree, images: Array, mask: Array, key: Array, axis: str | None) -> Tree:
    """Every device keeps the same pool, so that a checkpoint suits any number of them."""
    if axis is None:
        return query_image_pool(pool, images, mask, key)
    all_images, all_masks = jax.lax.all_gather((images, mask), axis, tiled=True)
    pool, drawn = query_image_pool(pool, all_images, all_masks, key)
    return pool, drawn.reshape(-1, *images.shape)[jax.lax.axis_index(axis)]
