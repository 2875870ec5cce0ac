//! Small boxes that lie side by side, with their sizes as constants.

use super::{Boxes, beats};
use crate::cpu::compute::Compute;
use crate::cpu::scratch::Scratch;
use crate::cpu::slices::copy_line;
use crate::pool::axis::Axis;

impl Boxes {
    /// Whether tiles of this height follow each other in memory, through lines and planes.
    #[inline(always)]
    fn are_in_a_row<const HEIGHT: usize>(&self) -> bool {
        HEIGHT == 1 && self.axes.iter().all(Axis::is_tiled)
    }

    /// Where each line of tiles starts, in this many elements of whole planes.
    #[inline(always)]
    fn bands<const HEIGHT: usize>(&self, elements: usize) -> impl Iterator<Item = usize> {
        let [_, down, across] = self.axes;
        let planes = (0..elements).step_by(down.size * across.size);
        planes.flat_map(move |plane| {
            (0..down.results).map(move |band| plane + band * HEIGHT * across.size)
        })
    }

    #[inline(always)]
    pub(super) fn find_in_tiles<T: Compute, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        images: &[T],
        results: &mut [T],
        winners: &mut [u8],
    ) {
        let (across, count) = (self.axes[2], results.len());
        let mut joined = None;
        // Lines are often too short for vectors, so each row of the boxes is first put in one.
        let boxes = if self.are_in_a_row::<HEIGHT>() {
            images
        } else {
            let (joined, len) = (
                joined.insert(Scratch::new(count * HEIGHT * WIDTH)),
                across.results * WIDTH,
            );
            for (band, start) in self.bands::<HEIGHT>(images.len()).enumerate() {
                for row in 0..HEIGHT {
                    let line = &images[start + row * across.size..][..len];
                    copy_line(line, &mut joined[row * count * WIDTH + band * len..][..len]);
                }
            }
            joined
        };
        let boxes = boxes.as_chunks::<WIDTH>().0;
        let rows: [_; HEIGHT] = std::array::from_fn(|row| &boxes[row * count..][..count]);
        let winners = &mut winners[..count];
        for at in 0..count {
            let (mut best, mut winner) = (rows[0][at][0], 0_u32);
            for tap in 1..HEIGHT * WIDTH {
                let value = rows[tap / WIDTH][at][tap % WIDTH];
                let wins = beats(value, best);
                best = if wins { value } else { best };
                winner = if wins { tap as u32 } else { winner };
            }
            (results[at], winners[at]) = (best, winner as u8);
        }
    }

    #[inline(always)]
    pub(super) fn place_in_tiles<T: Compute, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        upstream: &[T],
        winners: &[u8],
        gradient: &mut [T],
    ) {
        let Axis {
            size: width,
            results,
            ..
        } = self.axes[2];
        let len = if self.are_in_a_row::<HEIGHT>() {
            upstream.len()
        } else {
            results
        };
        // The zeros are still in the cache when the winners land on them.
        gradient.fill(T::ZERO);
        let lines = upstream.chunks(len).zip(winners.chunks(len));
        for ((upstream, winners), start) in lines.zip(self.bands::<HEIGHT>(gradient.len())) {
            let band = &mut gradient[start..];
            for (at, (&value, &winner)) in upstream.iter().zip(winners).enumerate() {
                let (row, column) = match usize::from(winner) {
                    tap if HEIGHT == 1 => (0, tap),
                    tap => (tap / WIDTH, tap % WIDTH),
                };
                band[row * width + at * WIDTH + column] = value;
            }
        }
    }
}
