//! Host values as parts of a checkpoint. They are kept as text that reads back exactly.

use super::loading::Loading;
use super::part::{CheckpointPart, Commit, Stored, replacing};
use super::saving::Saving;
use crate::{Result, Rng};

pub(super) trait Text: Sized {
    fn to_text(&self) -> String;

    fn from_text(text: &str) -> Option<Self>;
}

impl Text for String {
    fn to_text(&self) -> String {
        self.clone()
    }

    fn from_text(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }
}

fn list_to_text(items: &[impl Text]) -> String {
    let items: Vec<_> = items.iter().map(Text::to_text).collect();
    items.join(" ")
}

impl<T: Text> Text for Vec<T> {
    fn to_text(&self) -> String {
        list_to_text(self)
    }

    fn from_text(text: &str) -> Option<Self> {
        text.split_terminator(' ').map(T::from_text).collect()
    }
}

impl<const N: usize> Text for [u64; N] {
    fn to_text(&self) -> String {
        list_to_text(self)
    }

    fn from_text(text: &str) -> Option<Self> {
        Vec::from_text(text)?.try_into().ok()
    }
}

impl Text for Rng {
    fn to_text(&self) -> String {
        self.state().to_text()
    }

    fn from_text(text: &str) -> Option<Self> {
        Text::from_text(text).map(Self::from_state)
    }
}

macro_rules! parts {
    ($([$($generics:tt)*] $type:ty: $kind:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> CheckpointPart for $type {}

        impl<$($generics)*> Stored for $type {
            fn kind(&self) -> &'static str {
                $kind
            }

            fn save(&self, name: &str, file: &mut Saving<'_>) -> Result<()> {
                file.value(name, self);
                Ok(())
            }

            fn stage<'a>(&'a mut self, name: &str, file: &mut Loading<'_>) -> Result<Commit<'a>> {
                replacing(self, file.value(name)?)
            }
        }
    )*};
}

macro_rules! numbers {
    ($($number:ident)*) => {$(
        impl Text for $number {
            fn to_text(&self) -> String {
                format!("{self:?}")
            }

            fn from_text(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }

        parts! {
            [] $number: stringify!($number);
            [] Vec<$number>: concat!("Vec<", stringify!($number), ">");
        }
    )*};
}

numbers!(bool i32 i64 u32 u64 usize f32 f64);

parts! {
    [const N: usize] [u64; N]: "Vec<u64>";
    [] String: "String";
    [] Rng: "Rng";
}
