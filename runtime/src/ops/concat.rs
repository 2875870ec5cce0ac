//! Joins tensors along one axis.

use std::marker::PhantomData;

use tapeless_kernels::Sizes;
use tapeless_kernels::copy::Place;

use super::reshape::reshaped;
use crate::autodiff::{Adjoints, Builtin, Call, Frame, Slot, Value};
use crate::debug::anomaly;
use crate::executor::Executor;
use crate::expansion::{Verdict, or_panic};
use crate::raw::RawTensor;
use crate::shape::{
    Dim, HasAxis, HasGap, Message, RestOfBoth, Shape, Told, fixed_size, from_front,
};
use crate::{AsTensor, Device, Dtype, Element, ErrorKind, Result, Tensor, TensorOf};

/// `S` with `Total` at `AT`.
type Along<S, const AT: isize, Total> = <S as HasAxis<AT>>::Replaced<Total>;

impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// This tensor and then `other` along the axis at `AT`, which becomes `Total`:
    /// `a.concat::<1, Const<5>, _>(&b)`. Their other axes must be the same.
    ///
    /// A `Total` that fixes a size is checked as for [`reshape`](Self::reshape).
    #[track_caller]
    pub fn concat<const AT: isize, Total: Dim, Other: AsTensor + TensorOf<E, D>>(
        &self,
        other: Other,
    ) -> Tensor<Along<S, AT, Total>, E, D>
    where
        S: HasAxis<AT, Removed: RestOfBoth<AT, S, Other::Shape>>,
    {
        let () = AddsUp::<S, Other::Shape, AT, Total>::ENFORCED;
        or_panic(self.__1_concat::<AT, Total, Other>(Call::plain(), other))
    }

    /// This tensor between `before` and `after` positions that hold `value`, along the axis at
    /// `AT`, which becomes `Total`.
    #[track_caller]
    pub fn pad<const AT: isize, Total: Dim>(
        &self,
        before: usize,
        after: usize,
        value: f64,
    ) -> Tensor<Along<S, AT, Total>, E, D>
    where
        S: HasAxis<AT>,
        E: Element,
    {
        or_panic(self.__3_pad::<AT, Total>(Call::plain(), before, after, value))
    }

    // The twins give typed results, so that a new axis left as `_` is inferred for them too.

    #[doc(hidden)]
    pub fn __1_concat<const AT: isize, Total: Dim, Other: AsTensor>(
        &self,
        call: Call<'_, Builtin<AddsUp<S, Other::Shape, AT, Total>>>,
        other: Other,
    ) -> Result<Tensor<Along<S, AT, Told<Total>>, E, D>>
    where
        S: HasAxis<AT>,
    {
        let parts = [&self.value, &other.as_tensor().value];
        join(
            call.unchecked(),
            "concat",
            &parts,
            Seam::along::<S, Total>(AT),
        )
        .map(Tensor::from_value)
    }

    #[doc(hidden)]
    pub fn __3_pad<const AT: isize, Total: Dim>(
        &self,
        call: Call<'_, Builtin>,
        before: usize,
        after: usize,
        value: f64,
    ) -> Result<Tensor<Along<S, AT, Told<Total>>, E, D>>
    where
        S: HasAxis<AT>,
    {
        pad(
            call,
            &self.value,
            Seam::along::<S, Total>(AT),
            [before, after],
            value,
        )
        .map(Tensor::from_value)
    }
}

/// Any number of tensors of one type: a `Vec`, an array or a slice.
///
/// An empty list is an error, since nothing would give the sizes of the result.
pub trait TensorList<S: Shape, E: Dtype, D: Device> {
    /// The tensors one after another along the axis at `AT`, which becomes `Total`.
    #[track_caller]
    fn concat_all<const AT: isize, Total: Dim>(&self) -> Tensor<Along<S, AT, Total>, E, D>
    where
        S: HasAxis<AT>,
    {
        or_panic(self.__concat_all::<AT, Total>(Call::plain()))
    }

    /// The tensors as the positions of the axis `New`, which is inserted at `AT`.
    #[track_caller]
    fn stack<const AT: isize, New: Dim>(&self) -> Tensor<S::Inserted<New>, E, D>
    where
        S: HasGap<AT>,
    {
        or_panic(self.__stack::<AT, New>(Call::plain()))
    }

    // `Value` is unnameable, which seals the trait.
    #[doc(hidden)]
    fn __parts(&self) -> Vec<&Value>;

    #[doc(hidden)]
    fn __concat_all<const AT: isize, Total: Dim>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Tensor<Along<S, AT, Told<Total>>, E, D>>
    where
        S: HasAxis<AT>,
    {
        join(
            call,
            "concat_all",
            &self.__parts(),
            Seam::along::<S, Total>(AT),
        )
        .map(Tensor::from_value)
    }

    #[doc(hidden)]
    fn __stack<const AT: isize, New: Dim>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Tensor<S::Inserted<Told<New>>, E, D>>
    where
        S: HasGap<AT>,
    {
        let seam = Seam {
            axis: from_front(AT, S::RANK + 1),
            is_new: true,
            total: New::SIZE,
        };
        join(call, "stack", &self.__parts(), seam).map(Tensor::from_value)
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<T: AsTensor, $($generics)*> TensorList<T::Shape, T::Dtype, T::Device> for $list {
            fn __parts(&self) -> Vec<&Value> {
                self.iter().map(|part| &part.as_tensor().value).collect()
            }
        }
    )*};
}

// The macro's stand-in for a twin would be found before a `Vec` or an array became a slice.
lists! {
    [] [T];
    [] Vec<T>;
    [const N: usize] [T; N];
}

/// Where tensors are joined.
#[derive(Clone, Copy)]
struct Seam {
    axis: usize,
    /// Whether the tensors lack that axis.
    is_new: bool,
    /// Its size in the result, if the type fixes that.
    total: Option<usize>,
}

impl Seam {
    fn along<S: Shape, Total: Dim>(at: isize) -> Self {
        Self {
            axis: from_front(at, S::RANK),
            is_new: false,
            total: Total::SIZE,
        }
    }
}

fn pad(
    call: Call<'_, Builtin>,
    x: &Value,
    seam: Seam,
    lengths: [usize; 2],
    value: f64,
) -> Result<Value> {
    let on = call.executor("pad", &x.raw);
    let value = on.filled(Sizes::default(), x.raw.dtype(), value)?;
    let [before, after] = lengths.map(|length| {
        let sizes = x.raw.sizes().replaced(seam.axis, length);
        Value::constant(value.view(value.layout().broadcast_to(sizes)))
    });
    join(call, "pad", &[&before, x, &after], seam)
}

fn join(call: Call<'_, Builtin>, op: &'static str, parts: &[&Value], seam: Seam) -> Result<Value> {
    let Some(first) = parts.first() else {
        let message = "there are no tensors to join";
        return Err(call.blame(op).error(ErrorKind::InvalidArgument, message));
    };
    let on = call.executor(op, &first.raw);
    let (mut pieces, mut inputs, mut total) = (Vec::new(), Vec::new(), 0usize);
    for (number, part) in parts.iter().enumerate() {
        check_alike(&on, &first.raw, (number, &part.raw), seam)?;
        let piece = match seam.is_new {
            true => reshaped(&on, &part.raw, part.raw.sizes().inserted(seam.axis, 1))?,
            false => part.raw.clone(),
        };
        let length = piece.sizes()[seam.axis];
        if let Some(slot) = call.slot(part, &on)? {
            inputs.push((slot, total, length));
        }
        // A total that overflows is refused as too large, below.
        total = total.saturating_add(length);
        pieces.push(piece);
    }
    if let Some(fixed) = seam.total.filter(|&fixed| fixed != total) {
        let axis = seam.axis;
        let message = format!("axis {axis} comes to {total}, but its type says {fixed}");
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    let sizes = pieces[0].sizes().replaced(seam.axis, total);
    let raw = joined(&on, &pieces, seam.axis, sizes)?;
    if anomaly::is_on() {
        anomaly::check_result(on.blame, &raw, parts.iter().map(|part| &part.raw))?;
    }
    let Some((run, site)) = call.saving.filter(|_| !inputs.is_empty()) else {
        return Ok(Value::constant(raw));
    };
    let result = run.new_slot();
    site.save_call(Box::new(SavedJoin {
        on: Executor::new(on.device, on.blame.backward()),
        seam,
        inputs,
        result,
    }));
    Ok(run.value(raw, result))
}

fn check_alike(
    on: &Executor,
    first: &RawTensor,
    (number, part): (usize, &RawTensor),
    seam: Seam,
) -> Result<()> {
    on.admit(part)?;
    let (expected, found) = (first.sizes(), part.sizes());
    let differs = |axis| expected[axis] != found[axis] && (seam.is_new || axis != seam.axis);
    if let Some(axis) = (0..found.len()).find(|&axis| differs(axis)) {
        let message = format!(
            "tensor 0 has sizes {expected:?} and tensor {number} has {found:?}, \
             which differ along axis {axis}"
        );
        return Err(on.error(ErrorKind::SizeMismatch, message));
    }
    first
        .bound()
        .map_or(Ok(()), |bound| on.admit_indices(part, bound))
}

/// `pieces`, which are not none, one after another along `axis`. Together they have `sizes`.
pub(super) fn joined(
    on: &Executor,
    pieces: &[RawTensor],
    axis: usize,
    sizes: Sizes,
) -> Result<RawTensor> {
    if let [only] = pieces {
        return Ok(only.clone());
    }
    let (mut result, mut start) = (on.allocate(sizes, pieces[0].dtype())?, 0);
    for piece in pieces {
        on.launch(Place {
            source: piece.input(),
            axis,
            start,
            adds: false,
            destination: result.output(),
        })?;
        start += piece.sizes()[axis];
    }
    Ok(result.written_below(pieces[0].bound()))
}

struct SavedJoin {
    on: Executor,
    seam: Seam,
    /// Each part that needs a gradient, with its start and its length.
    inputs: Vec<(Slot, usize, usize)>,
    result: Slot,
}

impl Frame for SavedJoin {
    fn backward(&mut self, adjoints: &mut Adjoints) -> Result<()> {
        let Some(upstream) = adjoints.take(self.result) else {
            return Ok(());
        };
        for &(slot, start, length) in &self.inputs {
            let mut share = upstream.narrowed(self.seam.axis, start, length);
            if self.seam.is_new {
                share = share.view(share.layout().without(self.seam.axis));
            }
            adjoints.add(slot, share, self.on.blame)?;
        }
        Ok(())
    }
}

/// Some run-time sizes could make the axes at `AT` add up to `Total`.
pub struct AddsUp<First, Second, const AT: isize, Total>(PhantomData<(First, Second, Total)>);

impl<First: Shape, Second: Shape, const AT: isize, Total: Dim> Verdict
    for AddsUp<First, Second, AT, Total>
{
    const PROBLEM: Option<Message> = {
        let (known, is_all) = match (fixed_size(First::AXES, AT), fixed_size(Second::AXES, AT)) {
            (Some(first), Some(second)) => (first.saturating_add(second), true),
            (Some(size), None) | (None, Some(size)) => (size, false),
            (None, None) => (0, false),
        };
        match Total::SIZE {
            Some(total) if known > total || (is_all && known < total) => Some(
                Message::EMPTY
                    .text("cannot concatenate ")
                    .axis_of(AT, First::AXES)
                    .text(" and of `")
                    .shape(Second::AXES)
                    .text(if is_all {
                        "`: they make "
                    } else {
                        "`: they make at least "
                    })
                    .number(known)
                    .text(", not ")
                    .number(total),
            ),
            _ => None,
        }
    };
}
