//! Views of a part of one axis.
//!
//! Their gradients are added to that part alone, in place. So a loop over the steps of a sequence
//! costs the backward pass as much as the sequence, and not as much again for each step.

use std::marker::PhantomData;

use tapeless_kernels::Sizes;

use super::join::joined;
use super::reshape::reshaped;
use crate::autodiff::{Adjoints, Builtin, Call, Frame, Slot, Value};
use crate::executor::Executor;
use crate::expansion::{Verdict, or_panic};
use crate::raw::RawTensor;
use crate::shape::{
    Axis, AxisValue, Dim, DimValue, HasAxis, Message, Shape, fixed_size, from_front,
};
use crate::{Device, Dtype, ErrorKind, Result, Tensor};

/// Views of a part of one axis.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// A view of `length` positions from `start`, along the axis at `AT`:
    /// `x.narrow::<1, _>(2, Const::<3>)`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.narrow::<1, _>(1, Const::<2>).to_vec()?, [2.0, 3.0, 5.0, 6.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the part goes past the end of the axis.
    #[track_caller]
    pub fn narrow<const AT: isize, Length: Axis>(
        &self,
        start: usize,
        length: impl AxisValue<Length>,
    ) -> Tensor<S::Replaced<Length>, E, D>
    where
        S: HasAxis<AT>,
    {
        let () = Within::<S, AT, Length>::ENFORCED;
        Tensor::or_panic(self.__2_narrow::<AT, Length>(Call::plain(), start, length))
    }

    /// Views of each `length` positions along the axis at `AT`, in order.
    ///
    /// If `length` does not divide the axis, the last view is shorter. That is an error if
    /// `Length` fixes a size.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// let pieces = x.split::<1, _>(Dyn(2));
    /// assert_eq!([pieces[0].sizes(), pieces[1].sizes()], [[2, 2], [2, 1]]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn split<const AT: isize, Length: Dim>(
        &self,
        length: impl DimValue<Length>,
    ) -> Vec<Tensor<S::Replaced<Length>, E, D>>
    where
        S: HasAxis<AT>,
    {
        let () = Tiles::<S, AT, Length>::ENFORCED;
        let pieces = or_panic(self.__1_split::<AT, Length>(Call::plain(), length));
        pieces.into_iter().map(Tensor::from_value).collect()
    }

    /// A view of each position along the axis at `AT`, which is removed.
    #[track_caller]
    pub fn unbind<const AT: isize>(&self) -> Vec<Tensor<S::Removed, E, D>>
    where
        S: HasAxis<AT>,
    {
        let pieces = or_panic(self.__unbind::<AT>(Call::plain()));
        pieces.into_iter().map(Tensor::from_value).collect()
    }

    #[doc(hidden)]
    pub fn __2_narrow<const AT: isize, Length: Axis>(
        &self,
        call: Call<'_, Builtin<Within<S, AT, Length>>>,
        start: usize,
        length: impl AxisValue<Length>,
    ) -> Result<Value> {
        let axis = from_front(AT, S::RANK);
        narrow(
            call.unchecked(),
            &self.value,
            axis,
            start,
            length.value().size(),
        )
    }

    #[doc(hidden)]
    pub fn __1_split<const AT: isize, Length: Dim>(
        &self,
        call: Call<'_, Builtin<Tiles<S, AT, Length>>>,
        length: impl DimValue<Length>,
    ) -> Result<Vec<Value>> {
        let (axis, is_fixed) = (from_front(AT, S::RANK), Length::SIZE.is_some());
        split(
            call.unchecked(),
            &self.value,
            axis,
            length.value().size(),
            is_fixed,
        )
    }

    #[doc(hidden)]
    pub fn __unbind<const AT: isize>(&self, call: Call<'_, Builtin>) -> Result<Vec<Value>> {
        unbind(call, &self.value, from_front(AT, S::RANK))
    }
}

fn narrow(
    call: Call<'_, Builtin>,
    x: &Value,
    axis: usize,
    start: usize,
    length: usize,
) -> Result<Value> {
    let (on, sizes) = (call.executor("narrow", &x.raw), x.raw.sizes());
    if start
        .checked_add(length)
        .is_none_or(|end| end > sizes[axis])
    {
        let message = format!(
            "cannot take {length} positions from {start} on, along axis {axis} of sizes {sizes:?}"
        );
        return Err(on.error(ErrorKind::IndexOutOfRange, message));
    }
    let piece = x.raw.narrowed(axis, start, length);
    let mut pieces = cut(call, &on, x, (axis, start, length), [piece].into_iter())?;
    Ok(pieces.remove(0))
}

fn split(
    call: Call<'_, Builtin>,
    x: &Value,
    axis: usize,
    length: usize,
    is_fixed: bool,
) -> Result<Vec<Value>> {
    let (on, sizes) = (call.executor("split", &x.raw), x.raw.sizes());
    let size = sizes[axis];
    if length == 0 || (is_fixed && !size.is_multiple_of(length)) {
        let message =
            format!("cannot split axis {axis} of sizes {sizes:?} into pieces of {length}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    let piece = |start| x.raw.narrowed(axis, start, length.min(size - start));
    cut(
        call,
        &on,
        x,
        (axis, 0, length),
        (0..size).step_by(length).map(piece),
    )
}

fn unbind(call: Call<'_, Builtin>, x: &Value, axis: usize) -> Result<Vec<Value>> {
    let on = call.executor("unbind", &x.raw);
    let layout = x.raw.layout().without(axis);
    let piece = |start| x.raw.narrowed(axis, start, 1).view(layout);
    cut(
        call,
        &on,
        x,
        (axis, 0, 1),
        (0..x.raw.sizes()[axis]).map(piece),
    )
}

/// Routes the gradients of `pieces`, which follow each other along an axis of `x`.
fn cut(
    call: Call<'_, Builtin>,
    on: &Executor,
    x: &Value,
    (axis, start, length): (usize, usize, usize),
    pieces: impl Iterator<Item = RawTensor>,
) -> Result<Vec<Value>> {
    let (Some(input), Some((run, site))) = (call.slot(x, on)?, call.saving) else {
        return Ok(pieces.map(Value::constant).collect());
    };
    let with_slot = |piece| {
        let slot = run.new_slot();
        (run.value(piece, slot), slot)
    };
    let (pieces, results) = pieces.map(with_slot).unzip();
    site.save_call(Box::new(SavedCut {
        on: Executor::new(on.device, on.blame.backward()),
        sizes: *x.raw.sizes(),
        axis,
        start,
        length,
        input,
        results,
    }));
    Ok(pieces)
}

struct SavedCut {
    on: Executor,
    sizes: Sizes,
    axis: usize,
    start: usize,
    /// Of each piece, unless the axis ends first.
    length: usize,
    input: Slot,
    results: Vec<Slot>,
}

impl Frame for SavedCut {
    fn backward(&mut self, adjoints: &mut Adjoints) -> Result<()> {
        let Self {
            on, sizes, axis, ..
        } = *self;
        let (mut starts, mut shares, mut covered) = (Vec::new(), Vec::new(), 0);
        for (number, &result) in self.results.iter().enumerate() {
            if let Some(upstream) = adjoints.take(result) {
                let start = self.start + number * self.length;
                let length = self.length.min(sizes[axis] - start);
                shares.push(reshaped(&on, &upstream, sizes.replaced(axis, length))?);
                starts.push(start);
                covered += length;
            }
        }
        if covered == sizes[axis] && !shares.is_empty() {
            return adjoints.add(self.input, joined(&on, &shares, axis, sizes)?, on.blame);
        }
        for (start, share) in starts.into_iter().zip(shares) {
            adjoints.add_to_part(self.input, sizes, (axis, start), &share, &on)?;
        }
        Ok(())
    }
}

const fn cannot<S: Shape>(verb: &str, at: isize) -> Message {
    let message = Message::EMPTY.text("cannot ").text(verb).text(" ");
    message.axis_of(at, S::AXES)
}

/// `Length` is no longer than the axis at `AT`, if both are fixed.
pub struct Within<S, const AT: isize, Length>(PhantomData<(S, Length)>);

impl<S: Shape, const AT: isize, Length: Axis> Verdict for Within<S, AT, Length> {
    const PROBLEM: Option<Message> = match (fixed_size(S::AXES, AT), Length::SIZE) {
        (Some(size), Some(length)) if length > size => {
            Some(cannot::<S>("narrow", AT).text(" to ").number(length))
        }
        _ => None,
    };
}

/// `Length` divides the axis at `AT`, if both are fixed.
pub struct Tiles<S, const AT: isize, Length>(PhantomData<(S, Length)>);

impl<S: Shape, const AT: isize, Length: Axis> Verdict for Tiles<S, AT, Length> {
    const PROBLEM: Option<Message> = match (fixed_size(S::AXES, AT), Length::SIZE) {
        (Some(size), Some(length)) if length == 0 || !size.is_multiple_of(length) => Some(
            cannot::<S>("split", AT)
                .text(" into pieces of ")
                .number(length),
        ),
        _ => None,
    };
}
