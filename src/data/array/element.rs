//! Elements as a file stores them, and as the caller wants them.

use std::any::Any;
use std::fmt;

use crate::__private::DType;
use crate::data::input::{Fault, quoted};
use crate::{Element, bf16, f16};

/// The type of a file's elements.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub(super) name: &'static str,
    pub(super) width: usize,
    is_big_endian: bool,
    from_bits: fn(u64) -> Value,
}

/// Any element, exactly.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Integer(i128),
    Float(f64),
}

impl Stored {
    /// From NumPy's spelling of a type, such as `<f4`.
    pub(super) fn from_numpy(descr: &str) -> Result<Self, Fault> {
        use Value::{Float, Integer};

        let unknown = || {
            let descr = quoted(descr);
            format!("its elements have type {descr}, which is not a bool, an integer or a float")
        };
        let (order, code) = descr.split_at_checked(1).ok_or_else(unknown)?;
        let (name, width, from_bits): (_, _, fn(u64) -> Value) = match code {
            "b1" => ("bool", 1, |bits| Integer((bits != 0).into())),
            "u1" => ("u8", 1, |bits| Integer(bits.into())),
            "u2" => ("u16", 2, |bits| Integer(bits.into())),
            "u4" => ("u32", 4, |bits| Integer(bits.into())),
            "u8" => ("u64", 8, |bits| Integer(bits.into())),
            "i1" => ("i8", 1, |bits| Integer((bits as i8).into())),
            "i2" => ("i16", 2, |bits| Integer((bits as i16).into())),
            "i4" => ("i32", 4, |bits| Integer((bits as i32).into())),
            "i8" => ("i64", 8, |bits| Integer((bits as i64).into())),
            "f2" => ("f16", 2, |bits| Float(f16::from_bits(bits as u16).into())),
            "f4" => ("f32", 4, |bits| Float(f32::from_bits(bits as u32).into())),
            "f8" => ("f64", 8, |bits| Float(f64::from_bits(bits))),
            "O" => return Err("it holds pickled Python objects; save an array of numbers".into()),
            _ => return Err(unknown().into()),
        };
        let is_big_endian = match (order, width) {
            ("<", _) | ("|", 1) => false,
            (">", _) => true,
            _ => return Err(format!("the type {} has no byte order", quoted(descr)).into()),
        };
        Ok(Self {
            name,
            width,
            is_big_endian,
            from_bits,
        })
    }

    #[inline]
    pub(super) fn decode(self, bytes: &[u8]) -> Value {
        let append = |high: u64, &byte: &u8| high << 8 | u64::from(byte);
        (self.from_bits)(match self.is_big_endian {
            true => bytes.iter().fold(0, append),
            false => bytes.iter().rfold(0, append),
        })
    }
}

impl Value {
    /// This as an `E`, if that can hold it.
    #[inline]
    pub(super) fn to_element<E: Element>(self) -> Option<E> {
        // Each arm is reached only when `E` is its type, which an optimised build can see.
        let same = |element: &dyn Any| element.downcast_ref().copied();
        match E::DTYPE {
            DType::Bool => same(&(self.integer().filter(|bit| matches!(bit, 0 | 1))? == 1)),
            DType::U8 => same(&u8::try_from(self.integer()?).ok()?),
            DType::I32 => same(&i32::try_from(self.integer()?).ok()?),
            DType::I64 => same(&i64::try_from(self.integer()?).ok()?),
            DType::F16 => same(&self.rounded(f16::from_f64)?),
            DType::BF16 => same(&self.rounded(bf16::from_f64)?),
            DType::F32 => same(&self.rounded(|exact| exact as f32)?),
            DType::F64 => same(&self.rounded(|exact| exact)?),
            DType::U32 => unreachable!("an index is not an `Element`"),
        }
    }

    #[inline]
    fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    /// The nearest `E`, unless that would turn a finite number into an infinity.
    #[inline]
    fn rounded<E: Copy + Into<f64>>(self, round: impl Fn(f64) -> E) -> Option<E> {
        let exact = match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        };
        Some(round(exact)).filter(|&near| near.into().is_finite() == exact.is_finite())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}
