//! Time and memory by the user's line.
//!
//! Every kernel and allocation already knows which line answers for it, so a profile only adds
//! them up.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::time::{Duration, Instant};

use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::{Pass, Result};

/// Where some code spent its time and memory, by line of source and by pass.
///
/// `Display` prints it as a table, with the slowest line first.
///
/// ```
/// use tapeless::prelude::*;
/// use tapeless::Profile;
///
/// let x = Tensor::new([1.0_f32, 2.0], Cpu)?;
/// let (_, profile) = Profile::record(|| x.exp().sum());
/// assert_eq!(profile.rows()[0].ops, ["exp", "sum"]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    rows: Vec<ProfileRow>,
    elapsed: Duration,
}

/// What one line of source did in one pass. A fused group counts at the line of its last op.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The source file.
    pub file: &'static str,
    /// The line in that file.
    pub line: u32,
    /// The pass. Constructors, transfers, reads and optimizers belong to none.
    pub pass: Option<Pass>,
    /// The name of each op, once, in the order that they ran.
    pub ops: Vec<&'static str>,
    /// How many kernels ran, counting each copy from or to the host as one.
    pub kernels: usize,
    /// How long those took to finish.
    pub time: Duration,
    /// The sizes of all tensors that were made, however soon they were freed.
    pub allocated_bytes: usize,
    /// The sizes of the tensors that were kept for the backward pass. One that two ops keep, or a
    /// parameter, counts each time, though it is not copied.
    pub saved_bytes: usize,
}

impl Profile {
    /// Runs `work`, and returns its result with a profile of what it did on this thread.
    ///
    /// It waits for the device around each kernel, so that a GPU's time goes to the right line.
    /// That makes the whole slower than it would otherwise be.
    pub fn record<R>(work: impl FnOnce() -> R) -> (R, Self) {
        let recording = Recording::start();
        let result = work();
        (result, recording.finish())
    }

    /// One row for each line and pass that did any work, in the order that they first ran.
    pub fn rows(&self) -> &[ProfileRow] {
        &self.rows
    }

    /// The time from start to end. What the rows do not account for was spent on the host.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

#[derive(Default)]
struct Ledger {
    rows: Vec<ProfileRow>,
    positions: HashMap<(&'static str, u32, Option<Pass>), usize>,
}

thread_local! {
    /// One for each profile being recorded: they nest.
    static LEDGERS: RefCell<Vec<Ledger>> = const { RefCell::new(Vec::new()) };
    /// Whether there are any. Having no destructor, this is quicker to read.
    static RECORDING: Cell<bool> = const { Cell::new(false) };
    /// Whether a clock is running. A transfer's download is inside its upload.
    static TIMING: Cell<bool> = const { Cell::new(false) };
}

/// Stops recording when dropped, so that a panic does not leave it on.
struct Recording(Instant);

impl Recording {
    fn start() -> Self {
        LEDGERS.with_borrow_mut(|ledgers| ledgers.push(Ledger::default()));
        RECORDING.set(true);
        Self(Instant::now())
    }

    fn finish(self) -> Profile {
        let elapsed = self.0.elapsed();
        let ledger = LEDGERS.with_borrow_mut(|ledgers| ledgers.last_mut().map(std::mem::take));
        let rows = ledger.expect("a recording has a ledger").rows;
        Profile { rows, elapsed }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        LEDGERS.with_borrow_mut(|ledgers| {
            ledgers.pop();
            RECORDING.set(!ledgers.is_empty());
        });
        TIMING.set(false);
    }
}

/// Changes the row of `blame`'s line in each profile.
#[cold]
fn charge(blame: Blame, change: &dyn Fn(&mut ProfileRow)) {
    let (file, line, pass) = (blame.location.file(), blame.location.line(), blame.pass);
    LEDGERS.with_borrow_mut(|ledgers| {
        for Ledger { rows, positions } in ledgers {
            let position = *positions.entry((file, line, pass)).or_insert_with(|| {
                rows.push(ProfileRow {
                    file,
                    line,
                    pass,
                    ..ProfileRow::default()
                });
                rows.len() - 1
            });
            change(&mut rows[position]);
            rows[position].name(blame.op);
        }
    });
}

impl ProfileRow {
    fn name(&mut self, op: &'static str) {
        if !self.ops.contains(&op) {
            self.ops.push(op);
        }
    }
}

/// Names the ops that are fused into the one that `blame` names.
#[inline]
pub(crate) fn fused(blame: Blame, ops: impl Iterator<Item = &'static str> + Clone) {
    if RECORDING.get() {
        charge(blame, &|row| ops.clone().for_each(|op| row.name(op)));
    }
}

#[inline]
pub(crate) fn allocated(blame: Blame, bytes: usize) {
    if RECORDING.get() {
        charge(blame, &|row| row.allocated_bytes += bytes);
    }
}

/// Counts tensors that are kept for the backward pass.
#[inline]
pub(crate) fn saved<'a>(blame: Blame, tensors: impl IntoIterator<Item = &'a Option<RawTensor>>) {
    if RECORDING.get() {
        for tensor in tensors.into_iter().flatten() {
            let bytes = tensor.layout().span() * tensor.dtype().size();
            charge(blame, &|row| row.saved_bytes += bytes);
        }
    }
}

/// Runs a kernel or a copy, and times it if a profile is being recorded.
#[inline]
pub(crate) fn timed<R>(on: &Executor, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let start = match RECORDING.get() && !TIMING.get() {
        true => Some(start_clock(on)?),
        false => None,
    };
    let result = work();
    if let Some(start) = start {
        stop_clock(on, start)?;
    }
    result
}

#[cold]
fn start_clock(on: &Executor) -> Result<Instant> {
    on.device.synchronize(on.blame)?;
    TIMING.set(true);
    Ok(Instant::now())
}

#[cold]
fn stop_clock(on: &Executor, start: Instant) -> Result<()> {
    TIMING.set(false);
    on.device.synchronize(on.blame)?;
    let time = start.elapsed();
    charge(on.blame, &|row| {
        row.kernels += 1;
        row.time += time;
    });
    Ok(())
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.time));
        let place = |row: &ProfileRow| format!("{}:{}", row.file, row.line);
        let width = rows.iter().map(|row| place(row).len()).fold(4, usize::max);
        let busy: Duration = rows.iter().map(|row| row.time).sum();
        writeln!(
            f,
            "      time   share  kernels   allocated       saved  pass      {:width$}  ops",
            "line"
        )?;
        for row in rows {
            let share = 100.0 * row.time.div_duration_f64(busy.max(Duration::from_nanos(1)));
            let pass = match row.pass {
                Some(Pass::Forward) => "forward",
                Some(Pass::Backward) => "backward",
                None => "",
            };
            writeln!(
                f,
                "{:>10.1?}  {share:>5.1}%  {:>7}  {:>10}  {:>10}  {pass:8}  {:width$}  {}",
                row.time,
                row.kernels,
                in_units(row.allocated_bytes),
                in_units(row.saved_bytes),
                place(row),
                row.ops.join(", "),
            )?;
        }
        write!(
            f,
            "{busy:>10.1?} in kernels, of {:.1?} in all",
            self.elapsed
        )
    }
}

fn in_units(bytes: usize) -> String {
    let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|&(_, size)| bytes >= size) {
        Some((unit, size)) => format!("{:.1} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} B"),
    }
}
