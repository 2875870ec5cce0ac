//! Maxima and minima, and where they are.

use tapeless_kernels::reduce::{Extreme, FindExtreme, PlaceAtExtreme};
use tapeless_kernels::{AxisSet, DType, Sizes};

use super::reshape::reshaped;
use super::sum::{Over, reduction};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{Dim, HasAxis, Shape, from_front};
use crate::{Device, Dtype, ErrorKind, Float, Index, Result, Tensor};

reduction! {
    /// The first of equals gets the gradient, a NaN wins over any number, and an empty axis is an
    /// error.
    "largest": max __max, max_axis __max_axis, max_keep __max_keep
        => |call, op, x, over| reduce(call, op, x, over, Extreme::Max)
}

reduction! {
    /// Ties, NaN and empty axes are treated as by [`max`](Self::max).
    "smallest": min __min, min_axis __min_axis, min_keep __min_keep
        => |call, op, x, over| reduce(call, op, x, over, Extreme::Min)
}

macro_rules! position_of {
    ($($(#[$doc:meta])* $name:ident $twin:ident $extreme:ident;)*) => {
        impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<const AT: isize>(&self) -> Tensor<S::Removed, Index<S::Axis>, D>
            where
                S: HasAxis<AT, Axis: Dim>,
                E: Float,
            {
                Tensor::or_panic(self.$twin::<AT>(Call::plain()))
            }

            #[doc(hidden)]
            pub fn $twin<const AT: isize>(&self, call: Call<'_, Builtin>) -> Result<Value> {
                let on = call.executor(stringify!($name), self.raw());
                locate(&on, self.raw(), from_front(AT, S::RANK), Extreme::$extreme)
            }
        )*}
    };
}

position_of! {
    /// Where [`max_axis`](Self::max_axis) finds each result.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.argmax::<1>().to_vec()?, [2, 2]);
    /// assert_eq!(x.max_axis::<1>().to_vec()?, [3.0, 6.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    argmax __argmax Max;
    /// Where [`min_axis`](Self::min_axis) finds each result.
    argmin __argmin Min;
}

fn reduce(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    over: Over,
    extreme: Extreme,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let sizes = *x.raw.sizes();
        let (searched, axis) = match over {
            Over::Everything => (Sizes::new(&[sizes.count()]), 0),
            Over::Axis(axis) | Over::KeptAxis(axis) => (sizes, axis),
        };
        check_not_empty(on, &sizes, over)?;
        let (values, positions) = find(on, &reshaped(on, &x.raw, searched)?, axis, extreme)?;
        let saved = Saved {
            tensors: [Some(positions), None, None],
            sizes: [sizes, searched],
            axes: AxisSet::NONE.with(axis),
            ..Saved::default()
        };
        Ok((reshaped(on, &values, over.result_sizes(&sizes))?, saved))
    };
    call.apply(op, &[x], forward, backward)
}

fn backward(on: &Executor, saved: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    let ([sizes, searched], positions) = (saved.sizes, saved.tensor(0));
    let mut gradient = on.allocate(sizes, upstream.dtype())?;
    on.launch(PlaceAtExtreme {
        sizes: searched,
        axis: saved.axis(),
        values: reshaped(on, &upstream, *positions.sizes())?.input(),
        positions: positions.input(),
        output: gradient.output(),
    })?;
    Ok([Some(gradient.written()), None, None])
}

pub(super) fn locate(on: &Executor, x: &RawTensor, axis: usize, extreme: Extreme) -> Result<Value> {
    let bound = x.sizes()[axis];
    on.admit_bound(bound)?;
    check_not_empty(on, x.sizes(), Over::Axis(axis))?;
    let (_, positions) = find(on, x, axis, extreme)?;
    let indices = on.copied(&positions, DType::U32)?;
    Ok(Value::constant(indices.written_below(Some(bound))))
}

fn check_not_empty(on: &Executor, sizes: &Sizes, over: Over) -> Result<()> {
    let empty = match over {
        Over::Everything => sizes.iter().position(|&size| size == 0),
        Over::Axis(axis) | Over::KeptAxis(axis) => (sizes[axis] == 0).then_some(axis),
    };
    empty.map_or(Ok(()), |axis| {
        let message = format!("axis {axis} of sizes {sizes:?} has no element to choose");
        Err(on.error(ErrorKind::InvalidArgument, message))
    })
}

/// The extremes along `axis`, which is not empty, and their positions.
pub(super) fn find(
    on: &Executor,
    x: &RawTensor,
    axis: usize,
    extreme: Extreme,
) -> Result<(RawTensor, RawTensor)> {
    let sizes = x.sizes();
    let mut values = on.allocate(sizes.removed(axis), x.dtype())?;
    let mut positions = on.allocate(sizes.removed(axis), DType::I64)?;
    on.launch(FindExtreme {
        extreme,
        input: x.input(),
        axis,
        values: values.output(),
        positions: positions.output(),
    })?;
    Ok((values.written(), positions.written()))
}
