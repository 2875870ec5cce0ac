//! Attention in half types, at the widths that a GPU gives to its tensor cores.

use tapeless::Result;
use tapeless::prelude::*;

use super::cases::Op::Attention;
use super::cases::{Block, Case, Mask, axes, outcome, patterned};
use super::recorded::assert_near_pytorchs_error;
use super::reference::expected;
use crate::support::{Outcome, Precision, assert_close, on_each_device, values};
use crate::trials::{Dice, Layout, seeds};

on_each_device!(
    in_bf16,
    in_f16,
    seeded_lengths_and_layouts,
    heads_split_from_one_tensor_give_the_same_bits,
    each_gradient_is_the_same_alone,
    huge_scores_and_hidden_nans_do_no_harm,
);

/// As in scripts/fixtures/layers.py.
#[rustfmt::skip]
const CASES: [(&str, Case); 8] = [
    ("long_causal", Attention(true, Mask::None).on([1, 2, 200, 64])),
    ("long_cached", Attention(true, Mask::None).on([2, 1, 3, 64]).seeing(150, 64)),
    ("long_few_keys", Attention(true, Mask::None).on([1, 1, 170, 32]).seeing(40, 32)),
    ("long_narrow", Attention(false, Mask::None).on([2, 2, 33, 8]).seeing(129, 24)),
    ("long_wide", Attention(false, Mask::None).on([1, 1, 70, 128]).seeing(75, 128)),
    ("long_uneven", Attention(true, Mask::None).on([1, 1, 97, 72]).seeing(130, 40)),
    ("long_masked", Attention(true, Mask::Matrix).on([1, 1, 140, 64])),
    ("long_padded", Attention(false, Mask::Padding).on([2, 1, 40, 48]).seeing(90, 48)),
];

fn like_pytorch<E: Precision, D: Device>(
    cases: &[(&str, Case)],
    dtype: &str,
    device: D,
) -> Outcome {
    for (name, case) in cases {
        let found = outcome::<E, D>(case, Layout::Contiguous, device)?;
        for (position, (found, exact)) in found.iter().zip(expected(case)?).enumerate() {
            assert_near_pytorchs_error(&format!("{name}.{dtype}"), position, found, &exact);
        }
    }
    Ok(())
}

fn in_bf16<D: Device>(device: D) -> Outcome {
    like_pytorch::<bf16, D>(&CASES, "bf16", device)
}

/// One width is enough, since the dtype only names two instructions.
fn in_f16<D: Device>(device: D) -> Outcome {
    like_pytorch::<f16, D>(&CASES[..2], "f16", device)
}

fn seeded_lengths_and_layouts<D: Device>(device: D) -> Outcome {
    const LENGTHS: [usize; 12] = [1, 2, 15, 16, 17, 31, 33, 63, 64, 65, 128, 129];
    for seed in seeds(10) {
        let dice = &mut Dice::new(seed);
        let mask = dice.pick(&[Mask::None, Mask::None, Mask::Matrix, Mask::Padding]);
        // Every further variant would take NVRTC half a second.
        let widths: &[usize] = match mask == Mask::None || seed >= 10 {
            true => &[8, 32, 40, 64, 72, 128],
            false => &[40, 64],
        };
        let sizes = [
            1 + dice.below(2),
            1 + dice.below(2),
            dice.pick(&LENGTHS),
            dice.pick(widths),
        ];
        let mut case = Attention(dice.one_in(2), mask)
            .on(sizes)
            .seeing(dice.pick(&LENGTHS), dice.pick(widths));
        // Equal keys cancel the queries' gradient, and leave only the rounding of its larger terms.
        let repeats = dice.one_in(2).then(|| [dice.below(4), dice.below(4)]);
        case.repeats = repeats.filter(|&repeats| repeats != [1, 2]);
        let layout = dice.pick(&[Layout::Contiguous, Layout::Seeded(seed)]);
        let found = outcome::<bf16, D>(&case, layout, device)?;
        for (position, (found, exact)) in found.iter().zip(expected(&case)?).enumerate() {
            let largest = exact.iter().fold(1.0, |largest, x| x.abs().max(largest));
            let [found, exact] =
                [found, &exact].map(|all| Vec::from_iter(all.iter().map(|x| x / largest)));
            let what = format!("{position} of {case:?}, {layout:?}");
            assert_close(&found, &exact, 2.0 * <bf16 as Precision>::EPSILON, &what);
        }
    }
    Ok(())
}

type Heads<D> = Block<bf16, D>;

#[differentiable(wrt(queries, keys, values))]
fn causal<D: Device>(queries: &Heads<D>, keys: &Heads<D>, values: &Heads<D>) -> Heads<D> {
    queries.causal_attention(keys, values)
}

fn all_of<D: Device>([queries, keys, values, upstream]: &[Heads<D>; 4]) -> Result<[Vec<f64>; 4]> {
    let (output, (a, b, c)) = causal::vjp(queries, keys, values, upstream)?;
    Ok([output, a, b, c].each_ref().map(self::values))
}

fn heads_split_from_one_tensor_give_the_same_bits<D: Device>(device: D) -> Outcome {
    let joined: Heads<D> = patterned(0, axes([2, 40, 4 * 2, 64]), device)?;
    let split = [0, 2, 4, 6].map(|first| joined.narrow::<2, _>(first, Dyn(2)).transpose::<1, 2>());
    let apart = |part: &Heads<D>| Tensor::from_slice(&part.to_vec()?, part.shape(), device);
    let [a, b, c, d] = split.each_ref().map(apart);
    assert_eq!(all_of(&split)?, all_of(&[a?, b?, c?, d?])?);
    Ok(())
}

fn each_gradient_is_the_same_alone<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn varying<D: Device>(x: &Heads<D>, position: usize, all: &[Heads<D>; 4]) -> Heads<D> {
        match position {
            0 => x.causal_attention(&all[1], &all[2]),
            1 => all[0].causal_attention(x, &all[2]),
            _ => all[0].causal_attention(&all[1], x),
        }
    }

    let [a, b, c, d] = [0, 1, 2, 3].map(|seed| patterned(seed, axes([1, 1, 20, 64]), device));
    let all = [a?, b?, c?, d?];
    for (position, together) in all_of(&all)?[1..].iter().enumerate() {
        let (_, alone) = varying::vjp(&all[position], position, &all, &all[3])?;
        assert_eq!(&values(&alone), together, "{position}");
    }
    Ok(())
}

/// The first query has two equal scores near 2^37, and the second sees no key. None sees the third
/// key, which is NaN.
fn huge_scores_and_hidden_nans_do_no_harm<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(values))]
    fn masked<D: Device>(
        queries: &Heads<D>,
        keys: &Heads<D>,
        values: &Heads<D>,
        mask: &Tensor<shape![Dyn, Dyn], bool, D>,
    ) -> Heads<D> {
        queries.masked_attention(keys, values, mask, false)
    }

    let spread = |rows: &[f64]| Vec::from_iter(rows.iter().flat_map(|&row| [row; 64]));
    let heads = |rows: &[f64]| {
        Layout::Contiguous.floats(&spread(rows), axes([1, 1, rows.len(), 64]), device)
    };
    let mask = [true, true, false, false, false, false];
    let (output, gradient) = masked::vjp(
        &heads(&[131_072.0; 2])?,
        &heads(&[131_072.0, 131_072.0, f64::NAN])?,
        &heads(&[1.0, 4.0, 9.0])?,
        &Tensor::from_slice(&mask, (Dyn(2), Dyn(3)), device)?,
        &heads(&[3.0, 5.0])?,
    )?;
    assert_eq!(values(&output), spread(&[2.5, 0.0]));
    assert_eq!(values(&gradient), spread(&[1.5, 1.5, 0.0]));
    Ok(())
}

/// As in a transformer's block, where the heads come from one tensor and go to one.
#[test]
fn tensor_cores_take_three_launches_and_no_bank_conflict() -> Outcome {
    type Features = Tensor<shape![Dyn, Dyn, Dyn], bf16, Cuda>;

    #[differentiable(wrt(queries))]
    fn attend(queries: &Features, others: &Features) -> Features {
        let others = others.split_heads(Dyn(2));
        let both = queries.split_heads(Dyn(2));
        both.causal_attention(others, others).merge_heads()
    }

    let Some(gpu) =
        crate::support::gpu().filter(|_| std::env::var_os("TAPELESS_SIMULATED_GPU").is_some())
    else {
        return Ok(());
    };
    crate::support::alone(|| {
        let counts = || [c"launches", c"bank_conflicts"].map(crate::cuda_runtime::driver_count);
        for (done, width) in (0..).zip([32, 64, 128]) {
            let x: Features = patterned(0, (Dyn(1), Dyn(20), Dyn(2 * width)), gpu)?;
            let heads = x.split_heads(Dyn(2)).retype();
            let _ = attend::vjp(&x, &x, &x)?;
            let _ = causal::vjp(&heads, &heads, &heads, &heads)?;
            gpu.synchronize()?;
            // The first call wants no gradient of the keys or values.
            assert_eq!(counts(), [(done + 1) * (2 + 3), 0], "{width}");
        }
        Ok(())
    })
}
