//! Sums over each channel on the CPU. The number of threads changes no bit.

use std::hint::black_box;
use std::ops::Range;

use super::{ChannelSums, three_sizes};
use crate::cpu::compute::{Compute, with_compute};
use crate::cpu::isa::Isa;
use crate::cpu::scratch::{Scratch, TILE, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::slices::{Aligned, NARROW, map_into, sum};
use crate::cpu::source::Source;
use crate::cpu::threads;

/// Fewer would not repay a share's own sums.
const FEWEST_SAMPLES: usize = 32;

pub(super) fn run(launch: ChannelSums<'_>, isa: Isa) {
    with_compute!(launch.input.dtype, T => run_as::<T>(launch, isa));
}

struct Terms<'a, T> {
    isa: Isa,
    input: Source<'a>,
    factors: Option<Source<'a>>,
    means: &'a [T],
    scales: &'a [T],
    group_channels: usize,
    sample_stride: usize,
    sizes: [usize; 3],
}

fn run_as<T: Compute>(mut launch: ChannelSums<'_>, isa: Isa) {
    let (sizes, (group_channels, sample_stride)) = (three_sizes(launch.input), launch.grouping());
    let terms = Terms::<T> {
        isa,
        input: Source::new(launch.input),
        factors: launch.factors.map(Source::new),
        means: launch.means.host(),
        scales: launch.scales.host(),
        group_channels,
        sample_stride,
        sizes,
    };
    let [samples, channels, positions] = sizes;
    let mut sinks = launch.sums.each_mut().map(Sink::new);
    let nanoseconds = samples * channels * positions / 2;
    let shares = threads::fixed_parts_for(nanoseconds).min(samples / FEWEST_SAMPLES);
    if positions == 1 && shares > 1 {
        let totals = terms.by_samples(shares, nanoseconds);
        for (sink, totals) in sinks.iter_mut().zip(totals.chunks(channels)) {
            sink.write(isa, 0, totals);
        }
        return;
    }
    share_out(&mut sinks, channels, nanoseconds, |part, sinks| {
        let (mut totals, mut spare) = (Scratch::<f64>::new(2 * TILE), Scratch::new(3 * TILE));
        for tile in tiles(part.clone(), TILE) {
            let (plain, products) = totals[..2 * tile.len()].split_at_mut(tile.len());
            plain.fill(0.0);
            products.fill(0.0);
            if positions == 1 {
                terms.add_across(0..samples, tile.clone(), [plain, products], &mut spare);
            } else {
                for sample in 0..samples {
                    terms.add_along(sample, tile.clone(), [plain, products], &mut spare);
                }
            }
            sinks[0].write(isa, tile.start - part.start, plain);
            sinks[1].write(isa, tile.start - part.start, products);
        }
    });
}

/// The sums of `factor(factors[i])` and of that times `standard(input[i])`, in one pass.
#[inline(always)]
fn two_sums<T: Compute>(
    input: &[T],
    factors: &[T],
    standard: impl Fn(T) -> T,
    factor: impl Fn(T) -> T,
) -> [T; 2] {
    const LANES: usize = 4 * NARROW;

    let add = |[plain, products]: &mut [[T; LANES]; 2], input: &[T], factors: &[T]| {
        for (lane, (&value, &given)) in (0..LANES).zip(input.iter().zip(factors)) {
            plain[lane] = plain[lane] + factor(given);
            products[lane] = products[lane] + factor(given) * standard(value);
        }
    };
    let ((input, input_rest), (factors, factors_rest)) =
        (input.as_chunks::<LANES>(), factors.as_chunks::<LANES>());
    let mut lanes = [[T::ZERO; LANES]; 2];
    for (input, factors) in input.iter().zip(factors) {
        add(&mut lanes, input, factors);
    }
    // As in `slices::fold`.
    let mut lanes = Aligned(lanes);
    let Aligned(lanes) = black_box(&mut lanes);
    add(lanes, input_rest, factors_rest);
    [sum(&lanes[0]), sum(&lanes[1])]
}

impl<T: Compute> Terms<'_, T> {
    /// Both sums, one after the other, where each channel has one position. Threads then take the
    /// samples that the kernels before gave them, since a line that two have read is slow to reuse.
    fn by_samples(&self, shares: usize, nanoseconds: usize) -> Scratch<f64> {
        let [samples, channels, _] = self.sizes;
        let mut partial = Scratch::<f64>::new(shares * 2 * channels);
        let mut outputs = Rows(&mut *partial, 2 * channels);
        share_out(&mut outputs, shares, nanoseconds, |own, Rows(sums, len)| {
            let mut spare = Scratch::new(3 * TILE);
            sums.fill(0.0);
            for (share, sums) in own.zip(sums.chunks_exact_mut(*len)) {
                let samples = share * samples / shares..(share + 1) * samples / shares;
                let (plain, products) = sums.split_at_mut(channels);
                for tile in tiles(0..channels, TILE) {
                    let sums = [&mut plain[tile.clone()], &mut products[tile.clone()]];
                    self.add_across(samples.clone(), tile, sums, &mut spare);
                }
            }
        });
        let (totals, others) = partial.split_at_mut(2 * channels);
        for other in others.chunks_exact(2 * channels) {
            totals
                .iter_mut()
                .zip(other)
                .for_each(|(total, sum)| *total += sum);
        }
        partial
    }

    /// The inputs and factors at `positions`, and room for as many more numbers.
    #[inline(always)]
    fn read<'s>(
        &'s self,
        positions: Range<usize>,
        spare: &'s mut [T],
    ) -> (&'s [T], Option<&'s [T]>, &'s mut [T]) {
        let (for_input, rest) = spare.split_at_mut(TILE);
        let (for_factors, room) = rest.split_at_mut(TILE);
        let factors = self.factors.as_ref();
        let factors = factors.map(|factors| factors.read(self.isa, positions.clone(), for_factors));
        let input = self.input.read(self.isa, positions, for_input);
        (input, factors, &mut room[..input.len()])
    }

    /// Adds one sample's terms, with vectors that run along each channel's positions.
    fn add_along(
        &self,
        sample: usize,
        channels: Range<usize>,
        [plain, products]: [&mut [f64]; 2],
        spare: &mut [T],
    ) {
        for (own, channel) in channels.enumerate() {
            let at = sample * self.sample_stride + channel / self.group_channels;
            let (mean, scale) = (self.means[at], self.scales[at]);
            let start = (sample * self.sizes[1] + channel) * self.sizes[2];
            for tile in tiles(start..start + self.sizes[2], TILE) {
                let (input, factors, _) = self.read(tile, spare);
                let standard = move |value| (value - mean) * scale;
                let sums = self.isa.run(
                    #[inline(always)]
                    |_| match factors {
                        Some(factors) => two_sums(input, factors, standard, |factor| factor),
                        None => two_sums(input, input, standard, standard),
                    },
                );
                plain[own] += sums[0].into();
                products[own] += sums[1].into();
            }
        }
    }

    /// Adds some samples' terms where each channel has one position, with vectors that run across
    /// the channels.
    fn add_across(
        &self,
        samples: Range<usize>,
        channels: Range<usize>,
        [plain, products]: [&mut [f64]; 2],
        spare: &mut [T],
    ) {
        let size = self.group_channels;
        let (group, head) = (
            channels.start / size,
            channels.len().min(size - channels.start % size),
        );
        self.isa.run(
            #[inline(always)]
            |_| {
                for sample in samples {
                    let start = sample * self.sizes[1];
                    let (input, factors, standard) =
                        self.read(start + channels.start..start + channels.end, spare);
                    let first = sample * self.sample_stride + group;
                    let statistics = self.means[first..].iter().zip(&self.scales[first..]);
                    if size == 1 {
                        let values = standard.iter_mut().zip(input);
                        for ((standard, &value), (&mean, &scale)) in values.zip(statistics) {
                            *standard = (value - mean) * scale;
                        }
                    } else {
                        let runs = std::iter::once(0..head).chain(tiles(head..input.len(), size));
                        for (run, (&mean, &scale)) in runs.zip(statistics) {
                            let standard = &mut standard[run.clone()];
                            map_into(&input[run], standard, |value| (value - mean) * scale);
                        }
                    }
                    let terms = factors.unwrap_or(standard).iter().zip(&*standard);
                    for ((plain, product), (&factor, &standard)) in
                        plain.iter_mut().zip(&mut *products).zip(terms)
                    {
                        *plain += factor.into();
                        *product += (factor * standard).into();
                    }
                }
            },
        );
    }
}
