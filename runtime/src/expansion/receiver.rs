//! Finds the value that a method is called on, behind references and smart pointers.

use std::cell::{Ref, RefMut};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use crate::Param;

/// A receiver, as it was written.
pub struct Receiver<'a, T: ?Sized>(pub &'a T);

/// Called on `&&&Receiver(..)`, this removes up to three pointers: rustc drops one `&` at a time,
/// until it comes to an impl whose bounds hold.
pub trait Peel {
    /// A reference to what is left.
    type Peeled;

    /// That reference.
    fn __peeled(self) -> Self::Peeled;
}

impl<'a, T: Pointer<Target: Pointer<Target: Pointer>>> Peel for &&&Receiver<'a, T> {
    type Peeled = &'a <<T::Target as Deref>::Target as Deref>::Target;

    fn __peeled(self) -> Self::Peeled {
        self.0
    }
}

impl<'a, T: Pointer<Target: Pointer>> Peel for &&Receiver<'a, T> {
    type Peeled = &'a <T::Target as Deref>::Target;

    fn __peeled(self) -> Self::Peeled {
        self.0
    }
}

impl<'a, T: Pointer> Peel for &Receiver<'a, T> {
    type Peeled = &'a T::Target;

    fn __peeled(self) -> Self::Peeled {
        self.0
    }
}

impl<'a, T: ?Sized> Peel for Receiver<'a, T> {
    type Peeled = &'a T;

    fn __peeled(self) -> Self::Peeled {
        self.0
    }
}

impl<T: ?Sized> Clone for Receiver<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Receiver<'_, T> {}

/// What is looked through.
pub trait Pointer: Deref + Sized {}

impl<T: ?Sized> Pointer for &T {}
impl<T: ?Sized> Pointer for &mut T {}
impl<T: ?Sized> Pointer for Box<T> {}
impl<T: ?Sized> Pointer for Rc<T> {}
impl<T: ?Sized> Pointer for Arc<T> {}
impl<T: ?Sized> Pointer for Ref<'_, T> {}
impl<T: ?Sized> Pointer for RefMut<'_, T> {}
impl<T: ?Sized> Pointer for MutexGuard<'_, T> {}
impl<T: ?Sized> Pointer for RwLockReadGuard<'_, T> {}
impl<T: ?Sized> Pointer for RwLockWriteGuard<'_, T> {}
impl<T, F: FnOnce() -> T> Pointer for LazyLock<T, F> {}
impl<S, E, D> Pointer for Param<S, E, D> {}
