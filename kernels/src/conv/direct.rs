//! Convolution on the CPU with nothing unfolded. Vectors run along the channels that are written,
//! and windows are read where they lie in a padded copy of the images.

use std::ops::Range;

use super::cpu::{add, scaled};
use super::padded::Padded;
use super::{Convolve, Direction, Geometry, WeightGradient};
use crate::cpu::isa::Isa;
use crate::cpu::prefetch::{NEAR_BYTES, Region};
use crate::cpu::scratch::{Scratch, tiles};
use crate::cpu::sink::{Rows, Sink, share_out};
use crate::cpu::source::{Source, whole};
use crate::cpu::threads;
use crate::matmul::cpu::tabled::{HasRoutines, Routines, Tabled};

/// With fewer channels to write in a group, most lanes would be idle.
const FEWEST_CHANNELS: usize = 12;
/// The windows of a tile. They repay a pass over the weight, and their results stay in cache.
const TILE_WINDOWS: usize = 240;

/// How a convolution is cut up.
pub(super) struct Plan {
    /// What the windows move over.
    read: Padded,
    groups: usize,
    /// The channels of a group on the other side.
    channels: usize,
    batch: usize,
    /// The images that are read at a time.
    together: usize,
}

impl Plan {
    /// The plan, if this method suits. The weight's gradient goes by the forward one.
    pub fn new(geometry: &Geometry, direction: Direction) -> Option<Self> {
        let (batch, groups) = (geometry.images[0], geometry.groups);
        let channels = geometry.towards(direction).2.channels / groups;
        if channels < FEWEST_CHANNELS
            || geometry.images.count() == 0
            || geometry.results.count() == 0
        {
            return None;
        }
        let read = Padded::new(geometry, direction)?;
        let together = (TILE_WINDOWS / read.windows()).clamp(1, batch);
        Some(Self {
            read,
            groups,
            channels,
            batch,
            together,
        })
    }

    /// The elements of one image on the other side.
    fn other_image(&self) -> usize {
        self.groups * self.channels * self.read.windows()
    }

    fn nanoseconds(&self, depth: usize) -> usize {
        (self.batch * self.other_image()).saturating_mul(1 + depth / 32)
    }

    /// Cuts the windows of some images into tiles: of whole images, or of part of one.
    fn tiles(&self, images: usize) -> impl Iterator<Item = Range<usize>> {
        let windows = images * self.read.windows();
        tiles(0..windows, windows.div_ceil(windows.div_ceil(TILE_WINDOWS)))
    }

    /// Where a group's channels have the windows of `tile`, on the other side.
    fn region<T>(&self, other: &[T], tile: &Range<usize>, group: usize) -> Region {
        let (windows, first) = (self.read.windows(), self.pieces(tile, group).next());
        let start = other.as_ptr().wrapping_add(first.map_or(0, |it| it.1));
        match tile.len() / windows {
            0 => Region::new(start, [self.channels, tile.len()], windows),
            images => Region::new(start, [images, self.channels * windows], self.other_image()),
        }
    }

    /// The share of the images from `next` on to ask for during one tile of a group.
    fn next_images<T: HasRoutines>(
        &self,
        (source, next): (&Source<'_>, usize),
        tile: &Range<usize>,
        group: usize,
    ) -> Region {
        let count = self.together.min(self.batch - next) * self.read.image();
        if count == 0 || count * size_of::<T>() > NEAR_BYTES {
            return Region::default();
        }
        let work = self.together * self.read.windows() * self.groups;
        let position = |done: usize| next * self.read.image() + count * done / work;
        let done = tile.start * self.groups + tile.len() * group;
        let share = source.in_place::<T>(position(done)..position(done + tile.len()));
        share.map_or_else(Region::default, Region::of)
    }

    /// For each image in `tile`: its windows' place in the tile, and where a group's channels have
    /// them on the other side.
    fn pieces(
        &self,
        tile: &Range<usize>,
        group: usize,
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        let windows = self.read.windows();
        tiles(0..tile.len(), windows).map(move |piece| {
            let (image, window) = ((tile.start + piece.start) / windows, tile.start % windows);
            let channel = (image * self.groups + group) * self.channels;
            (piece, channel * windows + window)
        })
    }
}

pub(super) fn convolve<T: HasRoutines>(mut launch: Convolve<'_>, plan: &Plan, isa: Isa) {
    let (routines, sink) = (T::routines(isa), Sink::new(&mut launch.output));
    assert_eq!(
        launch.input.layout.sizes.count(),
        plan.batch * plan.read.image()
    );
    assert_eq!(sink.len(), plan.batch * plan.other_image());
    let (taps, width) = (
        plan.read.taps(plan.groups),
        plan.channels.next_multiple_of(routines.panel),
    );
    let (mut weight_copy, mut bias_copy) = (None, None);
    let weight = whole::<T>(isa, launch.weight, &mut weight_copy);
    let weight = &*packed(&routines, weight, plan, launch.direction, taps.len());
    let mut starts = Scratch::<T>::new(plan.groups * width);
    starts.fill(T::ZERO);
    if let Some(bias) = launch.bias {
        let bias = whole::<T>(isa, bias, &mut bias_copy).chunks(plan.channels);
        (starts.chunks_mut(width).zip(bias))
            .for_each(|(to, from)| to[..from.len()].copy_from_slice(from));
    }
    let (source, starts) = (Source::new(launch.input), &*starts);

    let task = |images: Range<usize>, Rows(sink, _): &mut Rows<Sink<'_>>| {
        let mut reader = plan.read.reader::<T>(plan.together);
        let mut written = Scratch::new(plan.together * plan.other_image());
        let (mut product, mut windows) = (Scratch::new(TILE_WINDOWS * width), Vec::new());
        for chunk in tiles(0..images.len(), plan.together) {
            let own = images.start + chunk.start..images.start + chunk.end;
            let padded = reader.read(isa, &source, own.clone());
            sink.produce(
                isa,
                scaled(&chunk, plan.other_image()),
                &mut written,
                |output: &mut [T]| {
                    for tile in plan.tiles(chunk.len()) {
                        plan.read.find_windows(tile.clone(), &mut windows);
                        for (group, right) in weight.chunks(taps.len() * width).enumerate() {
                            routines.multiply(Tabled {
                                left: plan.read.group(padded, group, plan.groups),
                                rows: &windows,
                                terms: &taps,
                                right,
                                start: Some(&starts[group * width..][..width]),
                                columns: plan.channels,
                                output: &mut product[..tile.len() * width],
                                upcoming: [
                                    plan.region(output, &tile, group),
                                    plan.next_images::<T>((&source, own.end), &tile, group),
                                ],
                            });
                            for (piece, offset) in plan.pieces(&tile, group) {
                                let from = (&product[piece.start * width..], width);
                                let to = (&mut output[offset..], plan.read.windows());
                                routines.transpose([piece.len(), plan.channels], from, to);
                            }
                        }
                    }
                },
            );
        }
    };
    let nanoseconds = plan.nanoseconds(taps.len());
    share_out(
        &mut Rows(sink, plan.other_image()),
        plan.batch,
        nanoseconds,
        task,
    );
}

/// Each group's weight as a right operand, with a term for each channel that is read and each tap.
fn packed<T: HasRoutines>(
    routines: &Routines<T>,
    weight: &[T],
    plan: &Plan,
    direction: Direction,
    depth: usize,
) -> Scratch<T> {
    let (channels, taps) = (plan.channels, plan.read.kernel());
    let per_group = depth * channels.next_multiple_of(routines.panel);
    assert_eq!(weight.len(), plan.groups * depth * channels);
    let mut packed = Scratch::new(plan.groups * per_group);
    for (weight, panels) in weight
        .chunks(depth * channels)
        .zip(packed.chunks_mut(per_group))
    {
        let terms = match direction {
            Direction::Forward => depth,
            Direction::Transposed => taps,
        };
        for (number, part) in weight.chunks(channels * terms).enumerate() {
            routines.pack(
                [channels, terms],
                (part, terms),
                (panels, depth),
                number * terms,
            );
        }
    }
    packed
}

pub(super) fn weight_gradient<T: HasRoutines>(
    mut launch: WeightGradient<'_>,
    plan: &Plan,
    isa: Isa,
) {
    let (routines, mut sink) = (T::routines(isa), Sink::new(&mut launch.output));
    let (taps, width) = (
        plan.read.taps(plan.groups),
        plan.channels.next_multiple_of(routines.panel),
    );
    assert_eq!(
        launch.images.layout.sizes.count(),
        plan.batch * plan.read.image()
    );
    assert_eq!(
        launch.results.layout.sizes.count(),
        plan.batch * plan.other_image()
    );
    assert_eq!(sink.len(), plan.groups * plan.channels * taps.len());
    let (images, results) = (Source::new(launch.images), Source::new(launch.results));
    let per_part = plan
        .batch
        .div_ceil(threads::parts_for(plan.nanoseconds(taps.len())));
    let (per_group, count) = (taps.len() * width, plan.groups * taps.len() * width);
    let mut sums = Scratch::<T>::new(plan.batch.div_ceil(per_part) * count);

    threads::for_each(sums.chunks_exact_mut(count).enumerate(), |(part, sums)| {
        sums.fill(T::ZERO);
        let mut reader = plan.read.reader::<T>(plan.together);
        let mut spare = Scratch::new(plan.together * plan.other_image());
        let (mut panels, mut windows) = (Scratch::new(TILE_WINDOWS * width), Vec::new());
        for chunk in tiles(
            part * per_part..plan.batch.min((part + 1) * per_part),
            plan.together,
        ) {
            let padded = reader.read(isa, &images, chunk.clone());
            let results = results.read(isa, scaled(&chunk, plan.other_image()), &mut spare);
            for tile in plan.tiles(chunk.len()) {
                plan.read.find_windows(tile.clone(), &mut windows);
                let right = &mut panels[..tile.len() * width];
                for (group, output) in sums.chunks_mut(per_group).enumerate() {
                    for (piece, offset) in plan.pieces(&tile, group) {
                        let from = (&results[offset..], plan.read.windows());
                        routines.pack(
                            [plan.channels, piece.len()],
                            from,
                            (right, tile.len()),
                            piece.start,
                        );
                    }
                    routines.multiply(Tabled {
                        left: plan.read.group(padded, group, plan.groups),
                        rows: &taps,
                        terms: &windows,
                        right,
                        start: None,
                        columns: plan.channels,
                        output,
                        upcoming: [
                            plan.region(results, &(tile.end..tile.end + tile.len()), group),
                            plan.next_images::<T>((&images, chunk.end), &tile, group),
                        ],
                    });
                }
            }
        }
    });
    let (total, others) = sums.split_at_mut(count);
    others
        .chunks_exact(count)
        .for_each(|other| add(total, other));
    let mut gradient = Scratch::<T>::new(plan.channels * taps.len());
    for (group, sums) in total.chunks(per_group).enumerate() {
        routines.transpose(
            [taps.len(), plan.channels],
            (sums, width),
            (&mut gradient, taps.len()),
        );
        sink.write(isa, group * gradient.len(), &gradient);
    }
}
