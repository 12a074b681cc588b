"""The ops of graphs built for XLA. They have no other kernels, so XLA is the oracle."""

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as ops
from tensorflow.compiler.xla import xla_data_pb2 as xla

from ops.oracle import SINGLE, Case, T, i32, suite


def add(c, build, *inputs, expected=None):
    oracle = tf.function(
        lambda *x: tf.nest.flatten((expected or build)(*x)), jit_compile=True, autograph=False
    )
    c.append(Case(f"xla #{len(c)}", build, inputs, SINGLE, 1, oracle, False))


def dot(op, summed, batch=([], []), **more):
    axes = xla.DotDimensionNumbers(
        lhs_contracting_dimensions=summed[0],
        rhs_contracting_dimensions=summed[1],
        lhs_batch_dimensions=batch[0],
        rhs_batch_dimensions=batch[1],
    )
    return lambda x, y: op(x, y, axes.SerializeToString(), "", **more)


def conv(op, layouts, *window, **more):
    """The layouts of the input, the filter and the output, as in "NCW OIW NCW"."""
    x, w, y = layouts.split()
    spatial = [axis for axis in "HW" if axis in x]
    axes = xla.ConvolutionDimensionNumbers(
        input_batch_dimension=x.index("N"),
        input_feature_dimension=x.index("C"),
        input_spatial_dimensions=map(x.index, spatial),
        kernel_input_feature_dimension=w.index("I"),
        kernel_output_feature_dimension=w.index("O"),
        kernel_spatial_dimensions=map(w.index, spatial),
        output_batch_dimension=y.index("N"),
        output_feature_dimension=y.index("C"),
        output_spatial_dimensions=map(y.index, spatial),
    )
    return lambda x, w: op(x, w, *window, axes.SerializeToString(), "", **more)


def gather(sizes, offsets, collapsed, indexed, coordinates):
    axes = xla.GatherDimensionNumbers(
        offset_dims=offsets,
        collapsed_slice_dims=collapsed,
        start_index_map=indexed,
        index_vector_dim=coordinates,
    )
    return lambda x, i: ops.xla_gather(x, i, sizes, axes.SerializeToString(), False)


@suite
def xla_ops(c):
    small = np.arange(-60, 60, 5, dtype=np.int8)
    to_int32 = {"preferred_element_type": tf.int32}
    add(c, ops.xla_sharding, T(3, 2))
    add(c, lambda x, y: ops.xla_optimization_barrier([x, y]), T(3), T(2))
    add(c, dot(ops.xla_dot, ([3, 0], [0, 2]), ([1], [3])), T(2, 3, 4, 5), T(5, 6, 2, 3))
    add(c, dot(ops.xla_dot, ([], [])), T(2), T(3))
    add(c, dot(ops.xla_dot_v2, ([1], [1]), **to_int32), small.reshape(4, 6), small.reshape(4, 6))
    add(c, lambda x, y: ops.xla_einsum(x, y, "ab,cb->ca"), T(2, 3), T(4, 3))
    window = [2, 1], [[1, 2], [-1, 3]], [1, 2], [2, 1], 2
    add(c, conv(ops.xla_conv, "NCHW OIWH HCNW", *window), T(2, 4, 7, 5), T(6, 2, 3, 2))
    line = conv(ops.xla_conv_v2, "NWC WIO NWC", [1], [[1, 1]], [1], [1], 1, **to_int32)
    add(c, line, small.reshape(1, 8, 3), small.reshape(2, 3, 4))
    add(c, gather([1, 3], [2], [0], [0], 2), T(5, 3), i32([[4, 0], [9, -1]]))
    add(c, gather([2, 2, 3], [0, 2, 3], [], [2, 0], 0), T(4, 3, 5), i32([[1, 7, 0], [2, 1, -3]]))
    add(c, lambda x: ops.xla_pad(x, 9.0, [1, -2], [-1, 2], [2, 1]), T(3, 4))
    add(c, ops.xla_sort, T(2, 7))
    add(c, ops.xla_key_value_sort, T(5), i32([1, 2, 3, 4, 5]))

    add(c, lambda x: ops.xla_reduce_precision(x * 100, 4, 3), T(2, 4))
    add(c, lambda s: ops.xla_rng_bit_generator(1, s, [2, 3], tf.uint32), np.uint64([5, 6, 7]))

    def of_shapes(x, y, n):
        total = tf.reduce_sum(tf.range(ops.xla_set_bound(n, 9)))
        first = tf.reduce_sum(ops.xla_set_dynamic_dimension_size(x, 1, n), 1)
        return *ops.xla_broadcast_helper(y, x, [0]), total, first, ops.xla_replica_id()

    def the_same(x, y, n):  # TensorFlow crashes on those
        return y[:, None], x, n * (n - 1) // 2, tf.reduce_sum(x[:, :3], 1), tf.constant(0)

    add(c, of_shapes, T(2, 4), T(2), np.int32(3), expected=the_same)

    def traced(function, x):
        concrete = tf.function(function).get_concrete_function(tf.TensorSpec(x.shape))
        concrete.add_to_graph()
        return concrete

    def loop(x):
        return ops.xla_while([x], traced(lambda v: v < 50, x), traced(lambda v: v * 2, x))

    def branch(x):
        sides = traced(lambda v: v * 2, x), traced(lambda v: -v, x)
        return ops.xla_if(x > 1, [x], *sides, [tf.float32])

    add(c, loop, np.float32(3))
    # TensorFlow's own kernel for XlaIf asks for an attribute that the op cannot have.
    for x in np.float32([3, 0.5]):
        add(c, branch, x, expected=lambda v: tf.where(v > 1, v * 2, -v))


def scalars(function, *tensors):
    """The function, traced on a scalar of the type of each tensor."""
    specs = (tf.TensorSpec([], x.dtype) for x in tensors)
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    concrete.add_to_graph()
    return concrete


def reduce(function, axes, *initial):
    def build(*x):
        starts = [tf.constant(value, each.dtype) for value, each in zip(initial, x, strict=True)]
        reducer = scalars(function, *x, *x)
        if len(x) == 1:
            return ops.xla_reduce(*x, *starts, axes, reducer)
        if x[0].dtype == x[1].dtype:
            return ops.xla_variadic_reduce(list(x), starts, axes, reducer)
        return ops.xla_variadic_reduce_v2(list(x), starts, axes, reducer)

    return build


def arg_best(beats, precedes=tf.less):
    """As JAX writes it."""

    def reducer(x, i, y, j):
        takes_value = beats(x, y) | tf.not_equal(x, x)
        takes_index = takes_value | (tf.equal(x, y) & precedes(i, j))
        return tf.where(takes_value, x, y), tf.where(takes_index, i, j)

    return reducer


def window(function, initial, sizes, strides=None, padding=None, spread=None, dilations=None):
    ones, none = [1] * len(sizes), [[0, 0]] * len(sizes)
    steps = (given or ones for given in (strides, spread, dilations))
    settings = sizes, *steps, padding or none
    return lambda x: ops.xla_reduce_window(
        x, tf.constant(initial, x.dtype), *settings, scalars(function, x, x)
    )


def scatter(function, offsets, inserted, indexed, coordinates):
    axes = xla.ScatterDimensionNumbers(
        update_window_dims=offsets,
        inserted_window_dims=inserted,
        scatter_dims_to_operand_dims=indexed,
        index_vector_dim=coordinates,
    ).SerializeToString()
    return lambda x, i, u: ops.xla_scatter(x, i, u, scalars(function, x, x), axes, False)


def sort(precedes, axis):
    def build(*x):
        comparator = scalars(precedes, *(each for each in x for _ in range(2)))
        return ops.xla_variadic_sort(list(x), axis, comparator, True)

    return build


def total_order(x):
    bits = tf.bitcast(x, tf.int32)
    return tf.where(bits < 0, tf.bitwise.bitwise_xor(bits, 0x7FFFFFFF), bits)


def log_add_exp(x, y):
    return tf.math.log(tf.exp(x) + tf.exp(y))


def by_two_keys(a, b, x, y, *_):
    return (a > b) | (tf.equal(a, b) & (total_order(x) < total_order(y)))


def keeping_nans(greatest, total):
    """XLA's maximum keeps a NaN, but TensorFlow builds it with a flag that may lose one."""
    return lambda x: tf.where(tf.math.is_nan(total(x)), np.nan, greatest(x))


RANDOM = np.random.default_rng(0)
TIED = RANDOM.integers(0, 4, (3, 37)).astype(np.float32)
PLACES = np.tile(i32(range(37)), (3, 1))
SPOILED = np.where([[0], [1], [0]] * (PLACES % 9 == 4), np.float32("nan"), TIED)


@suite
def xla_reductions(c):
    add(c, reduce(tf.add, [2, 0], 0), T(2, 3, 4))
    add(c, reduce(lambda x, y: y * x, [1], 1), T(2, 3))
    greatest = reduce(tf.maximum, [1], -np.inf)
    add(c, greatest, SPOILED, expected=keeping_nans(greatest, reduce(tf.add, [1], 0)))
    add(c, reduce(tf.logical_or, [0], False), TIED > 2)
    add(c, reduce(log_add_exp, [0, 2], -np.inf), T(5, 3, 9))
    add(c, reduce(tf.bitwise.bitwise_xor, [0], 0), PLACES * i32([[1], [3], [7]]))
    add(c, reduce(arg_best(tf.greater), [1], -np.inf, 0), SPOILED, PLACES)
    add(c, reduce(arg_best(tf.less, tf.greater), [1], np.inf, 0), TIED, PLACES)
    add(c, reduce(arg_best(tf.greater), [0, 1], -9, 0), i32(TIED), PLACES)
    add(c, reduce(arg_best(lambda x, y: x % 3 > y % 3), [1], 0, 0), TIED % 3, PLACES)
    add(c, reduce(lambda x, i, y, j: (x + y, tf.minimum(i, j)), [1], 0, 99), T(3, 37), PLACES)
    add(c, reduce(lambda a, b, x, y: (a * x, a * y + b), [1], 1, 0), T(2, 5), T(2, 5))
    branching = reduce(lambda x, y: tf.cond(x > y, lambda: x, lambda: y), [0], -np.inf)
    add(c, branching, T(4, 2), expected=lambda x: tf.reduce_max(x, 0))  # XLA's kernel has no If

    same = [[0, 0], [1, 1], [0, 1], [0, 0]]
    add(c, window(tf.add, 0, [1, 3, 2, 1], [1, 2, 1, 1], same), T(2, 6, 5, 3))
    add(c, window(tf.add, 0, [1, 1, 2, 3], dilations=[1, 1, 2, 1]), T(2, 3, 6, 5))
    add(c, window(tf.add, 0, [2, 2, 2, 2], padding=same), T(3, 3, 3, 3))
    add(c, window(tf.add, 0, [2, 3], [1, 2], [[2, 0], [-1, 4]], [2, 3]), T(3, 5))
    add(c, window(tf.maximum, -np.inf, [1, 3, 3, 1], [1, 2, 2, 1], same), T(2, 7, 6, 3))
    pool = window(tf.maximum, -np.inf, [2, 3], [1, 2])
    add(c, pool, SPOILED, expected=keeping_nans(pool, window(tf.add, 0, [2, 3], [1, 2])))
    add(c, window(tf.minimum, 2**31 - 1, [2, 3], padding=[[0, 1], [2, 2]]), i32(TIED) + 1)
    add(c, window(tf.multiply, 1, [2, 20], [1, 5], [[0, 0], [3, 1]]), T(3, 37, low=0.5, high=1.5))
    add(c, window(tf.add, 0, [1, 7], padding=[[0, 0], [6, 0]]), T(2, 7))
    add(c, window(tf.maximum, -np.inf, [5, 1], padding=[[0, 4], [0, 0]]), T(5, 2))
    add(c, window(log_add_exp, -np.inf, [1, 7], padding=[[0, 0], [6, 0]]), T(2, 7))
    add(c, window(log_add_exp, -np.inf, [5, 1], padding=[[0, 4], [0, 0]]), T(5, 2))

    def unpool(x, source):
        functions = scalars(tf.greater_equal, x, x), scalars(tf.add, x, x)
        padding = [[1, 0], [1, 1]]
        return ops.xla_select_and_scatter(x, [2, 3], [1, 2], padding, source, 0.0, *functions)

    add(c, unpool, TIED - 9, T(3, 19))


@suite
def xla_scatters_and_sorts(c):
    def replace(_, y):
        return y

    rows = i32([[4], [0], [9], [-1], [2]])
    add(c, scatter(replace, [1], [0], [0], 1), T(5, 3), rows, T(5, 3))
    add(c, scatter(tf.add, [0], [1], [1], 1), T(3, 5), i32([1, 4, 1, 5]), T(3, 4))
    corners = i32([[0, 3, 1, 4], [1, 0, 2, 0]])
    add(c, scatter(tf.maximum, [0, 2], [1], [2, 0], 0), T(4, 2, 6), corners, T(2, 4, 3))
    add(c, scatter(lambda x, y: x * 2 - y, [1], [], [0], 1), T(6), abs(rows), T(5, 3))
    for place in 2, 5:
        add(c, scatter(replace, [0, 1], [1], [1], 0), T(2, 5, 3), i32([place]), T(2, 3))

    signed = np.float32([[0, -0.0, np.nan, 1, -np.inf, -np.nan, -2, 0]])
    add(c, sort(lambda x, y, *_: x < y, 1), TIED, PLACES)
    add(c, sort(tf.greater, 0), T(6, 2))
    add(c, sort(lambda x, y, *_: total_order(x) < total_order(y), 1), signed, PLACES[:1, :8])
    add(c, sort(by_two_keys, 1), i32(TIED[::-1]), SPOILED, PLACES)
    add(c, sort(lambda x, y, *_: x - y < -0.5, 1), TIED, PLACES)
