"""JAX functions, each with its arguments. This runs under more than one version of JAX."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn, random, sharding
from jax.scipy import linalg, signal, special

RNG = np.random.default_rng(0)
CASES = {}


@dataclass
class Case:
    function: object
    arguments: tuple
    shapes: tuple | None = None  # polymorphic, as JAX spells them
    platforms: tuple | None = None


def case(name, function, *arguments, **settings):
    assert name not in CASES
    CASES[name] = Case(function, arguments, **settings)


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return np.abs(floats(*shape)) + np.float32(0.1)


def fractions(*shape):
    return RNG.uniform(0.05, 0.95, shape).astype(np.float32)


def ints(low, high, *shape, dtype=np.int32):
    return RNG.integers(low, high, shape).astype(dtype)


def complexes(*shape):
    return (floats(*shape) + 1j * floats(*shape)).astype(np.complex64)


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


def by_name(module, names):
    return each(*(getattr(module, name) for name in names.split()))


EDGES = np.array([0, -0.0, 0.5, -0.5, 1.5, 2.5, -3, np.inf, -np.inf, np.nan, 7, 7], np.float32)
KEY = np.array([7, 42], np.uint32)

ON_ONE_DEVICE = sharding.NamedSharding(
    jax.make_mesh((1,), "a", axis_types=(sharding.AxisType.Auto,)), sharding.PartitionSpec("a")
)

# Element-wise

case("arithmetic", by_name(jnp, "add subtract multiply divide"), floats(3, 5), floats(5))
case("remainders", by_name(jnp, "fmod mod floor_divide arctan2 hypot"), floats(9), floats(9))
case("powers", lambda x, y: [x**y, x**3, x**-2, 2**y], positive(9), floats(9))
case("roots", each(jnp.sqrt, lax.rsqrt, jnp.log, jnp.log1p, jnp.log2), positive(9))
case("exponentials", by_name(jnp, "exp expm1 exp2 tanh cbrt sin cos tan"), floats(9))
case("inverse_functions", by_name(jnp, "arcsin arccos arctan arcsinh arctanh"), fractions(9))
case("hyperbolic", lambda x: [jnp.sinh(x), jnp.cosh(x), jnp.arccosh(x + 1)], positive(9))
case("rounding", each(jnp.floor, jnp.ceil, jnp.round, lax.round, jnp.trunc, jnp.sign), EDGES)
case("classes", by_name(jnp, "isnan isinf isfinite signbit nan_to_num"), EDGES)
case("extremes", by_name(jnp, "maximum minimum fmax copysign"), EDGES, EDGES[::-1])
case("comparisons", by_name(lax, "eq ne lt le gt ge"), EDGES, np.roll(EDGES, 1))
case("clamp", lambda x, y: [lax.clamp(-0.5, x, y), jnp.clip(x, -1, 1)], floats(9), positive(9))
case("integer_division", by_name(lax, "div rem"), ints(-9, 9, 40), ints(-3, 3, 40))
case("unsigned_division", by_name(lax, "div rem"), *ints(0, 5, 2, 30, dtype=np.uint8))
case("integers", each(jnp.abs, jnp.sign, lambda x: x // 3, lambda x: x**2), ints(-9, 9, 20))
case("bits", by_name(lax, "bitwise_not population_count clz"), ints(-99, 99, 20))
case(
    "shifts",
    by_name(lax, "shift_left shift_right_logical shift_right_arithmetic bitwise_xor"),
    ints(-999, 999, 60),
    ints(-3, 40, 60),
)
case("truths", by_name(jnp, "add multiply maximum less logical_xor"), *(floats(2, 12) > 0))
case("conversions", lambda x: [(x * 9).astype(t) for t in (bool, "int8", "uint8", "int32")], EDGES)
case("halves", lambda x: [jnp.float32(x.astype(t)) for t in ("float16", "bfloat16")], floats(9))
case("bitcasts", lambda x: [x.view(t) for t in ("int32", "uint8", "complex64")], floats(2, 4))
case("reduce_precision", lambda x: lax.reduce_precision(x * 300, 4, 3), floats(20))
case("error_functions", by_name(special, "erf erfc erfinv ndtri logit"), fractions(20))
case("gamma_functions", by_name(special, "gammaln digamma i0e i1e"), positive(9))
case("next_after", jnp.nextafter, floats(9), floats(9))
case("relu_family", by_name(nn, "relu relu6 leaky_relu elu selu celu hard_tanh"), floats(30) * 4)
case("sigmoids", by_name(nn, "sigmoid silu softplus log_sigmoid mish hard_swish"), floats(30) * 4)
case("gelu", each(nn.gelu, partial(nn.gelu, approximate=False)), floats(40) * 3)
case(
    "complex", lambda z, w: [z * w + z / w, abs(z), jnp.exp(z), z.conj(), z == w], *complexes(2, 6)
)
case("complex_moves", lambda z: [z.T[::-1], z.sum(0), z @ z.T, jnp.pad(z, 1)], complexes(3, 4))

case("incomplete_gamma", special.gammainc, positive(6), positive(6))
case("integer_powers", lambda x, n: [x**n, jnp.float32(x) ** n], ints(-3, 4, 20), ints(0, 5, 20))
case("bfloat16", lambda x: jnp.float32(jnp.abs(jnp.bfloat16(x)).max(0) * 2), floats(3, 9))
MASK = floats(3, 7) > 0
case("constants", lambda x: [x * MASK, x + np.ones((3, 7), "f4"), MASK | True], floats(3, 7))
NIBBLES = ints(-8, 8, 6, 4).astype(jnp.int4)
case("int4_weights", lambda x: x @ jnp.asarray(NIBBLES).astype(x.dtype), floats(2, 6))
case("empty", lambda x: [x.sum(0), x.T @ x, jnp.vstack([x, jnp.ones(3)])], floats(0, 3))

# Moving elements

case("reshapes", lambda x: [x.reshape(6, -1), x.transpose(2, 0, 1), x[:, None]], floats(2, 3, 4))
case("slices", lambda x: [x[1:, ::2], x[::-1, 1], x[..., -3:-1], x[2:2]], floats(4, 5, 6))
case("joins", lambda x: [jnp.stack([x, -x], 1), *jnp.split(x, 2), jnp.tile(x, 2)], floats(4, 3))
case("pads", lambda x: lax.pad(x, 9.0, [(1, -1, 2), (-1, 2, 1)]), floats(3, 4))
case("pad_modes", lambda x: [jnp.pad(x, 2, m) for m in ("reflect", "edge", "wrap")], floats(3, 4))
case("iotas", lambda x: [jnp.tril(x), x + jnp.eye(4), x * jnp.linspace(0, 1, 4)], floats(4, 4))
case("one_hot", lambda i: nn.one_hot(i, 5), ints(-1, 7, 8))
case("roll", lambda x, n: [jnp.roll(x, n, 1), jnp.repeat(x, 2, 0)], floats(3, 7), np.int32(3))
case(
    "dynamic_slices",
    lambda x, i: [lax.dynamic_slice(x, i, (2, 3)), lax.dynamic_update_slice(x, x[:2, :2], i)],
    floats(5, 6),
    np.array([4, -4], np.int32),
)
case("embedding", lambda t, i: [t[i], jnp.take(t, i, 0)], floats(7, 4), ints(-9, 9, 3, 5))
case("coordinates", lambda x, i, j: [x[i, j], x[:, i, j]], floats(4, 4, 4), *ints(0, 4, 2, 5))
case("take_along", partial(jnp.take_along_axis, axis=1), floats(3, 6, 2), ints(0, 6, 3, 4, 2))
case(
    "batched_slices",
    jax.vmap(lambda x, i: lax.dynamic_slice_in_dim(x, i, 2)),
    floats(3, 6, 2),
    ints(0, 7, 3),
)
case(
    "scatters",
    lambda x, i, u: [getattr(x.at[i], name)(u) for name in ("add", "mul", "min", "max")],
    floats(5, 3),
    ints(-6, 7, 8),
    floats(8, 3),
)
case("set", lambda x, u: [x.at[1:3, ::2].set(u), x.at[:, 1].set(0)], floats(4, 4), floats(2, 2))
case("batched_scatter", jax.vmap(lambda x, i: x.at[i].add(1.0)), floats(3, 5), ints(0, 5, 3, 4))
case("segments", partial(jax.ops.segment_sum, num_segments=4), floats(9, 2), ints(0, 4, 9))
case("histogram", lambda i: [jnp.bincount(i, length=6), jnp.unique(i, size=4)], ints(0, 6, 20))
case("nonzero", lambda x: jnp.nonzero(x > 0, size=5), floats(3, 4))
case("search", lambda x, v: jnp.searchsorted(jnp.sort(x), v), floats(9), floats(5))
case(
    "resize",
    lambda x: [jax.image.resize(x, (7, 5), m) for m in ("linear", "nearest")],
    floats(4, 8),
)

case(
    "patches",
    jax.vmap(lambda x, i: lax.dynamic_slice(x, i, (2, 1, 3)), (None, 0)),
    floats(5, 4, 6),
    ints(-6, 7, 7, 3),
)
case("narrow_indices", lambda x, i: x[i, i], floats(200, 200), ints(0, 200, 9, dtype=np.uint8))
case("spread_indices", lambda x, i: x[i, :, i[::-1]], floats(4, 3, 5), ints(0, 4, 6))
case("gather_gradient", jax.grad(lambda x, i: (x[i, 1:] ** 2).sum()), floats(5, 3), ints(0, 5, 7))
case("interpolate", lambda x, y: jnp.interp(x, jnp.arange(6.0), y), positive(9) * 3, floats(6))

# Folding and sorting

case("reductions", lambda x: [f(x, (0, 2)) for f in (jnp.sum, jnp.prod, jnp.max)], floats(3, 4, 5))
case("moments", by_name(jnp, "mean var std min median"), floats(4, 5))
case("any_all", lambda x: [x.any(0), x.all(1), x.sum()], floats(3, 4) > -0.5)
case("arg_best", lambda x: [x.argmax(0), x.argmin(1), x.argmax()], ints(0, 4, 5, 6) * np.float32(1))
case("arg_best_nan", by_name(jnp, "argmax argmin nanargmax max"), EDGES)
case("own_fold", lambda x: lax.reduce(x, np.int32(3), lax.bitwise_xor, (1,)), ints(0, 99, 3, 7))
case("cumulative", lambda x: [x.cumsum(0), x.cumprod(1), lax.cummax(x, 1, True)], floats(4, 6))
case("associative_scan", lambda x: lax.associative_scan(jnp.add, x), floats(11, 2))
case("softmax", by_name(nn, "softmax log_softmax logsumexp standardize"), floats(4, 20))
case("masked_softmax", lambda x: nn.softmax(x, 0, where=x > -1), floats(6, 5))
case("sort", lambda x: [jnp.sort(x), jnp.argsort(x), jnp.argsort(x, descending=True)], EDGES)
case("sort_by_keys", lambda *x: lax.sort(x, 0, num_keys=2), *ints(0, 3, 3, 9, 2))
case("top_k", lambda x: lax.top_k(x, 3), floats(4, 9))
case("top_k_edges", lambda x: lax.top_k(x, 12), np.append(EDGES, -EDGES))

case(
    "approximate_top_k",
    lambda x: [lax.approx_max_k(x, 3), lax.approx_min_k(x, 2, 0)],
    floats(4, 20),
)
case("complex_sort", jnp.sort, complexes(7).round())
case("log_cumulative_sum", lax.cumlogsumexp, floats(7))

# Products and windows

case("dense", lambda x, w, b: nn.relu(x @ w + b), floats(2, 3, 8), floats(8, 5), floats(5))
case("vectors", lambda x, y: [x @ y, jnp.outer(x, y), jnp.cross(x, y)], floats(3), floats(3))
case("no_sum", partial(jnp.einsum, "bhq,hk->bhqk"), floats(2, 3, 4), floats(3, 5))
case("einsum", partial(jnp.einsum, "abcd,dbec->bea"), floats(2, 3, 4, 5), floats(5, 3, 6, 4))
case(
    "integer_dot",
    partial(lax.dot, preferred_element_type=np.int32),
    ints(-128, 128, 3, 9, dtype=np.int8),
    ints(-128, 128, 9, 4, dtype=np.int8),
)
case(
    "bfloat16_dot",
    lambda x, y: jnp.dot(jnp.bfloat16(x), jnp.bfloat16(y), preferred_element_type=np.float32),
    floats(3, 8),
    floats(8, 4),
)
NHWC = ("NHWC", "HWIO", "NHWC")
conv = partial(lax.conv_general_dilated, window_strides=(1, 1), padding="SAME")
conv_last = partial(conv, dimension_numbers=NHWC)
conv_up = partial(lax.conv_transpose, strides=(2, 2), padding="SAME")
IMAGE = floats(2, 8, 7, 4)
case("conv", partial(conv_last, window_strides=(2, 1)), IMAGE, floats(3, 3, 4, 5))
case(
    "conv_channels_first",
    partial(conv, rhs_dilation=(2, 1)),
    floats(1, 3, 7, 6),
    floats(4, 3, 2, 3),
)
case("conv_depthwise", partial(conv_last, feature_group_count=4), IMAGE, floats(3, 3, 1, 8))
case("conv_cropped", partial(conv_last, padding=[(-1, 2), (0, -1)]), IMAGE, floats(2, 2, 4, 3))
case("conv_transposed", conv_up, IMAGE, floats(3, 4, 4, 3))
case(
    "conv_3d", partial(conv, window_strides=(1, 2, 1)), floats(1, 2, 4, 5, 3), floats(3, 2, 2, 2, 2)
)
case(
    "convolve", lambda x, y: [jnp.convolve(x[0], y[0]), signal.correlate2d(x, y)], *floats(2, 4, 5)
)
case(
    "conv_gradients",
    jax.grad(
        lambda x, w: (conv_last(x, w, window_strides=(2, 2), feature_group_count=2) ** 2).sum(),
        (0, 1),
    ),
    IMAGE,
    floats(3, 3, 2, 6),
)


case(
    "conv_upsampled",
    lambda x, w: [
        conv_last(
            x, w, padding=padding, lhs_dilation=(3, 2), rhs_dilation=(1, 2), feature_group_count=2
        )
        for padding in ([(1, 3), (2, 0)], [(4, 0), (0, 6)], [(-1, 2), (2, 2)])
    ],
    IMAGE,
    floats(3, 2, 2, 6),
)


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


case("max_pool", max_pool, IMAGE)
case(
    "sum_pool",
    lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 1, 2, 2), (1, 1, 2, 2), "VALID"),
    IMAGE,
)
case(
    "dilated_window",
    lambda x: lax.reduce_window(x, 1.0, lax.mul, (2,), (1,), [(1, 2)], (2,), (3,)),
    floats(7),
)
case("max_pool_gradient", jax.grad(lambda x: (max_pool(x) ** 2).sum()), IMAGE)
case("attention", nn.dot_product_attention, *floats(3, 2, 20, 2, 8))
case("causal_attention", partial(nn.dot_product_attention, is_causal=True), *floats(3, 1, 20, 2, 8))
case("grouped_attention", nn.dot_product_attention, floats(1, 20, 4, 8), *floats(2, 1, 20, 2, 8))
case("fourier", lambda x: [jnp.fft.rfft(x), jnp.fft.fft2(x), jnp.fft.irfft(x)], floats(4, 6))
case("inverse_fourier", jnp.fft.ifft, complexes(2, 8))
SQUARE = floats(2, 4, 4) + 3 * np.eye(4, dtype=np.float32)
case("cholesky", lambda x: [jnp.linalg.cholesky(x @ x.mT), linalg.cholesky(x @ x.mT)], SQUARE)
case(
    "triangular_solve",
    lambda a, b: [
        linalg.solve_triangular(a, b, lower=True),
        linalg.solve_triangular(a, b, trans=1, unit_diagonal=True),
        lax.linalg.triangular_solve(a, b.mT, left_side=False),
    ],
    SQUARE,
    floats(2, 4, 3),
)
case(
    "solve",
    lambda a, b: [jnp.linalg.solve(a, b), jnp.linalg.inv(a), jnp.linalg.det(a)],
    *floats(2, 2, 4, 4),
)

# Control


def recurrent(x, w, u):
    return lax.scan(lambda h, row: (jnp.tanh(row @ w + h @ u),) * 2, jnp.zeros(u.shape[0]), x)


def collatz(n):
    def step(state):
        return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

    return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))


@partial(lax.composite, name="tests.scaled_tanh")
def scaled_tanh(x, *, scale):
    return scale * jnp.tanh(x)


case("scan", recurrent, floats(6, 3), floats(3, 4), floats(4, 4))
case(
    "scan_back",
    lambda x: lax.scan(lambda c, r: (c * r, c), 1.0, x, reverse=True, unroll=2),
    floats(7),
)
case(
    "scan_gradient", jax.grad(lambda *a: recurrent(*a)[1].sum(), 2), floats(4, 3), *floats(2, 3, 3)
)
case("while", collatz, np.int32(27))
case("batched_while", jax.vmap(collatz), ints(1, 30, 5))
case(
    "fori",
    lambda x, n: lax.fori_loop(0, n, lambda i, y: y.at[i].add(y[i - 1]), x),
    floats(6),
    np.int32(5),
)
case("complex_loop", lambda z: lax.fori_loop(0, 3, lambda _, w: w * w / 4 + z, z), complexes(5))
case(
    "cond",
    lambda x: [lax.cond(v > 0, jnp.sin, lambda y: y * x[1], x) for v in (x[0], -x[0])],
    floats(4),
)
case(
    "switch",
    lambda i, x: [lax.switch(k, [jnp.sin, jnp.cos, jnp.abs], x) for k in i],
    np.int32([-1, 1, 9]),
    floats(4),
)
case(
    "nested",
    lambda x: lax.map(lambda r: lax.cond(r[0] > 0, jnp.cumsum, jnp.sort, r), x),
    floats(5, 4),
)
case("composite", lambda x: scaled_tanh(x, scale=np.float32(2)), floats(5))
case("checkpoint", jax.grad(jax.checkpoint(lambda x: jnp.sin(jnp.sin(x)).sum())), floats(5))
case(
    "trees",
    lambda p, unused, x: {"y": x @ p["w"] + p["b"], "x": x},
    {"w": floats(3, 2), "b": floats(2)},
    floats(1),
    floats(3),
)
case(
    "platforms",
    lambda x: lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos),
    floats(4),
    platforms=("cuda", "cpu", "tpu"),
)
case("for_tpu", lambda x: jnp.linalg.cholesky(x @ x.mT).cumsum(1), SQUARE, platforms=("tpu",))

case("sharded", lambda x: 2 * lax.with_sharding_constraint(x + 1, ON_ONE_DEVICE), floats(4))

# Random numbers

case("uniform", lambda k: [random.uniform(k, (3, 5)), random.normal(k, (7,))], KEY)
case("keys", lambda k: [random.split(k, 3), random.fold_in(k, 5), random.bits(k, (5,))], KEY)
case(
    "sampling", lambda k, x: [random.categorical(k, x), random.permutation(k, 9)], KEY, floats(4, 6)
)
case("dropout", lambda x: x * random.bernoulli(random.key(3), 0.5, x.shape), floats(4, 6))

case("rbg", lambda k: random.uniform(random.wrap_key_data(jnp.tile(k, 2), impl="rbg"), (3, 5)), KEY)
case("distributions", lambda k: [random.randint(k, (5,), 0, 9), random.gamma(k, 2.0, (3,))], KEY)

# Sizes that vary

ROWS = floats(5, 6)
case("sized_dense", lambda x, w: nn.softmax(x @ w + 1), ROWS, floats(6, 3), shapes=("b, 6", None))
case("sized_reshape", lambda x: [x.reshape(-1, 2), x.T.ravel(), x.mean(0)], ROWS, shapes=("b, 6",))
case(
    "sized_slices",
    lambda x: [x[1:], x[::2, -1], x[::-1], jnp.pad(x, 1), jnp.vstack([x, x])],
    ROWS,
    shapes=("b, n",),
)
case("sized_iota", lambda x: x * jnp.arange(x.shape[1]) + x.shape[0], ROWS, shapes=("b, n",))
case(
    "sized_formula",
    lambda x, y: x.reshape(-1, 2).sum(1) + y[1:],
    floats(8),
    floats(5),
    shapes=("2*n", "n+1"),
)
case(
    "sized_gather",
    lambda t, i: [t[i], jnp.take_along_axis(t, i, 1)],
    ROWS,
    ints(0, 5, 5, 2),
    shapes=("b, 6", "b, 2"),
)
case(
    "sized_scatter",
    lambda x, i: [x.at[i].add(1.0), x.at[:, 0].set(2)],
    ROWS,
    ints(0, 5, 3),
    shapes=("b, 6", "n"),
)
case(
    "sized_sort",
    lambda x: [jnp.sort(x), x.argmax(1), lax.top_k(x, 2), x.cumsum(1)],
    ROWS,
    shapes=("b, 6",),
)
case("sized_along", lambda x: [jnp.sort(x), x.argmax(1), x.cumsum(1)], ROWS, shapes=("5, n",))
case("sized_scan", recurrent, ROWS, floats(6, 4), floats(4, 4), shapes=("n, 6", None, None))
case(
    "sized_batch_conv",
    lambda x, w: max_pool(conv_up(conv_last(x, w), w)),
    IMAGE,
    floats(3, 3, 4, 4),
    shapes=("b, ...", None),
)
case(
    "sized_image",
    lambda x, w: max_pool(conv_last(x, w, window_strides=(2, 2))),
    IMAGE,
    floats(3, 3, 4, 5),
    shapes=("2, h, w, 4", None),
)
case(
    "sized_attention",
    partial(nn.dot_product_attention, is_causal=True),
    *floats(3, 2, 20, 2, 8),
    shapes=("b, n, 2, 8",) * 3,
)
case("sized_random", lambda k, x: x + random.uniform(k, x.shape), KEY, ROWS, shapes=(None, "b, 6"))
case(
    "sized_cache",
    lambda c, x: lax.dynamic_update_slice(jnp.vstack([c, c]), x, (c.shape[0], 0)),
    ROWS,
    floats(1, 6),
    shapes=("n, 6", None),
)
case(
    "sized_cond", lambda x: lax.cond(x.sum() > 0, jnp.cumsum, jnp.ravel, x), ROWS, shapes=("b, 6",)
)
case("sized_top_k", lambda x: lax.top_k(x, x.shape[1] - 1), ROWS, shapes=("5, n",))
case(
    "sized_norm",
    lambda x: [nn.standardize(x), nn.gelu(x, False), nn.softmax(x, 0)],
    ROWS,
    shapes=("b, n",),
)
case("sized_upsampling", conv_up, IMAGE, floats(3, 3, 4, 2), shapes=("2, h, w, 4", None))
case(
    "sized_resize",
    lambda x: jax.image.resize(x, (2 * x.shape[0], 6), "nearest"),
    ROWS,
    shapes=("b, 6",),
)
