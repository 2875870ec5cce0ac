//! ResNet-18 (He et al., 2015). Its fields have timm's names, so its files load as they are.

#![expect(missing_docs, reason = "the fields are the paper's layers")]

use tapeless::Result;
use tapeless::prelude::*;
use tapeless::shape::Slide;

dim!(pub Batch, pub Height, pub Width, pub Classes);
// The channels of each stage. As types of their own, they cannot be mixed up.
dim!(pub C1, pub C2, pub C3, pub C4);

type Maps<C, H, W, D> = Tensor<shape![Batch, C, H, W], f32, D>;
type Projection<In, Out, D> = Conv2dOf<In, Out, Strided<1, 2>, f32, D>;
pub type Images<D> = Maps<Const<3>, Height, Width, D>;
pub type Features<D> = Tensor<shape![Batch, C4], f32, D>;
pub type Labels<D> = Tensor<shape![Batch], Index<Classes>, D>;
pub type Head<D> = LinearOf<C4, Classes, f32, D>;

#[derive(Module)]
pub struct ResNet<D: Device> {
    pub conv1: Conv2dOf<Const<3>, C1, Strided<7, 2>, f32, D>,
    pub bn1: BatchNormOf<C1, f32, D>,
    pub layer1: (Block<C1, D>, Block<C1, D>),
    pub layer2: (Halving<C1, C2, D>, Block<C2, D>),
    pub layer3: (Halving<C2, C3, D>, Block<C3, D>),
    pub layer4: (Halving<C3, C4, D>, Block<C4, D>),
    pub fc: Head<D>,
}

#[differentiable]
impl<D: Device> ResNet<D> {
    /// The logits.
    pub fn forward(&self, x: &Images<D>) -> Tensor<shape![Batch, Classes], f32, D> {
        self.fc.forward(self.features(x))
    }

    /// What the head sees: the mean of each channel of the last stage.
    pub fn features(&self, x: &Images<D>) -> Features<D> {
        let h = self.bn1.forward(self.conv1.forward(x)).relu();
        let h = h.max_pool2d(Strided::<3, 2>);
        let h = self.layer1.1.forward(self.layer1.0.forward(h));
        let h = self.layer2.1.forward(self.layer2.0.forward(h));
        let h = self.layer3.1.forward(self.layer3.0.forward(h));
        let h = self.layer4.1.forward(self.layer4.0.forward(h));
        h.mean_axis::<3>().mean_axis::<2>()
    }
}

/// A residual block that keeps its input's shape.
#[derive(Module)]
pub struct Block<C: Dim, D: Device> {
    pub conv1: Conv2dOf<C, C, Same<3>, f32, D>,
    pub bn1: BatchNormOf<C, f32, D>,
    pub conv2: Conv2dOf<C, C, Same<3>, f32, D>,
    pub bn2: BatchNormOf<C, f32, D>,
}

#[differentiable]
impl<C: Dim, D: Device> Block<C, D> {
    pub fn forward<H: Dim, W: Dim>(&self, x: &Maps<C, H, W, D>) -> Maps<C, H, W, D> {
        let h = self.bn1.forward(self.conv1.forward(x)).relu();
        (self.bn2.forward(self.conv2.forward(h)) + x).relu()
    }
}

/// A residual block that halves the height and the width, and changes the channels.
#[derive(Module)]
pub struct Halving<In: Dim, Out: Dim, D: Device> {
    pub conv1: Conv2dOf<In, Out, Strided<3, 2>, f32, D>,
    pub bn1: BatchNormOf<Out, f32, D>,
    pub conv2: Conv2dOf<Out, Out, Same<3>, f32, D>,
    pub bn2: BatchNormOf<Out, f32, D>,
    pub downsample: (Projection<In, Out, D>, BatchNormOf<Out, f32, D>),
}

#[differentiable]
impl<In: Dim, Out: Dim, D: Device> Halving<In, Out, D> {
    pub fn forward<H: Dim, W: Dim>(
        &self,
        x: &Maps<In, H, W, D>,
    ) -> Maps<Out, Every<H, 2>, Every<W, 2>, D> {
        let h = self.bn1.forward(self.conv1.forward(x)).relu();
        let shortcut = self.downsample.1.forward(self.downsample.0.forward(x));
        (self.bn2.forward(self.conv2.forward(h)) + shortcut).relu()
    }
}

impl<D: Device> ResNet<D> {
    /// A model with random weights. Its first stage has `width` channels, which is 64 in the paper.
    pub fn new(width: usize, classes: Classes, rng: &mut Rng, device: D) -> Result<Self> {
        let (c1, c2, c3, c4) = (C1(width), C2(2 * width), C3(4 * width), C4(8 * width));
        Ok(Self {
            conv1: conv(Const, c1, rng, device)?,
            bn1: BatchNormOf::with_dims(c1, device)?,
            layer1: (Block::new(c1, rng, device)?, Block::new(c1, rng, device)?),
            layer2: (
                Halving::new(c1, c2, rng, device)?,
                Block::new(c2, rng, device)?,
            ),
            layer3: (
                Halving::new(c2, c3, rng, device)?,
                Block::new(c3, rng, device)?,
            ),
            layer4: (
                Halving::new(c3, c4, rng, device)?,
                Block::new(c4, rng, device)?,
            ),
            fc: LinearOf::with_dims(c4, classes, rng, device)?,
        })
    }
}

impl<C: Dim, D: Device> Block<C, D> {
    fn new(channels: C, rng: &mut Rng, device: D) -> Result<Self> {
        Ok(Self {
            conv1: conv(channels, channels, rng, device)?,
            bn1: BatchNormOf::with_dims(channels, device)?,
            conv2: conv(channels, channels, rng, device)?,
            bn2: BatchNormOf::with_dims(channels, device)?,
        })
    }
}

impl<In: Dim, Out: Dim, D: Device> Halving<In, Out, D> {
    fn new(inputs: In, outputs: Out, rng: &mut Rng, device: D) -> Result<Self> {
        let norm = || BatchNormOf::with_dims(outputs, device);
        Ok(Self {
            conv1: conv(inputs, outputs, rng, device)?,
            bn1: norm()?,
            conv2: conv(outputs, outputs, rng, device)?,
            bn2: norm()?,
            downsample: (conv(inputs, outputs, rng, device)?, norm()?),
        })
    }
}

/// It has no bias, which the batch norm after it would cancel.
fn conv<In: Dim, Out: Dim, W: Slide, D: Device>(
    inputs: In,
    outputs: Out,
    rng: &mut Rng,
    device: D,
) -> Result<Conv2dOf<In, Out, W, f32, D>> {
    let mut conv = Conv2dOf::with_dims(inputs, outputs, rng, device)?;
    conv.bias = None;
    Ok(conv)
}
