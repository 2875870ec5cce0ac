//! Sound files, which fit the model or do not.

use tapeless::{bf16, weights};

use super::*;
use crate::support::{Outcome, assert_close, assert_values, on_each_device, values};

on_each_device!(
    a_square_weight_has_pytorchs_layout,
    a_missing_weight_is_named_and_nothing_changes,
    a_saved_view_loads_in_its_own_order,
    pytorch_and_tapeless_exchange_a_network,
    floats_are_converted,
    indices_and_booleans_are_checked,
);

fn a_square_weight_has_pytorchs_layout<D: Device>(device: D) -> Outcome {
    let mut layer = square(device);
    weights::load(&mut layer, Folder::new().holding(&square_tensors()))?;
    assert_values(
        &layer.forward(&Tensor::new([1.0, 0.0], device)?),
        &[1.0, 3.0],
    );
    Ok(())
}

fn a_missing_weight_is_named_and_nothing_changes<D: Device>(device: D) -> Outcome {
    let mut layer = square(device);
    let outcome = weights::load(&mut layer, Folder::new().holding(&square_tensors()[1..]));
    assert_refused(outcome, ErrorKind::WeightMismatch, "missing: `bias` [2]");
    assert_eq!(all_values(&layer), all_values(&square(device)));
    Ok(())
}

fn a_saved_view_loads_in_its_own_order<D: Device>(device: D) -> Outcome {
    let folder = Folder::new();
    let path = folder.path("view");
    let matrix = Tensor::new([[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]], device)?;
    weights::save(&(Param::new(matrix.transpose::<0, 1>()),), &path)?;
    let expected = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0];
    assert_eq!(contents(&path), [floats("0", &[3, 2], &expected)]);

    let mut loaded = (Param::new(Tensor::new([[0.0f32; 2]; 3], device)?),);
    weights::load(&mut loaded, &path)?;
    assert_eq!(loaded.0.to_vec()?, expected);
    Ok(())
}

/// The files are those of `scripts/record_weights.py`, which also has PyTorch load ours.
fn pytorch_and_tapeless_exchange_a_network<D: Device>(device: D) -> Outcome {
    let (folder, rng) = (Folder::new(), &mut Rng::new(0));
    let mut network = (
        Conv1d::<2, 3, Window<2>, f32, D>::new(rng, device)?,
        BatchNorm::<3, f32, D>::new(device)?,
        Linear::<4, 4, f32, D>::new(rng, device)?,
    );
    let mut recorded = (
        Buffer::new(Tensor::new([[[0.0f32; 5]; 2]], device)?),
        Buffer::new(Tensor::new([[[0.0f32; 4]; 3]], device)?),
    );
    let theirs = folder.write("theirs", include_bytes!("from_pytorch.safetensors"));
    weights::load(&mut network, &theirs)?;
    weights::load(
        &mut recorded,
        folder.write("x", include_bytes!("input_and_output.safetensors")),
    )?;
    network.eval();
    let hidden = network.1.forward(&network.0.forward(&recorded.0.get()));
    let output = network.2.forward(&hidden.retype::<shape![1, 3, 4]>());
    assert_close(&values(&output), &values(&recorded.1.get()), 1e-6, "output");

    let (ours, mut expected) = (folder.path("ours"), contents(&theirs));
    weights::save(&network, &ours)?;
    let counter = expected
        .iter()
        .position(|it| it.0 == "1.num_batches_tracked");
    expected.remove(counter.expect("PyTorch saves it"));
    assert_eq!(contents(&ours), expected);
    assert_eq!(
        fs::read(ours).unwrap(),
        include_bytes!("from_tapeless.safetensors")
    );
    Ok(())
}

fn floats_are_converted<D: Device>(device: D) -> Outcome {
    let folder = Folder::new();
    let path = folder.holding(&[
        stored("bias", Dtype::F16, &[2], &[0.5, -3.0].map(f16::from_f32)),
        stored("weight", Dtype::F64, &[2, 2], &[0.1f64, 2.0, 257.0, 1e-3]),
    ]);
    let mut layer = square(device);
    weights::load(&mut layer, &path)?;
    assert_eq!(all_values(&layer), [0.5, -3.0, 0.1, 2.0, 257.0, 1e-3]);

    let mut half = Linear::<2, 2, bf16, D>::new(&mut Rng::new(0), device)?;
    weights::load(&mut half, &path)?;
    let rounded = [0.1, 2.0, 256.0, 1e-3].map(bf16::from_f32);
    weights::save(&half, &path)?;
    assert_eq!(
        contents(&path)[1],
        stored("weight", Dtype::BF16, &[2, 2], &rounded)
    );
    Ok(())
}

fn indices_and_booleans_are_checked<D: Device>(device: D) -> Outcome {
    let folder = Folder::new();
    let ids = Tensor::from_indices(&[0; 4], (Const::<2>, Const::<2>), Dyn(3), device)?;
    let mut model = (
        Buffer::new(ids),
        Buffer::new(Tensor::new([false; 2], device)?),
    );
    let mask = |bytes: [u8; 2]| stored("1", Dtype::BOOL, &[2], &bytes);
    let wide = |ids: [i64; 4]| stored("0", Dtype::I64, &[2, 2], &ids);
    let narrow = |ids: [i32; 4]| stored("0", Dtype::I32, &[2, 2], &ids);
    let unsigned = |ids: [u32; 4]| stored("0", Dtype::U32, &[2, 2], &ids);
    for (tensors, text) in [
        (
            [wide([1, 2, 3, 0]), mask([0, 1])],
            "has 3 at [1, 0], outside the range 0..3",
        ),
        (
            [wide([1, 1 << 32, 0, 0]), mask([0, 1])],
            "has 4294967296 at [0, 1]",
        ),
        ([narrow([1, 1, 1, -1]), mask([0, 1])], "has -1 at [1, 1]"),
        ([unsigned([3, 1, 1, 1]), mask([0, 1])], "has 3 at [0, 0]"),
        (
            [wide([1; 4]), mask([1, 2])],
            "has 2 at [1], outside the range 0..2",
        ),
    ] {
        let outcome = weights::load(&mut model, folder.holding(&tensors));
        assert_refused(outcome, ErrorKind::IndexOutOfRange, text);
        assert_eq!(model.0.get().to_vec()?, [0; 4]);
    }
    for ids in [
        wide([2, 1, 0, 2]),
        narrow([2, 1, 0, 2]),
        unsigned([2, 1, 0, 2]),
    ] {
        let path = folder.holding(&[ids, mask([0, 1])]);
        weights::load(&mut model, &path)?;
        assert_eq!(model.0.get().bound(), Dyn(3));
        weights::save(&model, &path)?;
        assert_eq!(contents(&path), [wide([2, 1, 0, 2]), mask([0, 1])]);
    }
    Ok(())
}

#[test]
fn every_fault_is_listed() -> Outcome {
    let wide = Linear::<3, 2, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
    let mut model = (square(Cpu), wide, Buffer::new(Tensor::new(0i32, Cpu)?));
    let folder = Folder::new();
    let path = folder.holding(&[
        floats("0.weight", &[4], &[0.0; 4]),
        stored("0.bias", Dtype::I64, &[2], &[0i64; 2]),
        floats("1.weight", &[3, 2], &[0.0; 6]),
        stored("2", Dtype::I16, &[], &[0i16]),
        stored("0.num_batches_tracked", Dtype::I64, &[], &[0i64]),
        floats("head", &[1, 1, 1, 1, 1, 1, 1], &[0.0]),
    ]);
    let expected = "model.safetensors does not fit the model:
  misshapen: `0.weight` is [4], not [2, 2]
  wrong dtype: `0.bias` is I64, which is not read as F32
  misshapen: `1.weight` is [3, 2], not [2, 3]; is it stored transposed?
  missing: `1.bias` [2]
  wrong dtype: `2` is I16, which is not read as I32
  extra: `0.num_batches_tracked` []
  extra: `head` [1, 1, 1, 1, 1, 1, 1]";
    assert_refused(
        weights::load(&mut model, &path),
        ErrorKind::WeightMismatch,
        expected,
    );
    assert_eq!(weights::sizes(&path)?[2], ("0.weight".to_owned(), vec![4]));
    Ok(())
}

#[derive(Module)]
enum Part {
    Nothing,
    Wrapped(Box<Param<shape![], f32, Cpu>>),
    Named {
        rng: Rng,
        mean: Option<Buffer<shape![Dyn], f32, Cpu>>,
    },
}

#[test]
fn names_reach_through_containers_and_leave_out_generators() -> Outcome {
    let parts = |value: f32, seed| -> Result<_> {
        let (rng, empty) = (Rng::new(seed), Tensor::zeros((Dyn(0),), Cpu)?);
        let mean = Some(Buffer::new(empty));
        let wrapped = Part::Wrapped(Box::new(Param::new(Tensor::new(value, Cpu)?)));
        Ok(vec![[Part::Nothing, Part::Named { rng, mean }, wrapped]])
    };
    let folder = Folder::new();
    let path = folder.path("parts");
    weights::save(&parts(7.0, 1)?, &path)?;
    assert_eq!(
        contents(&path),
        [floats("0.1.mean", &[0], &[]), floats("0.2", &[], &[7.0])]
    );

    let mut loaded = parts(0.0, 2)?;
    weights::load(&mut loaded, &path)?;
    let [_, Part::Named { rng, .. }, Part::Wrapped(value)] = &loaded[0] else {
        panic!("loading changed a variant");
    };
    assert_eq!((rng, value.item()?), (&Rng::new(2), 7.0));
    Ok(())
}

#[differentiable(wrt(model))]
fn total(model: &Linear<2, 2, bf16, Cpu>) -> Tensor<shape![], bf16, Cpu> {
    model.weight.sum()
}

#[test]
fn an_optimizer_carries_on_from_the_loaded_values() -> Outcome {
    let mut layer = Linear::new(&mut Rng::new(0), Cpu)?;
    let mut optimizer = Sgd::new(0.5);
    layer.bias.freeze();
    let (_, gradients) = total::value_and_grad(&layer)?;
    optimizer.step(&mut layer, &gradients)?;
    weights::load(&mut layer, Folder::new().holding(&square_tensors()))?;
    optimizer.step(&mut layer, &gradients)?;
    assert_values(&layer.weight, &[0.5, 1.5, 2.5, 3.5]);
    assert!(layer.bias.unwrap().is_frozen());
    Ok(())
}
