//! Seeded chains of views. Each must hold the elements that its steps pick, and every kind of op
//! must treat it as it treats a fresh copy. The stand-in checks each access against its allocation.

use tapeless::Result;
use tapeless::prelude::*;

use crate::support::{Outcome, assert_close, on_each_device, values};
use crate::trials::{Dice, seeds};

on_each_device!(any_view_acts_as_its_copy);

type Block<D> = Tensor<shape![Dyn, Dyn, Dyn], f32, D>;

/// The elements of a block, as a function of their position.
type Model = Box<dyn Fn([usize; 3]) -> f32>;

fn copy_of<D: Device>(model: &Model, shape: (Dyn, Dyn, Dyn), device: D) -> Result<Block<D>> {
    let (Dyn(a), Dyn(b), Dyn(c)) = shape;
    let element = |at| model([at / (b * c), at / c % b, at % c]);
    Tensor::from_slice(
        &(0..a * b * c).map(element).collect::<Vec<_>>(),
        shape,
        device,
    )
}

fn step<D: Device>(x: Block<D>, model: Model, dice: &mut Dice) -> (Block<D>, Model) {
    let (Dyn(size), rows, columns) = x.shape();
    match dice.below(6) {
        0 => (x.t(), Box::new(move |[i, j, k]| model([i, k, j]))),
        1 | 2 => (
            x.permute::<2, 0, 1>(),
            Box::new(move |[i, j, k]| model([j, k, i])),
        ),
        3 if size > 0 => {
            let at = dice.below(size);
            let repeated = x.unbind::<0>()[at].broadcast_to((Dyn(3), rows, columns));
            (repeated, Box::new(move |[_, j, k]| model([at, j, k])))
        }
        _ => {
            let start = dice.below(size / 2 + 2).min(size);
            let length = size - start - dice.below((size - start) / 2 + 1);
            let part = x.narrow::<0, _>(start, Dyn(length));
            (part, Box::new(move |[i, j, k]| model([i + start, j, k])))
        }
    }
}

fn results<D: Device>(x: &Block<D>) -> [(&'static str, Vec<f64>); 13] {
    [
        ("elements", values(x)),
        ("transfer", values(&x.to_device(Cpu).unwrap())),
        ("elementwise", values(&(x * x))),
        ("cast", values(&x.cast::<f16>())),
        ("sum", values(&x.sum_axis::<1>())),
        ("softmax", values(&x.softmax::<2>())),
        ("logsumexp", values(&x.logsumexp_axis::<0>())),
        ("var", values(&x.var_axis::<1>(0))),
        ("norm", values(&x.norm())),
        ("matmul", values(&x.matmul(x.t()))),
        ("concat", values(&x.concat::<1, Dyn, _>(x.flip::<1>()))),
        ("triu", values(&x.triu(1))),
        ("cumsum", values(&x.cumsum::<2>())),
    ]
}

fn any_view_acts_as_its_copy<D: Device>(device: D) -> Outcome {
    for seed in seeds(40) {
        let dice = &mut Dice::new(seed);
        let mut model: Model = Box::new(|[i, j, k]| ((i * 31 + j * 7 + k * 3) % 64) as f32 / 16.0);
        let [a, b, c] = [(); 3].map(|()| Dyn([1, 3, 4, 8, 17][dice.below(5)]));
        let mut view = copy_of(&model, (a, b, c), device)?;
        for _ in 0..=dice.below(6) {
            (view, model) = step(view, model, dice);
        }
        let copy = copy_of(&model, view.shape(), device)?;
        for ((op, found), (_, expected)) in results(&view).into_iter().zip(results(&copy)) {
            assert_close(&found, &expected, 1e-6, &format!("{op} with seed {seed}"));
        }
    }
    Ok(())
}
