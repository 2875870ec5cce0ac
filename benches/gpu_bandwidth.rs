//! Kernels that memory bounds, as shares of a GPU's copy bandwidth. It prints rows of a table.
//!
//! Bytes are the least that an op must move: each operand read once, each result written once. On
//! the stand-in driver this runs each op once on a small tensor, and prints no figure.

mod gpu;

use std::hint::black_box;
use std::time::Instant;

use tapeless::Result;
use tapeless::cuda::{CudaKernel, Grid};
use tapeless::prelude::*;

const TARGET: f64 = 0.8;
/// Enough that no tensor comes close to fitting a GPU's cache.
const ELEMENTS: usize = 3 << 26;
/// GPT-2's width, and that of larger models.
const WIDTHS: [usize; 2] = [768, 4096];
const ROUNDS: usize = 5;
const CALLS_PER_ROUND: u32 = 10;

type Matrix<E> = Tensor<shape![Dyn, Dyn], E, Cuda>;

/// Each thread has four loads of 16 bytes in flight. The library's own kernels play no part in it.
const COPY: CudaKernel = CudaKernel::new(
    "copy",
    r#"extern "C" __global__ void copy(const uint4* from, uint4* to) {
        size_t first = blockIdx.x * size_t(1024) + threadIdx.x;
        uint4 packs[4];
        for (int turn = 0; turn < 4; turn++) packs[turn] = from[first + 256 * turn];
        for (int turn = 0; turn < 4; turn++) to[first + 256 * turn] = packs[turn];
    }"#,
);
const COPIED_PER_BLOCK: usize = 1024 * 16;

#[differentiable(wrt(x))]
fn chain<E: Float>(x: &Matrix<E>, y: &Matrix<E>) -> Matrix<E> {
    x.tanh() * y.sigmoid() + 0.1 * x * y
}

#[differentiable(wrt(x))]
fn gelu<E: Float>(x: &Matrix<E>) -> Matrix<E> {
    x.gelu_tanh()
}

#[differentiable(wrt(x))]
fn softmax<E: Float>(x: &Matrix<E>) -> Matrix<E> {
    x.softmax::<1>()
}

#[differentiable(wrt(x))]
fn layer_norm<E: Float>(norm: &LayerNormOf<Dyn, E, Cuda>, x: &Matrix<E>) -> Matrix<E> {
    norm.forward(x)
}

struct Bench {
    gpu: Cuda,
    is_rehearsal: bool,
    elements: usize,
    /// Bytes read and written in a second.
    copy_rate: f64,
}

impl Bench {
    /// The median seconds that a call takes, when many are queued.
    fn seconds<R>(&self, mut op: impl FnMut() -> Result<R>) -> Result<f64> {
        let mut round = |calls: u32| {
            let start = Instant::now();
            (0..calls).try_for_each(|_| op().map(|result| drop(black_box(result))))?;
            self.gpu.synchronize()?;
            Ok(start.elapsed().as_secs_f64() / f64::from(calls))
        };
        let compiling = round(1);
        if self.is_rehearsal || compiling.is_err() {
            return compiling;
        }
        let rounds = (0..ROUNDS).map(|_| round(CALLS_PER_ROUND));
        let mut times = rounds.collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[ROUNDS / 2])
    }

    fn matrix<E: Float>(&self, width: usize, seed: u64) -> Result<Matrix<E>> {
        let shape = (Dyn(self.elements / width), Dyn(width));
        Tensor::normal(shape, &mut Rng::new(seed), self.gpu)
    }

    /// The faster of two copies, so that a slow one flatters nothing.
    fn measure_copies(&mut self) -> Result<()> {
        let (x, bytes) = (self.matrix::<f32>(WIDTHS[0], 0)?, 4 * self.elements);
        assert!(bytes.is_multiple_of(COPIED_PER_BLOCK));
        let grid = Grid::new([bytes / COPIED_PER_BLOCK, 1, 1], [256, 1, 1]);
        // SAFETY: the blocks cover `x` and the output exactly.
        let plain = self.seconds(|| unsafe {
            COPY.launch::<Matrix<f32>, 0>(self.gpu, grid, &[&x], x.shape())
        })?;
        let negated = self.seconds(|| Ok(-&x))?;
        self.copy_rate = 2.0 * bytes as f64 / plain.min(negated);
        if !self.is_rehearsal {
            println!("a copy moves {:.0} GB/s", self.copy_rate / 1e9);
        }
        Ok(())
    }

    /// `passes` counts the matrices that are read or written.
    fn report<E: Float, R>(
        &self,
        name: &str,
        passes: usize,
        op: impl FnMut() -> Result<R>,
    ) -> Result<()> {
        let rate = (passes * self.elements * size_of::<E>()) as f64 / self.seconds(op)?;
        let (share, dtype) = (rate / self.copy_rate, ["bf16", "f32"][size_of::<E>() / 4]);
        if self.is_rehearsal {
            println!("{name}, {dtype}: ran");
        } else {
            let verdict = if share >= TARGET { "met" } else { "MISSED" };
            let [share, target] = [share, TARGET].map(|it| 100.0 * it);
            println!(
                "| {name}, {dtype} | {share:.1}% of copy bandwidth | {target:.0}% | {verdict} |"
            );
        }
        Ok(())
    }

    fn kernels<E: Float>(&self) -> Result<()> {
        for width in WIDTHS {
            let [x, y] = [self.matrix::<E>(width, 0)?, self.matrix(width, 1)?];
            if width == WIDTHS[0] {
                self.report::<E, _>("fused chain", 3, || Ok(chain(&x, &y)))?;
                self.report::<E, _>("GELU", 2, || Ok(gelu(&x)))?;
                self.report::<E, _>("GELU and its gradient", 5, || gelu::vjp(&x, &y))?;
            }
            let name = |op| format!("{op}, rows of {width}");
            self.report::<E, _>(&name("softmax"), 2, || Ok(softmax(&x)))?;
            self.report::<E, _>(&name("softmax and its gradient"), 5, || {
                softmax::vjp(&x, &y)
            })?;
            let norm = LayerNormOf::with_dims(Dyn(width), self.gpu)?;
            self.report::<E, _>(&name("layer norm"), 2, || Ok(layer_norm(&norm, &x)))?;
            let both = || layer_norm::vjp(&norm, &x, &y);
            self.report::<E, _>(&name("layer norm and its input's gradient"), 5, both)?;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let is_rehearsal = std::env::var_os("TAPELESS_SIMULATED_GPU").is_some();
    let gpu = if is_rehearsal {
        Some(Cuda::open(0)?)
    } else {
        gpu::open()
    };
    let Some(gpu) = gpu else {
        return Ok(());
    };
    let mut bench = Bench {
        gpu,
        is_rehearsal,
        elements: if is_rehearsal { 3 << 12 } else { ELEMENTS },
        copy_rate: f64::NAN,
    };
    bench.measure_copies()?;
    bench.kernels::<f32>()?;
    bench.kernels::<bf16>()
}
