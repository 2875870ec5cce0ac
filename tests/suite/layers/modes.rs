//! `train` and `eval`, and the two layers that have state.

use tapeless::ErrorKind::InvalidArgument;
use tapeless::prelude::*;
use tapeless::{Mode, Profile, Result};

use super::assert_fails;
use super::cases::patterned;
use crate::support::{Outcome, Precision, Scalar, assert_values, on_each_device, values};

type Rows<D> = Tensor<shape![Dyn, 2], f32, D>;

#[differentiable(wrt(x))]
fn dropped<D: Device>(layer: &Dropout, x: &Rows<D>) -> Rows<D> {
    layer.forward(x)
}

fn dropout_follows_its_mode<D: Device>(device: D) -> Outcome {
    let mut layer = Dropout::new(0.5, &mut Rng::new(0))?;
    let (x, upstream) = (
        Rows::ones((Dyn(50), Const), device)?,
        patterned(0, (Const, Dyn(50)), device)?.t(),
    );
    let (first, gradient) = dropped::vjp(&layer, &x, &upstream)?;
    let count = |wanted| {
        values(&first)
            .into_iter()
            .filter(|&value| value == wanted)
            .count()
    };
    assert!(count(0.0) + count(2.0) == 100 && (35..65).contains(&count(0.0)));
    assert_eq!(values(&gradient), values(&(&first * &upstream)));
    assert_ne!(values(&layer.forward(&x)), values(&first));

    layer.eval();
    let stream = layer.rng();
    let (same, gradient) = dropped::vjp(&layer, &x, &upstream)?;
    assert_eq!(
        (values(&same), values(&gradient)),
        (values(&x), values(&upstream))
    );
    assert_eq!(layer.rng(), stream);

    layer.train();
    let mut resumed = Dropout::new(0.5, &mut Rng::new(1))?;
    resumed.set_rng(stream);
    assert_eq!(values(&resumed.forward(&x)), values(&layer.forward(&x)));
    Ok(())
}

fn kept<E: Precision, D: Device>(count: usize, p: f64, device: D) -> Result<Vec<f64>> {
    let ones = Tensor::<_, E, D>::ones((Dyn(count),), device)?;
    Ok(values(
        &ones.dropout(p, &mut Rng::from_state([3, u64::MAX - 2])),
    ))
}

// The name puts it in the census of kernels.
fn in_f32_and_any_other_dtype_the_mask_is_the_cpus<D: Device>(device: D) -> Outcome {
    const LONG: usize = 70_003;
    let mask = kept::<f32, _>(LONG, 0.75, Cpu)?;
    assert!((mask.iter().sum::<f64>() / LONG as f64 - 1.0).abs() < 0.02);
    assert!(kept::<f32, _>(LONG, 0.75, device)? == mask);
    assert_eq!(kept::<f64, _>(37, 0.75, device)?, mask[..37]);
    assert_eq!(kept::<bf16, _>(37, 0.75, device)?, mask[..37]);
    assert_eq!(kept::<f32, _>(9, 0.0, device)?, [1.0; 9]);
    assert_eq!(kept::<f32, _>(9, 1.0, device)?, [0.0; 9]);
    assert!(kept::<f32, _>(0, 0.5, device)?.is_empty());
    Ok(())
}

#[test]
fn dropout_saves_no_mask() -> Outcome {
    let (layer, x) = (
        Dropout::new(0.5, &mut Rng::new(0))?,
        Rows::ones((Dyn(8), Const), Cpu)?,
    );
    let (outcome, profile) = Profile::record(|| dropped::vjp(&layer, &x, &x));
    let _ = outcome?;
    let rows = profile.rows().iter().filter(|row| row.ops == ["dropout"]);
    assert_eq!(
        rows.map(|row| (row.kernels, row.saved_bytes))
            .collect::<Vec<_>>(),
        [(1, 0); 2]
    );
    Ok(())
}

#[derive(Module)]
struct Block<D: Device> {
    norm: BatchNorm<2, f32, D>,
    dropout: Dropout,
}

impl<D: Device> Block<D> {
    fn new(device: D) -> Result<Self> {
        let (norm, dropout) = (
            BatchNorm::new(device)?,
            Dropout::new(0.5, &mut Rng::new(0))?,
        );
        Ok(Self { norm, dropout })
    }

    fn state(&self) -> ([Vec<f64>; 2], Rng) {
        let running = [&self.norm.running_mean, &self.norm.running_var];
        (
            running.map(|buffer| values(&buffer.get())),
            self.dropout.rng(),
        )
    }
}

#[differentiable]
impl<D: Device> Block<D> {
    fn forward(&self, x: &Rows<D>) -> Rows<D> {
        self.dropout.forward(self.norm.forward(x))
    }

    #[differentiable(recompute)]
    fn recomputed(&self, x: &Rows<D>) -> Rows<D> {
        self.forward(x)
    }
}

#[differentiable(wrt(block, x))]
fn twice<D: Device>(block: &Block<D>, x: &Rows<D>, again: bool) -> Scalar<f32, D> {
    let mut h = x;
    for _ in 0..2 {
        h += if again {
            block.recomputed(h)
        } else {
            block.forward(h)
        };
    }
    h.square().sum()
}

fn recomputing_replays_the_mask_and_updates_statistics_once<D: Device>(device: D) -> Outcome {
    let x = patterned(0, (Dyn(16), Const), device)?;
    let outcome = |again| -> Result<_> {
        let block = Block::new(device)?;
        let (loss, (of_block, of_x)) = twice::value_and_grad(&block, &x, again)?;
        let weight = block.norm.weight.as_ref().expect("it is affine");
        let of_weight = of_block.get(weight)?.expect("it is used");
        Ok((
            block.state(),
            values(&loss),
            values(&of_weight),
            values(&of_x),
        ))
    };
    let (recomputed, plain) = (outcome(true)?, Block::new(device)?);
    assert_eq!(recomputed, outcome(false)?);
    assert_ne!(recomputed.0, plain.state());
    let _ = twice(&plain, &x, false);
    assert_eq!(recomputed.0, plain.state());
    Ok(())
}

fn a_batch_of_one_is_refused_until_eval<D: Device>(device: D) -> Outcome {
    let (mut block, x) = (
        Block::new(device)?,
        Tensor::new([[5.0, 7.0]], device)?.retype(),
    );
    let before = block.state();
    let words = "more than one value in each channel, but the input has sizes [1, 2]";
    let refused = twice::value_and_grad(&block, &x, false);
    assert!(
        refused
            .as_ref()
            .is_err_and(|error| error.location().file() == file!())
    );
    assert_fails(refused, InvalidArgument, words);
    let _ = block.norm.forward(&Rows::ones((Dyn(0), Const), device)?);
    block.eval();
    assert_values(&block.forward(&x), &[4.999975, 6.999965]);

    // With nothing else to differentiate, the input is not kept.
    block.freeze();
    let (_, (_, of_x)) = twice::value_and_grad(&block, &x, false)?;
    let gain = (1.0 + (1.0f64 + 1e-5).sqrt().recip()).powi(4);
    assert_values(&of_x, &[10.0 * gain, 14.0 * gain]);
    assert_eq!(block.state(), before);
    Ok(())
}

#[test]
fn modes_reach_every_submodule_and_survive_a_move() -> Outcome {
    #[derive(Module)]
    enum Part<D: Device> {
        Own { mode: Mode },
        Nested(Option<Box<(u8, [Block<D>; 1])>>),
    }

    let nested = Part::Nested(Some(Box::new((0, [Block::new(Cpu)?]))));
    let mut parts = vec![Part::Own { mode: Mode::Train }, nested];
    let in_eval = |text: String| text.matches("Eval").count();
    parts[1].eval();
    assert_eq!(in_eval(format!("{parts:?}")), 2);
    parts.eval();
    assert_eq!(in_eval(format!("{:?}", parts.to_device(Cpu)?)), 3);
    parts.train();
    assert_eq!(in_eval(format!("{parts:?}")), 0);

    let mut layer: Box<dyn Layer<Rows<Cpu>, Output = Rows<Cpu>>> =
        Box::new(Block::new(Cpu)?.dropout);
    layer.eval();
    assert_eq!(
        layer.forward(&Rows::ones((Dyn(8), Const), Cpu)?).to_vec()?,
        [1.0; 16]
    );
    Ok(())
}

on_each_device!(
    dropout_follows_its_mode,
    in_f32_and_any_other_dtype_the_mask_is_the_cpus,
    recomputing_replays_the_mask_and_updates_statistics_once,
    a_batch_of_one_is_refused_until_eval,
);
