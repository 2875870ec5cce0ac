//! The code in the tables of docs/pytorch.md, for rustc to check. `code.rs` compares the two.

use tapeless::data::Batches;
use tapeless::prelude::*;
use tapeless::{detect_anomalies, weights};

type Of<S, E = f32> = Tensor<S, E, Cpu>;
type Rows<E = f32> = Of<shape![8, 6], E>;
type Indices<const BOUND: usize> = Of<shape![8], Index<Const<BOUND>>>;
type Model = Linear<6, 4, f32, Cpu>;

#[differentiable(wrt(model))]
fn loss(model: &Model, x: &Rows) -> Of<shape![]> {
    model.forward(x).sum()
}

#[allow(dead_code, unused_variables)]
#[rustfmt::skip]
fn forms(
    (device, n, path, world): (Cpu, usize, &str, &World),
    (mut rng, mut model): (Rng, Model),
    (x, y, mask, bias): (&Rows, &Rows, &Rows<bool>, &Of<shape![6]>),
    (ids, labels): (&Indices<8>, &Indices<6>),
    [images, q, k, v]: [&Of<shape![Dyn, 1, 28, 28]>; 4],
) -> tapeless::Result<()> {
    // Tensors
    _ = Tensor::new([[1.0_f32, 2.0]], device)?;
    _ = Tensor::<_, f32, _>::zeros((Dyn(n), Const::<3>), device)?;
    _ = Tensor::<_, f32, _>::normal((Dyn(n),), &mut rng, device)?;
    _ = Tensor::from_indices(&[7, 0], (Dyn(2),), Const::<10>, device)?;
    _ = x.zeros_like();
    _ = x.normal_like(&mut rng);
    _ = Rng::new(0);
    _ = rng.below(n);
    _ = x.sizes();
    _ = x.dim::<0>();
    _ = x.element_count();
    _ = x.to_device(Cuda::open(0)?)?;
    _ = x.cast::<f16>();
    _ = x.sum().item()?;
    _ = x.to_vec()?;

    // Ops
    _ = x.gt(0.0);
    _ = x.square();
    _ = x.pow(3.0);
    _ = mask.select(x, y);
    _ = x.matmul(y.t());
    _ = x.recip();
    _ = x.gelu_tanh();
    _ = x.sum_axis::<1>();
    _ = x.mean_keep::<1>();
    _ = x.max_axis::<1>();
    _ = x.argmax::<1>();
    _ = x.var(1);
    _ = x.softmax::<-1>();
    _ = x.transpose::<0, 1>();
    _ = x.reshape_as::<shape![Dyn, 4]>();
    _ = x.reshape((Dyn(n), Const::<4>));
    _ = images.flatten::<1, Const<784>>();
    _ = x.unsqueeze::<1>();
    _ = bias.broadcast_to(x.shape());
    _ = x.narrow::<0, _>(n, One).squeeze::<0>();
    _ = x.narrow::<0, _>(2, Const::<3>);
    _ = x.index_select::<0, _>(ids);
    _ = x.masked_select(mask);
    _ = x.split::<1, _>(Const::<3>);
    _ = x.concat::<1, Const<12>, _>(y);
    _ = [x.clone(), y.clone()].stack::<0, Const<2>>();
    _ = images.max_pool2d(Tiles::<2>);
    _ = images.adaptive_avg_pool2d((Const::<1>, Const::<1>));
    _ = images.upsample_nearest2d((Const::<56>, Const::<56>));
    _ = q.causal_attention(k, v);
    _ = q.causal_attention(k.repeat_heads(q), v.repeat_heads(q));
    _ = x.mse(y);
    _ = x.mse_each(y);
    _ = x.bce_with_logits(y);
    _ = x.cross_entropy(labels);
    _ = x.cross_entropy(labels.ignoring(labels.eq(0)));

    // Layers
    _ = Linear::<6, 4, f32, _>::new(&mut rng, device)?;
    _ = Linear::<6, 4, f32, _>::new(&mut rng, device)?.without_bias();
    _ = LinearOf::<_, _, f32, _>::with_dims(Const::<6>, Dyn(n), &mut rng, device)?;
    _ = Conv2d::<1, 8, Same<3>, f32, _>::new(&mut rng, device)?;
    _ = ConvTranspose2d::<8, 1, Tiles<2>, f32, _>::new(&mut rng, device)?;
    _ = Embedding::<256, 8, f32, _>::new(&mut rng, device)?;
    _ = LayerNorm::<8, f32, _>::new(device)?;
    _ = RmsNorm::<8, f32, _>::new(device)?;
    _ = BatchNorm::<8, f32, _>::new(device)?;
    _ = GroupNorm::<8, f32, _>::new(2, device)?;
    _ = Lstm::<6, 8, f32, _>::new(&mut rng, device)?;
    _ = Gru::<6, 8, f32, _>::new(&mut rng, device)?;
    _ = PRelu::<8, f32, _>::new(device)?;
    _ = Dropout::new(0.1, &mut rng)?;
    _ = Param::new(x.clone());
    _ = Buffer::new(x.clone());

    // Training
    _ = model.forward(x);
    let (value, mut gradients) = loss::value_and_grad(&model, x)?;
    _ = gradients.get(&model.weight)?;
    _ = no_grad!(x.max());
    _ = x.detach();
    model.freeze();
    model.eval();
    let mut optimizer = AdamW::new(1e-3);
    _ = AdamW::new(1e-3).schedule(Schedule::cosine(100));
    _ = gradients.clip_norm(1.0)?;
    optimizer.step(&mut model, &gradients)?;
    _ = model.to_dtype::<bf16>()?;
    _ = LossScale::new();
    _ = Batches::new(n, 32)?.shuffled(0);
    weights::save(&model, path)?;
    weights::load(&mut model, path)?;
    Checkpoint::new().model("model", &mut model).save(path)?;
    world.average(&model, &mut gradients, n)?;
    detect_anomalies(true);
    Ok(())
}
