"""Small Flax networks, as cases."""

import jax
import jax.numpy as jnp
from flax import linen

from jax_files.cases import Case, floats, ints


class Residual(linen.Module):
    @linen.compact
    def __call__(self, x):
        def layer(x, *shape, **settings):
            x = linen.Conv(*shape, use_bias=False, **settings)(x)
            return linen.BatchNorm(use_running_average=True)(x)

        x = linen.max_pool(linen.relu(layer(x, 16, (5, 5), 2)), (3, 3), (2, 2), "SAME")
        x = linen.relu(
            x + layer(linen.silu(layer(x, 16, (3, 3), feature_group_count=16)), 16, (1, 1))
        )
        x = linen.GroupNorm(4)(linen.ConvTranspose(8, (3, 3), (2, 2))(x))
        return linen.softmax(linen.Dense(10)(linen.avg_pool(x, (2, 2), (2, 2)).mean((1, 2))))


class Decoder(linen.Module):
    @linen.compact
    def __call__(self, ids):
        embed = linen.Embed(50, 32)
        x = embed(ids) + linen.Embed(64, 32)(jnp.arange(ids.shape[1]))
        for norm in (linen.LayerNorm, linen.RMSNorm):
            x += linen.MultiHeadAttention(2)(norm()(x), mask=linen.make_causal_mask(ids))
            x += linen.Dense(32)(linen.gelu(linen.Dense(64)(norm()(x))))
        return embed.attend(x)


class Tagger(linen.Module):
    @linen.compact
    def __call__(self, x):
        cells = linen.RNN(linen.OptimizedLSTMCell(8)), linen.RNN(linen.GRUCell(8))
        return linen.log_softmax(linen.Dense(5)(linen.Bidirectional(*cells)(x)))


def network(module, x, shapes):
    """Its weights are random, and positive where they are variances."""
    layout = jax.eval_shape(module.init, jax.random.key(0), x)
    weights = jax.tree_util.tree_map_with_path(
        lambda path, leaf: (
            abs(floats(*leaf.shape)) if path[-1].key == "var" else floats(*leaf.shape) / 3
        ),
        layout,
    )
    return Case(lambda x: module.apply(weights, x), (x,), shapes)


CASES = {
    "flax_residual": network(Residual(), floats(2, 24, 24, 3), ("b, ...",)),
    "flax_decoder": network(Decoder(), ints(0, 50, 2, 20), ("b, n",)),
    "flax_tagger": network(Tagger(), floats(2, 7, 6), None),
}
