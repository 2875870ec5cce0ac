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
        if self.are_in_a_row::<HEIGHT>() {
            // The zeros are still in the cache when the winners land on them.
            gradient.fill(T::ZERO);
            // Over `as_chunks_mut`, this loop takes three times as long on some processors.
            for (at, (&value, &winner)) in upstream.iter().zip(winners).enumerate() {
                gradient[at * WIDTH + usize::from(winner)] = value;
            }
            return;
        }
        let (across, count) = (self.axes[2], upstream.len());
        // For the edges that no box covers.
        if !self.axes.iter().all(Axis::is_tiled) {
            gradient.fill(T::ZERO);
        }
        // As above, each row of the boxes is first one long line.
        let (mut joined, len) = (Scratch::new(count * WIDTH), across.results * WIDTH);
        for row in 0..HEIGHT {
            let boxes = joined.as_chunks_mut::<WIDTH>().0.iter_mut();
            for ((taps, &value), &winner) in boxes.zip(upstream).zip(winners) {
                for (column, tap) in taps.iter_mut().enumerate() {
                    let wins = u32::from(winner) == (row * WIDTH + column) as u32;
                    *tap = if wins { value } else { T::ZERO };
                }
            }
            for (line, start) in joined
                .chunks_exact(len)
                .zip(self.bands::<HEIGHT>(gradient.len()))
            {
                copy_line(line, &mut gradient[start + row * across.size..][..len]);
            }
        }
    }
}
