//! Weighted sums. Whole lines are combined first, in vectors, and then the elements of that one line.

use super::for_each_chunk;
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::row_folds::{self, TOGETHER};
use crate::cpu::scratch::Scratch;
use crate::cpu::sink::Sink;
use crate::pool::Resample;
use crate::pool::axis::{Axis, Reach};

pub(in crate::pool) fn run(mut launch: Resample<'_>) {
    let (pooling, isa) = (launch.pooling, Isa::best());
    if pooling.images.count() == 0 || pooling.results.count() == 0 {
        return Sink::new(&mut launch.output).fill(isa, 0.0);
    }
    let axes = pooling.axes();
    let boxes = Boxes {
        reaches: axes.each_ref().map(Axis::reaches),
        axes,
    };
    let is_global = boxes.is_global();
    with_compute!(launch.input.dtype, T => {
        for_each_chunk::<T, _>(launch.input, launch.output, (), |_, input, output, _| {
            isa.run(
                #[inline(always)]
                |_| match (is_global, launch.backward) {
                    (false, false) => boxes.gather(input, output),
                    (false, true) => boxes.spread(input, output),
                    (true, false) => average_planes(input, output),
                    (true, true) => fill_planes(input, output),
                },
            );
        });
    });
}

#[inline(always)]
fn average_planes<T: Compute>(images: &[T], means: &mut [T]) {
    let plane = images.len() / means.len();
    for (means, planes) in (means.chunks_mut(TOGETHER)).zip(images.chunks(TOGETHER * plane)) {
        means.copy_from_slice(&row_folds::means(planes, plane)[..means.len()]);
    }
}

/// The transpose of [`average_planes`].
#[inline(always)]
fn fill_planes<T: Compute>(means: &[T], images: &mut [T]) {
    let plane = images.len() / means.len();
    for (&mean, values) in means.iter().zip(images.chunks_exact_mut(plane)) {
        values.fill(T::rounded(mean.into() / plane as f64));
    }
}

struct Boxes {
    axes: [Axis; 3],
    reaches: [Vec<Reach>; 3],
}

impl Boxes {
    /// Whether the one result of each plane is the mean of all of it.
    fn is_global(&self) -> bool {
        (self.axes.iter().zip(&self.reaches)).all(|(axis, reaches)| {
            let even = [(axis.size as f64).recip(); 2];
            matches!(reaches[..], [only] if only.count == axis.size && only.weights == even)
        })
    }

    /// The position and the weight of each tap.
    #[inline(always)]
    fn taps(&self, axis: usize, reach: &Reach) -> impl Iterator<Item = (usize, f64)> {
        let (Reach { first, weights, .. }, dilation) = (*reach, self.axes[axis].dilation);
        (0..reach.count).map(move |tap| (first + tap * dilation, weights[tap.min(1)]))
    }

    /// For each line of results in turn, the offset and the weight of each line that it reads.
    #[inline(always)]
    fn lines(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, f64)>> {
        let [depth, height, width] = self.axes.map(|axis| axis.size);
        let slices = (0..).flat_map(move |plane| self.reaches[0].iter().map(move |it| (plane, it)));
        slices.flat_map(move |(plane, deep)| {
            self.reaches[1].iter().map(move |down| {
                self.taps(0, deep).flat_map(move |(z, outer)| {
                    let top = (plane * depth + z) * height;
                    self.taps(1, down)
                        .map(move |(y, inner)| ((top + y) * width, outer * inner))
                })
            })
        })
    }

    #[inline(always)]
    fn gather<T: Compute>(&self, images: &[T], results: &mut [T]) {
        // In `f32`, the sum of a tall box would drift.
        let line = &mut *Scratch::<f64>::new(self.axes[2].size);
        for (results, sources) in results
            .chunks_exact_mut(self.axes[2].results)
            .zip(self.lines())
        {
            line.fill(0.0);
            for (offset, weight) in sources {
                for (sum, &term) in line.iter_mut().zip(&images[offset..]) {
                    *sum += term.into() * weight;
                }
            }
            for (result, across) in results.iter_mut().zip(&self.reaches[2]) {
                let terms = self.taps(2, across).map(|(x, weight)| line[x] * weight);
                *result = T::rounded(terms.fold(0.0, |sum, term| sum + term));
            }
        }
    }

    /// The transpose of [`Self::gather`].
    #[inline(always)]
    fn spread<T: Compute>(&self, results: &[T], images: &mut [T]) {
        let line = &mut *Scratch::<T>::new(self.axes[2].size);
        images.fill(T::ZERO);
        for (results, sources) in results.chunks_exact(self.axes[2].results).zip(self.lines()) {
            line.fill(T::ZERO);
            for (&result, across) in results.iter().zip(&self.reaches[2]) {
                for (x, weight) in self.taps(2, across) {
                    line[x] = line[x] + result * T::rounded(weight);
                }
            }
            for (offset, weight) in sources {
                for (sum, &term) in images[offset..].iter_mut().zip(&*line) {
                    *sum = *sum + term * T::rounded(weight);
                }
            }
        }
    }
}
