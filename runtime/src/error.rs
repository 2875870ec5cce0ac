//! The one error type.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;

/// `Result`, with [`Error`] as the default error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in which op and pass, and at which line of your code.
///
/// `Debug` prints the same text as `Display`, so returning one from `main` reads well.
///
/// ```
/// use tapeless::prelude::*;
/// use tapeless::ErrorKind;
///
/// let error = Tensor::from_slice(&[1.0_f32, 2.0], (Dyn(3),), Cpu).unwrap_err();
/// assert_eq!((error.kind(), error.op()), (ErrorKind::SizeMismatch, "Tensor::from_slice"));
/// assert!(error.to_string().ends_with("sizes [3] need 3 values, but 2 were given"));
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    blame: Blame,
    message: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Sizes that must agree do not, or data has the wrong length for its shape.
    SizeMismatch,
    /// An index lies outside its bound.
    IndexOutOfRange,
    /// A size is too large to represent.
    SizeOverflow,
    /// The device has no memory left for a tensor.
    OutOfMemory,
    /// An argument is outside the range that the op accepts.
    InvalidArgument,
    /// Operands are on different devices of one type.
    DeviceMismatch,
    /// The device cannot be opened.
    DeviceUnavailable,
    /// A kernel faulted, as by reading out of bounds. The GPU is lost until the process ends.
    KernelFault,
    /// The GPU was lost to an earlier [`KernelFault`](Self::KernelFault).
    DeviceLost,
    /// A kernel's source does not compile, or does not define the kernel.
    InvalidKernel,
    /// The GPU's driver, or one of its libraries, refused a request.
    Driver,
    /// Gradients were used with a model that they were not computed for.
    ForeignGradients,
    /// Code that is not differentiable used a value whose gradient is being computed.
    GradientDropped,
    /// Anomaly mode found a NaN, or an infinity made from finite numbers.
    Anomaly,
    /// `gradcheck!` found a gradient that central differences do not confirm.
    GradientMismatch,
    /// The operating system could not read or write a file.
    Io,
    /// A file is truncated, corrupt, ambiguous, past a limit, or in another format.
    InvalidFile,
    /// A file is sound, but its tensors are not those of the model.
    WeightMismatch,
    /// Another process of a distributed job has failed or ended.
    RankFailed,
    /// The processes of a distributed job differ in their models, their calls or their files.
    RankMismatch,
}

/// The part of a training step that an op ran in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// Computing values.
    Forward,
    /// Computing gradients.
    Backward,
}

thread_local! {
    /// For code that the macro tells nothing, such as the launch of a user's kernel.
    static CURRENT_PASS: Cell<Option<Pass>> = const { Cell::new(None) };
}

/// Puts the thread's current pass back as it was when dropped.
#[must_use]
pub(crate) struct PassScope(Option<Pass>);

impl Pass {
    /// The pass that this thread is running, if any.
    pub(crate) fn current() -> Option<Self> {
        CURRENT_PASS.get()
    }

    /// Makes this the thread's current pass.
    pub(crate) fn enter(self) -> PassScope {
        PassScope(CURRENT_PASS.replace(Some(self)))
    }
}

impl Drop for PassScope {
    fn drop(&mut self) {
        CURRENT_PASS.set(self.0);
    }
}

/// Whom an error is reported against.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blame {
    pub(crate) op: &'static str,
    pub(crate) pass: Option<Pass>,
    pub(crate) location: &'static Location<'static>,
}

impl Blame {
    /// The caller's line, for work outside any pass: constructors, transfers, reads and updates.
    #[track_caller]
    pub(crate) fn caller(op: &'static str) -> Self {
        Self {
            op,
            pass: None,
            location: Location::caller(),
        }
    }

    /// The same op and line, in the pass that this thread is running, if any.
    pub(crate) fn in_current_pass(self) -> Self {
        Self {
            pass: Pass::current(),
            ..self
        }
    }

    /// The same op and line, in the backward pass.
    pub(crate) fn backward(self) -> Self {
        Self {
            pass: Some(Pass::Backward),
            ..self
        }
    }

    #[cold]
    pub(crate) fn error(self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            kind,
            blame: self,
            message: message.into(),
        }))
    }
}

/// An error of the `tapeless` crate's own, reported against the caller's line.
#[track_caller]
pub fn error(op: &'static str, kind: ErrorKind, message: impl Into<String>) -> Error {
    Blame::caller(op).error(kind, message)
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the op that failed, such as `matmul`.
    pub fn op(&self) -> &str {
        self.0.blame.op
    }

    /// The pass that failed. Constructors, transfers, reads and optimizers belong to none.
    pub fn pass(&self) -> Option<Pass> {
        self.0.blame.pass
    }

    /// Where your code asked for the op.
    pub fn location(&self) -> &'static Location<'static> {
        self.0.blame.location
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pass = match self.pass() {
            Some(Pass::Forward) => " in the forward pass",
            Some(Pass::Backward) => " in the backward pass",
            None => "",
        };
        let (op, location, message) = (self.op(), self.location(), &self.0.message);
        write!(f, "`{op}` failed{pass} at {location}: {message}")
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
