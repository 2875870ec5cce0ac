//! The elementwise formulas that other ops and their pullbacks are built from.

use std::marker::PhantomData;

use tapeless_kernels::elementwise::{Compiled, Elementwise, Formula, Point, Real};
use tapeless_kernels::{DType, Sizes};

use crate::Result;
use crate::executor::Executor;
use crate::raw::{RawTensor, Unwritten};

/// A formula of `IN` tensors and `NUMBERS` numbers, with `OUT` results. [`formula!`] defines one.
pub(crate) trait Evaluate<const IN: usize, const NUMBERS: usize, const OUT: usize>:
    Sized
{
    /// Whether it computes in `f64` whatever its dtypes.
    const IS_ALWAYS_DOUBLE: bool;

    fn values<P: Point>(
        tensors: [Real<P::Lane>; IN],
        numbers: [Real<P::Lane>; NUMBERS],
    ) -> [Real<P::Lane>; OUT];

    /// The results that are given a dtype, at each element of the first tensor. That one is present
    /// and decides the precision. The others broadcast to it, and an absent one reads as zero.
    fn evaluate_some(
        on: &Executor,
        tensors: [Option<&RawTensor>; IN],
        numbers: [f64; NUMBERS],
        dtypes: [Option<DType>; OUT],
    ) -> Result<[Option<RawTensor>; OUT]> {
        let first = tensors[0].expect("the first tensor is present");
        let mut results = allocate_some(on, dtypes.map(|dtype| Some((*first.sizes(), dtype?))))?;
        on.launch(Elementwise {
            formula: if Self::IS_ALWAYS_DOUBLE || first.dtype() == DType::F64 {
                Compiled::of::<InPrecision<Self, IN, NUMBERS, OUT, true>>()
            } else {
                Compiled::of::<InPrecision<Self, IN, NUMBERS, OUT, false>>()
            },
            sizes: *first.sizes(),
            tensors: &tensors.map(|tensor| tensor.map(RawTensor::input)),
            scalars: &numbers,
            results: &mut results
                .each_mut()
                .map(|it| it.as_mut().map(Unwritten::output)),
        })?;
        Ok(results.map(|result| result.map(Unwritten::written)))
    }

    /// All the results.
    fn evaluate(
        on: &Executor,
        tensors: [Option<&RawTensor>; IN],
        numbers: [f64; NUMBERS],
        dtypes: [DType; OUT],
    ) -> Result<[RawTensor; OUT]> {
        let results = Self::evaluate_some(on, tensors, numbers, dtypes.map(Some))?;
        Ok(results.map(|result| result.expect("it has a dtype")))
    }
}

/// Memory for each result that is wanted.
pub(super) fn allocate_some<const N: usize>(
    on: &Executor,
    wanted: [Option<(Sizes, DType)>; N],
) -> Result<[Option<Unwritten>; N]> {
    let mut results = [const { None }; N];
    for (result, wanted) in results.iter_mut().zip(wanted) {
        *result = wanted
            .map(|(sizes, dtype)| on.allocate(sizes, dtype))
            .transpose()?;
    }
    Ok(results)
}

struct InPrecision<F, const IN: usize, const NUMBERS: usize, const OUT: usize, const DOUBLE: bool>(
    PhantomData<F>,
);

impl<F, const IN: usize, const NUMBERS: usize, const OUT: usize, const DOUBLE: bool> Formula
    for InPrecision<F, IN, NUMBERS, OUT, DOUBLE>
where
    F: Evaluate<IN, NUMBERS, OUT>,
{
    const TENSORS: usize = IN;
    const SCALARS: usize = NUMBERS;
    const RESULTS: usize = OUT;
    const DOUBLE: bool = DOUBLE;

    // Plain loops, since a closure that stayed out of line would stop the vectoriser.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn evaluate<P: Point>(point: &mut P) {
        let zero = point.constant(0.0);
        let (mut tensors, mut numbers) = ([zero; IN], [zero; NUMBERS]);
        for index in 0..IN {
            tensors[index] = point.tensor(index);
        }
        for index in 0..NUMBERS {
            numbers[index] = point.scalar(index);
        }
        let results = F::values::<P>(tensors, numbers);
        for index in 0..OUT {
            point.write(index, results[index]);
        }
    }
}

/// Defines an [`Evaluate`], as `Name(tensors; numbers) -> RESULTS { body }`. With `in f64` before the
/// body, it always computes in that type.
macro_rules! formula {
    (@is_double) => { false };
    (@is_double f64) => { true };
    (
        $(#[$doc:meta])* $name:ident($($tensor:ident),*; $($number:ident),*) -> $out:literal
        $(in $precision:ident)? { $($body:tt)* }
    ) => {
        $(#[$doc])*
        struct $name;

        const _: () = {
            use tapeless_kernels::elementwise::{Point, Real};

            const IN: usize = <[&str]>::len(&[$(stringify!($tensor)),*]);
            const NUMBERS: usize = <[&str]>::len(&[$(stringify!($number)),*]);

            impl $crate::ops::formula::Evaluate<IN, NUMBERS, $out> for $name {
                const IS_ALWAYS_DOUBLE: bool = formula!(@is_double $($precision)?);

                #[inline(always)]
                fn values<P: Point>(
                    [$($tensor),*]: [Real<P::Lane>; IN],
                    [$($number),*]: [Real<P::Lane>; NUMBERS],
                ) -> [Real<P::Lane>; $out] { $($body)* }
            }
        };
    };
}
pub(crate) use formula;

formula!(Sum(left, right;) -> 1 { [left + right] });

/// `left + right`, in the sizes and dtype of `left`.
pub(crate) fn add(on: &Executor, left: &RawTensor, right: &RawTensor) -> Result<RawTensor> {
    let [sum] = Sum::evaluate(on, [left, right].map(Some), [], [left.dtype()])?;
    Ok(sum)
}
