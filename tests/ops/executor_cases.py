"""One small use of each of the executor's ops: aliases, control flow, and what holds state."""

import itertools

import tensorflow as tf
from tensorflow.python.framework import op_def_library
from tensorflow.python.ops import control_flow_ops, gen_control_flow_ops

from ops.oracle import Fed, T, f32, i32, i64, suite

ops = tf.raw_ops
FLOAT = tf.float32
serial_numbers = itertools.count()


def fresh_name():
    return f"shared{next(serial_numbers)}"


def after(steps, function):
    with tf.control_dependencies(tf.nest.flatten(steps)):
        return function()


def reference_to(value, op=ops.VariableV2):
    variable = op(shape=value.shape, dtype=value.dtype, shared_name=fresh_name())
    return ops.Assign(ref=variable, value=value)


def handle_to(value):
    handle = ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=fresh_name())
    return after(ops.AssignVariableOp(resource=handle, value=value), lambda: tf.identity(handle))


def read_after(step, handle, dtype=FLOAT):
    return after(step, lambda: ops.ReadVariableOp(resource=handle, dtype=dtype))


@suite
def aliases(c):
    for op in (
        "Identity",
        "Snapshot",
        "DeepCopy",
        "StopGradient",
        "PreventGradient",
        "GuaranteeConst",
        "DebugGradientIdentity",
    ):
        c(op, T(3))
    c("IdentityN", [f32([1, 2]), i32(3)])
    c("PlaceholderWithDefault", T(3), shape=[3])
    c("HostConst", value=tf.make_tensor_proto([1, 2]), dtype=tf.int32)
    c("Print", f32([1]), [1], first_n=0)

    def with_effects(x):
        steps = tf.no_op(), ops.Assert(condition=x > 0, data=[x]), ops.PrintV2(input="", end="")
        return after(steps, lambda: -x)

    c.graph(with_effects, f32(1))
    c.graph(lambda x: -x, Fed(f32([1, 2]), ops.PlaceholderV2), is_retired=True)


@suite
def control_flow(c):
    def function(body, *inputs):
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs]
        concrete = tf.function(body, autograph=False).get_concrete_function(*specs)
        concrete.add_to_graph()
        return concrete

    def functional(x, n):
        double, negate = function(lambda x: 2 * x, x), function(lambda x: -x, x)
        test = function(lambda x, n: n > 0, x, n)
        step = function(lambda x, n: (x * x + 1, n - 1), x, n)
        choice = {"input": [x], "Tout": [FLOAT]}
        return [
            [
                op(args=[x], Tout=[FLOAT], f=double)
                for op in (ops.PartitionedCall, ops.StatefulPartitionedCall)
            ],
            [op(input=[x, n], cond=test, body=step) for op in (ops.While, ops.StatelessWhile)],
            [
                op(cond=n, then_branch=double, else_branch=negate, **choice)
                for op in (ops.If, ops.StatelessIf)
            ],
            [
                op(branch_index=n, branches=[double, negate], **choice)
                for op in (ops.Case, ops.StatelessCase)
            ],
            ops.ToBool(input=n),
        ]

    c.graph(functional, T(3), i32(2))
    c.graph(functional, T(3), i32(0))

    def branch(x, choice):
        no, yes = ops.Switch(data=x, pred=choice)
        return ops.Merge(inputs=[-no, 2 * yes])

    def reference_branch(x, choice):
        no, yes = ops.RefSwitch(data=reference_to(x), pred=choice)
        sides = [
            ops.AssignSub(ref=no, value=[1.0, 1, 1]),
            ops.AssignAdd(ref=yes, value=[2.0, 2, 2]),
        ]
        return -gen_control_flow_ops.ref_merge(sides).output

    for build in (branch, reference_branch):
        c.graph(lambda x, n, build=build: build(x, n > 0), T(3), i32(2))

    def loop(x, is_reference):
        """Doubles x until it passes 100."""
        prefix, frame = "Ref" * is_reference, fresh_name()
        enter, switch, leave, again = (
            getattr(ops, prefix + name) for name in ("Enter", "Switch", "Exit", "NextIteration")
        )
        start = enter(data=reference_to(x) if is_reference else x, frame_name=frame)
        merged = control_flow_ops.merge([start, start])[0]
        limit = ops.Enter(data=100.0, frame_name=frame, is_constant=True)
        done, going = switch(data=merged, pred=ops.LoopCond(input=merged < limit))
        doubled = ops.AssignAdd(ref=going, value=abs(going)) if is_reference else going + going
        merged.op._update_input(1, again(data=doubled))
        return -leave(data=done)

    c.graph(lambda x: loop(x, False), f32(3))
    c.graph(lambda x: loop(x, True), f32(3))


@suite
def variables(c):
    def updating(name, resource_name, **given):
        def both_kinds(x, *values):
            inputs = dict(zip(given, values, strict=True))
            handle = handle_to(x)
            first = "resource" if "Nd" not in name and "Slice" not in name else "ref"
            step = getattr(ops, resource_name)(**{first: handle}, **inputs)
            return -getattr(ops, name)(ref=reference_to(x), **inputs), read_after(step, handle)

        c.graph(both_kinds, T(4, 2), *given.values())

    for name in ("AssignAdd", "AssignSub"):
        updating(name, name + "VariableOp", value=T(4, 2))
    for name in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max"):
        updating(
            "Scatter" + name, "ResourceScatter" + name, indices=i32([3, 0, 3]), updates=T(3, 2)
        )
    for name in ("Update", "Add", "Sub", "Min", "Max"):
        places = i64([[3, 1], [0, 0]])
        updating("ScatterNd" + name, "ResourceScatterNd" + name, indices=places, updates=T(2))
    rows = {"begin": [3], "end": [0], "strides": [-2], "value": T(2, 2)}
    updating("StridedSliceAssign", "ResourceStridedSliceAssign", **rows)

    def reading(x, rows):
        handle, reference = handle_to(x), reference_to(x, ops.Variable)
        several = op_def_library.apply_op(
            "_ReadVariablesOp", "Read", resources=[handle], dtypes=[FLOAT]
        )
        return [
            several,
            read_after(ops.DisableCopyOnRead(resource=handle), handle),
            ops.VarIsInitializedOp(resource=handle),
            ops.IsVariableInitialized(ref=reference),
            -ops.RefIdentity(input=reference),
            ops.VariableShape(input=handle),
            ops.ResourceGather(resource=handle, indices=rows, dtype=FLOAT),
            ops.ResourceGatherNd(resource=handle, indices=rows, dtype=FLOAT),
        ]

    def temporary(x):
        name = fresh_name()
        variable = ops.TemporaryVariable(shape=x.shape, dtype=FLOAT, var_name=name)
        return ops.DestroyTemporaryVariable(ref=ops.Assign(ref=variable, value=x), var_name=name)

    def counting(n):
        handle = handle_to(n)
        before = ops.ResourceCountUpTo(resource=handle, limit=9, T=n.dtype)
        return (
            ops.CountUpTo(ref=reference_to(n), limit=9),
            before,
            read_after(before, handle, n.dtype),
        )

    def skipping(state):
        handle = handle_to(state)
        before = ops.RngReadAndSkip(resource=handle, alg=1, delta=5)
        return before, read_after(before, handle, tf.int64)

    c.graph(reading, T(4, 2), i32([3, 1]))
    c.graph(temporary, T(3))
    c.graph(counting, i32(4))
    c.graph(skipping, i64([-7, 2, 3]))


@suite
def lists(c):
    typed = {"element_dtype": FLOAT}

    def stack(items):
        return ops.TensorListStack(input_handle=items, element_shape=[2], **typed)

    def tensor_lists(x, i):
        rows = {"element_shape": [2]}
        whole = ops.TensorListFromTensor(tensor=x, **rows)
        blank = ops.TensorListReserve(num_elements=4, **rows, **typed)
        empty = ops.EmptyTensorList(max_num_elements=-1, **rows, **typed)
        scattered = {"tensor": x, "indices": [2, 0, 3, 1]}
        halves = ops.TensorListSplit(tensor=x, element_shape=[2, 2], lengths=[2, 2])
        shorter, last = ops.TensorListPopBack(input_handle=whole, **rows, **typed)
        changed = [
            ops.TensorListSetItem(input_handle=blank, index=i, item=x[0]),
            ops.TensorListPushBack(input_handle=empty, tensor=x[1]),
            ops.TensorListScatter(**scattered, **rows),
            ops.TensorListScatterV2(num_elements=5, **scattered, **rows),
            ops.TensorListScatterIntoExistingList(input_handle=blank, **scattered),
            ops.TensorListResize(input_handle=whole, size=6),
            shorter,
        ]
        return [
            [stack(items) for items in changed],
            last,
            ops.TensorListGetItem(input_handle=whole, index=i, **rows, **typed),
            ops.TensorListGather(input_handle=whole, indices=[i, 0], **rows, **typed),
            ops.TensorListConcat(input_handle=halves, element_shape=[2, 2], **typed),
            ops.TensorListConcatV2(
                input_handle=halves, element_shape=[2, 2], leading_dims=[], **typed
            ),
            ops.TensorListLength(input_handle=whole),
            ops.TensorListElementShape(input_handle=whole, shape_type=tf.int32),
        ]

    def tensor_arrays(x, i, version):
        def op(name, **inputs):
            return getattr(ops, f"TensorArray{name}{version}")(**inputs)

        def filled(size, how, **inputs):
            made = op("", size=size, dtype=FLOAT, clear_after_read=False)
            handle, flow = made if version == "V3" else (made, 0.0)
            return {"handle": handle, "flow_in": op(how, handle=handle, flow_in=flow, **inputs)}

        rows = filled(4, "Scatter", indices=[2, 0, 3, 1], value=x)
        single = filled(3, "Write", index=i, value=x)
        results = [
            op("Read", index=i, dtype=FLOAT, **single),
            op("Gather", indices=[i, 0], dtype=FLOAT, **rows),
            op("Size", **rows),
            op("Concat", dtype=FLOAT, **filled(2, "Split", value=x, lengths=[2, 2])),
        ]
        closing = after(results, lambda: op("Close", handle=rows["handle"]))
        return results, after(closing, lambda: -x)

    c.graph(tensor_lists, T(4, 2), i32(2))
    c.graph(lambda x, i: tensor_arrays(x, i, "V3"), T(4, 2), i32(2))
    c.graph(lambda x, i: tensor_arrays(x, i, "V2"), T(4, 2), i32(2), is_retired=True)


@suite
def tables(c):
    def look_up(keys, kind, fill, version):
        def op(name, **inputs):
            return getattr(ops, name + version)(**inputs)

        table = op(kind, key_dtype=tf.int64, value_dtype=FLOAT, shared_name=fresh_name())
        filled = op(
            fill, table_handle=table, keys=tf.constant(i64([9, -4, 2])), values=[0.5, 1.5, 2.5]
        )
        with tf.control_dependencies([filled]):
            found = op("LookupTableFind", table_handle=table, keys=keys, default_value=-1.0)
            return found, op("LookupTableSize", table_handle=table)

    pairs = ("HashTable", "InitializeTable"), ("MutableHashTable", "LookupTableImport")
    for pair, version in itertools.product(pairs, ("", "V2")):
        c.graph(lambda keys, how=(*pair, version): look_up(keys, *how), i64([[2, 3], [-4, 9]]))

    def look_up_rows(keys):
        table = ops.MutableHashTableOfTensorsV2(
            key_dtype=tf.int64, value_dtype=FLOAT, value_shape=[2], shared_name=fresh_name()
        )
        rows = {"keys": tf.constant(i64([9, 2])), "values": [[0.5, 1.5], [2.5, 3.5]]}
        with tf.control_dependencies([ops.LookupTableImportV2(table_handle=table, **rows)]):
            return ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=[-1.0, -2.0])

    c.graph(look_up_rows, i64([[2, 3], [-4, 9]]))


@suite
def lowered_control_flow(c):
    def three_ways(x, n):
        ways = op_def_library.apply_op("_SwitchN", data=x, output_index=n, num_outs=3, name="ways")
        return ops.Merge(inputs=[ways[2] * 2, -ways[0], ways[1] + 1])

    def optional(x):
        some = ops.OptionalFromValue(components=[x])
        return [
            ops.OptionalGetValue(optional=some, output_types=[FLOAT], output_shapes=[[3]]),
            [ops.OptionalHasValue(optional=each) for each in (some, ops.OptionalNone())],
        ]

    for n in 0, 1, 7:
        c.graph(three_ways, T(3), i32(n))
    c.graph(optional, T(3))
