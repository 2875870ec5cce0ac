//! Splits features between attention heads, and merges them again.

use std::marker::PhantomData;

use tapeless_kernels::Sizes;

use super::reshape::{check_fits, reshaped};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::expansion::{Verdict, or_panic};
use crate::raw::RawTensor;
use crate::shape::{Dim, DimValue, MergesHeads, Message, Shape, SplitsHeads, head_size};
use crate::{Device, Dtype, Result, Tensor};

// The resulting shapes are parameters. If they were projections of `S`, rustc would say of a wrong
// `S` only that the method's bounds do not hold.
/// Attention heads.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// A view of `[.., T, C]` as `[.., Heads, T, Per<C, Heads>]`.
    ///
    /// `heads` must divide `C`, which is checked as for [`reshape`](Self::reshape).
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::<_, f32, _>::ones((Dyn(2), Dyn(5), Const::<12>), Cpu)?;
    /// let heads = x.split_heads(Const::<3>);
    /// assert_eq!(heads.sizes(), [2, 3, 5, 4]);
    /// assert_eq!(heads.causal_attention(&heads, &heads).merge_heads().shape(), x.shape());
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn split_heads<Heads: Dim, Split>(&self, heads: impl DimValue<Heads>) -> Tensor<Split, E, D>
    where
        S: SplitsHeads<Split<Heads> = Split>,
    {
        let () = Divides::<S, Heads>::ENFORCED;
        Tensor::or_panic(self.__1_split_heads(Call::plain(), heads))
    }

    /// Undoes [`split_heads`](Self::split_heads). It copies unless the heads of each position
    /// already lie side by side.
    #[track_caller]
    pub fn merge_heads<Merged: Shape>(&self) -> Tensor<Merged, E, D>
    where
        S: MergesHeads<Merged = Merged>,
    {
        or_panic(self.__merge_heads(Call::plain()))
    }

    #[doc(hidden)]
    pub fn __1_split_heads<Heads: Dim>(
        &self,
        call: Call<'_, Builtin<Divides<S, Heads>>>,
        heads: impl DimValue<Heads>,
    ) -> Result<Value> {
        let heads = heads.value().size();
        let forward = |on: &Executor, _| Ok((split(on, self.raw(), heads)?, Saved::default()));
        call.apply("split_heads", &[&self.value], forward, split_backward)
    }

    #[doc(hidden)]
    pub fn __merge_heads<Merged: Shape>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Tensor<Merged, E, D>> {
        let forward = |on: &Executor, _| {
            let result = merged(on, self.raw())?;
            check_fits(on, result.sizes(), Merged::AXES)?;
            let saved = Saved {
                sizes: [*self.raw().sizes(), Sizes::default()],
                ..Saved::default()
            };
            Ok((result, saved))
        };
        call.apply("merge_heads", &[&self.value], forward, merge_backward)
            .map(Tensor::from_value)
    }
}

fn split(on: &Executor, x: &RawTensor, heads: usize) -> Result<RawTensor> {
    let last = x.sizes().len() - 1;
    let size = head_size(x.sizes()[last], heads, on.blame)?;
    let sizes = x.sizes().replaced(last, size).inserted(last - 1, heads);
    on.count(sizes)?;
    split_to(on, x, sizes)
}

/// `x` with the sizes `[.., Heads, T, Per]`.
fn split_to(on: &Executor, x: &RawTensor, mut sizes: Sizes) -> Result<RawTensor> {
    let heads_at = sizes.len() - 3;
    sizes.swap(heads_at, heads_at + 1);
    let x = reshaped(on, x, sizes)?;
    Ok(x.view(x.layout().transposed(heads_at, heads_at + 1)))
}

fn merged(on: &Executor, x: &RawTensor) -> Result<RawTensor> {
    let (sizes, heads_at) = (x.sizes(), x.sizes().len() - 3);
    let features = sizes[heads_at] * sizes[heads_at + 2];
    let by_position = x.view(x.layout().transposed(heads_at, heads_at + 1));
    let sizes = sizes.removed(heads_at).replaced(heads_at + 1, features);
    reshaped(on, &by_position, sizes)
}

fn split_backward(
    on: &Executor,
    _: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    Ok([Some(merged(on, &upstream)?), None, None])
}

fn merge_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    Ok([Some(split_to(on, &upstream, saved.sizes[0])?), None, None])
}

/// `Heads` divides the last axis of `S`, if both are fixed.
pub struct Divides<S, Heads>(PhantomData<(S, Heads)>);

impl<S: Shape, Heads: Dim> Verdict for Divides<S, Heads> {
    const PROBLEM: Option<Message> = match (S::AXES, Heads::SIZE) {
        ([.., last], Some(heads)) => match last.size {
            Some(features) if heads == 0 || !features.is_multiple_of(heads) => Some(
                Message::EMPTY
                    .text("cannot split `")
                    .shape(S::AXES)
                    .text("` into heads: ")
                    .number(heads)
                    .text(" does not divide ")
                    .number(features),
            ),
            _ => None,
        },
        _ => None,
    };
}
