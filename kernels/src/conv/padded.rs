//! Images with their padding written out, so that each tap of a window is a fixed distance from its
//! start.

use std::array;
use std::ops::Range;

use super::cpu::scaled;
use super::{Direction, Geometry};
use crate::cpu::compute::Compute;
use crate::cpu::isa::Isa;
use crate::cpu::scratch::Scratch;
use crate::cpu::slices::copy_line;
use crate::cpu::source::Source;
use crate::sweep::{SPATIAL, Sweep, spatial};

/// A padded plane may be this many times the size of the plane, or of a small one.
const MOST_GROWTH: usize = 4;
const SMALL_PLANE: usize = 64;
/// Each thread copies whole images, so larger ones are left to unfolding, which does not.
const LARGEST_IMAGE: usize = 1 << 26;
/// The `f32` elements of a cache line.
const LINE: usize = 16;

pub(super) struct Padded {
    channels: usize,
    sizes: [usize; SPATIAL],
    padded: [usize; SPATIAL],
    /// The distance between channels.
    plane: usize,
    windows: [usize; SPATIAL],
    sweeps: [Sweep; SPATIAL],
    /// Whether the first tap of the weight meets the end of a window.
    is_flipped: bool,
}

impl Padded {
    /// What a convolution reads. At a stride of 1, a transposed one is an ordinary one with the
    /// taps reversed; otherwise there is no such form.
    pub fn new(geometry: &Geometry, direction: Direction) -> Option<Self> {
        let (mut read, mut written, mut sweeps) =
            (geometry.images, geometry.results, geometry.sweeps);
        let is_flipped = direction == Direction::Transposed;
        if is_flipped {
            (read, written) = (written, read);
            for sweep in &mut sweeps {
                let before = (sweep.span() - 1).checked_sub(sweep.padding[0]);
                sweep.padding[0] = before.filter(|_| sweep.stride == 1)?;
            }
        }
        let (sizes, windows) = (spatial(&read), spatial(&written));
        let padded: [_; SPATIAL] = array::from_fn(|axis| {
            let sweep = sweeps[axis];
            ((windows[axis] - 1) * sweep.stride + sweep.span()).max(sweep.padding[0] + sizes[axis])
        });
        let plane = padded.into_iter().try_fold(1, usize::checked_mul)?;
        let limit = MOST_GROWTH * sizes.iter().product::<usize>().max(SMALL_PLANE);
        (plane <= limit.min(LARGEST_IMAGE / read[1])).then(|| Self {
            channels: read[1],
            sizes,
            padded,
            // An odd number of lines spreads the channels over all the sets of a cache.
            plane: (plane.div_ceil(LINE) | 1) * LINE,
            windows,
            sweeps,
            is_flipped,
        })
    }

    /// The elements of one image, before padding.
    pub fn image(&self) -> usize {
        self.channels * self.sizes.iter().product::<usize>()
    }

    /// The windows of one image.
    pub fn windows(&self) -> usize {
        self.windows.iter().product()
    }

    /// The taps of a window in one channel.
    pub fn kernel(&self) -> usize {
        self.sweeps.iter().map(|sweep| sweep.kernel).product()
    }

    fn offset(&self, [z, y, x]: [usize; SPATIAL]) -> usize {
        (z * self.padded[1] + y) * self.padded[2] + x
    }

    /// How far each tap of each of a group's channels is from the start of its window.
    pub fn taps(&self, groups: usize) -> Vec<usize> {
        let offset = |tap| {
            let tap = position(tap, self.sweeps.map(|sweep| sweep.kernel));
            self.offset(array::from_fn(|axis| {
                tap[axis] * self.sweeps[axis].dilation
            }))
        };
        let mut taps: Vec<_> = (0..self.kernel()).map(offset).collect();
        if self.is_flipped {
            taps.reverse();
        }
        let channels = (0..self.channels / groups).map(|channel| channel * self.plane);
        channels
            .flat_map(|start| taps.iter().map(move |tap| start + tap))
            .collect()
    }

    /// Sets `starts` to where these windows start. They are numbered through all images.
    pub fn find_windows(&self, windows: Range<usize>, starts: &mut Vec<usize>) {
        starts.clear();
        while starts.len() < windows.len() {
            let next = windows.start + starts.len();
            let window = position(next % self.windows(), self.windows);
            let first = next / self.windows() * self.channels * self.plane
                + self.offset(array::from_fn(|axis| {
                    window[axis] * self.sweeps[axis].stride
                }));
            let rest_of_line = (self.windows[2] - window[2]).min(windows.end - next);
            starts.extend((0..rest_of_line).map(|step| first + step * self.sweeps[2].stride));
        }
    }

    /// Padded images, from the first channel of a group on.
    pub fn group<'a, T>(&self, images: &'a [T], group: usize, groups: usize) -> &'a [T] {
        &images[self.channels / groups * group * self.plane..]
    }

    /// Room to pad this many images at a time.
    pub fn reader<T: Compute>(&self, images: usize) -> Reader<'_, T> {
        let mut padded = Scratch::new(images * self.channels * self.plane);
        padded.fill(T::ZERO);
        Reader {
            layout: self,
            padded,
            spare: Scratch::new(images * self.image()),
        }
    }
}

/// The position of the element with this number, in row-major order.
fn position(number: usize, [_, height, width]: [usize; SPATIAL]) -> [usize; SPATIAL] {
    [
        number / width / height,
        number / width % height,
        number % width,
    ]
}

/// Only the images are ever written, so the padding stays zero.
pub(super) struct Reader<'a, T> {
    layout: &'a Padded,
    padded: Scratch<T>,
    spare: Scratch<T>,
}

impl<T: Compute> Reader<'_, T> {
    pub fn read(&mut self, isa: Isa, source: &Source<'_>, images: Range<usize>) -> &[T] {
        let (layout, [depth, height, width]) = (self.layout, self.layout.sizes);
        let elements = source.read(isa, scaled(&images, layout.image()), &mut self.spare);
        let corner = layout.offset(layout.sweeps.map(|sweep| sweep.padding[0]));
        let planes = elements.chunks_exact(depth * height * width);
        for (plane, padded) in planes.zip(self.padded.chunks_exact_mut(layout.plane)) {
            for (z, slice) in plane.chunks_exact(height * width).enumerate() {
                for (y, line) in slice.chunks_exact(width).enumerate() {
                    copy_line(
                        line,
                        &mut padded[corner + layout.offset([z, y, 0])..][..width],
                    );
                }
            }
        }
        &self.padded
    }
}
