//! The labels that classification losses take.

use crate::autodiff::Value;
use crate::shape::{Dim, Shape};
use crate::{AsTensor, Device, Index, Integer, Result, Tensor, TensorLike};

/// Labels of which some are ignored: their loss and gradient are zero, and a mean leaves them out.
///
/// No value stands for "ignored", so these cannot be mistaken for indices.
///
/// ```
/// use tapeless::prelude::*;
/// use tapeless::PartialLabels;
///
/// let logits = Tensor::new([[0.0_f32, 0.0], [9.0, -9.0]], Cpu)?;
/// let labels = PartialLabels::from_options(&[Some(0), None], (Const::<2>,), Const::<2>, Cpu)?;
/// assert!((logits.cross_entropy(&labels).item()? - 2f32.ln()).abs() < 1e-6);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone)]
pub struct PartialLabels<S, N, D> {
    labels: Tensor<S, Index<N>, D>,
    ignored: Tensor<S, bool, D>,
}

impl<S: Shape, N: Dim, D: Device> PartialLabels<S, N, D> {
    /// Labels in row-major order, each `None` or checked to be in `0..bound`.
    #[track_caller]
    pub fn from_options<I: Integer + Default>(
        values: &[Option<I>],
        shape: S,
        bound: N,
        device: D,
    ) -> Result<Self> {
        let labels: Vec<_> = values.iter().map(|it| it.unwrap_or_default()).collect();
        let ignored: Vec<_> = values.iter().map(Option::is_none).collect();
        Ok(Self {
            labels: Tensor::from_indices(&labels, shape, bound, device)?,
            ignored: Tensor::from_slice(&ignored, shape, device)?,
        })
    }
}

impl<S: Shape, N: Dim, D: Device> std::fmt::Debug for PartialLabels<S, N, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("PartialLabels");
        fields
            .field("labels", &self.labels)
            .field("ignored", &self.ignored)
            .finish()
    }
}

crate::host_values!([S, N, D] PartialLabels<S, N, D>);

impl<S: Shape, N: Dim, D: Device> Tensor<S, Index<N>, D> {
    /// These labels, ignored where `mask` is true: `tokens.ignoring(tokens.eq(PADDING))`.
    pub fn ignoring<Mask: TensorLike<S, bool, D>>(&self, mask: Mask) -> PartialLabels<S, N, D> {
        PartialLabels {
            labels: self.clone(),
            ignored: Tensor::from_raw(mask.as_tensor().raw().clone()),
        }
    }
}

/// A tensor of [`Index`]es, or [`PartialLabels`], owned or borrowed, of shape `S` and dtype
/// `E` on device `D`.
#[diagnostic::on_unimplemented(
    message = "expected labels, found `{Self}`",
    label = "neither a tensor of indices nor `PartialLabels`"
)]
pub trait Labels<S, E, D>: AsLabels {}

impl<L: AsLabels<Tensor: TensorLike<S, E, D>>, S, E, D> Labels<S, E, D> for L {}

/// Labels of any type. Being unnameable, it also seals [`Labels`].
#[diagnostic::on_unimplemented(
    message = "expected labels, found `{Self}`",
    label = "neither a tensor of indices nor `PartialLabels`"
)]
pub trait AsLabels {
    /// The tensor that holds them.
    type Tensor;

    /// The labels with their types erased.
    fn raw_labels(&self) -> RawLabels<'_>;
}

#[derive(Clone, Copy)]
pub struct RawLabels<'a> {
    pub(crate) labels: &'a Value,
    pub(crate) ignored: Option<&'a Value>,
}

#[diagnostic::do_not_recommend]
impl<T: AsTensor> AsLabels for T {
    type Tensor = T;

    fn raw_labels(&self) -> RawLabels<'_> {
        let (labels, ignored) = (&self.as_tensor().value, None);
        RawLabels { labels, ignored }
    }
}

macro_rules! partial_labels {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Shape, N: Dim, D: Device> AsLabels for $type {
            type Tensor = Tensor<S, Index<N>, D>;

            fn raw_labels(&self) -> RawLabels<'_> {
                let (labels, ignored) = (&self.labels.value, Some(&self.ignored.value));
                RawLabels { labels, ignored }
            }
        }
    )*};
}

partial_labels!(PartialLabels<S, N, D>, &PartialLabels<S, N, D>, &&PartialLabels<S, N, D>);
