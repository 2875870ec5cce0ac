//! What seeded tests share: dice, and operands that lie in memory in awkward ways.

use std::ops::Range;

use tapeless::prelude::*;
use tapeless::{Dtype, Element, Error, ErrorKind, Result};

use crate::support::Precision;

/// The seeds of a test that usually has this many. `TAPELESS_TRIALS` multiplies them.
pub fn seeds(usual: u64) -> Range<u64> {
    let parse = |text: String| text.parse().expect("TAPELESS_TRIALS is a whole number");
    0..usual * std::env::var("TAPELESS_TRIALS").map_or(1, parse)
}

pub struct Dice(Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Rng::new(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.next_u64() as usize % limit
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// Fails unless the host refused a call for its sizes or arguments.
#[track_caller]
pub fn assert_refusal(error: &Error, what: &str) {
    use ErrorKind::{InvalidArgument, SizeMismatch};
    let is_refusal = matches!(error.kind(), InvalidArgument | SizeMismatch);
    assert!(is_refusal, "{what}: {error}");
}

/// Gives every position along `axis` the elements of the first, as broadcasting does.
pub fn repeat_along<T: Copy>(elements: &mut [T], sizes: &[usize], axis: usize) {
    let inner: usize = sizes[axis + 1..].iter().product();
    for at in 0..elements.len() {
        elements[at] = elements[at - at / inner % sizes[axis] * inner];
    }
}

/// How an operand lies in memory. Its gaps hold NaN, so that reading one spoils the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Contiguous,
    /// The axes are in reverse order, with a gap before each element.
    Reversed,
    /// Any order of axes, with gaps around some. One that repeats its elements has stride 0.
    Seeded(u64),
}

const RANK: usize = 5;

type Stored = (Dyn, Dyn, Dyn, Dyn, Dyn);

#[derive(Clone, Copy)]
struct StoredAxis {
    /// Its position in the operand.
    position: usize,
    size: usize,
    /// The distance between its elements in the operand's row-major order.
    stride: usize,
    /// How many of its positions are stored: all, or one.
    kept: usize,
    gaps: [usize; 2],
}

/// The axes of an operand in memory, outermost first.
struct Placement([StoredAxis; RANK]);

impl Layout {
    pub fn floats<S: Shape, E: Precision, D: Device>(
        self,
        elements: &[f64],
        shape: S,
        device: D,
    ) -> Result<Tensor<S, E, D>> {
        let elements: Vec<_> = elements.iter().copied().map(E::nearest).collect();
        self.tensor(&elements, E::nearest(f64::NAN), shape, device)
    }

    pub fn tensor<S: Shape, E: Element, D: Device>(
        self,
        elements: &[E],
        gap: E,
        shape: S,
        device: D,
    ) -> Result<Tensor<S, E, D>> {
        let Some(placement) = self.place(elements, &shape.to_sizes()) else {
            return Tensor::from_slice(elements, shape, device);
        };
        let stored = placement.store(elements, gap);
        let stored = Tensor::from_slice(&stored, placement.shape(), device)?;
        Ok(placement.view(stored).reshape(shape))
    }

    pub fn indices<S: Shape, D: Device>(
        self,
        indices: &[usize],
        shape: S,
        bound: usize,
        device: D,
    ) -> Result<Tensor<S, Index<Dyn>, D>> {
        let Some(placement) = self.place(indices, &shape.to_sizes()) else {
            return Tensor::from_indices(indices, shape, Dyn(bound), device);
        };
        let stored = placement.store(indices, bound - 1);
        let stored = Tensor::from_indices(&stored, placement.shape(), Dyn(bound), device)?;
        Ok(placement.view(stored).reshape(shape))
    }

    /// The layout of another operand of the same call.
    pub fn of(self, operand: usize) -> Self {
        match self {
            Self::Seeded(seed) => Self::Seeded(seed << 4 | operand as u64),
            _ => self,
        }
    }

    fn place<T: Copy + PartialEq>(self, elements: &[T], sizes: &[usize]) -> Option<Placement> {
        if self == Self::Contiguous || sizes.is_empty() || elements.is_empty() {
            return None;
        }
        let first = RANK - sizes.len();
        let mut axes = std::array::from_fn(|position| {
            let own = position.checked_sub(first);
            let size = own.map_or(1, |own| sizes[own]);
            StoredAxis {
                position,
                size,
                stride: own.map_or(0, |own| sizes[own + 1..].iter().product()),
                kept: size,
                gaps: [0; 2],
            }
        });
        let Self::Seeded(seed) = self else {
            axes[first..].reverse();
            // A further axis spaces out even a vector.
            axes.rotate_left(first.min(1));
            axes[RANK - 1].gaps = [1, 0];
            return Some(Placement(axes));
        };
        let dice = &mut Dice::new(seed);
        for (own, axis) in axes[first..].iter_mut().enumerate() {
            let mut repeated = elements.to_vec();
            repeat_along(&mut repeated, sizes, own);
            axis.kept = if repeated == elements { 1 } else { axis.size };
        }
        for _ in 0..dice.below(4) {
            axes[dice.below(RANK)].gaps = [dice.below(3), dice.below(3)];
        }
        if !dice.one_in(3) {
            dice.0.shuffle(&mut axes);
        }
        Some(Placement(axes))
    }
}

impl Placement {
    fn sizes(&self) -> [usize; RANK] {
        self.0.map(|axis| axis.gaps[0] + axis.kept + axis.gaps[1])
    }

    fn shape(&self) -> Stored {
        self.sizes().map(Dyn).into()
    }

    fn store<T: Copy>(&self, elements: &[T], gap: T) -> Vec<T> {
        let mut offsets = vec![Some(0)];
        for (axis, size) in self.0.iter().zip(self.sizes()).rev() {
            let mut outer = Vec::with_capacity(size * offsets.len());
            for at in 0..size {
                let own = at.checked_sub(axis.gaps[0]).filter(|&own| own < axis.kept);
                let moved = |offset: &Option<usize>| Some(own? * axis.stride + (*offset)?);
                outer.extend(offsets.iter().map(moved));
            }
            offsets = outer;
        }
        let element = |offset: Option<usize>| offset.map_or(gap, |offset| elements[offset]);
        offsets.into_iter().map(element).collect()
    }

    fn view<E: Dtype, D: Device>(&self, mut x: Tensor<Stored, E, D>) -> Tensor<Stored, E, D> {
        for axis in self.0 {
            let (_, b, c, d, e) = x.shape();
            x = match axis.kept == axis.size {
                true => x.narrow::<0, _>(axis.gaps[0], Dyn(axis.size)),
                false => {
                    x.narrow::<0, _>(axis.gaps[0], One)
                        .broadcast_to((Dyn(axis.size), b, c, d, e))
                }
            };
            x = x.permute::<1, 2, 3, 4, 0>();
        }
        let mut order = self.0.map(|axis| axis.position);
        while let Some(at) = (0..RANK - 1).find(|&at| order[at] > order[at + 1]) {
            order.swap(at, at + 1);
            x = match at {
                0 => x.transpose::<0, 1>(),
                1 => x.transpose::<1, 2>(),
                2 => x.transpose::<2, 3>(),
                _ => x.transpose::<3, 4>(),
            };
        }
        x
    }
}

/// Had `reshape` copied, every test of layouts would pass on contiguous operands.
#[test]
fn operands_have_the_strides_that_they_claim() -> Result<()> {
    let (shape, rows) = ((Dyn(2), Dyn(3)), [1.0, 2.0, 3.0, 1.0, 2.0, 3.0]);
    let made = |layout: Layout| layout.floats::<_, f64, _>(&rows, shape, Cpu);
    assert_eq!(made(Layout::Reversed)?.strides(), [2, 4]);
    for x in (0..20).map(Layout::Seeded).map(made) {
        let x = x?;
        assert_eq!((x.strides()[0], x.to_vec()?), (0, rows.to_vec()));
    }
    Ok(())
}
