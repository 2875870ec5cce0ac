//! cuBLAS and cuBLASLt: the documented rules for their arguments, then a plain product.

mod classic;
mod descriptors;
mod lt;
mod plan;
mod product;
mod types;

pub use product::Product;

use crate::driver::counts::Count;
use crate::driver::work::Work;
use crate::driver::{self, Driver, Handle, Table};
use crate::finding::{Code, Finding};
use crate::refusal::{LibraryStatus, Refusal};

#[derive(Default)]
pub struct Objects {
    handles: Table<classic::Cublas>,
    lt_handles: Table<lt::CublasLt>,
    layouts: Table<descriptors::Layout>,
    operations: Table<descriptors::Operation>,
    preferences: Table<descriptors::Preference>,
}

/// `cublasStatus_t`
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
enum Status {
    Success = 0,
    NotInitialized = 1,
    InvalidValue = 7,
    ExecutionFailed = 13,
    NotSupported = 15,
}

type Result<T = ()> = std::result::Result<T, Refusal<Status>>;

impl LibraryStatus for Status {
    const LIBRARY: &str = "cuBLAS";
    const SUCCESS: Self = Self::Success;

    fn after(code: Code) -> Self {
        match code {
            Code::InvalidValue | Code::InvalidHandle => Self::InvalidValue,
            Code::InvalidContext | Code::ContextIsDestroyed => Self::NotInitialized,
            _ => Self::ExecutionFailed,
        }
    }
}

/// For the lookup of a library handle, whose failure has its own status.
fn uninitialised(finding: Finding) -> Refusal<Status> {
    Status::NotInitialized.because(finding.message)
}

fn call(name: &str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    let locked = driver::lock().map_err(Refusal::from);
    Status::of_call(name, &locked.and_then(|mut driver| body(&mut driver)))
}

fn check_device(driver: &Driver, handle_device: usize) -> Result {
    match driver.current()? {
        current if current == handle_device => Ok(()),
        current => Err(Status::ExecutionFailed.because(format!(
            "the handle is for device {handle_device}, but {current} is current"
        ))),
    }
}

fn submit(driver: &mut Driver, stream: Handle, product: Product) -> Result {
    product.check_pointers()?;
    let stream = driver.own_stream(stream)?;
    Count::Products.add_one();
    Ok(driver.submit(stream, Work::Product(Box::new(product)))?)
}
