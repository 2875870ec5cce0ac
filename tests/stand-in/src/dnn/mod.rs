//! cuDNN 9's backend API for one convolution: the rules in `cudnn_graph.h`, then plain loops.

mod convolution;
mod descriptors;
mod engines;
mod finalize;

pub use convolution::Execution;

use crate::api::Out;
use crate::driver::counts::Count;
use crate::driver::work::Work;
use crate::driver::{self, Driver, Handle, Table};
use crate::finding::{Code, require};
use crate::refusal::{LibraryStatus, Refusal};
use crate::settings::SETTINGS;
use finalize::Meaning;

#[derive(Default)]
pub struct Objects {
    handles: Table<Cudnn>,
    descriptors: Table<descriptors::Descriptor>,
}

struct Cudnn {
    device: usize,
    stream: Handle,
}

/// `cudnnStatus_t`
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
enum Status {
    Success = 0,
    NotInitialized = 1001,
    BadParam = 2000,
    NotSupported = 3000,
    ExecutionFailed = 5000,
}

type Result<T = ()> = std::result::Result<T, Refusal<Status>>;

impl LibraryStatus for Status {
    const LIBRARY: &str = "cuDNN";
    const SUCCESS: Self = Self::Success;

    fn after(code: Code) -> Self {
        match code {
            Code::InvalidValue | Code::InvalidHandle => Self::BadParam,
            Code::InvalidContext | Code::ContextIsDestroyed => Self::NotInitialized,
            _ => Self::ExecutionFailed,
        }
    }
}

fn call(name: &str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    let locked = driver::lock().map_err(Refusal::from);
    Status::of_call(name, &locked.and_then(|mut driver| body(&mut driver)))
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetVersion() -> usize {
    SETTINGS.cudnn_version as usize
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetCudartVersion() -> usize {
    13_000
}

#[unsafe(no_mangle)]
extern "C" fn cudnnCreate(handle: Out<Handle>) -> Status {
    call("cudnnCreate", |driver| {
        let device = driver.current()?;
        driver.refuse_uncapturable("creating a handle")?;
        Ok(handle.set(driver.dnn.handles.add(Cudnn { device, stream: 0 }))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnSetStream(handle: Handle, stream: Handle) -> Status {
    call("cudnnSetStream", |driver| {
        driver.own_stream(stream)?;
        driver.dnn.handles.get(handle)?.stream = stream;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendExecute(handle: Handle, plan: Handle, pack: Handle) -> Status {
    call("cudnnBackendExecute", |driver| {
        let &mut Cudnn { device, stream } = driver.dnn.handles.get(handle)?;
        let (Meaning::Plan(choice, home, alive), Meaning::Pack(addresses, workspace)) =
            (driver.dnn.meaning(plan)?, driver.dnn.meaning(pack)?)
        else {
            return Err(Status::BadParam.because("expected a plan and a variant pack"));
        };
        require!(
            [driver.current()?, home] == [device; 2],
            Status::BadParam,
            "the handle, the plan and the context are not all of one device"
        );
        let execution = Execution::new(choice, &addresses, workspace, &alive)?;
        let stream = driver.own_stream(stream)?;
        Count::Convolutions.add_one();
        Ok(driver.submit(stream, Work::Convolution(Box::new(execution)))?)
    })
}
