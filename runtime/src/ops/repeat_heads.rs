//! Grouped-query attention: one head of keys or values for several heads of queries.

use std::marker::PhantomData;

use tapeless_kernels::Sizes;

use super::broadcast::sum_to;
use super::reshape::reshaped;
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::expansion::Verdict;
use crate::raw::RawTensor;
use crate::shape::{Message, Shape, SharedBy};
use crate::{AsTensor, Device, Dtype, ErrorKind, Result, Tensor, TensorOf};

impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// These keys or values, with a head for each head of `queries`, as grouped-query attention
    /// needs. Each is repeated for a run of neighbours, as in Llama's `repeat_kv`.
    ///
    /// `[Batch, Groups, Seen, _]` becomes `[Batch, Heads, Seen, Width]`, with the axes of `queries`.
    /// `Groups` must divide `Heads` and the last axes must have one size, which is checked as for
    /// [`reshape`](Self::reshape). It copies, unless `Groups` is 1 or `Heads`.
    ///
    /// ```
    /// use tapeless::prelude::*;
    ///
    /// let heads = Tensor::new([[[1.0, 2.0]]], Cpu)?.split_heads(Const::<2>);
    /// let queries = Tensor::new([[[0.0; 4]]], Cpu)?.split_heads(Const::<4>);
    /// assert_eq!(heads.repeat_heads(&queries).merge_heads().to_vec()?, [1.0, 1.0, 2.0, 2.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[doc(alias = "repeat_kv", alias = "enable_gqa")]
    #[track_caller]
    pub fn repeat_heads<Q: TensorOf<E, D>, Out>(&self, queries: Q) -> Tensor<Out, E, D>
    where
        S: SharedBy<Q::Shape, Repeated = Out>,
    {
        let () = InGroups::<S, Q::Shape>::ENFORCED;
        Tensor::or_panic(self.__1_repeat_heads(Call::plain(), queries))
    }

    #[doc(hidden)]
    pub fn __1_repeat_heads<Q: AsTensor>(
        &self,
        call: Call<'_, Builtin<InGroups<S, Q::Shape>>>,
        queries: Q,
    ) -> Result<Value> {
        repeat_heads(call.unchecked(), &self.value, queries.as_tensor().raw())
    }
}

fn repeat_heads(call: Call<'_, Builtin>, x: &Value, queries: &RawTensor) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let (own, queries) = (*x.raw.sizes(), queries.sizes());
        let (groups, heads) = (own[1], queries[1]);
        if own[0] != queries[0] || own[3] != queries[3] || !heads.is_multiple_of(groups) {
            let message = format!(
                "cannot repeat the heads of sizes {own:?} for queries of sizes {queries:?}: the \
                 first and last axes must agree, and {groups} must divide {heads}"
            );
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        let sizes = own.replaced(1, heads);
        on.count(sizes)?;
        let in_runs = own.inserted(2, heads.checked_div(groups).unwrap_or(1));
        let once = reshaped(on, &x.raw, own.inserted(2, 1))?;
        let repeated = once.view(once.layout().broadcast_to(in_runs));
        let saved = Saved {
            sizes: [own, in_runs],
            ..Saved::default()
        };
        Ok((reshaped(on, &repeated, sizes)?, saved))
    };
    call.apply("repeat_heads", &[x], forward, backward)
}

fn backward(on: &Executor, saved: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    let [own, in_runs]: [Sizes; 2] = saved.sizes;
    let total = sum_to(on, reshaped(on, &upstream, in_runs)?, own.inserted(2, 1))?;
    Ok([Some(reshaped(on, &total, own)?), None, None])
}

/// The heads of `S` divide those of `Queries` and are as wide, wherever both are fixed.
pub struct InGroups<S, Queries>(PhantomData<(S, Queries)>);

impl<S: Shape, Queries: Shape> Verdict for InGroups<S, Queries> {
    const PROBLEM: Option<Message> = match (S::AXES, Queries::AXES) {
        ([_, groups, _, own_width], [_, heads, _, width]) => {
            let message = Message::EMPTY
                .text("cannot repeat the heads of `")
                .shape(S::AXES)
                .text("` for queries `")
                .shape(Queries::AXES)
                .text("`: ");
            match ((groups.size, heads.size), (own_width.size, width.size)) {
                ((Some(groups), Some(heads)), _) if !heads.is_multiple_of(groups) => Some(
                    message
                        .number(groups)
                        .text(" does not divide ")
                        .number(heads),
                ),
                (_, (Some(own), Some(width))) if own != width => Some(
                    message
                        .text("one has ")
                        .number(own)
                        .text(" features in a head, and the other ")
                        .number(width),
                ),
                _ => None,
            }
        }
        _ => None,
    };
}
