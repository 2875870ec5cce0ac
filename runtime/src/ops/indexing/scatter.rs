//! Writes at indices, and reductions over the rows that share one.

use tapeless_kernels::indexing::Merge;
use tapeless_kernels::{AxisSet, DType, Sizes};

use super::edges::Edges;
use super::picks::{Scatter, bound, picked_sizes, take};
use super::{AxisOf, OneAxis};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Pending, Pullback, Saved, Value};
use crate::executor::Executor;
use crate::ops::formula::{Evaluate, formula};
use crate::ops::reshape::reshaped;
use crate::raw::RawTensor;
use crate::shape::{AfterIndices, Dim, HasAxis, IndicesInto, Shape, from_front};
use crate::{AsTensor, Device, Dtype, ErrorKind, Float, Index, Result, Tensor, TensorLike};

/// The dtype of a tensor of indices.
#[diagnostic::on_unimplemented(
    message = "wrong dtype: expected a tensor of indices, found one of `{Self}`",
    note = "indices are made by `Tensor::from_indices`, or from other numbers by `.to_indices(bound)`"
)]
pub trait IsIndex {
    /// The axis that they index.
    type Bound: Dim;
}

#[diagnostic::do_not_recommend]
impl<N: Dim> IsIndex for Index<N> {
    type Bound = N;
}

macro_rules! writes {
    ($($(#[$doc:meta])* $name:ident $twin:ident $merge:ident $backward:ident;)*) => {
        /// Writes at indices.
        ///
        /// ```
        /// # use tapeless::prelude::*;
        /// let totals = Tensor::new([0.0_f32, 0.0, 5.0], Cpu)?;
        /// let places = Tensor::from_indices(&[2, 0, 2], (Const::<3>,), Const::<3>, Cpu)?;
        /// let terms = Tensor::new([1.0, 2.0, 3.0], Cpu)?;
        /// assert_eq!(totals.index_add::<0, _, _>(&places, &terms).to_vec()?, [2.0, 0.0, 9.0]);
        /// # Ok::<(), tapeless::Error>(())
        /// ```
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<const AT: isize, Indices, Source>(
                &self,
                indices: Indices,
                source: Source,
            ) -> Self
            where
                S: HasAxis<AT>,
                E: Float,
                Indices: AsTensor + IndicesInto<S::Axis, D, Shape: OneAxis>,
                Source: TensorLike<AfterIndices<Indices, S::Axis, D, S::Replaced<AxisOf<Indices>>>, E, D>,
            {
                Tensor::or_panic(self.$twin::<AT, _, _>(Call::plain(), indices, source))
            }

            #[doc(hidden)]
            pub fn $twin<const AT: isize, Indices: AsTensor, Source: AsTensor>(
                &self,
                call: Call<'_, Builtin>,
                indices: Indices,
                source: Source,
            ) -> Result<Value> {
                let inputs = [&self.value, &indices.as_tensor().value, &source.as_tensor().value];
                let axis = from_front(AT, S::RANK);
                write(call, stringify!($name), inputs, axis, Merge::$merge, $backward)
            }
        )*}
    };
}

writes! {
    /// This tensor with slice `k` of `source` added to slice `indices[k]`, along the axis at `AT`.
    /// Slices that meet are added in their order.
    index_add __2_index_add Sum index_add_backward;
    /// This tensor with slice `k` of `source` in place of slice `indices[k]`, along the axis at
    /// `AT`. Of slices that meet, the last wins, and only it gets a gradient.
    index_copy __2_index_copy Last index_copy_backward;
}

macro_rules! segment_reductions {
    ($($(#[$doc:meta])* $name:ident $twin:ident $merge:ident $backward:ident;)*) => {
        /// Reductions over segments. `ids` names the segment of each row, in any order. The result
        /// has a row for each segment up to their bound, which is zero if the segment is empty.
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<Ids, Bound: Dim, Out>(&self, ids: Ids) -> Tensor<Out, E, D>
            where
                S: HasAxis<0, Replaced<Bound> = Out>,
                E: Float,
                Ids: AsTensor<Dtype: IsIndex<Bound = Bound>>
                    + TensorLike<(S::Axis,), <Ids as AsTensor>::Dtype, D>,
            {
                Tensor::or_panic(self.$twin(Call::plain(), ids))
            }

            #[doc(hidden)]
            pub fn $twin(&self, call: Call<'_, Builtin>, ids: impl AsTensor) -> Result<Value> {
                let inputs = [&self.value, &ids.as_tensor().value];
                reduce(call, stringify!($name), inputs, Merge::$merge, $backward)
            }
        )*}
    };
}

segment_reductions! {
    /// The sum of each segment's rows.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let rows = Tensor::new([1.0_f32, 2.0, 4.0], Cpu)?;
    /// let ids = Tensor::from_indices(&[2, 0, 2], (Const::<3>,), Dyn(4), Cpu)?;
    /// assert_eq!(rows.segment_sum(&ids).to_vec()?, [2.0, 0.0, 5.0, 0.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    segment_sum __1_segment_sum Sum segment_backward;
    /// The mean of each segment's rows.
    segment_mean __1_segment_mean Mean mean_backward;
    /// The largest of each segment's rows, column by column. The first of equals gets the gradient,
    /// and a NaN wins over any number.
    segment_max __1_segment_max Max segment_backward;
}

fn write(
    call: Call<'_, Builtin>,
    op: &'static str,
    inputs: [&Value; 3],
    axis: usize,
    merge: Merge,
    backward: Pullback,
) -> Result<Value> {
    let [base, indices, values] = inputs.map(|input| &input.raw);
    let forward = |on: &Executor, _| {
        let (sizes, picks, found) = (base.sizes(), indices.sizes()[0], values.sizes());
        on.admit_indices(indices, sizes[axis])?;
        let needed = sizes.replaced(axis, picks);
        if *found != needed {
            let message = format!(
                "{picks} indices into axis {axis} of sizes {sizes:?} need a source of sizes \
                 {needed:?}, not {found:?}"
            );
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        let result = Scatter::new(values, axis, indices).merged(on, merge, Some(base))?;
        let saved = Saved {
            tensors: [Some(indices.clone()), None, None],
            axes: AxisSet::NONE.with(axis),
            ..Saved::default()
        };
        Ok((result, saved))
    };
    call.apply(op, &inputs, forward, backward)
}

fn index_add_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let of_source = needed[2].then(|| take(on, &upstream, saved.axis(), saved.tensor(0), None));
    Ok([Some(upstream), None, of_source.transpose()?])
}

fn index_copy_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let (axis, indices) = (saved.axis(), saved.tensor(0));
    let of_base = needed[0].then(|| {
        let sizes = upstream.sizes().replaced(axis, indices.sizes()[0]);
        let values = &on.filled(sizes, upstream.dtype(), 0.0)?;
        Scatter::new(values, axis, indices).merged(on, Merge::Last, Some(&upstream))
    });
    let of_source = needed[2].then(|| {
        // A slice wins as a whole, so one number can stand for it.
        let values = &on.filled(*indices.sizes(), DType::F32, 0.0)?;
        let (_, winners) = Scatter::new(values, 0, indices).contested(on, Merge::Last)?;
        take(on, &upstream, axis, indices, Some(&winners))
    });
    Ok([of_base.transpose()?, None, of_source.transpose()?])
}

fn reduce(
    call: Call<'_, Builtin>,
    op: &'static str,
    inputs: [&Value; 2],
    merge: Merge,
    backward: Pullback,
) -> Result<Value> {
    let [values, indices] = inputs.map(|input| &input.raw);
    let forward = |on: &Executor, _| {
        let rows = match values.pending() {
            Some(Pending::Rows(rows)) => Some(rows),
            _ => None,
        };
        let sizes = rows.map_or(*values.sizes(), |rows| {
            picked_sizes(values.sizes(), 0, rows)
        });
        let ids = indices.sizes()[0];
        if sizes[0] != ids {
            let message = format!("sizes {sizes:?} need an id for each row, but {ids} were given");
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        let (result, winners) = match rows {
            Some(sources) => {
                let targets = indices;
                Edges { sources, targets }.merged(on, merge, values, None)?
            }
            None => Scatter::new(values, 0, indices).reduced(on, merge)?,
        };
        let saved = Saved {
            tensors: [Some(indices.clone()), winners, rows.cloned()],
            ..Saved::default()
        };
        Ok((result, saved))
    };
    call.apply(op, &inputs, forward, backward)
}

/// If `index_select` left its rows to this op, the gradient is that of its table.
fn segment_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    let (ids, winners) = (saved.tensor(0), saved.tensors[1].as_ref());
    let gradient = match &saved.tensors[2] {
        Some(targets) => {
            let back = Edges {
                sources: ids,
                targets,
            };
            back.merged(on, Merge::Sum, &upstream, winners)?.0
        }
        None => take(on, &upstream, 0, ids, winners)?,
    };
    Ok([Some(gradient), None, None])
}

formula!(
    /// One member's share. An empty segment has no member, so its quotient is never read.
    Share(upstream, count;) -> 1 { [upstream / count] }
);

fn mean_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    needed: Needed,
) -> Result<InputGradients> {
    let indices = saved.tensor(0);
    let values = &on.filled(*indices.sizes(), DType::F64, 1.0)?;
    let counts = Scatter::new(values, 0, indices).merged(on, Merge::Sum, None)?;
    let column: Sizes = upstream.sizes().iter().map(|_| 1).collect();
    let counts = reshaped(on, &counts, column.replaced(0, bound(indices)))?;
    let [shares] = Share::evaluate(on, [&upstream, &counts].map(Some), [], [upstream.dtype()])?;
    segment_backward(on, saved, shares, needed)
}
