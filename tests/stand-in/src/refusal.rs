//! How a call into one of NVIDIA's libraries fails.

use std::fmt::Debug;

use crate::finding::{Code, Finding, report};

/// The status that a library's functions return.
pub trait LibraryStatus: Copy + Debug {
    const LIBRARY: &str;
    const SUCCESS: Self;

    /// What the library returns when the driver fails with `code`.
    fn after(code: Code) -> Self;

    /// Pass an empty `message` if it is nobody's mistake.
    fn because(self, message: impl Into<String>) -> Refusal<Self> {
        Refusal {
            status: self,
            message: message.into(),
        }
    }

    /// What the function `name` returns. A mistake is reported first.
    fn of_call(name: &str, outcome: &Result<(), Refusal<Self>>) -> Self {
        let Err(Refusal { status, message }) = outcome else {
            return Self::SUCCESS;
        };
        if !message.is_empty() {
            let library = Self::LIBRARY;
            report(format!("{name}: {message} [{library} status {status:?}]"));
        }
        *status
    }
}

pub struct Refusal<Status> {
    status: Status,
    pub message: String,
}

impl<Status: LibraryStatus> From<Finding> for Refusal<Status> {
    fn from(finding: Finding) -> Self {
        Status::after(finding.code).because(finding.message)
    }
}
