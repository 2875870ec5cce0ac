//! Matrix products.

use tapeless_kernels::matmul::MatMul;
use tapeless_kernels::{AxisSet, Input, Layout, Sizes};

use super::broadcast::{self, sum_to};
use super::reshape::reshaped;
use crate::agreement::{Applies, Decoy};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{Axis, Dim, EndsIn, Joins, Leading, SealedShape, Shape, With};
use crate::{AsTensor, Device, Dtype, ErrorKind, Float, Result, Tensor, TensorOf};

/// Shapes that [`matmul`](Tensor::matmul) accepts.
///
/// | left | right | result |
/// |---|---|---|
/// | `[.., K]` | `[K]` | `[..]` |
/// | `[.., K]` | `[K, N]` | `[.., N]` |
/// | `[B.., M, K]` | `[B.., K, N]` | `[B.., M, N]` |
///
/// In the last form the ranks are equal, and a [`One`](crate::shape::One) in `B..` stretches.
#[diagnostic::on_unimplemented(
    message = "cannot multiply a `{Self}` matrix by a `{Right}` one",
    label = "the inner axes, or the batch axes, differ",
    note = "`matmul` takes `[.., K]` with `[K, N]` or `[K]`, and `[B.., M, K]` with `[B.., K, N]`; `.t()` swaps the last two axes"
)]
pub trait MultipliesWith<Right>: SealedShape {
    /// The shape of the product.
    type Output: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: EndsIn<K>, K: Dim> MultipliesWith<(K,)> for S {
    type Output = Leading<S>;
}

#[diagnostic::do_not_recommend]
impl<S: EndsIn<K>, K: Dim, N: Dim> MultipliesWith<(K, N)> for S {
    type Output = With<S, N>;
}

#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<S: SealedShape, K, N> MultipliesWith<(K, N)> for S
where
    Decoy<S>: Applies,
{
    type Output = ();
}

macro_rules! batched {
    ($(($($left:ident $right:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($left: Axis + Joins<$right>, $right,)* M: Axis, K: Axis, N: Axis>
            MultipliesWith<($($right,)* K, N)> for ($($left,)* M, K)
        {
            type Output = ($(<$left as Joins<$right>>::Joined,)* M, N);
        }
    )*};
}

batched!((A A2) (A A2, B B2) (A A2, B B2, C C2) (A A2, B B2, C C2, D D2));

/// Matrix products.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The matrix product, for the shapes that [`MultipliesWith`] lists.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.matmul(x.t()).to_vec()?, [14.0, 32.0, 32.0, 77.0]);
    /// assert_eq!(x.matmul(Tensor::new([1.0, 0.0, 1.0], Cpu)?).to_vec()?, [4.0, 10.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn matmul<Right: AsTensor + TensorOf<E, D>>(
        &self,
        right: Right,
    ) -> Tensor<<S as MultipliesWith<Right::Shape>>::Output, E, D>
    where
        S: MultipliesWith<Right::Shape>,
        E: Float,
    {
        Tensor::or_panic(self.__1_matmul(Call::plain(), right))
    }

    #[doc(hidden)]
    pub fn __1_matmul<Right: AsTensor>(
        &self,
        call: Call<'_, Builtin>,
        right: Right,
    ) -> Result<Value> {
        let stretchy = [S::STRETCHY, Right::Shape::STRETCHY];
        matmul(call, &self.value, &right.as_tensor().value, stretchy)
    }
}

fn matmul(
    call: Call<'_, Builtin>,
    left: &Value,
    right: &Value,
    stretchy: [AxisSet; 2],
) -> Result<Value> {
    let forward = |on: &Executor, needed: Needed| {
        let sizes = [*left.raw.sizes(), *right.raw.sizes()];
        let result_sizes = result_sizes(sizes, stretchy).ok_or_else(|| {
            let message = format!(
                "cannot multiply sizes {:?} by sizes {:?}",
                sizes[0], sizes[1]
            );
            on.error(ErrorKind::SizeMismatch, message)
        })?;
        let [left_sizes, right_sizes] = as_matrices(sizes);
        let left = reshaped(on, &left.raw, left_sizes)?;
        let right = reshaped(on, &right.raw, right_sizes)?;
        let result = product(on, Factor::plain(&left), Factor::plain(&right), None)?;
        let saved = Saved {
            tensors: [needed[1].then_some(left), needed[0].then_some(right), None],
            sizes,
            ..Saved::default()
        };
        Ok((reshaped(on, &result, result_sizes)?, saved))
    };
    call.apply("matmul", &[left, right], forward, backward)
}

fn backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let matrices @ [left_sizes, right_sizes] = as_matrices(saved.sizes);
    let upstream = reshaped(on, &upstream, product_sizes(&left_sizes, &right_sizes))?;
    let gradient = |operand: usize, left, right| {
        let broadcast = product(on, left, right, None)?;
        reshaped(
            on,
            &sum_to(on, broadcast, matrices[operand])?,
            saved.sizes[operand],
        )
    };
    let upstream = Factor::plain(&upstream);
    let left = needed[0].then(|| gradient(0, upstream, Factor::transposed(saved.tensor(1))));
    let right = needed[1].then(|| gradient(1, Factor::transposed(saved.tensor(0)), upstream));
    Ok([left.transpose()?, right.transpose()?, None])
}

/// The sizes of the product, if those of the operands agree.
fn result_sizes([left, right]: [Sizes; 2], stretchy: [AxisSet; 2]) -> Option<Sizes> {
    let last = left.len() - 1;
    let inner = left[last];
    match *right {
        [k] => (k == inner).then(|| left.removed(last)),
        [k, n] => (k == inner).then(|| left.replaced(last, n)),
        [ref batch @ .., k, n] if k == inner => {
            let left_batch = (Sizes::new(&left[..batch.len()]), stretchy[0]);
            let (batch, _) = broadcast::joined(left_batch, (Sizes::new(batch), stretchy[1]))?;
            Some(batch.iter().copied().chain([left[last - 1], n]).collect())
        }
        _ => None,
    }
}

/// Both operands at one rank, of two or more. A batch on the left alone becomes extra rows.
fn as_matrices([left, right]: [Sizes; 2]) -> [Sizes; 2] {
    match *right {
        [k] => [as_rows(&left), Sizes::new(&[k, 1])],
        [_, _] => [as_rows(&left), right],
        _ => [left, right],
    }
}

/// `sizes` with all axes but the last merged.
pub(super) fn as_rows(sizes: &Sizes) -> Sizes {
    let last = sizes.len() - 1;
    Sizes::new(&[sizes.removed(last).count(), sizes[last]])
}

fn product_sizes(left: &Sizes, right: &Sizes) -> Sizes {
    let (rows, columns) = (left.len() - 2, left.len() - 1);
    let size = |axis: usize| match axis == columns || (axis < rows && left[axis] == 1) {
        true => right[axis],
        false => left[axis],
    };
    (0..left.len()).map(size).collect()
}

/// A batch of matrices, as they are or transposed.
#[derive(Clone, Copy)]
pub(super) struct Factor<'a>(&'a RawTensor, Layout);

impl<'a> Factor<'a> {
    pub(super) fn plain(tensor: &'a RawTensor) -> Self {
        Self(tensor, *tensor.layout())
    }

    pub(super) fn transposed(tensor: &'a RawTensor) -> Self {
        let rank = tensor.sizes().len();
        Self(tensor, tensor.layout().transposed(rank - 2, rank - 1))
    }

    /// Repeats the matrices to fill the batch axes of `product`.
    fn stretch(&mut self, product: &Sizes) {
        let batch = product.len() - 2;
        if batch > 0 {
            let sizes = product[..batch].iter().chain(&self.1.sizes[batch..]);
            self.1 = self.1.broadcast_to(sizes.copied().collect());
        }
    }

    fn input(&self) -> Input<'_> {
        self.0.input_as(&self.1)
    }
}

/// `left × right + bias`, for factors of one rank whose sizes agree.
pub(super) fn product(
    on: &Executor,
    mut left: Factor<'_>,
    mut right: Factor<'_>,
    bias: Option<&RawTensor>,
) -> Result<RawTensor> {
    let sizes = product_sizes(&left.1.sizes, &right.1.sizes);
    let mut result = on.allocate(sizes, left.0.dtype())?;
    left.stretch(&sizes);
    right.stretch(&sizes);
    on.launch(MatMul {
        left: left.input(),
        right: right.input(),
        bias: bias.map(RawTensor::input),
        output: result.output(),
    })?;
    Ok(result.written())
}
