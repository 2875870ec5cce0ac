//! The lower and upper triangles of matrices.

use tapeless_kernels::Sizes;
use tapeless_kernels::copy::Triangle;

use crate::autodiff::{Builtin, Call, InputGradients, Needed, Saved, Value};
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{HasAxis, Shape};
use crate::{Device, Dtype, Element, Result, Tensor};

/// Triangles of matrices.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The matrices in the last two axes, with zeros above a diagonal. 0 is the main one, 1 the
    /// next above it, and -1 the next below.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let x = Tensor::new([[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Cpu)?;
    /// assert_eq!(x.tril(0).to_vec()?, [1.0, 0.0, 0.0, 4.0, 5.0, 0.0]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn tril(&self, diagonal: isize) -> Self
    where
        S: HasAxis<-2>,
        E: Element,
    {
        Tensor::or_panic(self.__1_tril(Call::plain(), diagonal))
    }

    /// As [`tril`](Self::tril), with zeros below the diagonal.
    #[track_caller]
    pub fn triu(&self, diagonal: isize) -> Self
    where
        S: HasAxis<-2>,
        E: Element,
    {
        Tensor::or_panic(self.__1_triu(Call::plain(), diagonal))
    }

    #[doc(hidden)]
    pub fn __1_tril(&self, call: Call<'_, Builtin>, diagonal: isize) -> Result<Value> {
        triangle::<false>(call, "tril", &self.value, diagonal)
    }

    #[doc(hidden)]
    pub fn __1_triu(&self, call: Call<'_, Builtin>, diagonal: isize) -> Result<Value> {
        triangle::<true>(call, "triu", &self.value, diagonal)
    }
}

fn triangle<const UPPER: bool>(
    call: Call<'_, Builtin>,
    op: &'static str,
    x: &Value,
    diagonal: isize,
) -> Result<Value> {
    let saved = Saved {
        sizes: [Sizes::new(&[diagonal.cast_unsigned()]), Sizes::default()],
        ..Saved::default()
    };
    let forward = |on: &Executor, _| Ok((kept(on, &x.raw, UPPER, diagonal)?, saved));
    call.apply(op, &[x], forward, backward::<UPPER>)
}

fn backward<const UPPER: bool>(
    on: &Executor,
    saved: Saved,
    upstream: RawTensor,
    _: Needed,
) -> Result<InputGradients> {
    let diagonal = saved.sizes[0][0].cast_signed();
    Ok([Some(kept(on, &upstream, UPPER, diagonal)?), None, None])
}

fn kept(on: &Executor, x: &RawTensor, upper: bool, diagonal: isize) -> Result<RawTensor> {
    let mut result = on.allocate(*x.sizes(), x.dtype())?;
    on.launch(Triangle {
        source: x.input(),
        upper,
        diagonal,
        destination: result.output(),
    })?;
    Ok(result.written())
}
