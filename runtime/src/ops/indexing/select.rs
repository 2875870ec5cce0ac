//! Reads at indices.

use tapeless_kernels::indexing::Merge;
use tapeless_kernels::{AxisSet, Sizes};

use super::picks::{Scatter, picked_sizes, take};
use super::{AxisOf, OneAxis};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Pending, Saved, Sequel, Value};
use crate::executor::Executor;
use crate::ops::reshape::reshaped;
use crate::raw::RawTensor;
use crate::shape::{Dim, HasAxis, HasGap, IndicesInto, RestOfBoth, Shape, from_front};
use crate::{AsTensor, Device, Dtype, ErrorKind, Result, Tensor};

/// Reads at indices. The gradients of an element that is read several times add up in the order of
/// the indices.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The slices along the axis at `AT` that a vector of indices names, as in
    /// `nodes.index_select::<0, _>(&sources)`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// let columns = Tensor::from_indices(&[2, 0], (Dyn(2),), Const::<3>, Cpu)?;
    /// assert_eq!(x.index_select::<1, _>(&columns).to_vec()?, [3.0, 1.0, 6.0, 4.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn index_select<const AT: isize, Indices>(
        &self,
        indices: Indices,
    ) -> Tensor<S::Replaced<AxisOf<Indices>>, E, D>
    where
        S: HasAxis<AT>,
        Indices: AsTensor + IndicesInto<S::Axis, D, Shape: OneAxis>,
    {
        Tensor::or_panic(self.__1_index_select::<AT, _>(Call::plain(), indices))
    }

    /// For each index, the element that it names along the axis at `AT`. On the other axes,
    /// `indices` has the shape of this tensor, and each index reads at its own position.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// let one_for_each_row = Tensor::from_indices(&[2, 0], (Const::<2>, One), Const::<3>, Cpu)?;
    /// assert_eq!(x.gather::<1, _>(&one_for_each_row).to_vec()?, [3.0, 4.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn gather<const AT: isize, Indices>(&self, indices: Indices) -> Tensor<Indices::Shape, E, D>
    where
        S: HasAxis<AT, Removed: RestOfBoth<AT, S, Indices::Shape>>,
        Indices: AsTensor + IndicesInto<S::Axis, D>,
    {
        Tensor::or_panic(self.__1_gather::<AT, _>(Call::plain(), indices))
    }

    #[doc(hidden)]
    pub fn __1_index_select<const AT: isize, Indices: AsTensor>(
        &self,
        call: Call<'_, Builtin>,
        indices: Indices,
    ) -> Result<Value> {
        let (axis, indices) = (from_front(AT, S::RANK), indices.as_tensor().raw());
        index_select(call, &self.value, axis, indices)
    }

    #[doc(hidden)]
    pub fn __1_gather<const AT: isize, Indices: AsTensor>(
        &self,
        call: Call<'_, Builtin>,
        indices: Indices,
    ) -> Result<Value> {
        gather(
            call,
            &self.value,
            from_front(AT, S::RANK),
            indices.as_tensor().raw(),
        )
    }
}

impl<Rows: Dim, Width: Dim, E: Dtype, D: Device> Tensor<(Rows, Width), E, D> {
    /// The row of this table that each of `ids` names, along a new last axis.
    #[track_caller]
    pub fn embedding<Ids: IndicesInto<Rows, D, Shape: HasGap<-1>>>(
        &self,
        ids: Ids,
    ) -> Tensor<<Ids::Shape as HasGap<-1>>::Inserted<Width>, E, D> {
        Tensor::or_panic(self.__1_embedding(Call::plain(), ids))
    }

    #[doc(hidden)]
    pub fn __1_embedding(&self, call: Call<'_, Builtin>, ids: impl AsTensor) -> Result<Value> {
        embedding(call, &self.value, ids.as_tensor().raw())
    }
}

fn index_select(
    call: Call<'_, Builtin>,
    x: &Value,
    axis: usize,
    indices: &RawTensor,
) -> Result<Value> {
    if axis > 0 || !call.is_before(Sequel::Segments) {
        return select(call, "index_select", x, axis, indices);
    }
    let on = call.executor("index_select", &x.raw);
    on.admit(indices)?;
    on.admit_indices(indices, x.raw.sizes()[0])?;
    on.count(picked_sizes(x.raw.sizes(), 0, indices))?;
    call.defer(x, Pending::Rows(indices.clone()), &on)
}

fn gather(call: Call<'_, Builtin>, x: &Value, axis: usize, indices: &RawTensor) -> Result<Value> {
    let (sizes, found) = (x.raw.sizes(), indices.sizes());
    if sizes.removed(axis) != found.removed(axis) {
        let message = format!(
            "indices of sizes {found:?} must match sizes {sizes:?} on every axis but {axis}"
        );
        return Err(call.blame("gather").error(ErrorKind::SizeMismatch, message));
    }
    select(call, "gather", x, axis, indices)
}

fn embedding(call: Call<'_, Builtin>, table: &Value, ids: &RawTensor) -> Result<Value> {
    let forward = |on: &Executor, _| {
        on.admit(ids)?;
        let (rows, saved) = forward(on, &table.raw, 0, &flattened(on, ids)?)?;
        let sizes = ids.sizes().inserted(ids.sizes().len(), rows.sizes()[1]);
        on.count(sizes)?;
        Ok((reshaped(on, &rows, sizes)?, saved))
    };
    call.apply("embedding", &[table], forward, backward)
}

pub(super) fn flattened(on: &Executor, x: &RawTensor) -> Result<RawTensor> {
    reshaped(on, x, Sizes::new(&[x.sizes().count()]))
}

/// `indices` is a vector, or has the sizes of `x` on its other axes.
pub(super) fn select(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    axis: usize,
    indices: &RawTensor,
) -> Result<Value> {
    call.apply(
        op,
        &[x],
        |on, _| forward(on, &x.raw, axis, indices),
        backward,
    )
}

/// Saves the sizes of the table, and then those to give its gradient.
pub(super) fn forward(
    on: &Executor,
    table: &RawTensor,
    axis: usize,
    indices: &RawTensor,
) -> Result<(RawTensor, Saved)> {
    on.admit(indices)?;
    on.admit_indices(indices, table.sizes()[axis])?;
    let saved = Saved {
        tensors: [Some(indices.clone()), None, None],
        sizes: [*table.sizes(); 2],
        axes: AxisSet::NONE.with(axis),
        ..Saved::default()
    };
    Ok((take(on, table, axis, indices, None)?, saved))
}

pub(super) fn backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    let ([table, operand], axis, indices) = (saved.sizes, saved.axis(), saved.tensor(0));
    let values = &reshaped(on, &upstream, picked_sizes(&table, axis, indices))?;
    let gradient = Scatter::new(values, axis, indices).merged(on, Merge::Sum, None)?;
    Ok([Some(reshaped(on, &gradient, operand)?), None, None])
}
