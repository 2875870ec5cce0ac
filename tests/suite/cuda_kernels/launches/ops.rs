//! A launch of each kernel on `[slabs, rows, columns]`, in which no slab's results depend on another.

use tapeless::{bf16, f16};
use tapeless_kernels::copy::{Convert, Fill};
use tapeless_kernels::cross_entropy::{CrossEntropy, CrossEntropyBackward};
use tapeless_kernels::elementwise::{Compiled, Elementwise, Formula, Point};
use tapeless_kernels::optimizer::{Gradient, Rule, Update};
use tapeless_kernels::random::{Distribution, Sample, blocks_for};
use tapeless_kernels::reduce::{Extreme, FindExtreme, PlaceAtExtreme, Sum};
use tapeless_kernels::softmax::{Scale, Softmax, SoftmaxBackward};
use tapeless_kernels::{AxisSet, DType, Layout, Sizes};

use super::bench::{Bench, Operand, contiguous};
use crate::cuda_kernels::api::{Within, sample};

/// Launches some kernels, and returns their results.
pub type Op = fn(&mut Bench, DType, [usize; 3]) -> Vec<Operand>;

pub const OPS: [(&str, Op, Within); 13] = [
    (
        "sums around centres",
        super::around::sums,
        Within::RoundingOfLargest,
    ),
    ("rearranging", super::rearranging::all, Within::Exactly),
    ("copies", copies, Within::Exactly),
    ("elementwise", elementwise, Within::Exactly),
    ("sums", sums, Within::Exactly),
    ("extremes", extremes, Within::Exactly),
    (
        "softmax",
        |bench, dtype, sizes| softmax(bench, dtype, sizes, Scale::Linear),
        Within::RoundingOfLargest,
    ),
    (
        "log_softmax",
        |bench, dtype, sizes| softmax(bench, dtype, sizes, Scale::Log),
        Within::RoundingOfLargest,
    ),
    ("cross_entropy", cross_entropy, Within::RoundingOfLargest),
    ("layers", super::layers::each, Within::RoundingOfLargest),
    ("optimizers", optimizers, Within::Exactly),
    ("samples", samples, Within::Rounding),
    ("pools", super::windows::pools, Within::Exactly),
];

/// Compares the last `most` elements of every op's results with the CPU's, for `cpu_slabs` slabs.
pub fn assert_all_end_alike(
    gpu: &mut Bench,
    dtype: DType,
    sizes: [usize; 3],
    cpu_slabs: usize,
    most: usize,
) {
    let epsilon = match dtype {
        DType::F16 => f16::EPSILON.into(),
        DType::BF16 => bf16::EPSILON.into(),
        DType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    };
    for (name, op, within) in OPS {
        let expected = op(&mut Bench::Cpu, dtype, [cpu_slabs, sizes[1], sizes[2]]);
        for (index, found) in op(gpu, dtype, sizes).iter().enumerate() {
            let (found, expected) = (
                gpu.last(found, most),
                Bench::Cpu.last(&expected[index], most),
            );
            within.assert(
                &found,
                &expected,
                epsilon,
                &format!("result {index} of {name}"),
            );
        }
    }
}

fn other_sample(back: usize) -> f64 {
    sample(back + 99_999)
}

fn copies(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let [slabs, rows, columns] = sizes;
    let mut filled = bench.result(dtype, &sizes);
    bench.run(Fill {
        value: 0.1,
        destination: filled.output(),
    });
    let layouts = [
        contiguous(&sizes).transposed(1, 2),
        contiguous(&[slabs, 2, rows / 2, columns]).transposed(1, 2),
    ];
    let copy = |layout: Layout| {
        let (source, mut copy) = (
            bench.operand(dtype, layout, sample),
            bench.result(dtype, &layout.sizes),
        );
        bench.run(Convert {
            source: source.input(),
            destination: copy.output(),
        });
        copy
    };
    layouts.map(copy).into_iter().chain([filled]).collect()
}

struct Arithmetic<const DOUBLE: bool>;

impl<const DOUBLE: bool> Formula for Arithmetic<DOUBLE> {
    const TENSORS: usize = 4;
    const SCALARS: usize = 1;
    const RESULTS: usize = 1;
    const DOUBLE: bool = DOUBLE;

    fn evaluate<P: Point>(at: &mut P) {
        at.write(
            0,
            at.tensor(0) * at.scalar(0) + at.tensor(1) * at.tensor(2) - at.tensor(3),
        );
    }
}

fn elementwise(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let [slabs, rows, columns] = sizes;
    let layouts = [
        contiguous(&sizes),
        contiguous(&[columns]),
        contiguous(&[slabs, rows, 1]),
        contiguous(&[slabs, columns, rows]).transposed(1, 2),
    ];
    let tensors = layouts.map(|layout| bench.operand(dtype, layout, sample));
    let mut result = bench.result(dtype, &sizes);
    bench.run(Elementwise {
        formula: match dtype {
            DType::F64 => Compiled::of::<Arithmetic<true>>(),
            _ => Compiled::of::<Arithmetic<false>>(),
        },
        sizes: Sizes::new(&sizes),
        tensors: &tensors.each_ref().map(|tensor| Some(tensor.input())),
        scalars: &[0.3],
        results: &mut [Some(result.output())],
    });
    vec![result]
}

pub fn sum(bench: &mut Bench, input: &Operand, axes: &[usize]) -> Operand {
    let sizes = input.input().layout.sizes;
    let terms: usize = axes.iter().map(|&axis| sizes[axis]).product();
    let mut sums = bench.result(input.dtype, &[sizes.count() / terms]);
    let axes: AxisSet = axes.iter().copied().collect();
    bench.run(Sum {
        input: input.input(),
        axes,
        divisor: 1.0,
        output: sums.output(),
    });
    sums
}

fn sums(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let [slabs, rows, columns] = sizes;
    let input = bench.operand(dtype, contiguous(&sizes), sample);
    let split = bench.operand(dtype, contiguous(&[slabs, 2, rows / 4, 2, columns]), sample);
    vec![
        sum(bench, &input, &[1]),
        sum(bench, &input, &[2]),
        sum(bench, &split, &[1, 3]),
        sum(bench, &split, &[2, 4]),
    ]
}

/// The maxima and their positions.
pub fn maxima(bench: &mut Bench, input: &Operand, axis: usize) -> [Operand; 2] {
    let kept = input.input().layout.sizes.removed(axis);
    let (mut values, mut positions) = (
        bench.result(input.dtype, &kept),
        bench.result(DType::I64, &kept),
    );
    bench.run(FindExtreme {
        extreme: Extreme::Max,
        input: input.input(),
        axis,
        values: values.output(),
        positions: positions.output(),
    });
    [values, positions]
}

fn extremes(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let input = bench.operand(dtype, contiguous(&sizes), sample);
    let kept = contiguous(&sizes[..2]);
    let values = bench.operand(dtype, kept, sample);
    let positions = bench.operand(DType::I64, kept, |back| (back * 7 % sizes[2]) as f64);
    // A bench that skips blocks of the fill leaves the rest of this as it is.
    let mut placed = bench.operand(dtype, contiguous(&sizes), |_| 9.0);
    bench.run(PlaceAtExtreme {
        sizes: Sizes::new(&sizes),
        axis: 2,
        values: values.input(),
        positions: positions.input(),
        output: placed.output(),
    });
    let found = [1, 2].map(|axis| maxima(bench, &input, axis));
    found.into_iter().flatten().chain([placed]).collect()
}

fn softmax(bench: &mut Bench, dtype: DType, sizes: [usize; 3], scale: Scale) -> Vec<Operand> {
    let scores = bench.operand(dtype, contiguous(&sizes), sample);
    let upstream = bench.operand(dtype, contiguous(&sizes), other_sample);
    let both_passes = |axis| {
        let (mut result, mut gradient) = (bench.result(dtype, &sizes), bench.result(dtype, &sizes));
        bench.run(Softmax {
            scale,
            input: scores.input(),
            axis,
            output: result.output(),
        });
        bench.run(SoftmaxBackward {
            scale,
            result: result.input(),
            upstream: upstream.input(),
            axis,
            output: gradient.output(),
        });
        [result, gradient]
    };
    [1, 2].into_iter().flat_map(both_passes).collect()
}

fn cross_entropy(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let [rows, classes] = [sizes[0], sizes[1] * sizes[2]];
    let logits = bench.operand(dtype, contiguous(&[rows, classes]), sample);
    let labels = bench.operand(DType::U32, contiguous(&[rows]), |back| {
        (classes - 1 - back * 7 % classes) as f64
    });
    let (mut statistics, mut loss) = (
        bench.result(dtype.compute(), &[rows, 2]),
        bench.result(dtype, &[]),
    );
    bench.run(CrossEntropy {
        logits: logits.input(),
        labels: labels.input(),
        statistics: statistics.output(),
        loss: loss.output(),
    });
    // This cancels the mean's division, which depends on the number of rows.
    let upstream = bench.operand(dtype, contiguous(&[]), |_| rows as f64);
    let mut gradient = bench.result(dtype, &[rows, classes]);
    bench.run(CrossEntropyBackward {
        logits: logits.input(),
        labels: labels.input(),
        statistics: statistics.input(),
        upstream: upstream.input(),
        output: gradient.output(),
    });
    vec![gradient]
}

fn optimizers(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    let (layout, compute) = (contiguous(&sizes), dtype.compute());
    let gradient = bench.operand(dtype, layout, other_sample);
    let factor = bench.operand(DType::F64, contiguous(&[]), |_| 0.5);
    let mut weights = bench.operand(dtype, layout, sample);
    let mut master = (dtype != compute).then(|| bench.operand(compute, layout, sample));
    let mut moments = [(); 3].map(|()| bench.operand(compute, layout, |back| sample(back).abs()));
    let (momentum, epsilon) = (0.9, 1e-8);
    let rules = [
        Rule::PLAIN,
        Rule::Adam {
            betas: (0.9, 0.99),
            epsilon,
            decoupled: true,
        },
        Rule::RmsProp {
            alpha: 0.99,
            epsilon,
            momentum,
            centered: true,
        },
        Rule::Sgd {
            momentum,
            nesterov: true,
        },
    ];
    for rule in rules {
        bench.run(Update {
            weights: weights.output(),
            master: master.as_mut().map(Operand::output),
            moments: moments.each_mut().map(|moment| Some(moment.output())),
            gradient: Gradient {
                values: gradient.input(),
                factor: 3.0,
                device_factor: Some(factor.input()),
            },
            rule,
            step: 3,
            learning_rate: 0.1,
            weight_decay: 0.01,
        });
    }
    [weights].into_iter().chain(moments).chain(master).collect()
}

fn samples(bench: &mut Bench, dtype: DType, sizes: [usize; 3]) -> Vec<Operand> {
    // Streams of any length end at one counter, and wrap around on the way there.
    let counter = 5u64.wrapping_sub(blocks_for(sizes.iter().product()));
    let draw = |distribution| {
        let mut drawn = bench.result(dtype, &sizes);
        bench.run(Sample {
            distribution,
            key: 7 << 40,
            counter,
            output: drawn.output(),
        });
        drawn
    };
    [
        Distribution::Uniform {
            low: -1.0,
            high: 3.0,
        },
        Distribution::StandardNormal,
    ]
    .map(draw)
    .into()
}
