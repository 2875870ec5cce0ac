//! Random choices, each made from uniform floats.

use tapeless_kernels::random::Distribution;
use tapeless_kernels::reduce::Extreme;
use tapeless_kernels::{DType, Sizes};

use super::convert::truncated;
use super::sort::order;
use crate::autodiff::{Builtin, Call, Value};
use crate::error::Blame;
use crate::executor::Executor;
use crate::ops::extreme::locate;
use crate::ops::formula::{Evaluate, formula};
use crate::raw::RawTensor;
use crate::shape::{Dim, HasAxis, Shape, from_front};
use crate::{Device, Dtype, ErrorKind, Float, Index, Result, Rng, Tensor};

formula!(Less(left, right;) -> 1 in f64 { [left.lt(right)] });
formula!(
    /// The largest of these falls on each logit with its softmax probability.
    WithGumbelNoise(logit, uniform;) -> 1 in f64 { [logit - (-uniform.log()).log()] }
);

/// Random choices. No gradient flows through them.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// `true` with each of these probabilities. One above 1 always gives `true`, and one below 0 or
    /// NaN never does.
    #[track_caller]
    pub fn bernoulli(&self, rng: &mut Rng) -> Tensor<S, bool, D>
    where
        E: Float,
    {
        Tensor::or_panic(self.__1_bernoulli(Call::plain(), rng))
    }

    /// A position along the axis at `AT`, drawn with the probabilities that the softmax of these
    /// logits gives. A logit of `-inf` is drawn only if all are, and the first NaN always is.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let logits = Tensor::new([[0.0, f32::NEG_INFINITY], [f32::NEG_INFINITY, 0.0]], Cpu)?;
    /// assert_eq!(logits.categorical::<-1>(&mut Rng::new(0)).to_vec()?, [0, 1]);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    #[track_caller]
    pub fn categorical<const AT: isize>(
        &self,
        rng: &mut Rng,
    ) -> Tensor<S::Removed, Index<S::Axis>, D>
    where
        S: HasAxis<AT, Axis: Dim>,
        E: Float,
    {
        Tensor::or_panic(self.__1_categorical::<AT>(Call::plain(), rng))
    }

    #[doc(hidden)]
    pub fn __1_bernoulli(&self, call: Call<'_, Builtin>, rng: &mut Rng) -> Result<Value> {
        let (on, chances) = (call.executor("bernoulli", self.raw()), self.raw());
        let sizes = *chances.sizes();
        let draw = |rng: &mut Rng| uniform(&on, sizes, [0.0, 1.0], E::DTYPE.compute(), rng);
        let draws = call.drawing(rng, draw)?;
        let [mask] = Less::evaluate(&on, [&draws, chances].map(Some), [], [DType::Bool])?;
        Ok(Value::constant(mask))
    }

    #[doc(hidden)]
    pub fn __1_categorical<const AT: isize>(
        &self,
        call: Call<'_, Builtin>,
        rng: &mut Rng,
    ) -> Result<Value> {
        let on = call.executor("categorical", self.raw());
        let axis = from_front(AT, S::RANK);
        call.drawing(rng, |rng| categorical(&on, self.raw(), axis, rng))
    }
}

impl<S: Shape, N: Dim, D: Device> Tensor<S, Index<N>, D> {
    /// Random indices, uniform on `0..bound`.
    #[track_caller]
    pub fn randint(shape: S, bound: N, rng: &mut Rng, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::randint"));
        let (sizes, bound) = (shape.to_sizes(), bound.size());
        on.admit_bound(bound)?;
        if bound == 0 && on.count(sizes)? > 0 {
            let message = format!("there is no index in 0..0 to fill sizes {sizes:?} with");
            return Err(on.error(ErrorKind::InvalidArgument, message));
        }
        let draws = uniform(&on, sizes, [0.0, bound as f64], DType::F64, rng)?;
        truncated(&on, &draws, bound).map(Self::from_raw)
    }
}

impl<N: Dim, D: Device> Tensor<(N,), Index<N>, D> {
    /// Every position along `axis`, in a random order.
    #[track_caller]
    pub fn randperm(axis: N, rng: &mut Rng, device: D) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("Tensor::randperm"));
        on.admit_bound(axis.size())?;
        let draws = uniform(&on, Sizes::new(&[axis.size()]), [0.0, 1.0], DType::F64, rng)?;
        order(&on, &draws, 0, false).map(Self::from_raw)
    }
}

fn uniform(
    on: &Executor,
    sizes: Sizes,
    [low, high]: [f64; 2],
    dtype: DType,
    rng: &mut Rng,
) -> Result<RawTensor> {
    rng.sample(on, sizes, dtype, Distribution::Uniform { low, high })
}

fn categorical(on: &Executor, logits: &RawTensor, axis: usize, rng: &mut Rng) -> Result<Value> {
    let sizes = *logits.sizes();
    // A draw of zero would make a finite logit `-inf`.
    let draws = uniform(on, sizes, [f64::MIN_POSITIVE, 1.0], DType::F64, rng)?;
    let [noisy] = WithGumbelNoise::evaluate(on, [logits, &draws].map(Some), [], [DType::F64])?;
    locate(on, &noisy, axis, Extreme::Max)
}
