"""The workloads in JAX, at its best ordinary settings."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax, nn
from workload import (
    GPT_HEADS,
    GPT_LAYERS,
    LEARNING_RATE,
    WEIGHT_DECAY,
    WITHOUT_OPTIMIZER,
    Peer,
    Tensor,
    Tensors,
    advance,
)


def linear(p: Tensors, name: str, h: Tensor) -> Tensor:
    return h @ p[f"{name}.weight"] + p[f"{name}.bias"]


def norm(p: Tensors, name: str, h: Tensor) -> Tensor:
    return nn.standardize(h, epsilon=1e-5) * p[f"{name}.weight"] + p[f"{name}.bias"]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def classified(p: Tensors, h: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(linear(p, "out", nn.relu(linear(p, "hidden", h))), labels)


def tiny(p: Tensors, data: Tensors) -> Tensor:
    return classified(p, data["x"], data["labels"])


def mlp(p: Tensors, data: Tensors) -> Tensor:
    return classified(p, nn.relu(linear(p, "first", data["x"])), data["labels"])


def cnn(p: Tensors, data: Tensors) -> Tensor:
    h, layouts = data["x"], ("NHWC", "HWIO", "NHWC")
    for name in ("first", "second"):
        weight, bias = p[f"{name}.weight"], p[f"{name}.bias"]
        h = nn.relu(lax.conv_general_dilated(h, weight, (1, 1), "SAME", None, None, layouts) + bias)
        side = h.shape[1] // 2
        h = h.reshape(len(h), side, 2, side, 2, -1).max((2, 4))  # much faster than reduce_window
    return classified(p, h.reshape(len(h), -1), data["labels"])


def gpt(p: Tensors, data: Tensors) -> Tensor:
    h = p["tokens.weight"][data["x"]] + p["positions"]
    h = h.reshape(data["x"].size, -1)
    for block in (f"blocks.{layer}" for layer in range(GPT_LAYERS)):
        qkv = jnp.split(linear(p, f"{block}.qkv", norm(p, f"{block}.attention_norm", h)), 3, -1)
        q, k, v = (part.reshape(*data["x"].shape, GPT_HEADS, -1) for part in qkv)
        attended = nn.dot_product_attention(q, k, v, is_causal=True)
        h = h + linear(p, f"{block}.projection", attended.reshape(h.shape))
        up = linear(p, f"{block}.up", norm(p, f"{block}.mlp_norm", h))
        h = h + linear(p, f"{block}.down", nn.gelu(up, approximate=True))
    return cross_entropy(norm(p, "norm", h) @ p["tokens.weight"].T, data["labels"].ravel())


def gnn(p: Tensors, data: Tensors) -> Tensor:
    h = data["nodes.x"]
    for name in ("rounds.0", "rounds.1"):
        messages = linear(p, f"{name}.message", h)[data["sources"]]
        top = jax.ops.segment_max(messages, data["targets"], len(h))
        h = nn.relu(linear(p, f"{name}.own", h) + jnp.where(jnp.isneginf(top), 0, top))
    return cross_entropy(linear(p, "out", h), data["nodes.labels"])


def chain(p: Tensors, _: Tensors) -> Tensor:
    x, y = p["x"], p["y"]
    return jnp.square(jnp.tanh(x) * nn.sigmoid(y) + 0.1 * x * y).mean()


def pool(p: Tensors, _: Tensors) -> Tensor:
    return p["x"].max(-1).sum()  # a single window


def pendulum(p: Tensors, data: Tensors) -> Tensor:
    def turn(state: tuple[Tensor, Tensor], _: None) -> tuple[tuple[Tensor, Tensor], Tensor]:
        state = advance(p, *state, jnp.sin)
        return state, state[0]

    at_rest = (data["release"], 0.0 * data["release"])
    _, angles = lax.scan(turn, at_rest, length=len(data["observed"]))
    return jnp.square(angles - data["observed"]).mean()


LOSSES: dict[str, Any] = {
    loss.__name__: loss for loss in (tiny, mlp, cnn, gpt, gnn, chain, pool, pendulum)
}


def in_own_layouts(workload: str, weights: Tensors) -> Tensors:
    """Matrices as [in, out], and images and kernels with their channels last."""

    def moved(name: str, array: Tensor) -> Tensor:
        if (workload, name) == ("cnn", "hidden.weight"):  # Its inputs are flattened images.
            return array.reshape(len(array), 64, -1).transpose(2, 1, 0).reshape(-1, len(array))
        if array.ndim == 4:
            return array.transpose(2, 3, 1, 0)
        return array.T if name.endswith(".weight") and name != "tokens.weight" else array

    return {name: moved(name, array) for name, array in weights.items()}


def make(workload: str, weights: Tensors, inputs: Tensors, device: str) -> Peer:
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", workload == "pendulum")
    if device == "cuda":  # true f32, not TF32
        jax.config.update("jax_default_matmul_precision", "highest")
    if workload == "cnn":
        inputs = inputs | {"x": inputs["x"].transpose(0, 2, 3, 1)}
    params, data = jax.tree.map(jnp.array, (in_own_layouts(workload, weights), inputs))
    value_and_grad = jax.value_and_grad(LOSSES[workload])
    adamw = optax.adamw(LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    trains = workload not in WITHOUT_OPTIMIZER

    def train(state: Any, data: Tensors) -> tuple[Any, Tensor]:
        params, moments = state
        loss, grads = value_and_grad(params, data)
        if not trains:  # the gradients overwrite the last step's
            return (params, grads), loss
        updates, moments = adamw.update(grads, moments, params)
        return (optax.apply_updates(params, updates), moments), loss

    jitted = jax.jit(train, donate_argnums=0, keep_unused=True)
    state = (params, adamw.init(params) if trains else jax.tree.map(jnp.zeros_like, params))

    def differentiate() -> tuple[float, Tensors]:
        loss, grads = jax.jit(value_and_grad)(state[0], data)
        return loss.item(), jax.tree.map(np.asarray, grads)

    def step() -> Tensor:
        nonlocal state
        state, loss = jitted(state, data)
        return loss.block_until_ready()  # one executable's outputs are all ready together

    return Peer(differentiate, step, lambda arrays: in_own_layouts(workload, arrays))
