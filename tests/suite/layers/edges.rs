//! Edge points, known failures of other frameworks, and mistakes.

use tapeless::ErrorKind::{
    Anomaly, GradientDropped, IndexOutOfRange, InvalidArgument, SizeMismatch,
};
use tapeless::prelude::*;
use tapeless::{PartialLabels, Profile, Result, detect_anomalies};

use super::assert_fails;
use super::cases::{Block, axes};
use crate::support::{
    Outcome, Scalar, Vector, assert_close, assert_values, on_each_device, values, vector,
};

type Matrix<E, D> = Tensor<shape![Dyn, Dyn], E, D>;

fn matrix<E: tapeless::Element, D: Device>(elements: &[E], rows: usize, device: D) -> Matrix<E, D> {
    vector(elements, device).reshape((Dyn(rows), Dyn(elements.len() / rows)))
}

#[differentiable(wrt(queries, keys, values))]
fn attend<D: Device>(
    queries: &Block<f32, D>,
    keys: &Block<f32, D>,
    values: &Block<f32, D>,
    mask: &Matrix<bool, D>,
) -> Block<f32, D> {
    queries.masked_attention(keys, values, mask, false)
}

fn a_fully_masked_row_gives_zeros<D: Device>(device: D) -> Outcome {
    let block = |elements: &[f32]| {
        matrix(elements, 2, device)
            .unsqueeze::<0>()
            .unsqueeze::<0>()
            .retype()
    };
    // These keys cancel the scale, so the queries are the scores.
    let (root, scores) = (2f32.sqrt(), block(&[0.0, 3f32.ln(), 5.0, 7.0]));
    let (keys, mask) = (
        block(&[root, 0.0, 0.0, root]),
        matrix(&[true, true, false, false], 2, device),
    );
    let (output, (of_scores, _, of_values)) = attend::vjp(
        &scores,
        &keys,
        &block(&[4.0, 8.0]),
        &mask,
        &block(&[1.0, 3.0]),
    )?;
    assert_values(&output, &[7.0, 0.0]);
    assert_values(&of_scores, &[-0.75, 0.75, 0.0, 0.0]);
    assert_values(&of_values, &[0.25, 0.75]);
    Ok(())
}

#[test]
fn attention_never_stores_its_scores() -> Outcome {
    const TIME: usize = 512;
    let x = Tensor::normal(axes([1, 1, TIME, 4]), &mut Rng::new(0), Cpu)?;
    let mask = Tensor::ones((Dyn(TIME), Dyn(TIME)), Cpu)?;
    let (outcome, profile) = Profile::record(|| attend::vjp(&x, &x, &x, &mask, &x));
    let _ = outcome?;
    let allocated: usize = profile.rows().iter().map(|row| row.allocated_bytes).sum();
    assert!((1..TIME * TIME / 2).contains(&allocated), "{profile}");
    Ok(())
}

fn rms_norm_is_the_same_contiguous_and_strided<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn normed<D: Device>(layer: &RmsNormOf<Dyn, f32, D>, x: &Matrix<f32, D>) -> Matrix<f32, D> {
        layer.forward(x)
    }
    let layer = RmsNormOf::with_dims(Dyn(2), device)?.eps(0.0);
    let first = matrix(&[1.0, 0.0, 0.0, 0.0], 2, device);
    for x in [
        matrix(&[3.0, 4.0, 1.0, 1.0], 2, device),
        matrix(&[3.0, 1.0, 4.0, 1.0], 2, device).t(),
    ] {
        let (y, gradient) = normed::vjp(&layer, &x, &first)?;
        assert_values(&y, &[0.848528, 1.131371, 1.0, 1.0]);
        assert_values(&gradient, &[0.181019, -0.135765, 0.0, 0.0]);
    }
    Ok(())
}

fn a_large_mean_does_not_swamp_the_variance<D: Device>(device: D) -> Outcome {
    let x = matrix(&[16383.0_f32, 16385.0], 1, device);
    assert_values(&x.layer_norm(None, None, 0.0), &[-1.0, 1.0]);
    let layer = BatchNormOf::with_dims(Dyn(1), device)?.eps(0.0);
    assert_values(&layer.forward(&x.t()), &[-1.0, 1.0]);
    Ok(())
}

#[differentiable(wrt(logits))]
fn scored<D: Device>(
    logits: &Matrix<f32, D>,
    labels: &Tensor<shape![Dyn], Index<Dyn>, D>,
    ignored: &Vector<bool, D>,
    smoothing: f64,
) -> Scalar<f32, D> {
    logits.cross_entropy_with(labels.ignoring(ignored), None, smoothing)
}

fn ignored_labels_score_nothing_whatever_their_logits<D: Device>(device: D) -> Outcome {
    let logits = matrix(
        &[f32::NAN, 1.0, 2.0, 0.0, f32::NEG_INFINITY, 0.0],
        2,
        device,
    );
    let labels = Tensor::from_indices(&[1, 2], (Dyn(2),), Dyn(3), device)?;
    let (loss, gradient) =
        scored::value_and_grad(&logits, &labels, &vector(&[true; 2], device), 0.1)?;
    assert_eq!((loss.item()?, gradient.to_vec()?), (0.0, vec![0.0; 6]));
    let (loss, gradient) = scored::value_and_grad(&logits, &labels, &labels.eq(1), 0.0)?;
    assert_values(&loss, &[2f64.ln()]);
    assert_values(&gradient, &[0.0, 0.0, 0.0, 0.5, 0.0, -0.5]);
    Ok(())
}

fn pointwise_losses_at_their_edges<D: Device>(device: D) -> Outcome {
    #[differentiable(wrt(x))]
    fn terms<D: Device>(
        x: &Vector<f32, D>,
        target: &Vector<f32, D>,
        which: usize,
    ) -> Vector<f32, D> {
        match which {
            0 => x.l1_each(target),
            1 => x.huber_each(target, 1.0),
            _ => x.bce_with_logits_each(target),
        }
    }
    let (x, target) = (
        vector(&[0.0, 1000.0, -1000.0, 2.0], device),
        vector(&[0.0, 0.0, 1.0, 1.0], device),
    );
    let expected = [
        ([0.0, 1000.0, 1001.0, 1.0], [0.0, 2.0, -3.0, 4.0]),
        ([0.0, 999.5, 1000.5, 0.5], [0.0, 2.0, -3.0, 4.0]),
        (
            [2f64.ln(), 1000.0, 1000.0, 0.126928],
            [0.5, 2.0, -3.0, -0.4768117],
        ),
    ];
    for (which, (losses, slopes)) in expected.iter().enumerate() {
        let (found, gradient) =
            terms::vjp(&x, &target, which, &vector(&[1.0, 2.0, 3.0, 4.0], device))?;
        assert_values(&found, losses);
        assert_values(&gradient, slopes);
    }
    Ok(())
}

fn a_late_position_loses_no_digits<D: Device>(device: D) -> Outcome {
    const START: usize = 123_456_789;
    let x = vector(&[1.0_f32, 1.0, 0.0, 0.0], device).reshape(axes([1, 1, 1, 4]));
    let (fast, slow) = (START as f64, START as f64 / 100.0);
    assert_values(
        &x.rotary(START, 1e4),
        &[fast.cos(), slow.cos(), fast.sin(), slow.sin()],
    );
    Ok(())
}

fn half_sums_neither_stall_nor_overflow<D: Device>(device: D) -> Outcome {
    let x = Matrix::<f16, D>::full((Dyn(4096), Dyn(1)), -300.0, device)?;
    let labels = Tensor::from_indices(&[0; 4096], (Dyn(4096),), Dyn(1), device)?;
    assert_values(&x.nll(&labels), &[300.0]);
    assert_close(
        &values(&x.t().rms_norm(None, 0.0)),
        &[-1.0; 4096],
        0.0,
        "RMS norm",
    );
    Ok(())
}

#[test]
fn mistakes_are_errors_with_their_values() -> Outcome {
    #[differentiable(wrt(x, weight))]
    fn mistake(
        x: &Matrix<f32, Cpu>,
        weight: &Vector<f32, Cpu>,
        which: usize,
    ) -> Result<Scalar<f32, Cpu>> {
        let labels = no_grad!(Tensor::from_indices(&[0, 1], (Dyn(2),), Dyn(3), Cpu)?);
        let (heads, constant) = (x.reshape(axes([1, 1, 2, 3])), weight.detach());
        Ok(match which {
            0 => x.layer_norm(None, Some(weight), 1e-5).sum(),
            1 => x.rms_norm(None, -1.0).sum(),
            2 => x.group_norm(2, None, None, 1e-5).sum(),
            3 => x.huber(x, 0.0),
            4 => x.nll_with(labels, Some(&constant), 0.0),
            5 => x.nll_with(labels, Some(weight), 0.0),
            6 => x.nll_with(labels, None, 1.5),
            7 => x.nll(labels.ignoring(constant.gt(0.0))),
            8 => heads.attention(heads.t(), heads).sum(),
            9 => heads
                .masked_attention(heads, heads, constant.gt(0.0), true)
                .sum(),
            10 => heads.rotary(0, 1e4).sum(),
            _ => x.dropout(-0.5, &mut Rng::new(0)).sum(),
        })
    }
    let expected = [
        (
            SizeMismatch,
            "[2, 3] has 3 channels, but the bias has sizes [1]",
        ),
        (InvalidArgument, "`eps` must not be negative, but is -1"),
        (
            InvalidArgument,
            "3 channels do not fall into 2 equal groups",
        ),
        (InvalidArgument, "`delta` must be positive, but is 0"),
        (
            SizeMismatch,
            "[2, 3] do not match class weights of sizes [1]",
        ),
        (GradientDropped, "class weights are constants"),
        (InvalidArgument, "between 0 and 1, but is 1.5"),
        (SizeMismatch, "labels of sizes [2] have a mask of sizes [1]"),
        (
            SizeMismatch,
            "[1, 1, 2, 3] cannot attend to keys [1, 1, 3, 2]",
        ),
        (
            SizeMismatch,
            "[1] does not fit scores of sizes [1, 1, 2, 2]",
        ),
        (SizeMismatch, "[1, 1, 2, 3] is odd"),
        (InvalidArgument, "between 0 and 1, but is -0.5"),
    ];
    let (x, weight) = (matrix(&[1.0; 6], 2, Cpu), vector(&[1.0], Cpu));
    for (which, (kind, words)) in expected.into_iter().enumerate() {
        assert_fails(mistake::value_and_grad(&x, &weight, which), kind, words);
    }
    assert_fails(
        Dropout::new(f64::NAN, &mut Rng::new(0)),
        InvalidArgument,
        "is NaN",
    );
    assert_fails(
        GroupNorm::<4, f32, _>::new(0, Cpu),
        InvalidArgument,
        "into 0 equal",
    );
    let labels = PartialLabels::from_options(&[None, Some(-100)], (Dyn(2),), Const::<4>, Cpu);
    assert_fails(
        labels,
        IndexOutOfRange,
        "at [1] is -100, outside the range 0..4",
    );
    Ok(())
}

#[test]
fn anomaly_mode_watches_both_passes() {
    #[differentiable(wrt(x))]
    fn normed(x: &Vector<f32, Cpu>) -> Vector<f32, Cpu> {
        x.rms_norm(None, 0.0)
    }
    detect_anomalies(true);
    let [zeros, tiny, huge] = [[0.0; 2], [1e-10; 2], [1e30, -1e30]].map(|it| vector(&it, Cpu));
    assert_fails(
        normed::vjp(&zeros, &huge),
        Anomaly,
        "`rms_norm` failed in the forward pass",
    );
    assert_fails(
        normed::vjp(&tiny, &huge),
        Anomaly,
        "`rms_norm` failed in the backward pass",
    );
}

on_each_device!(
    a_fully_masked_row_gives_zeros,
    rms_norm_is_the_same_contiguous_and_strided,
    a_large_mean_does_not_swamp_the_variance,
    ignored_labels_score_nothing_whatever_their_logits,
    pointwise_losses_at_their_edges,
    a_late_position_loses_no_digits,
    half_sums_neither_stall_nor_overflow,
);
