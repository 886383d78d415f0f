"""Small models for the ops that cannot stand alone: calls, loops, lists, variables and tables.

A scene's verdict is given to all the ops that it is listed under. With `if` and a condition, it
holds only for the nodes that meet that.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1
raw = tf.raw_ops
SHAPE = [4, 6]
# Makes the model's state on a module, and returns what the model computes of a float matrix.
Scene = Callable[[Any], Callable[[Any], Any]]


def pure(compute: Callable[[Any], Any]) -> Scene:
    return lambda _: compute


def with_variable(use: Callable[[Any, Any], Any]) -> Scene:
    def scene(module: Any) -> Callable[[Any], Any]:
        module.variable = tf.Variable(tf.ones(SHAPE))
        return partial(use, module.variable)

    return scene


def with_table(use: Callable[[Any, Any], Any], is_mutable: bool = False) -> Scene:
    def scene(module: Any) -> Callable[[Any], Any]:
        if is_mutable:
            module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        else:
            entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64))
            module.table = tf.lookup.StaticHashTable(entries, -1)
        return lambda x: use(module.table, words(x))

    return scene


def lookup(keys: Any, values: Any) -> Scene:
    def scene(module: Any) -> Callable[[Any], Any]:
        pairs = [tf.constant(["a", "b"] if dtype == tf.string else [1, 2], dtype) for dtype in (keys, values)]
        default = tf.constant("" if values == tf.string else 0, values)
        module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), default)
        return lambda x: module.table.lookup(
            tf.gather(tf.constant(["a", "b"] if keys == tf.string else [1, 2], keys), ids(x))
        )

    return scene


def with_list(use: Callable[[Any, Any], Any]) -> Scene:
    return pure(lambda x: use(raw.TensorListFromTensor(tensor=x, element_shape=[6]), x))


def ids(x: Any) -> Any:
    return tf.cast(x[0, :2], tf.int32)


def words(x: Any) -> Any:
    return tf.gather(["a", "b"], ids(x))


def generated(module: Any) -> Callable[[Any], Any]:
    module.state = tf.Variable(tf.zeros(3, tf.int64))
    return lambda x: (
        raw.RngReadAndSkip(resource=module.state.handle, alg=1, delta=1)[:2] + tf.cast(ids(x), tf.int64)
    )


def stacked(handle: Any) -> Any:
    return raw.TensorListStack(input_handle=handle, element_shape=[6], element_dtype=tf.float32)


def after(step: Any, x: Any) -> Any:
    with tf.control_dependencies([step]):
        return x + 1


def branch(x: Any) -> Any:
    return tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: x - 1)


def loop(x: Any) -> Any:
    return tf.while_loop(lambda count, _: count < ids(x)[0], lambda count, y: (count + 1, y * x), (0, x))[1]


def mapped(x: Any) -> Any:
    return tf.map_fn(tf.tanh, x)


def pushed(x: Any) -> Any:
    empty = raw.EmptyTensorList(element_shape=[6], max_num_elements=-1, element_dtype=tf.float32)
    return stacked(raw.TensorListPushBack(input_handle=empty, tensor=x[0]))


def magnitudes(x: Any) -> Any:
    return tf.abs(tf.signal.fft(tf.cast(x, tf.complex64)))


FEATURES = {"size": tf.io.FixedLenFeature([1], tf.float32, [0])}
LIST = {"element_shape": [6], "element_dtype": tf.float32}
SCENES: dict[str, Scene] = {
    "PartitionedCall StatefulPartitionedCall NoOp": pure(lambda x: tf.function(tf.tanh)(x)),
    "If StatelessIf": pure(branch),
    "Case StatelessCase": pure(
        lambda x: tf.switch_case(ids(x)[0], [lambda: x * 2, lambda: x - 1, lambda: -x])
    ),
    "While StatelessWhile": pure(loop),
    "Assert": pure(lambda x: after(raw.Assert(condition=x[0, 0] > 0, data=[x]), x)),
    "PrintV2": pure(lambda x: after(raw.PrintV2(input="here"), x)),
    "Print": pure(lambda x: raw.Print(input=x, data=[x])),
    "PyFunc PyFuncStateless": pure(lambda x: tf.numpy_function(abs, [x], tf.float32)),
    "EagerPyFunc": pure(lambda x: tf.py_function(abs, [x], tf.float32)),
    "TensorListReserve TensorListFromTensor TensorListGetItem TensorListSetItem TensorListStack": pure(
        mapped
    ),
    "EmptyTensorList TensorListPushBack": pure(pushed),
    "TensorListLength": with_list(lambda items, x: ids(x) + raw.TensorListLength(input_handle=items)),
    "TensorListGather": with_list(
        lambda items, x: raw.TensorListGather(input_handle=items, indices=ids(x), **LIST)
    ),
    "TensorListPopBack": with_list(lambda items, _: raw.TensorListPopBack(input_handle=items, **LIST)[1]),
    "TensorListResize": with_list(
        lambda items, x: stacked(raw.TensorListResize(input_handle=items, size=ids(x)[0]))
    ),
    "TensorListConcatV2": with_list(
        lambda items, _: raw.TensorListConcatV2(
            input_handle=items, leading_dims=tf.zeros([0], tf.int64), **LIST
        )[0]
    ),
    "TensorListScatterIntoExistingList": with_list(
        lambda items, x: stacked(
            raw.TensorListScatterIntoExistingList(input_handle=items, tensor=x[:2], indices=ids(x))
        )
    ),
    "TensorListScatterV2": pure(
        lambda x: stacked(
            raw.TensorListScatterV2(tensor=x[:2], indices=ids(x), element_shape=[6], num_elements=4)
        )
    ),
    "VarHandleOp ReadVariableOp": with_variable(lambda variable, x: x * variable),
    "ResourceGather": with_variable(lambda variable, x: tf.gather(variable, ids(x))),
    "ResourceGatherNd": with_variable(lambda variable, x: variable.gather_nd([ids(x)])),
    "AssignVariableOp": with_variable(lambda variable, x: variable.assign(x) + 1),
    "AssignAddVariableOp": with_variable(lambda variable, x: variable.assign_add(x) + 1),
    "AssignSubVariableOp": with_variable(lambda variable, x: variable.assign_sub(x) + 1),
    "ResourceScatterUpdate": with_variable(
        lambda variable, x: variable.scatter_update(tf.IndexedSlices(x[:2], ids(x))) + 1
    ),
    "ResourceScatterAdd": with_variable(
        lambda variable, x: variable.scatter_add(tf.IndexedSlices(x[:2], ids(x))) + 1
    ),
    "VariableShape": with_variable(lambda variable, x: ids(x) + raw.VariableShape(input=variable.handle)),
    "RngReadAndSkip": generated,
    "LookupTableInsertV2": with_table(
        lambda table, keys: after(table.insert(keys, [1, 2]), table.lookup(keys)), is_mutable=True
    ),
    "TensorListElementShape": with_list(
        lambda items, x: ids(x) + raw.TensorListElementShape(input_handle=items, shape_type=tf.int32)
    ),
    "ParseExampleV2": pure(lambda x: tf.io.parse_example(words(x), FEATURES)),
    "ParseSequenceExampleV2": pure(lambda x: tf.io.parse_sequence_example(words(x), FEATURES)[0]),
    "SparseCrossV2": pure(lambda x: tf.sparse.cross([words(x)[None]] * 2).values),
    "SparseCross": pure(lambda x: tf.sparse.cross_hashed([words(x)[None]] * 2).values),
    "RaggedCross": pure(lambda x: tf.ragged.cross([words(x)[None]] * 2).values),
    "HashTableV2 LookupTableFindV2 LookupTableImportV2": with_table(lambda table, keys: table.lookup(keys)),
    "LookupTableSizeV2": with_table(lambda table, keys: table.lookup(keys) + table.size()),
    "MutableHashTableV2": with_table(lambda table, keys: table.lookup(keys), is_mutable=True),
    **dict.fromkeys(
        ["RFFT if to=ComplexAbs", "ComplexAbs if from=RFFT"], pure(lambda x: tf.abs(tf.signal.rfft(x[:, :4])))
    ),
    **dict.fromkeys(
        ["RFFT2D if to=ComplexAbs", "ComplexAbs if from=RFFT2D"],
        pure(lambda x: tf.abs(tf.signal.rfft2d(x[:, :4]))),
    ),
    "FFT if from=Cast&to=ComplexAbs": pure(magnitudes),
    "ComplexAbs if from=FFT": pure(magnitudes),
    "FFT if from=Cast": pure(lambda x: tf.math.real(tf.signal.fft(tf.cast(x, tf.complex64)))),
    **{
        f"LookupTableFindV2 if Tin={keys.as_datatype_enum}&Tout={values.as_datatype_enum}": lookup(
            keys, values
        )
        for keys in (tf.string, tf.int64)
        for values in (tf.string, tf.int64, tf.int32, tf.float32)
    },
}
# TensorFlow 1 builds these of other ops.
OLD_SCENES: dict[str, Callable[[Any], Any]] = {
    "VariableV2 Variable": lambda x: x * v1.Variable(tf.ones(SHAPE), use_resource=False),
    "Switch Merge": branch,
    "Enter Exit NextIteration LoopCond": loop,
    "TensorArrayV3 TensorArrayReadV3 TensorArrayWriteV3 TensorArrayScatterV3 TensorArrayGatherV3 TensorArraySizeV3": mapped,
}


def save_scene(ops: str, folder: str) -> None:
    if ops in SCENES:
        module = tf.Module()
        compute = SCENES[ops](module)
        serve = tf.function(lambda x: compute(x), autograph=False)
        tf.saved_model.save(module, folder, serve.get_concrete_function(tf.TensorSpec(SHAPE)))
        return
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, SHAPE)
            y = tf.identity(OLD_SCENES[ops](x))
            session.run(v1.global_variables_initializer())
            v1.saved_model.simple_save(session, folder, {"x": x}, {"y": y})
    finally:
        v1.enable_control_flow_v2()
