//! Selection by a tensor of `bool`.

use tapeless_kernels::mask::{CountTrue, ListTrue, STRETCH};
use tapeless_kernels::{AxisSet, DType, Sizes};

use super::OneAxis;
use super::convert::uploaded;
use super::select::{self, flattened};
use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::ops::broadcast::joined;
use crate::ops::formula::{Evaluate, formula};
use crate::raw::{RawTensor, Unwritten};
use crate::shape::{Dim, Dyn, MaskedBy, SealedShape, Shape};
use crate::tensor::read;
use crate::{
    AsTensor, Device, Dtype, ErrorKind, Float, Index, Number, Result, Tensor, TensorLike, TensorOf,
};

/// Selection by a mask.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The positions at which this vector is not zero or `false`, in order. The host waits to learn
    /// how many there are.
    ///
    /// To keep some rows of `x`, write `x.index_select::<0, _>(mask.nonzero())`.
    #[track_caller]
    pub fn nonzero(&self) -> Tensor<(Dyn,), Index<S::Only>, D>
    where
        S: OneAxis<Only: Dim>,
    {
        Tensor::or_panic(self.__nonzero(Call::plain()))
    }

    /// The elements at which a mask of this same shape is true, in row-major order. The host waits
    /// to learn how many there are.
    #[track_caller]
    pub fn masked_select<Mask: TensorLike<S, bool, D>>(&self, mask: Mask) -> Tensor<(Dyn,), E, D> {
        Tensor::or_panic(self.__1_masked_select(Call::plain(), mask))
    }

    /// This tensor with `value` wherever `mask` is true. The mask broadcasts to it.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// let columns = Tensor::new([true, false, true], Cpu)?;
    /// assert_eq!(x.masked_fill(&columns, 0.0).to_vec()?, [0.0, 2.0, 0.0, 0.0, 5.0, 0.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn masked_fill<Mask: TensorOf<bool, D>>(&self, mask: Mask, value: impl Number) -> Self
    where
        S: MaskedBy<Mask::Shape>,
        E: Float,
    {
        Tensor::or_panic(self.__2_masked_fill(Call::plain(), mask, value))
    }

    #[doc(hidden)]
    pub fn __nonzero(&self, call: Call<'_, Builtin>) -> Result<Value> {
        nonzero(&call.executor("nonzero", self.raw()), self.raw()).map(Value::constant)
    }

    #[doc(hidden)]
    pub fn __1_masked_select(&self, call: Call<'_, Builtin>, mask: impl AsTensor) -> Result<Value> {
        masked_select(call, &self.value, &mask.as_tensor().value)
    }

    #[doc(hidden)]
    pub fn __2_masked_fill<Mask: AsTensor>(
        &self,
        call: Call<'_, Builtin>,
        mask: Mask,
        value: impl Number,
    ) -> Result<Value> {
        let mask = &mask.as_tensor().value;
        masked_fill(
            call,
            &self.value,
            mask,
            Mask::Shape::STRETCHY,
            value.to_f64(),
        )
    }
}

/// How many elements are true in each stretch of a contiguous mask.
fn counts(on: &Executor, mask: &RawTensor) -> Result<Vec<u32>> {
    let stretches = mask.sizes().count().div_ceil(STRETCH);
    let mut counts = on.allocate(Sizes::new(&[stretches]), DType::U32)?;
    on.launch(CountTrue {
        mask: mask.input(),
        counts: counts.output(),
    })?;
    read(&counts.written(), on.blame, |bytes| {
        bytemuck::cast_slice(bytes).to_vec()
    })
}

/// The offset of the first true element of a contiguous mask, which is read only if there is one.
pub(super) fn first_true(on: &Executor, mask: &RawTensor) -> Result<Option<usize>> {
    if counts(on, mask)?.iter().all(|&count| count == 0) {
        return Ok(None);
    }
    read(mask, on.blame, |marks| {
        marks.iter().position(|&mark| mark != 0)
    })
}

fn nonzero(on: &Executor, x: &RawTensor) -> Result<RawTensor> {
    let mask = on.contiguous(&on.in_dtype(x.clone(), DType::Bool)?)?;
    list_true(on, &mask, None)
}

/// The offsets at which a contiguous mask is true. `ranks` is as for [`ListTrue`].
pub(super) fn list_true(
    on: &Executor,
    mask: &RawTensor,
    ranks: Option<&mut Unwritten>,
) -> Result<RawTensor> {
    let length = mask.sizes().count();
    // The kernels count in 32 bits, and every element may be true.
    on.admit_bound(length + 1)?;
    let (mut starts, mut total) = (counts(on, mask)?, 0);
    for start in &mut starts {
        (*start, total) = (total, total + *start);
    }
    let starts = uploaded(on, starts.into_iter(), None)?;
    let mut positions = on.allocate(Sizes::new(&[total as usize]), DType::U32)?;
    on.launch(ListTrue {
        mask: mask.input(),
        starts: starts.input(),
        positions: positions.output(),
        ranks: ranks.map(Unwritten::output),
    })?;
    Ok(positions.written_below(Some(length)))
}

fn misfit(on: &Executor, x: &RawTensor, mask: &RawTensor) -> crate::Error {
    let (sizes, found) = (x.sizes(), mask.sizes());
    let message = format!("a mask of sizes {found:?} does not fit sizes {sizes:?}");
    on.error(ErrorKind::SizeMismatch, message)
}

fn masked_select(call: Call<'_, Builtin>, x: &Value, mask: &Value) -> Result<Value> {
    let forward = |on: &Executor, _| {
        if x.raw.sizes() != mask.raw.sizes() {
            return Err(misfit(on, &x.raw, &mask.raw));
        }
        let offsets = nonzero(on, &mask.raw)?;
        let (result, mut saved) = select::forward(on, &flattened(on, &x.raw)?, 0, &offsets)?;
        saved.sizes[1] = *x.raw.sizes();
        Ok((result, saved))
    };
    call.apply("masked_select", &[x, mask], forward, select::backward)
}

formula!(FillWhere(x, mask; value) -> 1 { [mask.select(value, x)] });

fn masked_fill(
    call: Call<'_, Builtin>,
    x: &Value,
    mask: &Value,
    stretchy: AxisSet,
    value: f64,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let (x, mask) = (&x.raw, &mask.raw);
        if joined((*x.sizes(), AxisSet::NONE), (*mask.sizes(), stretchy)).is_none() {
            return Err(misfit(on, x, mask));
        }
        let saved = Saved {
            tensors: [Some(mask.clone()), None, None],
            ..Saved::default()
        };
        let [filled] = FillWhere::evaluate(on, [x, mask].map(Some), [value], [x.dtype()])?;
        Ok((filled, saved))
    };
    call.apply("masked_fill", &[x, mask], forward, fill_backward)
}

fn fill_backward(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    let operands = [&upstream, saved.tensor(0)].map(Some);
    let [gradient] = FillWhere::evaluate(on, operands, [0.0], [upstream.dtype()])?;
    Ok([Some(gradient), None, None])
}
