//! Keeps keys and values from one step of decoding to the next.

use std::fmt;

use crate::prelude::*;

/// `[Batch, Heads, Time, Width]`.
type Steps<B, H, T, W, E, D> = Tensor<shape![B, H, T, W], E, D>;

/// Keys and values.
type Pair<B, H, W, E, D> = (Steps<B, H, Dyn, W, E, D>, Steps<B, H, Dyn, W, E, D>);

/// The keys and values that one attention layer has seen, for [`cached_attention()`] or
/// [`extend_cache()`].
///
/// A clone shares its memory, so a search can branch cheaply.
///
/// ```
/// use tapeless::prelude::*;
///
/// let step = Tensor::<_, f32, _>::ones((Const::<1>, Const::<2>, Dyn(1), Const::<4>), Cpu)?;
/// let mut cache = KvCache::new();
/// for _ in 0..3 {
///     assert_eq!(cached_attention(&step, &step, &step, &mut cache).sizes(), [1, 2, 1, 4]);
/// }
/// assert_eq!(cache.len(), 3);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone)]
pub struct KvCache<B: Dim, H: Dim, W: Dim, E: Float, D: Device> {
    seen: Option<Pair<B, H, W, E, D>>,
}

impl<B: Dim, H: Dim, W: Dim, E: Float, D: Device> KvCache<B, H, W, E, D> {
    /// A cache that has seen nothing.
    pub fn new() -> Self {
        Self { seen: None }
    }

    /// How many positions it holds, which is also the position of the next.
    pub fn len(&self) -> usize {
        self.seen.as_ref().map_or(0, |(keys, _)| keys.sizes()[2])
    }

    /// Whether it holds no position.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<B: Dim, H: Dim, W: Dim, E: Float, D: Device> Default for KvCache<B, H, W, E, D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Dim, H: Dim, W: Dim, E: Float, D: Device> fmt::Debug for KvCache<B, H, W, E, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KvCache").field("len", &self.len()).finish()
    }
}

/// Adds `keys` and `values`, which have the same sizes, to `cache`, and gives all the keys and values
/// that it then holds. If that fails, the cache is as it was.
///
/// Any kind of attention can follow, such as one with a mask, or over
/// [repeated heads](Tensor::repeat_heads). Within one differentiated call, gradients flow back
/// through the cache. What earlier calls left there is constant.
#[differentiable]
#[track_caller]
pub fn extend_cache<B: Dim, H: Dim, T: Dim, W: Dim, E: Float, D: Device>(
    keys: &Steps<B, H, T, W, E, D>,
    values: &Steps<B, H, T, W, E, D>,
    cache: &mut KvCache<B, H, W, E, D>,
) -> Pair<B, H, W, E, D> {
    // No axis stretches, so this only compares the sizes. Nothing else here has the two meet.
    let values = values.broadcast_to(keys.shape());
    let (keys, values): Pair<B, H, W, E, D> = match &cache.seen {
        Some((old_keys, old_values)) => (
            old_keys.concat::<2, Dyn, _>(keys),
            old_values.concat::<2, Dyn, _>(values),
        ),
        None => (keys.retype(), values.retype()),
    };
    cache.seen = Some((keys, values));
    (keys, values)
}

/// [`extend_cache()`], and then [causal attention](Tensor::causal_attention) over all that the cache
/// holds. If either fails, the cache is as it was.
#[differentiable]
#[track_caller]
pub fn cached_attention<B: Dim, H: Dim, T: Dim, W: Dim, E: Float, D: Device>(
    queries: &Steps<B, H, T, W, E, D>,
    keys: &Steps<B, H, T, W, E, D>,
    values: &Steps<B, H, T, W, E, D>,
    cache: &mut KvCache<B, H, W, E, D>,
) -> Steps<B, H, T, W, E, D> {
    let mut longer = cache.clone();
    let (keys, values) = extend_cache(keys, values, &mut longer);
    let result = queries.causal_attention(keys, values);
    *cache = longer;
    result
}
