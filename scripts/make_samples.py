#!/usr/bin/env python3
"""Rebuild assets/samples: a small frozen image classifier, and a text graph with typical faults.

Needs TensorFlow 2.22.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef

v1 = tf.compat.v1
FOLDER = Path(__file__).parent.parent / "assets/samples"
RANDOM = np.random.default_rng(0)


def weights(name: str, *shape: int) -> tf.Tensor:
    spread = np.sqrt(2 / np.prod(shape[:-1])) if len(shape) > 1 else 0.1
    return tf.constant(RANDOM.normal(0, spread, shape), tf.float32, name=name)


def conv(x: tf.Tensor, name: str, size: int, channels: int, stride: int = 1) -> tf.Tensor:
    with v1.name_scope(name):
        kernel = weights("kernel", size, size, x.shape[-1], channels)
        return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, "SAME"), weights("bias", channels))


def classifier() -> GraphDef:
    """A stem, a residual block, a block of parallel branches and a dense head."""
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 32, 32, 3], "image")
        with v1.name_scope("stem"):
            x = tf.nn.relu(conv(x, "conv", 3, 8, stride=2))
        with v1.name_scope("residual"):
            branch = conv(tf.nn.relu(conv(x, "conv1", 3, 8)), "conv2", 3, 8)
            x = tf.nn.relu(tf.add(x, branch, name="add"), name="out")
        with v1.name_scope("mixed"):
            pooled = tf.nn.max_pool2d(x, 3, 2, "SAME", name="pool")
            x = tf.concat([conv(x, "narrow", 1, 8, 2), conv(x, "wide", 3, 16, 2), pooled], 3)
        with v1.name_scope("head"):
            x = tf.reduce_mean(x, [1, 2], name="pool")
            x = tf.nn.bias_add(tf.matmul(x, weights("kernel", 32, 10)), weights("bias", 10), name="logits")
        tf.argmax(x, 1, name="label")
        tf.nn.softmax(x, name="scores")
    return graph.as_graph_def()


def broken() -> GraphDef:
    """A two-layer network after the kinds of edit that break real graphs."""
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 4], "features")
        with v1.name_scope("hidden"):
            x = tf.nn.bias_add(
                tf.matmul(x, weights("kernel", 4, 3)), tf.constant([0, np.nan, 0], name="bias")
            )
            x = tf.nn.relu(x, name="activation")
        with v1.name_scope("head"):
            x = tf.nn.bias_add(tf.matmul(x, weights("kernel", 3, 2)), weights("bias", 2))
        tf.nn.softmax(x, name="scores")
    result = graph.as_graph_def()
    nodes = {node.name: node for node in result.node}
    nodes["features"].attr["shape"].shape.dim[1].size = 5
    nodes["hidden/activation"].op = "Addons>Mish"
    nodes["head/MatMul"].input[1] = "head/kernal"
    nodes["head/BiasAdd"].attr["_class"].list.s.append(b"loc:@head/bias_variable")
    nodes["scores"].device = "/device:GPU:3"
    return result


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "sample.pb").write_bytes(classifier().SerializeToString(deterministic=True))
    (FOLDER / "broken.pbtxt").write_text(str(broken()))


if __name__ == "__main__":
    main()
