//! Swaps two axes.

use tapeless_kernels::AxisSet;

use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{HalfTransposed, HasAxis, Matrices, Shape, Transposed, from_front};
use crate::{Device, Dtype, Result, Tensor};

/// Swapping axes.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// A view with the axes at `A` and `B` swapped.
    #[track_caller]
    pub fn transpose<const A: isize, const B: isize>(&self) -> Tensor<Transposed<S, A, B>, E, D>
    where
        S: HasAxis<A> + HasAxis<B>,
        HalfTransposed<S, A, B>: HasAxis<B>,
    {
        Tensor::or_panic(self.__transpose::<A, B>(Call::plain()))
    }

    /// A view with the last two axes swapped.
    #[track_caller]
    pub fn t<Out>(&self) -> Tensor<Out, E, D>
    where
        S: Matrices<Transposed = Out>,
    {
        Tensor::or_panic(self.__t(Call::plain()))
    }

    #[doc(hidden)]
    pub fn __transpose<const A: isize, const B: isize>(
        &self,
        call: Call<'_, Builtin>,
    ) -> Result<Value> {
        transpose(
            call,
            &self.value,
            from_front(A, S::RANK),
            from_front(B, S::RANK),
        )
    }

    #[doc(hidden)]
    pub fn __t(&self, call: Call<'_, Builtin>) -> Result<Value> {
        self.__transpose::<-2, -1>(call)
    }
}

fn transpose(call: Call<'_, Builtin>, x: &Value, a: usize, b: usize) -> Result<Value> {
    let saved = Saved {
        axes: AxisSet::NONE.with(a).with(b),
        ..Saved::default()
    };
    let forward = |_: &Executor, _| Ok((x.raw.view(x.raw.layout().transposed(a, b)), saved));
    call.apply("transpose", &[x], forward, backward)
}

fn backward(_: &Executor, saved: Saved, upstream: RawTensor, _: Needed) -> Result<InputGradients> {
    let a = saved.axis();
    let b = saved.positions().last().unwrap_or(a);
    Ok([
        Some(upstream.view(upstream.layout().transposed(a, b))),
        None,
        None,
    ])
}
