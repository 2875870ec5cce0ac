//! Turns Ctrl-C into a request that a training loop can honour.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::__private::error;
use crate::{ErrorKind, Result};

/// Signals this close together are one request: `timeout`, for one, sends each of its own twice.
const ECHO: Duration = Duration::from_millis(100);

/// Whether the process has been asked to stop, by Ctrl-C or by `SIGTERM`.
///
/// The first request only sets a flag, so that a loop can finish its step, save and return. A second
/// ends the process at once, which leaves the last checkpoint whole.
///
/// ```
/// use tapeless::prelude::*;
///
/// let interrupt = Interrupt::catch()?;
/// for _step in 0..100 {
///     if interrupt.is_requested() {
///         break; // and save a checkpoint
///     }
/// }
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Interrupt(&'static AtomicBool);

impl Interrupt {
    /// Catches both signals from now until the process ends. Every call gives the same flag.
    #[track_caller]
    pub fn catch() -> Result<Self> {
        static REQUESTED: OnceLock<io::Result<Arc<AtomicBool>>> = OnceLock::new();
        match REQUESTED.get_or_init(listen) {
            Ok(requested) => Ok(Self(requested)),
            Err(cause) => {
                let message = format!("cannot catch signals: {cause}");
                Err(error("Interrupt::catch", ErrorKind::Io, message))
            }
        }
    }

    /// Whether a request has come. It then stays `true`.
    pub fn is_requested(self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn listen() -> io::Result<Arc<AtomicBool>> {
    let [requested, is_fatal] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let (watched, armed) = (requested.clone(), is_fatal.clone());
    // A handler can do little more than set a flag, so a thread keeps the time.
    thread::Builder::new()
        .name("interrupt".to_owned())
        .spawn(move || {
            while !watched.load(Ordering::Relaxed) {
                thread::sleep(ECHO);
            }
            thread::sleep(ECHO);
            armed.store(true, Ordering::Relaxed);
        })?;
    for signal in [SIGINT, SIGTERM] {
        // A shell gives this status to a process that the signal has ended.
        flag::register_conditional_shutdown(signal, 128 + signal, is_fatal.clone())?;
        flag::register(signal, requested.clone())?;
    }
    Ok(requested)
}
