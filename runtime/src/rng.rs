//! Explicit randomness.

use std::ops::Range;

use tapeless_kernels::random::{self, Distribution, Sample};
use tapeless_kernels::{DType, Sizes};

use crate::error::Blame;
use crate::executor::Executor;
use crate::raw::RawTensor;
use crate::{ErrorKind, Result};

/// A counter-based random number generator (Philox4x32-10). It is not fit for cryptography.
///
/// There is no global seed: whatever draws random numbers takes an `Rng`. Its whole state is two
/// integers, which can be saved and restored.
///
/// ```
/// use tapeless::prelude::*;
///
/// let mut rng = Rng::new(7);
/// let mut resumed = Rng::from_state(rng.state());
/// let draw = |rng| Tensor::<_, f32, _>::normal((Const::<4>,), rng, Cpu)?.to_vec();
/// assert_eq!(draw(&mut rng)?, draw(&mut resumed)?);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rng {
    key: u64,
    counter: u64,
}

impl Rng {
    /// The start of the stream that `seed` names.
    pub fn new(seed: u64) -> Self {
        Self::from_state([seed, 0])
    }

    /// The generator whose [`state`](Self::state) this is.
    pub fn from_state([key, counter]: [u64; 2]) -> Self {
        Self { key, counter }
    }

    /// The stream, and the position in it.
    pub fn state(&self) -> [u64; 2] {
        [self.key, self.counter]
    }

    /// A generator on a stream of its own, chosen by this one.
    #[must_use]
    pub fn split(&mut self) -> Self {
        Self::new(self.next_u64())
    }

    /// 64 random bits.
    pub fn next_u64(&mut self) -> u64 {
        let [low, high, ..] = random::block(self.key, self.counter);
        self.skip(1);
        u64::from(high) << 32 | u64::from(low)
    }

    /// A number that is uniform on `0.0..1.0`.
    pub fn next_f64(&mut self) -> f64 {
        let bits = f64::MANTISSA_DIGITS;
        (self.next_u64() >> (64 - bits)) as f64 / (1u64 << bits) as f64
    }

    /// An integer that is uniform on `0..bound`.
    ///
    /// # Panics
    /// If `bound` is 0.
    #[track_caller]
    pub fn below(&mut self, bound: usize) -> usize {
        assert!(bound > 0, "there is no integer in 0..0 to draw");
        // The bias of scaling 64 bits is at most `bound / 2^64`.
        ((u128::from(self.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    pub(crate) fn sample(
        &mut self,
        on: &Executor,
        sizes: Sizes,
        dtype: DType,
        distribution: Distribution,
    ) -> Result<RawTensor> {
        let mut result = on.allocate(sizes, dtype)?;
        on.launch(Sample {
            distribution,
            key: self.key,
            counter: self.counter,
            output: result.output(),
        })?;
        self.skip(random::blocks_for(sizes.count()));
        Ok(result.written())
    }

    pub(crate) fn skip(&mut self, blocks: u64) {
        self.counter = self.counter.wrapping_add(blocks);
    }
}

/// The uniform distribution on a range that a user gave.
pub(crate) fn uniform_on(range: Range<f64>, blame: Blame) -> Result<Distribution> {
    let (low, high) = (range.start, range.end);
    if range.is_empty() || !(high - low).is_finite() {
        let message = format!("the range {range:?} must be finite and not empty");
        return Err(blame.error(ErrorKind::InvalidArgument, message));
    }
    Ok(Distribution::Uniform { low, high })
}
