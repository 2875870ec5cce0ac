//! The kernels of dropout, the norms, the label losses and attention, launched as in `ops`.

use tapeless_kernels::DType;
use tapeless_kernels::attention::{Attention, AttentionBackward, Operands};
use tapeless_kernels::dropout::{Dropout, blocks_for};
use tapeless_kernels::label_loss::{LabelLoss, LabelLossBackward, Targets};
use tapeless_kernels::normalize::{ChannelSums, Grouped, Normalize, NormalizeBackward};
use tapeless_kernels::rotary::Rotate;

use super::bench::{Bench, Operand, contiguous};
use super::ops::Op;
use crate::cuda_kernels::api::sample;

pub fn each(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let ops: [Op; 4] = [dropout_and_rotary, norms, label_losses, attention];
    ops.into_iter()
        .flat_map(|op| op(bench, dtype, sizes))
        .collect()
}

fn filled(bench: &mut Bench, dtype: DType, sizes: &[usize], seed: usize) -> Operand {
    bench.operand(dtype, contiguous(sizes), |back| sample(back + 9999 * seed))
}

fn dropout_and_rotary(
    bench: &mut Bench,
    dtype: DType,
    [slabs, rows, columns]: [usize; 3],
) -> Vec<Operand> {
    let sizes = [slabs, 1, columns, rows];
    let input = filled(bench, dtype, &sizes, 0);
    let [mut dropped, mut turned] = [(); 2].map(|()| bench.result(dtype, &sizes));
    bench.run(Dropout {
        input: input.input(),
        probability: 0.5,
        key: 7,
        // Streams of any length end at one counter.
        counter: 5u64.wrapping_sub(blocks_for(slabs * rows * columns)),
        output: dropped.output(),
    });
    bench.run(Rotate {
        input: input.input(),
        start: 0,
        base: 1.0,
        reversed: false,
        output: turned.output(),
    });
    vec![dropped, turned]
}

fn norms(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let [input, upstream] = [0, 1].map(|seed| filled(bench, dtype, &sizes, seed));
    let [weight, bias] = [2, 3].map(|seed| filled(bench, dtype, &[sizes[1]], seed));
    let [mut means, mut scales] = [(); 2].map(|()| bench.result(dtype.compute(), &[sizes[0], 1]));
    let [mut output, mut gradient] = [(); 2].map(|()| bench.result(dtype, &sizes));
    let grouped = Grouped {
        input: input.input(),
        groups: 1,
        centred: true,
        weight: Some(weight.input()),
    };
    bench.run(Normalize {
        grouped,
        bias: Some(bias.input()),
        epsilon: 1e-5,
        means: means.output(),
        scales: scales.output(),
        output: output.output(),
    });
    bench.run(NormalizeBackward {
        grouped,
        means: means.input(),
        scales: scales.input(),
        upstream: upstream.input(),
        output: gradient.output(),
    });
    vec![output, gradient]
}

/// Each channel's sum of squares, after it is shifted and scaled.
fn channel_sums(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Operand {
    let input = filled(bench, dtype, &sizes, 0);
    let means = filled(bench, dtype.compute(), &[1, sizes[1]], 1);
    let scales = bench.operand(dtype.compute(), contiguous(&[1, sizes[1]]), |_| 1.0 / 64.0);
    let mut sums = [(); 2].map(|()| bench.result(dtype.compute(), &[sizes[1]]));
    bench.run(ChannelSums {
        input: input.input(),
        factors: None,
        means: means.input(),
        scales: scales.input(),
        sums: sums.each_mut().map(Operand::output),
    });
    let [_, squares] = sums;
    squares
}

/// The variants of batch norm and of a weight's gradient, whose results depend on every slab.
pub fn sums_across_samples(bench: &mut Bench, dtype: DType, [slabs, rows, columns]: [usize; 3]) {
    channel_sums(bench, dtype, [slabs, rows, columns]);
    channel_sums(bench, dtype, [slabs, rows * 16, 1]);
}

fn label_losses(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let [rows, classes] = [sizes[0], sizes[1] * sizes[2]];
    let logits = filled(bench, dtype, &[rows, classes], 0);
    let labels = bench.operand(DType::U32, contiguous(&[rows]), |back| {
        (classes - 1 - back * 7 % classes) as f64
    });
    let targets = Targets {
        labels: labels.input(),
        ignored: None,
        weights: None,
        smoothing: 0.25,
        classes,
    };
    let [mut losses, mut row_weights, mut statistics] =
        [1, 1, 3].map(|width| bench.result(dtype.compute(), &[rows, width]));
    bench.run(LabelLoss {
        scores: logits.input(),
        are_logits: true,
        targets,
        losses: losses.output(),
        row_weights: row_weights.output(),
        statistics: statistics.output(),
    });
    // Only results with many elements for each slab are compared, so these show through the gradient.
    let upstream = channel_sums(bench, dtype, [1, rows, classes]);
    let mut gradient = bench.result(dtype, &[rows, classes]);
    bench.run(LabelLossBackward {
        logits: Some([logits.input(), statistics.input()]),
        targets,
        upstream: upstream.input(),
        output: gradient.output(),
    });
    vec![gradient]
}

fn attention(bench: &mut Bench, dtype: DType, [slabs, rows, columns]: [usize; 3]) -> Vec<Operand> {
    let sizes = [slabs, 1, rows, columns];
    let [queries, keys, values, upstream] =
        [0, 1, 2, 3].map(|seed| filled(bench, dtype, &sizes, seed));
    let baselines = filled(bench, dtype.compute(), &sizes[..3], 4);
    let operands = Operands {
        queries: queries.input(),
        keys: keys.input(),
        values: values.input(),
        mask: None,
        causal: false,
        scale: 1.0 / 256.0,
    };
    let mut statistics = bench.result(dtype.compute(), &[slabs, 1, rows, 2]);
    let mut output = bench.result(dtype.compute(), &sizes);
    let mut gradients = [(); 3].map(|()| bench.result(dtype, &sizes));
    bench.run(Attention {
        operands,
        statistics: statistics.output(),
        output: output.output(),
        is_by_position: false,
    });
    bench.run(AttentionBackward {
        operands,
        statistics: statistics.input(),
        upstream: upstream.input(),
        output: output.input(),
        baselines: Some(baselines.input()),
        is_by_position: false,
        gradients: gradients.each_mut().map(|gradient| Some(gradient.output())),
    });
    gradients.into_iter().chain([output]).collect()
}
