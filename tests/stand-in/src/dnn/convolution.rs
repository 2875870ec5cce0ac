//! A convolution and its two gradients, in plain loops over checked memory.

use std::sync::{Arc, Weak};

use super::Status;
use super::engines::Choice;
use crate::driver::memory::Memory;
use crate::finding::{Code, Result, require};
use crate::refusal::LibraryStatus;
use crate::rounding::{Format, Rounding};

const NAMES: [&str; 3] = ["x", "w", "y"];

/// A packed one.
#[derive(Clone)]
pub(super) struct Tensor {
    pub id: i64,
    pub format: Format,
    pub alignment: u64,
    pub sizes: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Sweep {
    pub dilation: usize,
    pub stride: usize,
    pub padding: [usize; 2],
}

/// `written = alpha * sums + beta * written`
pub(super) struct Problem {
    /// x, w and y, or their gradients.
    pub tensors: [Tensor; 3],
    pub written: usize,
    pub sweeps: Vec<Sweep>,
    /// Alpha and beta.
    pub scales: [f64; 2],
}

impl Problem {
    pub fn groups(&self) -> usize {
        self.tensors[0].sizes[1] / self.tensors[1].sizes[1]
    }

    pub fn check(&self, compute: Format) -> super::Result {
        let [x, w, y] = self.tensors.each_ref().map(|tensor| &tensor.sizes[..]);
        let axis_fits = |(axis, sweep): (usize, &Sweep)| {
            let padded = x[axis + 2] + sweep.padding[0] + sweep.padding[1];
            let room = padded.checked_sub((w[axis + 2] - 1) * sweep.dilation + 1);
            room.is_some_and(|room| room / sweep.stride + 1 == y[axis + 2])
        };
        require!(
            [x.len(), w.len(), y.len()] == [self.sweeps.len() + 2; 3]
                && (x[0], w[0]) == (y[0], y[1])
                && x[1].is_multiple_of(w[1])
                && w[0].is_multiple_of(self.groups())
                && self.sweeps.iter().enumerate().all(axis_fits),
            Status::BadParam,
            "x {x:?}, w {w:?} and y {y:?} are not a convolution"
        );
        let [x, w, y] = self.tensors.each_ref().map(|tensor| tensor.id);
        require!(
            x != w && w != y && y != x,
            Status::BadParam,
            "two tensors have one id"
        );
        let formats = self.tensors.each_ref().map(|tensor| tensor.format);
        let wanted = if formats[0] == Format::F64 {
            Format::F64
        } else {
            Format::F32
        };
        require!(
            formats == [formats[0]; 3] && compute == wanted,
            Status::NotSupported,
            "no engine computes {formats:?} in {compute:?}"
        );
        Ok(())
    }

    /// For each tap of each window that is not on padding: its offset in a plane of x, w and y.
    fn taps(&self) -> Vec<[usize; 3]> {
        let mut taps = vec![[0; 3]];
        for (axis, sweep) in self.sweeps.iter().enumerate() {
            let sizes @ [length, kernel, windows] =
                self.tensors.each_ref().map(|it| it.sizes[axis + 2]);
            let along = (0..windows * kernel).filter_map(|at| {
                let (window, tap) = (at / kernel, at % kernel);
                let read =
                    (window * sweep.stride + tap * sweep.dilation).checked_sub(sweep.padding[0])?;
                (read < length).then_some([read, tap, window])
            });
            let along: Vec<_> = along.collect();
            let extended = |outer: [usize; 3]| {
                (along.iter())
                    .map(move |inner| [0, 1, 2].map(|of| outer[of] * sizes[of] + inner[of]))
            };
            taps = taps.into_iter().flat_map(extended).collect();
        }
        taps
    }

    /// The elements of the written tensor, from those of the other two.
    fn sums(&self, values: &[Vec<f64>; 3]) -> Vec<f64> {
        let [x, w, _] = self.tensors.each_ref().map(|tensor| &tensor.sizes);
        let planes = self
            .tensors
            .each_ref()
            .map(|it| it.sizes[2..].iter().product::<usize>());
        let (written, taps) = (self.written, self.taps());
        let [first, second] = [(written + 1) % 3, (written + 2) % 3];
        let mut sums = vec![0.0; self.tensors[written].sizes.iter().product()];
        for at in 0..x[0] * w[0] * w[1] {
            let (image, filter, within) = (at / w[1] / w[0], at / w[1] % w[0], at % w[1]);
            let channel = filter / (w[0] / self.groups()) * w[1] + within;
            let plane = [
                image * x[1] + channel,
                filter * w[1] + within,
                image * w[0] + filter,
            ];
            for tap in &taps {
                let place = |of: usize| plane[of] * planes[of] + tap[of];
                sums[place(written)] += values[first][place(first)] * values[second][place(second)];
            }
        }
        sums
    }
}

/// A plan, on some memory.
pub struct Execution {
    choice: Choice,
    addresses: [u64; 3],
    workspace: u64,
    plan: Weak<()>,
}

impl Execution {
    pub(super) fn new(
        choice: Choice,
        pack: &[(i64, u64)],
        workspace: u64,
        plan: &Arc<()>,
    ) -> super::Result<Self> {
        let mut addresses = [0; 3];
        for ((address, tensor), name) in
            addresses.iter_mut().zip(&choice.problem.tensors).zip(NAMES)
        {
            *address = (pack.iter().find(|it| it.0 == tensor.id)).map_or(0, |it| it.1);
            require!(
                *address != 0 && address.is_multiple_of(tensor.alignment),
                Status::BadParam,
                "{name} at {address:#x} is missing, or lacks its {}-byte alignment",
                tensor.alignment
            );
        }
        require!(
            choice.engine.workspace == 0 || workspace != 0 && workspace.is_multiple_of(128),
            Status::BadParam,
            "the workspace at {workspace:#x} is null or not aligned to 128 bytes"
        );
        let plan = Arc::downgrade(plan);
        Ok(Self {
            choice,
            addresses,
            workspace,
            plan,
        })
    }

    pub fn run(&self, memory: &mut Memory, device: usize) -> Result {
        let (problem, alive) = (&*self.choice.problem, self.plan.strong_count() > 0);
        require!(
            alive,
            Code::LaunchFailed,
            "convolution: its plan was destroyed before it ran"
        );
        let workspace = self.choice.engine.workspace as usize;
        if workspace > 0 {
            let scratch = memory.write(device, self.workspace, workspace);
            scratch
                .map_err(|finding| finding.within("convolution's workspace"))?
                .fill(0xff);
        }
        let (format, written, [alpha, beta]) =
            (problem.tensors[0].format, problem.written, problem.scales);
        let width = format.bytes() as usize;
        let bytes = |of: usize| width * problem.tensors[of].sizes.iter().product::<usize>();
        let place = |of: usize| format!("convolution's {} at {:#x}", NAMES[of], self.addresses[of]);
        let mut values = [const { Vec::new() }; 3];
        for of in (0..3).filter(|&of| of != written || beta != 0.0) {
            let read = memory.read(device, self.addresses[of], bytes(of));
            let elements = read
                .map_err(|finding| finding.within(place(of)))?
                .chunks(width);
            values[of] = elements.map(|element| format.read(element)).collect();
        }
        let error = if self.choice.is_inexact() { 0.25 } else { 0.0 };
        let output = memory.write(device, self.addresses[written], bytes(written));
        let output = output.map_err(|finding| finding.within(place(written)))?;
        for (at, (element, sum)) in output
            .chunks_mut(width)
            .zip(problem.sums(&values))
            .enumerate()
        {
            let value = alpha * sum + values[written].get(at).map_or(0.0, |old| beta * old) + error;
            element
                .copy_from_slice(&format.encode(value, Rounding::Nearest).to_le_bytes()[..width]);
        }
        Ok(())
    }
}
