//! A multiplication that waits for the next pass over the gradients.

use tapeless_kernels::DType;
use tapeless_kernels::optimizer::Gradient;

use crate::Result;
use crate::error::Blame;
use crate::executor::Executor;
use crate::ops::formula::{Evaluate, formula};
use crate::raw::RawTensor;
use crate::tensor::transfer;

/// What clipping, unscaling and averaging multiply gradients by. The optimizer applies it as it
/// reads them, which costs no pass and no memory, and lets no `f16` gradient underflow.
#[derive(Clone)]
pub(crate) struct Factor {
    pub(crate) host: f64,
    /// An `f64` scalar that the host has not waited for.
    pub(super) device: Option<RawTensor>,
}

formula! {
    /// `x * by`, held within `±limit`. NaN stays NaN.
    ScaledWithin(x, by; limit) -> 1 {
        let x = x * by;
        [x.gt(limit).select(limit, x.lt(-limit).select(-limit, x))]
    }
}

formula! {
    Times(x; by) -> 1 { [x * by] }
}

impl Factor {
    pub(crate) const ONE: Self = Self {
        host: 1.0,
        device: None,
    };

    /// The same factor, for kernels on another device.
    pub(super) fn moved(&self, on: &Executor) -> Result<Self> {
        let device = self.device.as_ref().map(|scalar| transfer(scalar, on));
        Ok(Self {
            host: self.host,
            device: device.transpose()?,
        })
    }

    /// The whole of it, as an `f64` scalar.
    pub(super) fn scalar(&self, on: &Executor) -> Result<RawTensor> {
        let Some(scalar) = self.moved(on)?.device else {
            return on.filled(Default::default(), DType::F64, self.host);
        };
        let [product] = Times::evaluate(on, [Some(&scalar)], [self.host], [DType::F64])?;
        Ok(product)
    }

    /// `values` times this, as a kernel reads them.
    pub(super) fn of<'a>(&'a self, values: &'a RawTensor) -> Gradient<'a> {
        Gradient {
            values: values.input(),
            factor: self.host,
            device_factor: self.device.as_ref().map(RawTensor::input),
        }
    }

    /// `values` times this, in `dtype`.
    pub(crate) fn applied(
        &self,
        values: &RawTensor,
        dtype: DType,
        blame: Blame,
    ) -> Result<RawTensor> {
        let on = Executor::new(values.device(), blame);
        if self.host == 1.0 && self.device.is_none() {
            return on.in_dtype(values.clone(), dtype);
        }
        self.applied_within(&on, values, f64::INFINITY, dtype)
    }

    /// `values` times this, held within `±limit`, in `dtype`.
    pub(super) fn applied_within(
        &self,
        on: &Executor,
        values: &RawTensor,
        limit: f64,
        dtype: DType,
    ) -> Result<RawTensor> {
        let operands = [Some(values), Some(&self.scalar(on)?)];
        let [result] = ScaledWithin::evaluate(on, operands, [limit], [dtype])?;
        Ok(result)
    }
}
