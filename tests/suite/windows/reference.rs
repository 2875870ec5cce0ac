//! Each op as plain loops in `f64`, for any sizes. `pytorch::windows` holds these to PyTorch too.

use tapeless_kernels::pool::Rule;
use tapeless_kernels::sweep::{SPATIAL, Sweep};

use super::ops::Array;

/// What becomes of the elements that a result reads. The first two hold their number of groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    Convolve(usize),
    Transposed(usize),
    Max,
    Sum,
}

#[derive(Clone, Copy, Debug)]
pub struct Definition {
    /// The axes of an image, its batch and channels included.
    pub rank: usize,
    pub rule: Rule,
    pub combine: Combine,
}

/// An element that a result reads.
#[derive(Clone, Copy)]
struct Tap {
    /// Its offset in a filter.
    number: usize,
    /// Its offset in a plane.
    offset: usize,
    share: f64,
}

impl Definition {
    pub fn new(spatial: usize, rule: Rule, combine: Combine) -> Self {
        let rank = spatial + 2;
        Self {
            rank,
            rule,
            combine,
        }
    }

    pub fn groups(&self) -> Option<usize> {
        match self.combine {
            Combine::Convolve(groups) | Combine::Transposed(groups) => Some(groups),
            _ => None,
        }
    }

    fn sweep(&self, axis: usize) -> Option<Sweep> {
        match self.rule {
            Rule::Windows(sweeps) => Some(sweeps[SPATIAL + axis - self.rank]),
            _ => None,
        }
    }

    /// Where the images and the results are, among the upstream gradient and the operands.
    pub fn sides(&self) -> [usize; 2] {
        match self.combine {
            Combine::Transposed(_) => [0, 1],
            _ => [1, 0],
        }
    }

    /// The sizes of the upstream gradient and of each operand for these images, and whether the op
    /// takes them. `wanted` gives the sizes of the results that are free to choose.
    pub fn sizes(&self, images: &[usize], wanted: &[usize]) -> (Vec<Vec<usize>>, bool) {
        let (mut results, mut fits) = (images.to_vec(), true);
        for axis in 2..self.rank {
            let Some(sweep) = self.sweep(axis) else {
                results[axis] = wanted[axis];
                fits &= images[axis] > 0 || wanted[axis] == 0;
                continue;
            };
            let padded = images[axis] + sweep.padding[0] + sweep.padding[1];
            let starts = 0..padded.saturating_sub((sweep.kernel - 1) * sweep.dilation);
            results[axis] = starts.step_by(sweep.stride).len();
            fits &= results[axis] > 0 || images[axis] == 0;
        }
        let Some(groups) = self.groups() else {
            return (vec![results, images.to_vec()], fits);
        };
        results[1] = wanted[1];
        fits &= images[1].is_multiple_of(groups) && results[1].is_multiple_of(groups);
        let mut weight = vec![results[1], images[1] / groups];
        weight.extend((2..self.rank).filter_map(|axis| Some(self.sweep(axis)?.kernel)));
        let [first, second] = self.sides().map(|side| [images, &results][side].to_vec());
        let bias = vec![first[1]];
        (vec![first, second, weight, bias], fits)
    }

    /// Whether the op takes an upstream gradient and operands of these sizes.
    pub fn accepts(&self, sizes: &[Vec<usize>]) -> bool {
        let [images, results] = self.sides().map(|side| &sizes[side]);
        self.sizes(images, results) == (sizes.to_vec(), true)
    }

    /// What result `at` of `results` reads along an axis of this size.
    fn taps(&self, axis: usize, size: usize, results: usize, at: usize) -> Vec<Tap> {
        let tap = |number, offset, share| Tap {
            number,
            offset,
            share,
        };
        if let Some(sweep) = self.sweep(axis) {
            let inside = |number| {
                let padded: usize = at * sweep.stride + number * sweep.dilation;
                let offset = padded.checked_sub(sweep.padding[0])?;
                (offset < size).then(|| tap(number, offset, 1.0 / sweep.kernel as f64))
            };
            return (0..sweep.kernel).filter_map(inside).collect();
        }
        let place = match self.rule {
            Rule::Linear { align_corners } if align_corners => {
                (at * (size - 1)) as f64 / (results - 1).max(1) as f64
            }
            Rule::Linear { .. } => (at as f64 + 0.5) * size as f64 / results as f64 - 0.5,
            Rule::Nearest => return vec![tap(0, at * size / results, 1.0)],
            _ => {
                let offsets = at * size / results..((at + 1) * size).div_ceil(results);
                let share = 1.0 / offsets.len() as f64;
                return offsets.map(|offset| tap(0, offset, share)).collect();
            }
        };
        let (below, past) = (place.max(0.0) as usize, place.max(0.0).fract());
        let above = (below + 1).min(size - 1);
        vec![tap(0, below, 1.0 - past), tap(0, above, past)]
    }

    /// What each result of a plane reads.
    fn boxes(&self, images: &[usize], results: &[usize]) -> Vec<Vec<Tap>> {
        let whole = Tap {
            number: 0,
            offset: 0,
            share: 1.0,
        };
        let mut boxes = vec![vec![whole]];
        for axis in 2..self.rank {
            let kernel = self.sweep(axis).map_or(1, |sweep| sweep.kernel);
            let along = |at| self.taps(axis, images[axis], results[axis], at);
            let line: Vec<_> = (0..results[axis]).map(along).collect();
            let joined = |outer: &[Tap], inner: &[Tap]| {
                let pairs = outer.iter().flat_map(|a| inner.iter().map(move |b| (a, b)));
                let tap = |(outer, inner): (&Tap, &Tap)| Tap {
                    number: outer.number * kernel + inner.number,
                    offset: outer.offset * images[axis] + inner.offset,
                    share: outer.share * inner.share,
                };
                pairs.map(tap).collect()
            };
            let lines = boxes
                .iter()
                .flat_map(|outer| line.iter().map(|inner| joined(outer, inner)));
            boxes = lines.collect();
        }
        boxes
    }

    /// As [`Op::run`](super::ops::Op::run), for arrays that it accepts.
    pub fn outputs(&self, arrays: &[Array]) -> Vec<Vec<f64>> {
        let [of_images, of_results] = self.sides();
        let (Array(sizes, images), Array(result_sizes, results)) =
            (&arrays[of_images], &arrays[of_results]);
        let (boxes, plane) = (
            self.boxes(sizes, result_sizes),
            sizes[2..].iter().product::<usize>(),
        );
        // What flows to either side, from the array of the other.
        let mut outputs: Vec<_> = arrays.iter().map(|it| vec![0.0; it.1.len()]).collect();
        for (at, &result) in results.iter().enumerate() {
            let (number, taps) = (at / boxes.len(), &boxes[at % boxes.len()]);
            let Some(groups) = self.groups() else {
                let pixel = |tap: &Tap| (number * plane + tap.offset, tap.share);
                let mut terms: Vec<_> = taps.iter().map(pixel).collect();
                if self.combine == Combine::Max {
                    terms = Vec::from_iter(winner(images, &terms).map(|pixel| (pixel, 1.0)));
                    outputs[0][at] = if terms.is_empty() {
                        -f64::INFINITY
                    } else {
                        0.0
                    };
                }
                for (pixel, share) in terms {
                    outputs[0][at] += images[pixel] * share;
                    outputs[1][pixel] += result * share;
                }
                continue;
            };
            let (filters, channels, weight) = (result_sizes[1], sizes[1] / groups, &arrays[2]);
            let (filter, kernel) = (number % filters, weight.0[2..].iter().product::<usize>());
            let first = number / filters * sizes[1] + filter / (filters / groups) * channels;
            for channel in 0..channels {
                for tap in taps {
                    let pixel = (first + channel) * plane + tap.offset;
                    let tap = (filter * channels + channel) * kernel + tap.number;
                    outputs[of_results][at] += images[pixel] * weight.1[tap];
                    outputs[of_images][pixel] += result * weight.1[tap];
                    outputs[2][tap] += result * images[pixel];
                }
            }
        }
        if let [Array(sizes, upstream), _, _, Array(_, bias)] = arrays {
            let plane: usize = sizes[2..].iter().product();
            for (at, gradient) in upstream.iter().enumerate() {
                outputs[0][at] += bias[at / plane % sizes[1]];
                outputs[3][at / plane % sizes[1]] += gradient;
            }
        }
        outputs
    }
}

/// The first NaN, or else the first of the largest.
fn winner(images: &[f64], terms: &[(usize, f64)]) -> Option<usize> {
    let holds = |best: usize, next: usize| images[best].is_nan() || images[best] >= images[next];
    let pixels = terms.iter().map(|&(pixel, _)| pixel);
    pixels.reduce(|best, next| if holds(best, next) { best } else { next })
}
