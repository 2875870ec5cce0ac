//! A U-Net finds a disc in noisy images of any size: `cargo run --release --example unet`.

mod common;

use clap::Parser;
use tapeless::Result;
use tapeless::prelude::*;

use crate::common::DeviceName;

dim!(Batch, Height, Width);

type Maps<const C: usize, H, W, D> = Tensor<shape![Batch, { C }, H, W], f32, D>;
type Images<D> = Maps<1, Height, Width, D>;
type Labels<D> = Tensor<shape![Batch, Height, Width], Index<Const<2>>, D>;

#[derive(Module)]
struct Block<const IN: usize, const OUT: usize, D: Device> {
    conv: Conv2d<IN, OUT, Same<3>, f32, D>,
    norm: BatchNorm<OUT, f32, D>,
}

#[differentiable]
impl<const IN: usize, const OUT: usize, D: Device> Block<IN, OUT, D> {
    fn new(rng: &mut Rng, device: D) -> Result<Self> {
        let (conv, norm) = (Conv2d::new(rng, device)?, BatchNorm::new(device)?);
        Ok(Self { conv, norm })
    }

    /// Each level has axes of its own, so this is generic over them.
    fn forward<H: Dim, W: Dim>(&self, x: &Maps<IN, H, W, D>) -> Maps<OUT, H, W, D> {
        self.norm.forward(self.conv.forward(x)).relu()
    }
}

#[derive(Module)]
struct UNet<D: Device> {
    down: (Block<1, 4, D>, Block<4, 8, D>),
    bottom: Block<8, 16, D>,
    enlarge: ConvTranspose2d<16, 8, Tiles<2>, f32, D>,
    up: (Block<16, 8, D>, Block<12, 4, D>),
    head: Conv2d<4, 2, Same<1>, f32, D>,
}

#[differentiable]
impl<D: Device> UNet<D> {
    /// The logits of each pixel, with the classes last, as `cross_entropy` takes them.
    fn forward(&self, x: &Images<D>) -> Tensor<shape![Batch, Height, Width, 2], f32, D> {
        let full = self.down.0.forward(x);
        let half = self.down.1.forward(full.max_pool2d(Tiles::<2>));
        let quarter = self.bottom.forward(half.max_pool2d(Tiles::<2>));

        // Either way of enlarging is told the axes of the skip connection. That gives the result
        // the skip's type, and its size too if that is odd. The wrong skip would not compile.
        let h = self
            .enlarge
            .forward(quarter, (half.dim::<2>(), half.dim::<3>()));
        let h = self.up.0.forward(half.concat::<1, Const<16>, _>(h));
        let h = h.upsample_bilinear2d((full.dim::<2>(), full.dim::<3>()), false);
        let h = self.up.1.forward(full.concat::<1, Const<12>, _>(h));
        self.head.forward(h).permute::<0, 2, 3, 1>()
    }
}

#[differentiable(wrt(net))]
fn loss<D: Device>(net: &UNet<D>, x: &Images<D>, labels: &Labels<D>) -> Tensor<shape![], f32, D> {
    net.forward(x).cross_entropy(labels)
}

/// Each disc covers a third of its image. The noise is so strong that no rule which looks at one
/// pixel is right for more than 74% of them.
fn discs<D: Device>(
    shape: (Batch, Height, Width),
    rng: &mut Rng,
    device: D,
) -> Result<(Images<D>, Labels<D>)> {
    let (Batch(count), Height(height), Width(width)) = shape;
    let radius = ((height * width) as f64 / 3.0 / std::f64::consts::PI).sqrt();
    let mut inside = Vec::new();
    for _ in 0..count {
        let mut centre = |size| radius + rng.next_f64() * (size as f64 - 2.0 * radius) - 0.5;
        let (y, x) = (centre(height), centre(width));
        let distance = |at| ((at / width) as f64 - y).hypot((at % width) as f64 - x);
        inside.extend((0..height * width).map(|at| u8::from(distance(at) < radius)));
    }
    let labels = Tensor::from_indices(&inside, shape, Const, device)?;
    let clean = labels
        .cast::<f32>()
        .reshape((shape.0, Const, shape.1, shape.2));
    Ok((&clean + clean.normal_like(rng), labels))
}

fn train<D: Device>(steps: u64, device: D) -> Result<()> {
    let rng = &mut Rng::new(0);
    let mut net = UNet {
        down: (Block::new(rng, device)?, Block::new(rng, device)?),
        bottom: Block::new(rng, device)?,
        enlarge: ConvTranspose2d::new(rng, device)?,
        up: (Block::new(rng, device)?, Block::new(rng, device)?),
        head: Conv2d::new(rng, device)?,
    };
    let mut optimizer = Adam::new(2e-2).schedule(Schedule::cosine(steps));
    for step in 1..=steps {
        let (height, width) = (Height(14 + rng.below(8)), Width(14 + rng.below(8)));
        let (x, labels) = discs((Batch(4), height, width), rng, device)?;
        let (value, gradients) = loss::value_and_grad(&net, &x, &labels)?;
        optimizer.step(&mut net, &gradients)?;
        if step == 1 || step % 50 == 0 || step == steps {
            println!("step {step:3}: loss {value} on {height:?} x {width:?}");
        }
    }

    net.eval();
    let (x, labels) = discs((Batch(4), Height(23), Width(27)), rng, device)?;
    let is_right = net.forward(&x).argmax::<-1>().eq(&labels);
    println!("test accuracy: {}", is_right.cast::<f32>().mean());
    Ok(())
}

/// Trains a U-Net to find a disc in noise, and tests it on images of a size that it has not seen.
#[derive(Parser)]
struct Options {
    /// Where to train.
    #[arg(long, value_enum, default_value_t = DeviceName::Cpu)]
    device: DeviceName,
    /// How many batches to train on.
    #[arg(long, default_value_t = 200)]
    steps: u64,
}

fn main() -> Result<()> {
    let options = Options::parse();
    match options.device {
        DeviceName::Cpu => train(options.steps, Cpu),
        DeviceName::Cuda => train(options.steps, Cuda::open(0)?),
    }
}
