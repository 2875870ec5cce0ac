//! Walks over the parameters of a module, and over all its state.

use std::fmt;

use super::{Mode, ParamMut, ParamRef};
use crate::stored::Held;

/// What a module may hold. A type that is not known to hide no parameter is refused, since a
/// parameter that the walk missed would never be trained.
#[diagnostic::on_unimplemented(
    message = "a module cannot have a field of type `{Self}`",
    label = "not a parameter, a buffer, a module or a plain value",
    note = "wrap a tensor in `Param` to train it, or in `Buffer` to keep it untrained",
    note = "for a type of your own, derive `Module`, or mark the field `#[module(skip)]` if it holds no parameters"
)]
pub trait Visit {
    /// Calls `visitor` on each parameter, in field order.
    fn visit(&self, _path: Path<'_>, _visitor: &mut dyn FnMut(Path<'_>, ParamRef<'_>)) {}

    /// Calls `visitor` on each parameter, in the same order.
    fn visit_mut<'a>(&'a mut self, _visitor: &mut dyn FnMut(ParamMut<'a>)) {}

    /// Replaces each mode.
    fn set_mode(&mut self, _mode: Mode) {}

    /// Calls `visitor` on each parameter, buffer and generator, in field order.
    fn visit_state(&self, _path: Path<'_>, _visitor: &mut dyn FnMut(Path<'_>, Held)) {}

    /// Calls `next` for each of those in the same order, and takes what it gives, unchecked.
    fn restore(&mut self, _next: &mut dyn FnMut() -> Option<Held>) {}
}

/// Where a parameter sits in a model. It prints as `layers.0.bias`.
#[derive(Clone, Copy)]
pub enum Path<'a> {
    /// The model itself.
    Root,
    /// A field of a struct.
    Field(&'a Path<'a>, &'static str),
    /// An item of a list.
    Item(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (parent, last): (_, &dyn fmt::Display) = match self {
            Self::Root => return Ok(()),
            Self::Field(parent, name) => (parent, name),
            Self::Item(parent, position) => (parent, position),
        };
        match parent {
            Self::Root => write!(f, "{last}"),
            _ => write!(f, "{parent}.{last}"),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Visit> Visit for Option<T> {
    fn visit(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, ParamRef<'_>)) {
        self.iter().for_each(|inner| inner.visit(path, visitor));
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut dyn FnMut(ParamMut<'a>)) {
        self.iter_mut().for_each(|inner| inner.visit_mut(visitor));
    }

    fn set_mode(&mut self, mode: Mode) {
        self.iter_mut().for_each(|inner| inner.set_mode(mode));
    }

    fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
        self.iter()
            .for_each(|inner| inner.visit_state(path, visitor));
    }

    fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
        self.iter_mut().for_each(|inner| inner.restore(next));
    }
}

#[diagnostic::do_not_recommend]
impl<T: Visit + ?Sized> Visit for Box<T> {
    fn visit(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, ParamRef<'_>)) {
        T::visit(self, path, visitor);
    }

    fn visit_mut<'a>(&'a mut self, visitor: &mut dyn FnMut(ParamMut<'a>)) {
        T::visit_mut(self, visitor);
    }

    fn set_mode(&mut self, mode: Mode) {
        T::set_mode(self, mode);
    }

    fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
        T::visit_state(self, path, visitor);
    }

    fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
        T::restore(self, next);
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Visit, $($generics)*> Visit for $list {
            fn visit(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, ParamRef<'_>)) {
                for (position, item) in self.iter().enumerate() {
                    item.visit(Path::Item(&path, position), visitor);
                }
            }

            fn visit_mut<'a>(&'a mut self, visitor: &mut dyn FnMut(ParamMut<'a>)) {
                self.iter_mut().for_each(|item| item.visit_mut(visitor));
            }

            fn set_mode(&mut self, mode: Mode) {
                self.iter_mut().for_each(|item| item.set_mode(mode));
            }

            fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
                for (position, item) in self.iter().enumerate() {
                    item.visit_state(Path::Item(&path, position), visitor);
                }
            }

            fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
                self.iter_mut().for_each(|item| item.restore(next));
            }
        }
    )*};
}

lists! {
    [] Vec<T>;
    [const N: usize] [T; N];
}

macro_rules! tuples {
    ($(($($item:ident $position:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($item: Visit),*> Visit for ($($item,)*) {
            fn visit(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, ParamRef<'_>)) {
                $(self.$position.visit(Path::Item(&path, $position), visitor);)*
            }

            fn visit_mut<'a>(&'a mut self, visitor: &mut dyn FnMut(ParamMut<'a>)) {
                $(self.$position.visit_mut(visitor);)*
            }

            fn set_mode(&mut self, mode: Mode) {
                $(self.$position.set_mode(mode);)*
            }

            fn visit_state(&self, path: Path<'_>, visitor: &mut dyn FnMut(Path<'_>, Held)) {
                $(self.$position.visit_state(Path::Item(&path, $position), visitor);)*
            }

            fn restore(&mut self, next: &mut dyn FnMut() -> Option<Held>) {
                $(self.$position.restore(next);)*
            }
        }
    )*};
}

crate::for_tuples!(tuples);
