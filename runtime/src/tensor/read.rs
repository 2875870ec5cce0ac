//! Copies to the host and between devices.

use crate::autodiff::guard;
use crate::debug::profile;
use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::Shape;
use crate::{Device, Dtype, ErrorKind, Result, SameShape, Tensor};

/// Reads and transfers. They wait for a GPU, and report any fault in what was queued on it. No
/// gradient passes through them, so they fail on a tensor that needs one: [`detach`](Self::detach) it.
impl<S: Shape, E: Dtype, D: Device> Tensor<S, E, D> {
    /// The elements in row-major order.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<E::Host>> {
        let blame = Blame::caller("to_vec");
        guard::check(&self.value, blame)?;
        self.copy_to_host(blame)
    }

    /// The same values on another device.
    #[track_caller]
    pub fn to_device<Target: Device>(&self, device: Target) -> Result<Tensor<S, E, Target>> {
        let blame = Blame::caller("to_device");
        guard::check(&self.value, blame)?;
        transfer(self.raw(), &Executor::new(device.raw(), blame)).map(Tensor::from_raw)
    }

    pub(super) fn copy_to_host(&self, blame: Blame) -> Result<Vec<E::Host>> {
        let (mut values, count) = (Vec::new(), self.element_count());
        values.try_reserve_exact(count).map_err(|_| {
            let message = format!("cannot allocate a `Vec` of {count} elements");
            blame.error(ErrorKind::OutOfMemory, message)
        })?;
        read(self.raw(), blame, |bytes| {
            let stored: &[E::Stored] = bytemuck::cast_slice(bytes);
            values.extend(stored.iter().copied().map(E::load));
        })?;
        Ok(values)
    }

    /// The value of a scalar.
    #[track_caller]
    pub fn item(&self) -> Result<E::Host>
    where
        (): SameShape<(), S>,
    {
        let blame = Blame::caller("item");
        guard::check(&self.value, blame)?;
        read(self.raw(), blame, |bytes| {
            E::load(*bytemuck::from_bytes(bytes))
        })
    }
}

/// Shows `reader` the tensor's elements in row-major order.
pub(crate) fn read<R>(
    tensor: &RawTensor,
    blame: Blame,
    reader: impl FnOnce(&[u8]) -> R,
) -> Result<R> {
    let on = Executor::new(tensor.device(), blame);
    let tensor = on.compact(tensor)?;
    profile::timed(&on, || tensor.storage().download(blame, reader))
}

/// The same values on the device of `to`.
pub(crate) fn transfer(tensor: &RawTensor, to: &Executor) -> Result<RawTensor> {
    if tensor.device() == to.device {
        return Ok(tensor.clone());
    }
    let mut copy = to.allocate(*tensor.sizes(), tensor.dtype())?;
    let fill = |destination: &mut [u8]| {
        read(tensor, to.blame, |source| {
            destination.copy_from_slice(source)
        })
    };
    profile::timed(to, || copy.storage.upload(to.blame, fill))?;
    Ok(copy.written_below(tensor.bound()))
}
