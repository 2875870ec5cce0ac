//! Convolution on the CPU where each group is one channel. There is no product of matrices in it,
//! so vectors run along the windows of a plane.

mod grid;
#[cfg(test)]
mod tests;

use self::grid::{Grid, STEP};
use super::cpu::weight_gradient_in;
use super::{Convolve, Direction, Geometry, WeightGradient};
use crate::cpu::compute::Compute;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::dot;
use crate::cpu::source::{Source, whole};

pub(super) struct Plan(Grid);

impl Plan {
    /// The plan, if this method suits.
    pub fn new(geometry: &Geometry) -> Option<Self> {
        let sides = [geometry.images, geometry.results];
        let suits = (sides.iter()).all(|side| side[1] == geometry.groups && side.count() > 0);
        suits.then(|| Grid::new(geometry).map(Self))?
    }

    fn nanoseconds(&self, planes: usize) -> usize {
        planes.saturating_mul(self.0.len() / 4 + self.0.windows * self.0.taps.len() / 24)
    }
}

fn zeros<T: Compute>(len: usize) -> Scratch<T> {
    let mut grid = Scratch::new(len);
    grid.fill(T::ZERO);
    grid
}

/// Consecutive elements of the grid that is written, which are all made in the same way.
struct Run {
    len: usize,
    /// Which weight each term has, and where the first element finds it in the grid that is read.
    terms: Vec<(usize, usize)>,
}

impl Run {
    #[inline(always)]
    fn sum<T: Compute>(&self, bias: T, weights: &[T], from: &[T], to: &mut [T]) {
        for (step, to) in to.as_chunks_mut::<STEP>().0.iter_mut().enumerate() {
            let (mut sums, from) = ([bias; STEP], &from[step * STEP..]);
            for &(tap, offset) in &self.terms {
                let (weight, values) = (weights[tap], &from[offset..offset + STEP]);
                for lane in 0..STEP {
                    sums[lane] = sums[lane] + weight * values[lane];
                }
            }
            *to = sums;
        }
    }
}

pub(super) fn convolve<T: Compute>(mut launch: Convolve<'_>, plan: &Plan, isa: Isa) {
    let (Plan(grid), channels) = (plan, launch.geometry.groups);
    let taps = grid.taps.iter().copied().enumerate();
    let (from, margin, to, runs) = match launch.direction {
        Direction::Forward => {
            let (len, terms) = (grid.windows, taps.collect());
            (&grid.images, 0, &grid.results, vec![Run { len, terms }])
        }
        // Each phase looks back at the windows that have a tap in it, so zeros come before them.
        Direction::Transposed => {
            let len = grid.phase;
            let mut runs = Vec::from_iter((0..grid.phases).map(|_| Run { len, terms: vec![] }));
            taps.for_each(|(tap, at)| runs[at / len].terms.push((tap, len - at % len)));
            (&grid.results, len, &grid.images, runs)
        }
    };
    let (planes, sink) = (
        launch.geometry.images[0] * channels,
        Sink::new(&mut launch.output),
    );
    assert_eq!(launch.input.layout.sizes.count(), planes * from.plane);
    assert_eq!(sink.len(), planes * to.plane);
    let (source, mut weight_copy, mut bias_copy) = (Source::new(launch.input), None, None);
    let weight = whole::<T>(isa, launch.weight, &mut weight_copy);
    let bias = (launch.bias).map(|bias| whole::<T>(isa, bias, &mut bias_copy));

    let (mut outputs, nanoseconds) = (Rows(sink, to.plane), plan.nanoseconds(planes));
    share_out(&mut outputs, planes, nanoseconds, |part, Rows(sink, _)| {
        let [mut read, mut written] = [from, to].map(|side| Scratch::new(side.plane));
        let (mut given, mut sums) = (zeros::<T>(margin + grid.len()), Scratch::new(grid.len()));
        for (own, plane) in part.enumerate() {
            let input = source.read(isa, plane * from.plane..(plane + 1) * from.plane, &mut read);
            let (channel, given, sums) = (plane % channels, &mut *given, &mut *sums);
            let weights = &weight[channel * grid.taps.len()..];
            let bias = bias.map_or(T::ZERO, |bias| bias[channel]);
            let positions = own * to.plane..(own + 1) * to.plane;
            sink.produce(isa, positions, &mut written, |output| {
                isa.run(
                    #[inline(always)]
                    |_| {
                        from.spread(input, &mut given[margin..]);
                        for (number, run) in runs.iter().enumerate() {
                            run.sum(
                                bias,
                                weights,
                                given,
                                &mut sums[number * run.len..][..run.len],
                            );
                        }
                        to.collect(sums, output);
                    },
                );
            });
        }
    });
}

/// Threads take whole channels, so their number changes no bit.
pub(super) fn weight_gradient<T: Compute>(mut launch: WeightGradient<'_>, plan: &Plan, isa: Isa) {
    let (Plan(grid), [batch, channels]) = (plan, [0, 1].map(|at| launch.geometry.images[at]));
    let sides = [
        (launch.images, &grid.images),
        (launch.results, &grid.results),
    ];
    let sides = sides.map(|(input, lines)| {
        assert_eq!(input.layout.sizes.count(), batch * channels * lines.plane);
        (Source::new(input), lines)
    });
    let (taps, nanoseconds) = (grid.taps.len(), plan.nanoseconds(batch * channels));
    let mut totals = zeros::<f64>(channels * taps);
    let mut outputs = Rows(&mut *totals, taps);
    share_out(
        &mut outputs,
        channels,
        nanoseconds,
        |part, Rows(totals, _)| {
            let mut spare = Scratch::new(grid.images.plane.max(grid.results.plane));
            let mut grids = [grid.len(), grid.windows].map(zeros::<T>);
            for image in 0..batch {
                for (channel, totals) in part.clone().zip(totals.chunks_exact_mut(taps)) {
                    let plane = image * channels + channel;
                    isa.run(
                        #[inline(always)]
                        |isa| {
                            for ((source, lines), grid) in sides.iter().zip(&mut grids) {
                                let positions = plane * lines.plane..(plane + 1) * lines.plane;
                                lines.spread(source.read(isa, positions, &mut spare), grid);
                            }
                            let (images, results) = (&*grids[0], &*grids[1]);
                            for (total, &tap) in totals.iter_mut().zip(&grid.taps) {
                                *total += dot(results, &images[tap..]);
                            }
                        },
                    );
                }
            }
        },
    );
    // A wasted window's zero, times an infinity, spoils taps that never meet that element.
    if totals.iter().any(|total| total.is_nan()) {
        return weight_gradient_in::<T>(launch);
    }
    let mut sink = Sink::new(&mut launch.output);
    assert_eq!(sink.len(), totals.len());
    sink.write(isa, 0, &totals);
}
