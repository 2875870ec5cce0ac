//! Every pullback against central differences in `f64`.

mod check;

use check::{B, C, Case, K, Layout, R, pullbacks};
use tapeless::prelude::*;

/// An extreme has no derivative where it is tied, and no value on an empty axis.
fn has_extremes(case: &Case) -> bool {
    case.inputs != Layout::Broadcast && !case.sizes.contains(&0)
}

fn has_classes(case: &Case) -> bool {
    case.sizes[2] > 0
}

/// Labels for `logits` that visit every class.
fn labels<S: EndsIn<C>, D: Device>(logits: &Tensor<S, f64, D>) -> Tensor<S::Removed, Index<C>, D> {
    let (classes, rows) = (logits.dim::<-1>(), logits.sum_axis::<-1>());
    let labels: Vec<_> = (0..rows.element_count())
        .map(|row| (2 * row + 1) % classes.0)
        .collect();
    Tensor::from_indices(&labels, rows.shape(), classes, logits.device()).unwrap()
}

pullbacks! {
    add(x: [R, C], y: [R, C]) -> [R, C] = x + y;
    sub(x: [R, C], y: [R, C]) -> [R, C] = x - y;
    mul(x: [R, C], y: [R, C]) -> [R, C] = x * y;
    div(x: [R, C], y: [R, C] in 0.5..2.0) -> [R, C] = x / y;
    neg(x: [R, C]) -> [R, C] = -x;
    abs(x: [R, C]) -> [R, C] = x.abs();
    sign(x: [R, C]) -> [R, C] = x.sign();
    floor(x: [R, C]) -> [R, C] = x.floor();
    ceil(x: [R, C]) -> [R, C] = x.ceil();
    square(x: [R, C]) -> [R, C] = x.square();
    sqrt(x: [R, C] in 0.5..2.0) -> [R, C] = x.sqrt();
    rsqrt(x: [R, C] in 0.5..2.0) -> [R, C] = x.rsqrt();
    recip(x: [R, C] in 0.5..2.0) -> [R, C] = x.recip();
    exp(x: [R, C]) -> [R, C] = x.exp();
    expm1(x: [R, C]) -> [R, C] = x.expm1();
    log(x: [R, C] in 0.5..2.0) -> [R, C] = x.log();
    log1p(x: [R, C] in -0.5..2.0) -> [R, C] = x.log1p();
    sin(x: [R, C]) -> [R, C] = x.sin();
    cos(x: [R, C]) -> [R, C] = x.cos();
    tanh(x: [R, C]) -> [R, C] = x.tanh();
    erf(x: [R, C]) -> [R, C] = x.erf();
    pow(x: [R, C] in 0.5..2.0, y: [R, C]) -> [R, C] = x.pow(y);
    pow_of_negative(x: [R, C]) -> [R, C] = x.pow(3);
    maximum(x: [R, C], y: [R, C]) -> [R, C] = x.maximum(y);
    minimum(x: [R, C], y: [R, C]) -> [R, C] = x.minimum(y);
    clamp(x: [R, C], low: [R, C], high: [C]) -> [R, C] = x.clamp(low, high);
    sigmoid(x: [R, C]) -> [R, C] = x.sigmoid();
    logsigmoid(x: [R, C] in -10.0..10.0) -> [R, C] = x.logsigmoid();
    relu(x: [R, C]) -> [R, C] = x.relu();
    leaky_relu(x: [R, C], slope: [C]) -> [R, C] = x.leaky_relu(slope);
    elu(x: [R, C]) -> [R, C] = x.elu();
    softplus(x: [R, C] in -10.0..30.0) -> [R, C] = x.softplus();
    silu(x: [R, C]) -> [R, C] = x.silu();
    gelu(x: [R, C]) -> [R, C] = x.gelu();
    gelu_tanh(x: [R, C]) -> [R, C] = x.gelu_tanh();
    select(x: [R, C], y: [C]) -> [R, C] = x.gt(y).select(x * 2.0, y);
    select_by_logic(x: [R, C], y: [R, C]) -> [R, C] = (x.lt(y) & !x.ge(0.5) | y.le(-1)).select(x, 0.0);

    numbers_on_both_sides(x: [R, C] in 0.5..2.0) -> [R, C] = 3 - 2.0f32 / x * 0.5 + 1;
    trailing_axis(x: [B, R, C], y: [C]) -> [B, R, C] = y * x + y;
    scalar_operand(x: [R, C], y: [] in 0.5..2.0) -> [R, C] = x / y - y;
    stretched_axes(x: [R, One], y: [One, C]) -> [R, C] = x * y.exp();
    shorter_stretched(x: [B, R, C], y: [R, One]) -> [B, R, C] = x - y;
    unsqueezed(x: [R], y: [C]) -> [R, C] = x.unsqueeze::<1>() * y.unsqueeze::<0>();
    chain(x: [R, C], y: [R, C]) -> [] = (x.tanh() * y.sigmoid() + 0.1 * x * y).square().sum();
    across_lets(x: [R, C], y: [C]) -> [R, C] = { let a = x * y; let b = a.sin(); let c = a * b; c + b + x };
    used_inside_and_outside(x: [R, C]) -> [R, C] = { let a = x.exp(); a * a.sum_keep::<1>() - a };

    sum(x: [R, C]) -> [] = x.sum();
    sum_first(x: [B, R, C]) -> [R, C] = x.sum_axis::<0>();
    sum_middle(x: [B, R, C]) -> [B, C] = x.sum_axis::<1>();
    sum_last(x: [B, R, C]) -> [B, R, One] = x.sum_keep::<-1>();
    mean(x: [R, C]) -> [] = x.mean();
    mean_first(x: [R, C]) -> [One, C] = x.mean_keep::<0>();
    mean_last(x: [B, R, C]) -> [B, R] = x.mean_axis::<2>(), where has_classes;
    max(x: [R, C]) -> [] = x.max(), where has_extremes;
    max_middle(x: [B, R, C]) -> [B, C] = x.max_axis::<1>(), where has_extremes;
    max_last(x: [R, C]) -> [R, One] = x.max_keep::<-1>(), where has_classes;
    min(x: [R, C]) -> [] = x.min(), where has_extremes;
    min_first(x: [R, C]) -> [One, C] = x.min_keep::<0>(), where has_extremes;
    min_last(x: [B, R, C]) -> [B, R] = x.min_axis::<2>(), where has_classes;

    matmul(x: [R, K], y: [K, C]) -> [R, C] = x.matmul(y);
    matmul_vector(x: [R, K], y: [K]) -> [R] = x.matmul(y);
    vector_matmul(x: [K], y: [K, C]) -> [C] = x.matmul(y);
    matmul_shared_right(x: [B, R, K], y: [K, C]) -> [B, R, C] = x.matmul(y);
    matmul_batched(x: [B, R, K], y: [B, K, C]) -> [B, R, C] = x.matmul(y);
    matmul_stretched(x: [B, One, R, K], y: [One, B, K, C]) -> [B, B, R, C] = x.matmul(y);
    matmul_with_itself(x: [R, C]) -> [R, R] = x.matmul(x.t());
    linear(x: [B, R, K], weight: [C, K], bias: [C]) -> [B, R, C] = x.linear(weight, Some(bias));
    linear_without_bias(x: [K], weight: [C, K]) -> [C] = x.linear(weight, None);

    transpose(x: [B, R, C]) -> [C, R, B] = x.transpose::<0, 2>();
    transpose_in_place(x: [R, C]) -> [R, C] = x.transpose::<1, -1>();
    reshape(x: [B, R, C]) -> [C, B, R] = x.reshape((x.dim::<2>(), x.dim::<0>(), x.dim::<1>()));
    reshape_as(x: [R, C]) -> [K] = x.reshape_as::<(K,)>();
    retype(x: [R, C]) -> [B, K] = x.retype();
    clone(x: [R, C]) -> [R, C] = x.clone() * x.cast::<f64>();

    softmax_last(x: [R, C]) -> [R, C] = x.softmax::<-1>();
    softmax_middle(x: [B, R, C]) -> [B, R, C] = x.softmax::<1>();
    log_softmax_last(x: [B, R, C]) -> [B, R, C] = x.log_softmax::<2>();
    log_softmax_first(x: [R, C]) -> [R, C] = x.log_softmax::<0>();
    cross_entropy(x: [R, C]) -> [] = x.cross_entropy(no_grad!(labels(x))), where has_classes;
    cross_entropy_of_sequences(x: [B, R, C]) -> [] = x.cross_entropy(no_grad!(labels(x))), where has_classes;
    mse(x: [R, C], y: [R, C]) -> [] = x.mse(y);
}
