//! `to_device` and `to_dtype`.

use std::marker::PhantomData;

use tapeless::bounds::ToDevice;
use tapeless::prelude::*;
use tapeless::{ErrorKind, Result};

use super::names;
use crate::support::{Outcome, assert_close, assert_values, on_each_device, values};

dim!(Hidden);

#[derive(Module)]
pub struct Model<H: Dim, E: Float, D: Device> {
    first: LinearOf<Const<2>, H, E, D>,
    heads: Vec<(String, H, Head<E, D>)>,
    running_mean: Buffer<shape![2], E, D>,
    mask: Buffer<shape![2], bool, D>,
    order: Buffer<shape![2], Index<H>, D>,
    always_single: Param<shape![], f32, D>,
    always_on_host: Param<shape![], E, Cpu>,
    split: (Param<shape![], E, D>, Param<shape![], f32, Cpu>),
    device: D,
    width: H,
    rate: f64,
    #[module(skip)]
    last_input: Option<Tensor<shape![2], E, D>>,
}

/// Private, though a public module holds it.
#[derive(Module)]
enum Head<E: Float, D: Device> {
    Scales([Param<shape![], E, D>; 2]),
    Deeper(Box<Self>, PhantomData<D>),
}

/// More digits than a `bf16` has, and what that rounds it to.
const FINE: f32 = 1.0 + 1.0 / 1024.0;
const ROUNDED: f64 = 1.0;

fn model<D: Device>(device: D) -> Result<Model<Hidden, f32, D>> {
    let scalar = |value: f32| Tensor::new(value, device).map(Param::new);
    let on_host = || Tensor::new(FINE, Cpu).map(Param::new);
    let (width, scales) = (Hidden(3), Head::Scales([scalar(2.0)?, scalar(FINE)?]));
    let head = Head::Deeper(Box::new(scales), PhantomData);
    let mut model = Model {
        first: LinearOf::with_dims(Const, width, &mut Rng::new(0), device)?,
        heads: vec![("main".to_owned(), width, head)],
        running_mean: Buffer::new(Tensor::new([FINE, -2.0], device)?),
        mask: Buffer::new(Tensor::new([true, false], device)?),
        order: Buffer::new(Tensor::from_indices(&[2, 0], (Const,), width, device)?),
        always_single: scalar(FINE)?,
        always_on_host: on_host()?,
        split: (scalar(FINE)?, on_host()?),
        device,
        width,
        rate: 0.1,
        last_input: Some(Tensor::new([4.0, 5.0], device)?),
    };
    model.first.bias.freeze();
    Ok(model)
}

fn scales<E: Float, D: Device>(head: &Head<E, D>) -> Vec<f64> {
    match head {
        Head::Scales(scales) => scales.iter().flat_map(|scale| values(scale)).collect(),
        Head::Deeper(inner, _) => scales(inner),
    }
}

/// What no move changes.
fn assert_kept<E: Float, D: Device>(moved: &Model<Hidden, E, D>) -> Outcome {
    assert_eq!(names(moved), names(&model(Cpu)?));
    assert!(moved.first.bias.as_ref().unwrap().is_frozen() && !moved.first.weight.is_frozen());
    assert_eq!((moved.width, moved.rate), (Hidden(3), 0.1));
    assert_eq!((&*moved.heads[0].0, moved.heads[0].1), ("main", Hidden(3)));
    assert_eq!(moved.mask.get().to_vec()?, [true, false]);
    assert_eq!(moved.order.get().to_vec()?, [2, 0]);
    assert_eq!(moved.order.get().bound(), Hidden(3));
    assert_eq!(
        (moved.always_single.item()?, moved.split.1.item()?),
        (FINE, FINE)
    );
    assert_values(moved.last_input.as_ref().unwrap(), &[4.0, 5.0]);
    Ok(())
}

fn a_module_moves_to_a_device_and_back<D: Device>(device: D) -> Outcome {
    let original = model(Cpu)?;
    let moved = original.to_device(device)?;
    assert_kept(&moved)?;
    assert_eq!((moved.device, moved.split.0.device()), (device, device));
    assert_eq!(scales(&moved.heads[0].2), [2.0, FINE.into()]);
    assert_eq!(moved.running_mean.get().to_vec()?, [FINE, -2.0]);

    // These only run if the memory is where the types say.
    let on_host = &moved.always_on_host + &moved.split.1 + Tensor::new(1.0_f32, Cpu)?;
    assert_eq!(on_host.item()?, 2.0 * FINE + 1.0);
    let found = moved.first.forward(&Tensor::new([1.0, -2.0], device)?);
    let expected = original.first.forward(&Tensor::new([1.0, -2.0], Cpu)?);
    assert_close(&values(&found), &values(&expected), 1e-6, "the output");

    let back = moved.to_device(Cpu)?;
    assert_kept(&back)?;
    assert_eq!(back.first.weight.to_vec()?, original.first.weight.to_vec()?);
    Ok(())
}

fn a_module_converts_to_another_dtype<D: Device>(device: D) -> Outcome {
    let half = model(device)?.to_dtype::<bf16>()?;
    assert_kept(&half)?;
    assert_eq!(scales(&half.heads[0].2), [2.0, ROUNDED]);
    assert_eq!(values(&half.running_mean.get()), [ROUNDED, -2.0]);
    assert_eq!(half.always_on_host.item()?, bf16::from_f64(ROUNDED));
    assert_eq!(
        (half.device, values(&half.split.0)),
        (device, vec![ROUNDED])
    );
    Ok(())
}

#[derive(Module)]
struct Residual<M: Module> {
    inner: M,
}

#[derive(Module)]
struct Scaled<M: Module, E: Float> {
    blocks: Vec<Residual<M>>,
    scale: E,
}

fn moved_to<M: Module + ToDevice<D>, D: Device>(module: &M, device: D) -> Result<M::Output> {
    module.to_device(device)
}

fn submodules_and_containers_move<D: Device>(device: D) -> Outcome {
    let weight = Param::new(Tensor::new([1.0_f32, 2.0], Cpu)?);
    let mask = Buffer::new(Tensor::new([true], Cpu)?);
    let mean = Buffer::new(Tensor::new([0.5_f32], Cpu)?);
    let inner = (Some(weight), [Box::new(mask)], vec![mean]);
    let model = Scaled {
        blocks: vec![Residual { inner }],
        scale: 0.25_f32,
    };
    let moved = moved_to(&model.to_dtype::<f64>()?, device)?;
    let (weight, [mask], means) = &moved.blocks[0].inner;
    let sum = weight.as_ref().unwrap() + Tensor::new([10.0_f64, 20.0], device)?;
    assert_eq!(sum.to_vec()?, [11.0, 22.0]);
    assert_eq!(mask.get().select(means[0].get(), 0.0).to_vec()?, [0.5_f64]);
    assert_eq!(moved.scale, 0.25_f64);
    Ok(())
}

#[differentiable(wrt(layer))]
fn total<E: Float, D: Device>(layer: &Linear<2, 2, E, D>) -> Tensor<shape![], E, D> {
    layer.weight.sum()
}

fn a_moved_module_trains_apart_from_the_original<D: Device>(device: D) -> Outcome {
    let mut original = Linear::<2, 2, f32, D>::new(&mut Rng::new(0), device)?;
    let (mut moved, before) = (original.to_device(device)?, values(&original.weight));
    let (_, gradients) = total::value_and_grad(&moved)?;
    Sgd::new(1.0).step(&mut moved, &gradients)?;
    let stepped: Vec<_> = before.iter().map(|weight| weight - 1.0).collect();
    assert_values(&moved.weight, &stepped);
    assert_eq!(values(&original.weight), before);
    let error = Sgd::new(1.0).step(&mut original, &gradients).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ForeignGradients);
    Ok(())
}

type Features<E, D> = Tensor<shape![2], E, D>;

/// A submodule's bound names the device and dtype, so all three change together.
#[derive(Module)]
struct Gated<L: Layer<Features<E, D>, Output = Features<E, D>>, E: Float, D: Device> {
    layer: L,
    gate: Param<shape![2], E, D>,
}

fn a_layer_moves_with_the_types_in_its_bound<D: Device>(device: D) -> Outcome {
    let model = Gated {
        layer: Linear::<2, 2, f32, Cpu>::new(&mut Rng::new(0), Cpu)?,
        gate: Param::new(Tensor::new([2.0, 3.0], Cpu)?),
    };
    let moved = model.to_device(device)?.to_dtype::<f64>()?;
    let expected = values(&model.layer.forward(&model.gate));
    assert_values(&moved.layer.forward(&moved.gate), &expected);
    Ok(())
}

fn count_in_half<D: Device>(layer: &Linear<2, 2, f32, D>) -> Result<usize> {
    Ok(layer.to_dtype::<f16>()?.parameter_count())
}

#[differentiable(wrt(layer))]
fn converts_inside<D: Device>(layer: &Linear<2, 2, f32, D>) -> Result<Tensor<shape![], f32, D>> {
    Ok(layer.weight.sum() / count_in_half(layer)?)
}

fn a_move_cannot_drop_a_gradient_silently<D: Device>(device: D) -> Outcome {
    let layer = Linear::new(&mut Rng::new(0), device)?;
    let error = converts_inside::value_and_grad(&layer).unwrap_err();
    assert_eq!(
        (error.kind(), error.op()),
        (ErrorKind::GradientDropped, "to_dtype")
    );
    Ok(())
}

on_each_device!(
    a_layer_moves_with_the_types_in_its_bound,
    a_move_cannot_drop_a_gradient_silently,
    a_module_moves_to_a_device_and_back,
    a_module_converts_to_another_dtype,
    submodules_and_containers_move,
    a_moved_module_trains_apart_from_the_original,
);
