//! The gradients of a module's parameters.

use std::fmt;
use std::marker::PhantomData;

use tapeless_kernels::{Layout, Sizes};

use super::{ParamId, Path};
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
use crate::ops::update::Factor;
use crate::raw::RawTensor;
use crate::shape::{Dyn, Shape};
use crate::tensor::transfer;
use crate::{Cpu, Device, Error, ErrorKind, Float, Module, Param, Result, Tensor};

type Flat<E> = Tensor<(Dyn,), E, Cpu>;

/// The gradient of each parameter of one module of type `M`.
///
/// ```
/// use tapeless::prelude::*;
///
/// #[differentiable(wrt(gain))]
/// fn loss(gain: &Param<shape![2], f32, Cpu>) -> Tensor<shape![], f32, Cpu> {
///     gain.square().sum()
/// }
///
/// let gain = Param::new(Tensor::new([1.5, 2.0], Cpu)?);
/// let (_, mut gradients) = loss::value_and_grad(&gain)?;
/// assert_eq!(gradients.get(&gain)?.unwrap().to_vec()?, [3.0, 4.0]);
/// assert_eq!(gradients.clip_norm(1.0)?.item()?, 5.0);
/// # Ok::<(), tapeless::Error>(())
/// ```
pub struct Gradients<M: ?Sized> {
    /// One entry per parameter, in field order. A half type's may have been widened to `f32`.
    pub(crate) entries: Vec<(ParamId, Option<RawTensor>)>,
    /// What each entry has yet to be multiplied by.
    pub(crate) factor: Factor,
    module: PhantomData<fn(&M)>,
}

impl<M: ?Sized> Gradients<M> {
    pub(crate) fn new(entries: Vec<(ParamId, Option<RawTensor>)>) -> Self {
        Self {
            entries,
            factor: Factor::ONE,
            module: PhantomData,
        }
    }

    /// The gradient of one parameter. It is `None` if the parameter was frozen, or if the result
    /// did not depend on it.
    ///
    /// After clipping, unscaling or accumulation, this is a copy rounded to the parameter's dtype.
    /// An optimizer reads the gradient without that rounding.
    ///
    /// # Errors
    /// If the parameter belongs to another module than the one that was differentiated.
    #[track_caller]
    pub fn get<S: Shape, E: Float, D: Device>(
        &self,
        parameter: &Param<S, E, D>,
    ) -> Result<Option<Tensor<S, E, D>>> {
        let blame = Blame::caller("Gradients::get");
        let entry = self.entries.iter().find(|(id, _)| *id == parameter.id());
        let (_, stored) = entry.ok_or_else(|| Self::foreign(blame))?;
        let applied = |stored| self.factor.applied(stored, E::DTYPE, blame);
        Ok(stored
            .as_ref()
            .map(applied)
            .transpose()?
            .map(Tensor::from_raw))
    }

    /// The name of each parameter and its gradient, if it has one, in the order of
    /// [`Module::parameter_sizes`]. Each is flattened in row-major order, as `E` on the CPU.
    ///
    /// # Errors
    /// If `model` is not the module that was differentiated.
    #[track_caller]
    pub fn named<E: Float>(&self, model: &M) -> Result<Vec<(String, Option<Flat<E>>)>>
    where
        M: Module,
    {
        let blame = Blame::caller("Gradients::named");
        let (mut names, mut ids) = (Vec::new(), Vec::new());
        model.visit(Path::Root, &mut |path, parameter| {
            names.push(path.to_string());
            ids.push(parameter.state.id);
        });
        if !self.ids().eq(ids) {
            return Err(Self::foreign(blame));
        }
        let host = Executor::new(RawDevice::Cpu, blame);
        let flat = |stored: &RawTensor| {
            let values = transfer(&self.factor.applied(stored, E::DTYPE, blame)?, &host)?;
            let row = Layout::contiguous(Sizes::new(&[values.sizes().count()]));
            Ok(Tensor::from_raw(host.contiguous(&values)?.view(row)))
        };
        let pairs = names.into_iter().zip(&self.entries);
        pairs
            .map(|(name, (_, stored))| Ok((name, stored.as_ref().map(flat).transpose()?)))
            .collect()
    }

    /// The parameters, in field order.
    pub(crate) fn ids(&self) -> impl Iterator<Item = ParamId> {
        self.entries.iter().map(|&(id, _)| id)
    }

    pub(crate) fn foreign(blame: Blame) -> Error {
        let message = format!(
            "these gradients were computed for another `{}`; a clone has parameters of its own",
            std::any::type_name::<M>()
        );
        blame.error(ErrorKind::ForeignGradients, message)
    }
}

impl<M: ?Sized> Clone for Gradients<M> {
    fn clone(&self) -> Self {
        Self {
            factor: self.factor.clone(),
            ..Self::new(self.entries.clone())
        }
    }
}

/// The sizes of each gradient that is present.
impl<M: ?Sized> fmt::Debug for Gradients<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self
            .entries
            .iter()
            .map(|(_, raw)| raw.as_ref().map(RawTensor::sizes));
        f.write_str("Gradients")?;
        f.debug_list().entries(sizes).finish()
    }
}
