//! Sorting, and what follows from it.

use tapeless_kernels::DType;
use tapeless_kernels::sort::{MarkChanges, Sort};

use super::OneAxis;
use super::mask::list_true;
use super::picks::{around, take};
use super::select::select;
use crate::autodiff::{Builtin, Call, Value};
use crate::executor::Executor;
use crate::expansion::or_panic;
use crate::raw::RawTensor;
use crate::shape::{Dim, DimValue, Dyn, HasAxis, Shape, from_front};
use crate::{Device, Dtype, ErrorKind, Index, Result, Tensor};

/// Values, and indices of the shape `At` into the axis `N`.
type WithIndices<S, E, At, N, D> = (Tensor<S, E, D>, Tensor<At, Index<N>, D>);

/// Sorting, for any dtype. Equal elements keep their order, and NaN is above every number.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The values in order along the axis at `AT`, and where each came from.
    #[track_caller]
    pub fn sort<const AT: isize>(&self, descending: bool) -> WithIndices<S, E, S, S::Axis, D>
    where
        S: HasAxis<AT, Axis: Dim>,
    {
        typed(or_panic(self.__1_sort::<AT>(Call::plain(), descending)))
    }

    /// The indices of [`sort`](Self::sort), without its values.
    #[track_caller]
    pub fn argsort<const AT: isize>(&self, descending: bool) -> Tensor<S, Index<S::Axis>, D>
    where
        S: HasAxis<AT, Axis: Dim>,
    {
        Tensor::or_panic(self.__1_argsort::<AT>(Call::plain(), descending))
    }

    /// The `k` largest along the axis at `AT`, from the largest down, and where each came from.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let (values, places) = Tensor::new([1.0_f32, 9.0, 4.0], Cpu)?.topk::<0, _>(Const::<2>);
    /// assert_eq!((values.to_vec()?, places.to_vec()?), (vec![9.0, 4.0], vec![1, 2]));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the axis has fewer than `k` positions.
    #[track_caller]
    #[allow(clippy::type_complexity)]
    pub fn topk<const AT: isize, K: Dim>(
        &self,
        k: impl DimValue<K>,
    ) -> WithIndices<S::Replaced<K>, E, S::Replaced<K>, S::Axis, D>
    where
        S: HasAxis<AT, Axis: Dim>,
    {
        typed(or_panic(self.__1_topk::<AT, K>(Call::plain(), k)))
    }

    /// The distinct values of this vector in ascending order, and the place of each element among
    /// them. The host waits to learn how many there are.
    ///
    /// Each NaN is distinct. The first of equal elements gets the gradient.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let (values, places) = Tensor::new([7, 3, 7], Cpu)?.unique();
    /// assert_eq!((values.to_vec()?, places.to_vec()?), (vec![3, 7], vec![1, 0, 1]));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn unique(&self) -> WithIndices<(Dyn,), E, S, Dyn, D>
    where
        S: OneAxis,
    {
        typed(or_panic(self.__unique(Call::plain())))
    }

    #[doc(hidden)]
    pub fn __1_sort<const AT: isize>(
        &self,
        call: Call<'_, Builtin>,
        descending: bool,
    ) -> Result<(Value, Value)> {
        let axis = from_front(AT, S::RANK);
        leading(
            call,
            "sort",
            &self.value,
            axis,
            self.sizes()[axis],
            descending,
        )
    }

    #[doc(hidden)]
    pub fn __1_argsort<const AT: isize>(
        &self,
        call: Call<'_, Builtin>,
        descending: bool,
    ) -> Result<Value> {
        let on = call.executor("argsort", self.raw());
        order(&on, self.raw(), from_front(AT, S::RANK), descending).map(Value::constant)
    }

    #[doc(hidden)]
    pub fn __1_topk<const AT: isize, K: Dim>(
        &self,
        call: Call<'_, Builtin>,
        k: impl DimValue<K>,
    ) -> Result<(Value, Value)> {
        leading(
            call,
            "topk",
            &self.value,
            from_front(AT, S::RANK),
            k.value().size(),
            true,
        )
    }

    #[doc(hidden)]
    pub fn __unique(&self, call: Call<'_, Builtin>) -> Result<(Value, Value)> {
        unique(call, &self.value)
    }
}

fn typed<S, E, At, N, D>((values, indices): (Value, Value)) -> WithIndices<S, E, At, N, D> {
    (Tensor::from_value(values), Tensor::from_value(indices))
}

/// The indices that sort `x` along `axis`.
pub(super) fn order(
    on: &Executor,
    x: &RawTensor,
    axis: usize,
    descending: bool,
) -> Result<RawTensor> {
    front_of_order(on, x, axis, x.sizes()[axis], descending)
}

/// The first `kept` of those.
fn front_of_order(
    on: &Executor,
    x: &RawTensor,
    axis: usize,
    kept: usize,
    descending: bool,
) -> Result<RawTensor> {
    let sizes = *x.sizes();
    on.admit_bound(sizes[axis])?;
    let mut order = on.allocate(sizes.replaced(axis, kept), DType::U32)?;
    on.launch(Sort {
        input: on.contiguous(x)?.input(),
        lines: around(&sizes, axis),
        descending,
        kept,
        order: order.output(),
    })?;
    Ok(order.written_below(Some(sizes[axis])))
}

/// The first `count` in order along `axis`, and their indices.
fn leading(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    axis: usize,
    count: usize,
    descending: bool,
) -> Result<(Value, Value)> {
    let (on, sizes) = (call.executor(op, &x.raw), x.raw.sizes());
    if count > sizes[axis] {
        let message = format!("cannot choose {count} along axis {axis} of sizes {sizes:?}");
        return Err(on.error(ErrorKind::InvalidArgument, message));
    }
    let indices = front_of_order(&on, &x.raw, axis, count, descending)?;
    Ok((
        select(call, op, x, axis, &indices)?,
        Value::constant(indices),
    ))
}

fn unique(call: Call<'_, Builtin>, x: &Value) -> Result<(Value, Value)> {
    let (on, sizes) = (&call.executor("unique", &x.raw), *x.raw.sizes());
    let ascending = order(on, &x.raw, 0, false)?;
    let mut marks = on.allocate(sizes, DType::Bool)?;
    on.launch(MarkChanges {
        input: take(on, &x.raw, 0, &ascending, None)?.input(),
        marks: marks.output(),
    })?;
    let mut ranks = on.allocate(sizes, DType::U32)?;
    let run_starts = list_true(on, &marks.written(), Some(&mut ranks))?;
    let ranks = ranks.written_below(Some(run_starts.sizes()[0]));
    // Sorting a permutation inverts it.
    let places = take(on, &ranks, 0, &order(on, &ascending, 0, false)?, None)?;
    let firsts = take(on, &ascending, 0, &run_starts, None)?;
    Ok((
        select(call, "unique", x, 0, &firsts)?,
        Value::constant(places),
    ))
}
