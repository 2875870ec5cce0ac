//! The exported functions of NCCL.

use std::ffi::{CStr, CString, c_char};
use std::sync::{Arc, LazyLock, Mutex};

use super::mailbox::{Id, Mailbox};
use super::sum::Sum;
use crate::api::Out;
use crate::driver::memory::Kind;
use crate::driver::{self, Driver, Handle, Table};
use crate::finding::{Code, require};
use crate::refusal::{LibraryStatus, Refusal};

/// `ncclResult_t`
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
enum Status {
    Success = 0,
    UnhandledCudaError = 1,
    SystemError = 2,
    InvalidArgument = 4,
    InvalidUsage = 5,
}

type Result<T = ()> = std::result::Result<T, Refusal<Status>>;

impl LibraryStatus for Status {
    const LIBRARY: &str = "NCCL";
    const SUCCESS: Self = Self::Success;

    fn after(code: Code) -> Self {
        match code {
            Code::InvalidValue | Code::InvalidHandle => Self::InvalidArgument,
            _ => Self::UnhandledCudaError,
        }
    }
}

impl From<std::io::Error> for Refusal<Status> {
    fn from(error: std::io::Error) -> Self {
        Status::SystemError.because(format!("cannot reach the other ranks: {error}"))
    }
}

struct Communicator {
    mailbox: Arc<Mailbox>,
    device: usize,
    /// The round of the last sum. Round 0 is the one in which the ranks join.
    round: u64,
}

static COMMUNICATORS: LazyLock<Mutex<Table<Communicator>>> = LazyLock::new(Mutex::default);
static LAST_ERROR: Mutex<&CStr> = Mutex::new(c"");

fn call(name: &str, body: impl FnOnce() -> Result) -> Status {
    let outcome = body();
    let status = Status::of_call(name, &outcome);
    if let Err(Refusal { message, .. }) = outcome
        && !message.is_empty()
    {
        // The caller may hold on to an earlier text.
        *LAST_ERROR.lock().unwrap() = Box::leak(CString::new(message).unwrap_or_default().into());
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetUniqueId(id: Out<Id>) -> Status {
    call("ncclGetUniqueId", || Ok(id.set(Id::new()?)?))
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommInitRank(made: Out<Handle>, size: i32, id: Id, rank: i32) -> Status {
    call("ncclCommInitRank", || {
        let invalid = Status::InvalidArgument;
        require!(
            (0..size).contains(&rank),
            invalid,
            "there is no rank {rank} among {size}"
        );
        let folder = id.folder();
        let folder = folder.ok_or_else(|| invalid.because("the id is not from ncclGetUniqueId"))?;
        let device = driver::lock()?.current()?;
        let mailbox = Mailbox {
            folder,
            rank: rank as usize,
            size: size as usize,
            is_closed: false.into(),
        };
        meet(&mailbox, device).inspect_err(|_| mailbox.close())?;
        let (mailbox, round) = (Arc::new(mailbox), 0);
        let communicator = Communicator {
            mailbox,
            device,
            round,
        };
        Ok(made.set(COMMUNICATORS.lock().unwrap().add(communicator))?)
    })
}

/// Waits for every rank. All are on this machine, so each needs another ordinal.
fn meet(mailbox: &Mailbox, device: usize) -> Result {
    mailbox.post(0, &[device, mailbox.size].map(usize::to_ne_bytes).concat())?;
    let greetings = mailbox.collect(0)?;
    let (sizes_at, usage) = (size_of::<usize>(), Status::InvalidUsage);
    for (rank, greeting) in greetings.iter().enumerate() {
        let agrees = greeting[sizes_at..] == greetings[0][sizes_at..];
        require!(
            agrees,
            usage,
            "ranks 0 and {rank} differ on the number of ranks"
        );
        let first = greetings
            .iter()
            .position(|other| other == greeting)
            .unwrap_or(rank);
        require!(
            first == rank,
            usage,
            "ranks {first} and {rank} are on the same GPU"
        );
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn ncclAllReduce(
    from: u64,
    to: u64,
    count: usize,
    dtype: i32,
    op: i32,
    communicator: Handle,
    stream: Handle,
) -> Status {
    call("ncclAllReduce", || {
        let (mut driver, mut communicators) = (driver::lock()?, COMMUNICATORS.lock().unwrap());
        let (communicator, invalid) = (communicators.get(communicator)?, Status::InvalidArgument);
        require!(
            op == 0,
            invalid,
            "the stand-in has ncclSum, but not op {op}"
        );
        let width = match dtype {
            7 => size_of::<f32>(),
            8 => size_of::<f64>(),
            _ => return Err(invalid.because(format!("the stand-in has no sum of type {dtype}"))),
        };
        let (stream, device) = (driver.stream(stream)?, communicator.device);
        let is_own = driver.streams.get(stream)?.device == device;
        require!(
            is_own,
            invalid,
            "the stream is not on the communicator's device {device}"
        );
        driver.refuse_if_capturing(stream, "a sum of the stand-in's")?;
        if count == 0 {
            return Ok(());
        }
        let bytes = count.saturating_mul(width);
        for address in [from, to] {
            check_buffer(&mut driver, device, address, [bytes, width])?;
        }
        let overlaps = from != to && from.abs_diff(to) < bytes as u64;
        require!(
            !overlaps,
            invalid,
            "the buffers overlap, and are not the same"
        );
        communicator.round += 1;
        let (mailbox, round) = (communicator.mailbox.clone(), communicator.round);
        let sum = Sum {
            mailbox,
            round,
            from,
            to,
            count,
            width,
        };
        Ok(sum.submit(&mut driver, stream)?)
    })
}

fn check_buffer(
    driver: &mut Driver,
    device: usize,
    address: u64,
    [bytes, width]: [usize; 2],
) -> Result {
    let invalid = Status::InvalidArgument;
    let found = driver.memory.find(address, bytes);
    let (allocation, _) = found.map_err(|finding| invalid.because(finding.message))?;
    let is_own = allocation.device == device || allocation.kind == Kind::Pinned;
    require!(
        is_own,
        invalid,
        "{address:#x} is not on the communicator's device {device}"
    );
    require!(
        address.is_multiple_of(width as u64),
        invalid,
        "{address:#x} is misaligned"
    );
    Ok(())
}

/// There is no network to fail.
#[unsafe(no_mangle)]
extern "C" fn ncclCommGetAsyncError(communicator: Handle, status: Out<Status>) -> Status {
    call("ncclCommGetAsyncError", || {
        COMMUNICATORS.lock().unwrap().get(communicator)?;
        Ok(status.set(Status::Success)?)
    })
}

/// Sums that are still queued write nothing.
#[unsafe(no_mangle)]
extern "C" fn ncclCommAbort(communicator: Handle) -> Status {
    call("ncclCommAbort", || close(communicator))
}

#[unsafe(no_mangle)]
extern "C" fn ncclCommDestroy(communicator: Handle) -> Status {
    call("ncclCommDestroy", || {
        let device = COMMUNICATORS.lock().unwrap().get(communicator)?.device;
        driver::lock()?.wait_for_device(device)?;
        close(communicator)
    })
}

fn close(communicator: Handle) -> Result {
    let mut communicators = COMMUNICATORS.lock().unwrap();
    communicators.get(communicator)?.mailbox.close();
    Ok(communicators.remove(communicator)?)
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetErrorString(status: u32) -> *const c_char {
    let text = match status {
        0 => c"no error",
        1 => c"unhandled cuda error",
        2 => c"unhandled system error",
        4 => c"invalid argument",
        5 => c"invalid usage",
        _ => c"unknown result code",
    };
    text.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn ncclGetLastError(_: Handle) -> *const c_char {
    LAST_ERROR.lock().unwrap().as_ptr()
}
