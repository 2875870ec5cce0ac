//! `D = alpha * A * B + beta * C + bias`, in plain loops over checked memory.

use super::Status;
use super::types::Compute;
use crate::driver::memory::Memory;
use crate::finding::{Code, Result, require};
use crate::refusal::LibraryStatus;
use crate::rounding::{Format, Rounding};

/// A batch of matrices, with any transpose already applied.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Matrix {
    pub address: u64,
    pub format: Format,
    pub rows: usize,
    pub columns: usize,
    pub row_major: bool,
    /// In elements, as is `batch_stride`.
    pub leading: i64,
    pub batch_stride: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Factor {
    A,
    B,
}

#[derive(Clone)]
pub struct Product {
    pub compute: Compute,
    pub alpha: f64,
    pub beta: f64,
    pub batches: usize,
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
    pub d: Matrix,
    /// One column, added to each of D's.
    pub bias: Option<Matrix>,
    /// Where the sums over the depth go: of A as a column, or of B as a row.
    pub bias_gradient: Option<(Factor, Matrix)>,
    /// The address and size of memory that the library may scribble on.
    pub workspace: (u64, usize),
}

impl Matrix {
    pub fn transposed_if(self, transposed: bool) -> Self {
        match transposed {
            true => Self {
                rows: self.columns,
                columns: self.rows,
                row_major: !self.row_major,
                ..self
            },
            false => self,
        }
    }

    /// The number of contiguous runs, and the length of each.
    fn lines(&self) -> (usize, usize) {
        if self.row_major {
            (self.rows, self.columns)
        } else {
            (self.columns, self.rows)
        }
    }

    pub(super) fn check_leading(&self, name: &str) -> super::Result {
        let (leading, least) = (self.leading, self.lines().1.max(1) as i64);
        require!(
            leading >= least,
            Status::InvalidValue,
            "{name}'s leading dimension is {leading}, below {least}"
        );
        Ok(())
    }

    fn line_address(&self, batch: usize, line: usize) -> u64 {
        let elements = (batch as i64)
            .wrapping_mul(self.batch_stride)
            .wrapping_add(line as i64 * self.leading);
        self.address
            .wrapping_add((elements as u64).wrapping_mul(self.format.bytes()))
    }

    /// Where an element of a line goes in row-major order.
    fn index(&self, line: usize, along: usize) -> usize {
        if self.row_major {
            line * self.columns + along
        } else {
            along * self.columns + line
        }
    }

    fn load(&self, memory: &mut Memory, device: usize, batch: usize) -> Result<Vec<f64>> {
        let ((lines, length), width) = (self.lines(), self.format.bytes() as usize);
        // Bounds first: wrong sizes must not become a huge allocation.
        memory.read(device, self.line_address(batch, lines - 1), length * width)?;
        let mut values = vec![0.0; lines * length];
        for line in 0..lines {
            let bytes = memory.read(device, self.line_address(batch, line), length * width)?;
            for (along, element) in bytes.chunks(width).enumerate() {
                values[self.index(line, along)] = self.format.read(element);
            }
        }
        Ok(values)
    }

    fn store(
        &self,
        memory: &mut Memory,
        device: usize,
        batch: usize,
        value: impl Fn(usize) -> f64,
    ) -> Result {
        let ((lines, length), width) = (self.lines(), self.format.bytes() as usize);
        for line in 0..lines {
            let bytes = memory.write(device, self.line_address(batch, line), length * width)?;
            for (along, element) in bytes.chunks_mut(width).enumerate() {
                let bits = self
                    .format
                    .encode(value(self.index(line, along)), Rounding::Nearest);
                element.copy_from_slice(&bits.to_le_bytes()[..width]);
            }
        }
        Ok(())
    }
}

impl Product {
    fn multiplies(&self) -> bool {
        self.alpha != 0.0 && self.a.columns > 0
    }

    /// The bias, or its gradient.
    pub(super) fn vector(&self) -> Option<Matrix> {
        self.bias.or(self.bias_gradient.map(|it| it.1))
    }

    /// The matrices that are read or written.
    fn operands(&self) -> impl Iterator<Item = (&'static str, Matrix)> {
        let all = [
            ("A", self.multiplies().then_some(self.a)),
            ("B", self.multiplies().then_some(self.b)),
            ("C", (self.beta != 0.0).then_some(self.c)),
            ("D", Some(self.d)),
            ("the bias", self.bias),
            ("the bias gradient", self.bias_gradient.map(|it| it.1)),
        ];
        all.into_iter()
            .filter_map(|(name, matrix)| Some((name, matrix?)))
    }

    pub(super) fn check_pointers(&self) -> super::Result {
        let d = self.d;
        for (name, Matrix { address, .. }) in self.operands() {
            require!(address != 0, Status::InvalidValue, "{name} is null");
            require!(
                address != d.address || matches!(name, "C" | "D"),
                Status::InvalidValue,
                "{name} is also the output"
            );
        }
        require!(
            self.batches == 1 || d.batch_stride != 0,
            Status::InvalidValue,
            "the output's batches overlap"
        );
        Ok(())
    }

    pub fn run(&self, memory: &mut Memory, device: usize) -> Result {
        let place = |name: &str, address: u64| {
            let (m, n, k) = (self.d.rows, self.d.columns, self.a.columns);
            format!("matrix product with m = {m}, n = {n}, k = {k}: {name} at {address:#x}")
        };
        for (
            name,
            Matrix {
                address, format, ..
            },
        ) in self.operands()
        {
            require!(
                address % format.bytes() == 0,
                Code::MisalignedAddress,
                "{}: misaligned",
                place(name, address)
            );
        }
        let (address, bytes) = self.workspace;
        if bytes > 0 {
            let scratch = memory.write(device, address, bytes);
            let scratch =
                scratch.map_err(|finding| finding.within(place("the workspace", address)))?;
            scratch[..bytes.min(1024)].fill(0xff);
        }
        for batch in 0..self.batches {
            let mut load = |name: &str| match self.operands().find(|(used, _)| *used == name) {
                None => Ok(Vec::new()),
                Some((_, matrix)) => matrix
                    .load(memory, device, batch)
                    .map_err(|finding| finding.within(place(name, matrix.address))),
            };
            let (a, b, c, bias) = (load("A")?, load("B")?, load("C")?, load("the bias")?);
            if let Some((factor, vector)) = self.bias_gradient {
                let ones = vec![1.0; self.a.columns];
                let sums = match factor {
                    Factor::A => self.multiply(a.clone(), ones, 1),
                    Factor::B => self.multiply(ones, b.clone(), self.d.columns),
                };
                let value = |at: usize| sums.get(at).copied().unwrap_or(0.0);
                (vector.store(memory, device, batch, value)).map_err(|finding| {
                    finding.within(place("the bias gradient", vector.address))
                })?;
            }
            let sums = self.multiply(a, b, self.d.columns);
            let term = |values: &[f64], at: usize| values.get(at).copied().unwrap_or(0.0);
            let value = |at| {
                self.alpha * term(&sums, at)
                    + self.beta * term(&c, at)
                    + term(&bias, at / self.d.columns)
            };
            self.d
                .store(memory, device, batch, value)
                .map_err(|finding| finding.within(place("D", self.d.address)))?;
        }
        Ok(())
    }

    fn multiply(&self, mut a: Vec<f64>, mut b: Vec<f64>, n: usize) -> Vec<f64> {
        if !self.multiplies() {
            return Vec::new();
        }
        a.iter_mut()
            .chain(&mut b)
            .for_each(|x| *x = self.compute.round_input(*x));
        match self.compute.scale() {
            Format::F64 => self.accumulate(&a, &b, n, |sum| sum),
            Format::F32 => self.accumulate(&a, &b, n, |sum| f64::from(sum as f32)),
            half => self.accumulate(&a, &b, n, |sum| half.nearest(sum)),
        }
    }

    fn accumulate(&self, a: &[f64], b: &[f64], n: usize, round: impl Fn(f64) -> f64) -> Vec<f64> {
        let k = self.a.columns;
        let mut sums = vec![0.0; a.len() / k * n];
        for (sums, a_row) in sums.chunks_mut(n).zip(a.chunks(k)) {
            for (a, b_row) in a_row.iter().zip(b.chunks(n)) {
                sums.iter_mut()
                    .zip(b_row)
                    .for_each(|(sum, b)| *sum = round(*sum + a * b));
            }
        }
        sums
    }
}
