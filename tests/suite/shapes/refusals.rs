//! Run-time sizes that do not fit are errors, with the values and the caller's line.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tapeless::prelude::*;

use crate::support::Outcome;

type Matrix = Tensor<shape![Dyn, Dyn], f32, Cpu>;

#[track_caller]
fn assert_refused<T>(call: impl FnOnce() -> T, message: &str) {
    let panic = catch_unwind(AssertUnwindSafe(|| drop(call()))).expect_err("this must fail");
    let text: String = *panic.downcast().expect("the panic has a message");
    assert!(text.contains(file!()) && text.contains(message), "{text}");
}

fn zeros(rows: usize, columns: usize) -> Matrix {
    Tensor::zeros((Dyn(rows), Dyn(columns)), Cpu).unwrap()
}

#[test]
fn views_stay_inside_their_tensor() {
    let x = zeros(2, 6);
    assert_refused(
        || x.narrow::<1, _>(4, Dyn(3)),
        "3 positions from 4 on, along axis 1 of sizes [2, 6]",
    );
    assert_refused(|| x.narrow::<1, _>(usize::MAX, Dyn(2)), "cannot take 2");
    assert_refused(|| x.split::<1, _>(Const::<4>), "[2, 6] into pieces of 4");
    assert_refused(|| x.split::<1, _>(Dyn(0)), "pieces of 0");
    assert_refused(
        || x.squeeze::<0>(),
        "axis 0 of sizes [2, 6] is not of size 1",
    );
    assert_refused(
        || x.flatten::<0, Const<11>>(),
        "[12] do not fit the shape [11]",
    );
    assert_refused(
        || x.split_heads(Dyn(4)),
        "6 features equally between 4 heads",
    );
    assert_refused(|| x.split_heads(Dyn(0)), "between 0 heads");
    assert_refused(|| zeros(1, 6).broadcast_to(x.shape()), "[1, 6] to [2, 6]");
    assert_refused(
        || x.broadcast_to((Dyn(usize::MAX), Dyn(2), Dyn(6))),
        "too large",
    );
    assert!(Per::new(Const::<6>, Dyn(4)).is_err());
}

#[test]
fn merged_heads_must_make_their_type() {
    let heads = zeros(2, 6).split_heads(Dyn(2));
    let heads = heads.retype::<shape![Dyn, Dyn, Per<Const<8>, Dyn>]>();
    assert_refused(
        || heads.merge_heads(),
        "[2, 6] do not fit the shape [Dyn, 8]",
    );
}

#[test]
fn joined_tensors_must_line_up() -> Outcome {
    let (x, y) = (zeros(2, 6), zeros(3, 6));
    assert_refused(
        || x.concat::<1, Dyn, _>(&y),
        "[2, 6] and tensor 1 has [3, 6]",
    );
    assert_refused(
        || x.concat::<0, Const<4>, _>(&y),
        "comes to 5, but its type says 4",
    );
    assert_refused(|| [&x, &x, &y].stack::<0, Dyn>(), "tensor 2 has [3, 6]");
    assert_refused(|| Vec::<Matrix>::new().stack::<0, Dyn>(), "no tensors");
    assert_refused(|| x.pad::<0, Dyn>(usize::MAX, 5, 0.0), "too large");
    let labels = |bound| Tensor::from_indices(&[1], (Dyn(1),), Dyn(bound), Cpu);
    let (few, many) = (labels(2)?, labels(9)?);
    assert_refused(
        || few.concat::<0, Dyn, _>(&many),
        "size 9 were used on one of size 2",
    );
    Ok(())
}

#[test]
fn a_recurrent_layer_blames_its_caller() -> Outcome {
    let layer = Gru::<3, 5, f32, _>::new(&mut Rng::new(0), Cpu)?;
    let x = Tensor::zeros((Dyn(4), Dyn(2), Const), Cpu)?;
    let h = Tensor::zeros((Dyn(7), Const), Cpu)?;
    assert_refused(|| layer.forward_from(&x, &h), "[2, 15]");
    Ok(())
}
