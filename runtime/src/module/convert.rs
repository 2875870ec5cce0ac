//! Moves a module to another device or dtype.
//!
//! [`Retarget`] names the type of the result, and [`ConvertFrom`] builds it from the two types.
//! They are separate so that a field whose device or dtype is written out can stay as it is.

use std::any::TypeId;
use std::marker::PhantomData;

use half::{bf16, f16};
use tapeless_kernels::DType;

use crate::autodiff::{Value, guard};
use crate::device::RawDevice;
use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::shape::{Const, One, Shape};
use crate::tensor::transfer;
use crate::{Buffer, Cpu, Cuda, Device, Dtype, Float, Index, Param, Result, Rng, Tensor};

/// A module that [`Module::to_device`](super::Module::to_device) can move to `D`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be moved to another device",
    label = "a field of this module cannot change its device",
    note = "`to_device` rebuilds each field with its `Device` parameter replaced, which cannot be done behind `dyn` or for a type that does not derive `Module`",
    note = "build the model on the device where it will run, or use an enum in place of `dyn`"
)]
pub trait ToDevice<D> {
    /// The same module on `D`.
    type Output;

    #[doc(hidden)]
    fn converted(&self, conversion: Conversion) -> Result<Self::Output>;
}

/// A module that [`Module::to_dtype`](super::Module::to_dtype) can convert to `E`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be converted to `{E}`",
    label = "a field of this module cannot change its dtype",
    note = "`to_dtype` rebuilds each field with its `Float` parameter replaced, which cannot be done behind `dyn` or for a type that does not derive `Module`",
    note = "build the model in the dtype that it will run in, or use an enum in place of `dyn`"
)]
pub trait ToDtype<E> {
    /// The same module in `E`.
    type Output;

    #[doc(hidden)]
    fn converted(&self, conversion: Conversion) -> Result<Self::Output>;
}

macro_rules! changes {
    ($($(#[$doc:meta])* $change:ident: $trait:ident;)*) => {$(
        $(#[$doc])*
        pub struct $change<New>(PhantomData<New>);

        #[diagnostic::do_not_recommend]
        impl<M: Retarget<$change<New>, Target: ConvertFrom<M>>, New> $trait<New> for M {
            type Output = M::Target;

            fn converted(&self, conversion: Conversion) -> Result<M::Target> {
                ConvertFrom::convert_from(self, conversion)
            }
        }
    )*};
}

changes! {
    /// Replaces each `Device` parameter with `New`.
    OnDevice: ToDevice;
    /// Replaces each `Float` parameter with `New`.
    InDtype: ToDtype;
}

/// Names a module's type after a change.
pub trait Retarget<Change> {
    /// The type after it.
    type Target;
}

/// Builds a module, or a field of one, from its counterpart before a change.
pub trait ConvertFrom<Source>: Sized {
    /// A copy of `source` with this type.
    fn convert_from(source: &Source, conversion: Conversion) -> Result<Self>;
}

/// What the types cannot say of a change.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// The new device and its type, unless everything stays where it is.
    destination: Option<(TypeId, RawDevice)>,
    blame: Blame,
}

impl Conversion {
    #[track_caller]
    pub(super) fn to_device<D: Device>(device: D) -> Self {
        Self {
            destination: Some((TypeId::of::<D>(), device.raw())),
            blame: Blame::caller("to_device"),
        }
    }

    #[track_caller]
    pub(super) fn to_dtype() -> Self {
        Self {
            destination: None,
            blame: Blame::caller("to_dtype"),
        }
    }

    /// For a field that names its device. Types alone would not keep it from another GPU.
    pub fn keeping_device(mut self) -> Self {
        self.destination = None;
        self
    }

    /// The new value of a field that is a device. Unlike [`ConvertFrom`], this is open to code that
    /// is generic over devices: coherence allows that trait no blanket impl.
    pub fn device_field<D: Device>(self, current: &impl Device) -> D {
        D::from_raw(self.device::<D>(current.raw()))
    }

    /// Where something on `current` ends up, given that its new type says `D`.
    fn device<D: Device>(self, current: RawDevice) -> RawDevice {
        match self.destination {
            Some((kind, device)) if kind == TypeId::of::<D>() => device,
            _ => current,
        }
    }
}

impl<Old: Device> ConvertFrom<Old> for Cpu {
    fn convert_from(_: &Old, _: Conversion) -> Result<Self> {
        Ok(Self)
    }
}

impl<Old: Device, const SLOT: usize> ConvertFrom<Old> for Cuda<SLOT> {
    fn convert_from(source: &Old, conversion: Conversion) -> Result<Self> {
        Ok(conversion.device_field(source))
    }
}

impl<S: Shape, E: Dtype, D: Device, OldE, OldD> ConvertFrom<Tensor<S, OldE, OldD>>
    for Tensor<S, E, D>
{
    fn convert_from(source: &Tensor<S, OldE, OldD>, conversion: Conversion) -> Result<Self> {
        let device = conversion.device::<D>(source.raw().device());
        converted(&source.value, device, E::DTYPE, conversion.blame).map(Self::from_raw)
    }
}

// Not generic, since a model would compile it once for each shape.
fn converted(source: &Value, device: RawDevice, dtype: DType, blame: Blame) -> Result<RawTensor> {
    guard::check(source, blame)?;
    let on = Executor::new(device, blame);
    on.in_dtype(transfer(&source.raw, &on)?, dtype)
}

impl<S: Shape, E: Float, D: Device, OldE: Float, OldD: Device> ConvertFrom<Param<S, OldE, OldD>>
    for Param<S, E, D>
{
    fn convert_from(source: &Param<S, OldE, OldD>, conversion: Conversion) -> Result<Self> {
        let values = Tensor::<S, E, D>::convert_from(&**source, conversion)?;
        Ok(Self::with_new_id(values, source.is_frozen()))
    }
}

impl<S: Shape, E: Dtype, D: Device, OldE: Dtype, OldD: Device> ConvertFrom<Buffer<S, OldE, OldD>>
    for Buffer<S, E, D>
{
    fn convert_from(source: &Buffer<S, OldE, OldD>, conversion: Conversion) -> Result<Self> {
        Tensor::convert_from(&source.get(), conversion).map(Self::new)
    }
}

macro_rules! tensor_holders {
    ($($holder:ident)*) => {$(
        impl<S, E, D, New> Retarget<OnDevice<New>> for $holder<S, E, D> {
            type Target = $holder<S, E, New>;
        }

        impl<S, E: Float, D, New> Retarget<InDtype<New>> for $holder<S, E, D> {
            type Target = $holder<S, New, D>;
        }
    )*};
}

tensor_holders!(Param Buffer);

macro_rules! buffers_that_keep_their_dtype {
    ($($dtype:ty $(where $bound:ident)?),*) => {$(
        impl<S, D, New, $($bound)?> Retarget<InDtype<New>> for Buffer<S, $dtype, D> {
            type Target = Self;
        }
    )*};
}

buffers_that_keep_their_dtype!(bool, u8, i32, i64, Index<N> where N);

/// Lets plain values sit beside modules in a tuple. A field that is wholly plain is cloned, and
/// needs none of this.
#[doc(hidden)]
#[macro_export]
macro_rules! unconverted {
    ($generics:tt $first:ty, $($rest:ty),+) => {
        $crate::unconverted!($generics $first);
        $($crate::unconverted!($generics $rest);)+
    };
    ([$($generics:tt)*] $type:ty) => {
        #[doc(hidden)]
        impl<$($generics)*> $crate::__private::ConvertFrom<Self> for $type {
            fn convert_from(source: &Self, _: $crate::__private::Conversion) -> $crate::Result<Self> {
                ::core::result::Result::Ok(::core::clone::Clone::clone(source))
            }
        }
    };
}

unconverted!([](), bool, char, String, &'static str, Rng, One);
unconverted!([] u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
unconverted!([const N: usize] Const<N>);

macro_rules! floats {
    ($($float:ty: $from_f64:expr),*) => {$(
        impl<Old: Float> ConvertFrom<Old> for $float {
            fn convert_from(source: &Old, _: Conversion) -> Result<Self> {
                Ok($from_f64(source.to_f64()))
            }
        }
    )*};
}

floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |value| value as f32, f64: f64::from);

impl<Old: ?Sized, New: ?Sized> ConvertFrom<PhantomData<Old>> for PhantomData<New> {
    fn convert_from(_: &PhantomData<Old>, _: Conversion) -> Result<Self> {
        Ok(PhantomData)
    }
}
