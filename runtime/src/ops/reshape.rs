//! Ops that keep the elements in their order, and change only the shape.

use std::marker::PhantomData;

use tapeless_kernels::{Layout, Sizes};

use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::expansion::{Verdict, or_panic};
use crate::raw::RawTensor;
use crate::shape::{AxisInfo, HasGap, Message, One, Shape, ShapeValue, from_front};
use crate::{Device, Dtype, ErrorKind, Result, Tensor};

/// Changes of shape. They share memory where the layout allows, and otherwise copy.
///
/// Sizes that are known at compile time are checked then: by `cargo check` inside
/// `#[differentiable]` when they are concrete, and otherwise by `cargo build`.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The same elements in the shape that these axis values give, such as
    /// `(batch, Const::<8>, Dyn(n))`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.reshape((Dyn(3), Const::<2>)).sizes(), [3, 2]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[doc(alias = "view", alias = "flatten", alias = "squeeze")]
    #[track_caller]
    pub fn reshape<Target: Shape>(&self, shape: impl ShapeValue<Target>) -> Tensor<Target, E, D> {
        let () = SameCount::<S, Target>::ENFORCED;
        Tensor::or_panic(self.__1_reshape(Call::plain(), shape))
    }

    /// The same elements in the shape `Target`. It may have one run-time axis, whose size is then
    /// worked out from the others.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.reshape_as::<shape![Dyn, 2]>().sizes(), [3, 2]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn reshape_as<Target: Shape>(&self) -> Tensor<Target, E, D> {
        let () = Inferable::<S, Target>::ENFORCED;
        or_panic(self.__reshape_as(Call::plain()))
    }

    /// The same tensor with other axis types, such as `[Dyn, Dyn]` as `[Batch, 64]`. Each size
    /// that `Target` fixes is checked at run time.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// dim!(Batch);
    ///
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.retype::<shape![Batch, 3]>().dim::<0>(), Batch(2));
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn retype<Target: Shape>(&self) -> Tensor<Target, E, D> {
        let () = SameSizes::<S, Target>::ENFORCED;
        or_panic(self.__retype(Call::plain()))
    }

    /// The same elements with a stretchable axis [`One`] at position `AT`.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([1.0_f32, 2.0], Cpu)?;
    /// let outer = x.unsqueeze::<1>() * x.unsqueeze::<0>(); // [2, One] * [One, 2]
    /// assert_eq!(outer.to_vec()?, [1.0, 2.0, 2.0, 4.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn unsqueeze<const AT: isize>(&self) -> Tensor<S::Inserted<One>, E, D>
    where
        S: HasGap<AT>,
    {
        Tensor::or_panic(self.__unsqueeze::<AT>(Call::plain()))
    }

    #[doc(hidden)]
    pub fn __1_reshape<Target: Shape>(
        &self,
        call: Call<'_, Builtin<SameCount<S, Target>>>,
        shape: impl ShapeValue<Target>,
    ) -> Result<Value> {
        reshape(call, "reshape", &self.value, |_| {
            Ok(shape.value().to_sizes())
        })
    }

    #[doc(hidden)]
    pub fn __reshape_as<Target: Shape>(
        &self,
        call: Call<'_, Builtin<Inferable<S, Target>>>,
    ) -> Result<Tensor<Target, E, D>> {
        let sizes = |on: &Executor| infer(on, self.raw().sizes(), Target::AXES);
        reshape(call, "reshape_as", &self.value, sizes).map(Tensor::from_value)
    }

    #[doc(hidden)]
    pub fn __retype<Target: Shape>(
        &self,
        call: Call<'_, Builtin<SameSizes<S, Target>>>,
    ) -> Result<Tensor<Target, E, D>> {
        let on = call.executor("retype", self.raw());
        check_fits(&on, self.raw().sizes(), Target::AXES)?;
        Ok(Tensor::from_value(call.alias(&self.value)))
    }

    #[doc(hidden)]
    pub fn __unsqueeze<const AT: isize>(&self, call: Call<'_, Builtin>) -> Result<Value> {
        let sizes = self.raw().sizes().inserted(from_front(AT, S::RANK + 1), 1);
        reshape(call, "unsqueeze", &self.value, |_| Ok(sizes))
    }
}

pub(super) fn reshape<Kind>(
    call: Call<'_, Kind>,
    op: &'static str,
    x: &Value,
    sizes: impl FnOnce(&Executor) -> Result<Sizes>,
) -> Result<Value> {
    let forward = |on: &Executor, _| {
        let (from, to) = (*x.raw.sizes(), sizes(on)?);
        let (had, needs) = (from.count(), on.count(to)?);
        if had != needs {
            let message = format!(
                "cannot reshape {from:?}, which has {had} elements, to {to:?}, which has {needs}"
            );
            return Err(on.error(ErrorKind::SizeMismatch, message));
        }
        let saved = Saved {
            sizes: [from, to],
            ..Saved::default()
        };
        Ok((reshaped(on, &x.raw, to)?, saved))
    };
    call.apply(op, &[x], forward, backward)
}

fn backward(on: &Executor, saved: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    Ok([Some(reshaped(on, &upstream, saved.sizes[0])?), None, None])
}

/// The sizes of `target`, with its run-time axis chosen to hold all of `from`.
fn infer(on: &Executor, from: &Sizes, target: &[AxisInfo]) -> Result<Sizes> {
    let fixed = on.count(target.iter().map(|axis| axis.size.unwrap_or(1)).collect())?;
    let rest = from.count().checked_div(fixed).unwrap_or(0);
    if rest * fixed != from.count() {
        return Err(misfit(on, from, target));
    }
    Ok(target
        .iter()
        .map(|axis| axis.size.unwrap_or(rest))
        .collect())
}

/// Fails unless `sizes` has each size that `target` fixes.
pub(super) fn check_fits(on: &Executor, sizes: &Sizes, target: &[AxisInfo]) -> Result<()> {
    let fits = |(axis, &size): (&AxisInfo, _)| axis.size.is_none_or(|fixed| fixed == size);
    match target.iter().zip(sizes.iter()).all(fits) {
        true => Ok(()),
        false => Err(misfit(on, sizes, target)),
    }
}

fn misfit(on: &Executor, sizes: &Sizes, target: &[AxisInfo]) -> crate::Error {
    let target = Message::EMPTY.shape(target);
    let message = format!("sizes {sizes:?} do not fit the shape {}", target.as_str());
    on.error(ErrorKind::SizeMismatch, message)
}

/// `tensor` with other sizes that have the same product.
pub(super) fn reshaped(on: &Executor, tensor: &RawTensor, sizes: Sizes) -> Result<RawTensor> {
    if *tensor.sizes() == sizes {
        return Ok(tensor.clone());
    }
    Ok(match as_view(tensor.layout(), sizes) {
        Some(layout) => tensor.view(layout),
        None => on.contiguous(tensor)?.view(Layout::contiguous(sizes)),
    })
}

/// The layout that visits the elements of `layout` in the same order, if there is one.
fn as_view(layout: &Layout, sizes: Sizes) -> Option<Layout> {
    let mut view = Layout::contiguous(sizes);
    if layout.is_contiguous() {
        return Some(view);
    }
    // From the innermost axis out, cut each new axis from a run of evenly spaced elements.
    let old_axes = layout.sizes.iter().zip(layout.strides.iter());
    let mut old_axes = old_axes.filter(|&(&size, _)| size != 1).rev();
    let (mut run, mut step) = (1, 0);
    for (&size, stride) in sizes.iter().zip(view.strides.iter_mut()).rev() {
        while run % size != 0 {
            let (&old_size, &old_stride) = old_axes.next()?;
            match run {
                1 => step = old_stride,
                _ if old_stride != step * run => return None,
                _ => {}
            }
            run *= old_size;
        }
        *stride = step;
        (run, step) = (run / size, step * size);
    }
    Some(view)
}

/// The product of a shape's fixed sizes, and how many of its axes are not fixed.
pub(super) const fn fixed_count(axes: &[AxisInfo]) -> (usize, usize) {
    match axes {
        [] => (1, 0),
        [first, rest @ ..] => match (first.size, fixed_count(rest)) {
            (Some(size), (product, free)) => (product.saturating_mul(size), free),
            (None, (product, free)) => (product, free + 1),
        },
    }
}

const fn cannot(verb: &str, from: &[AxisInfo], to: &[AxisInfo]) -> Message {
    let message = Message::EMPTY
        .text("cannot ")
        .text(verb)
        .text(" `")
        .shape(from);
    message.text("` to `").shape(to).text("`: ")
}

/// Some run-time sizes could give both shapes the same number of elements.
pub struct SameCount<From, To>(PhantomData<(From, To)>);

impl<From: Shape, To: Shape> Verdict for SameCount<From, To> {
    const PROBLEM: Option<Message> = {
        let ((had, had_free), (needs, needs_free)) =
            (fixed_count(From::AXES), fixed_count(To::AXES));
        let possible = match (had_free, needs_free) {
            (0, 0) => had == needs,
            (0, _) => had.is_multiple_of(needs),
            (_, 0) => needs.is_multiple_of(had),
            _ => true,
        };
        const fn multiple(free: usize) -> &'static str {
            if free > 0 { "a multiple of " } else { "" }
        }
        let message = cannot("reshape", From::AXES, To::AXES)
            .text(multiple(had_free))
            .number(had);
        let message = message
            .text(" elements do not make ")
            .text(multiple(needs_free));
        if possible {
            None
        } else {
            Some(message.number(needs))
        }
    };
}

/// As [`SameCount`], and the target's sizes follow from that count.
pub struct Inferable<From, To>(PhantomData<(From, To)>);

impl<From: Shape, To: Shape> Verdict for Inferable<From, To> {
    const PROBLEM: Option<Message> = match fixed_count(To::AXES) {
        (_, 0) | (1.., 1) => SameCount::<From, To>::PROBLEM,
        _ => Some(
            cannot("reshape", From::AXES, To::AXES)
                .text("its run-time sizes cannot be worked out, so pass them to `reshape`"),
        ),
    };
}

/// Both shapes have one rank, and agree wherever both fix a size.
pub struct SameSizes<From, To>(PhantomData<(From, To)>);

impl<From: Shape, To: Shape> Verdict for SameSizes<From, To> {
    const PROBLEM: Option<Message> = {
        const fn agree(from: &[AxisInfo], to: &[AxisInfo]) -> bool {
            match (from, to) {
                ([], []) => true,
                ([first, from @ ..], [other, to @ ..]) => match (first.size, other.size) {
                    (Some(size), Some(other)) if size != other => false,
                    _ => agree(from, to),
                },
                _ => false,
            }
        }
        let message =
            cannot("retype", From::AXES, To::AXES).text("their sizes differ; use `reshape`");
        if agree(From::AXES, To::AXES) {
            None
        } else {
            Some(message)
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strides(sizes: &[usize], strides: &[usize], to: &[usize]) -> Option<Vec<usize>> {
        let (sizes, strides) = (Sizes::new(sizes), Sizes::new(strides));
        as_view(&Layout { sizes, strides }, Sizes::new(to)).map(|view| view.strides.to_vec())
    }

    #[test]
    fn evenly_spaced_axes_split_and_merge_without_a_copy() {
        assert_eq!(strides(&[6, 4], &[1, 6], &[2, 3, 4]), Some(vec![3, 1, 6]));
        assert_eq!(
            strides(&[2, 3, 4], &[3, 1, 6], &[6, 2, 2]),
            Some(vec![1, 12, 6])
        );
        assert_eq!(strides(&[2, 3], &[0, 0], &[3, 2]), Some(vec![0, 0]));
    }

    #[test]
    fn unevenly_spaced_axes_do_not_merge() {
        assert_eq!(strides(&[6, 4], &[1, 6], &[24]), None);
        assert_eq!(strides(&[6, 4], &[1, 6], &[4, 6]), None);
        assert_eq!(strides(&[2, 3], &[0, 1], &[6]), None);
    }
}
