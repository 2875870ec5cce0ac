//! The lookup table.

use crate::Result;
use crate::prelude::*;
use crate::shape::HasGap;

/// An [`EmbeddingOf`] whose sizes are known at compile time.
pub type Embedding<const ROWS: usize, const WIDTH: usize, E, D> =
    EmbeddingOf<Const<ROWS>, Const<WIDTH>, E, D>;

/// A trained vector for each id. Names, layout and initial values are PyTorch's.
///
/// ```
/// use tapeless::prelude::*;
///
/// let tokens = Embedding::<256, 8, f32, Cpu>::new(&mut Rng::new(0), Cpu)?;
/// let ids = Tensor::from_indices(b"abcabc", (Dyn(2), Dyn(3)), Const, Cpu)?;
/// assert_eq!(tokens.forward(&ids).sizes(), [2, 3, 8]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Module)]
pub struct EmbeddingOf<Rows: Dim, Width: Dim, E: Float, D: Device> {
    /// One row for each id.
    pub weight: Param<shape![Rows, Width], E, D>,
}

impl<const ROWS: usize, const WIDTH: usize, E: Float, D: Device> Embedding<ROWS, WIDTH, E, D> {
    /// A table of random values, normal with mean 0 and variance 1.
    #[track_caller]
    pub fn new(rng: &mut Rng, device: D) -> Result<Self> {
        Self::with_dims(Const, Const, rng, device)
    }
}

impl<Rows: Dim, Width: Dim, E: Float, D: Device> EmbeddingOf<Rows, Width, E, D> {
    /// As [`new`](Self::new), with the sizes given as values.
    #[track_caller]
    pub fn with_dims(rows: Rows, width: Width, rng: &mut Rng, device: D) -> Result<Self> {
        let weight = Param::new(Tensor::normal((rows, width), rng, device)?);
        Ok(Self { weight })
    }
}

#[differentiable]
impl<Rows: Dim, Width: Dim, E: Float, D: Device> EmbeddingOf<Rows, Width, E, D> {
    /// The row of each id, along a new last axis.
    #[track_caller]
    pub fn forward<S: HasGap<{ -1 }>>(
        &self,
        ids: &Tensor<S, Index<Rows>, D>,
    ) -> Tensor<S::Inserted<Width>, E, D> {
        self.weight.embedding(ids)
    }
}

#[differentiable]
impl<S: HasGap<{ -1 }>, Rows: Dim, Width: Dim, E: Float, D: Device> Layer<Tensor<S, Index<Rows>, D>>
    for EmbeddingOf<Rows, Width, E, D>
{
    type Output = Tensor<S::Inserted<Width>, E, D>;

    #[track_caller]
    fn forward(&self, ids: &Tensor<S, Index<Rows>, D>) -> Self::Output {
        self.forward(ids)
    }
}
