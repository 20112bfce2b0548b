"""Trace six training steps of a small MLP with jax.profiler. Usage: mlp_jax.py FOLDER"""

import sys

import jax
import numpy as np


def loss_of(weights, batch):
    return jax.numpy.square(jax.nn.relu(batch @ weights[0]) @ weights[1]).mean()


@jax.jit
def update(weights, batch):
    loss, gradients = jax.value_and_grad(loss_of)(weights, batch)
    return jax.tree.map(lambda weight, gradient: weight - 0.01 * gradient, weights, gradients), loss


random = np.random.default_rng(0)
weights = [jax.device_put(random.standard_normal(shape, "f4") / 32) for shape in ((1024, 2048), (2048, 16))]
batch = random.standard_normal((2048, 1024), "f4")
for _ in range(3):
    weights, loss = jax.block_until_ready(update(weights, batch))
with jax.profiler.trace(sys.argv[1]):
    for step in range(6):
        with jax.profiler.StepTraceAnnotation("train", step_num=step):
            weights, loss = update(weights, batch)
            float(loss)
