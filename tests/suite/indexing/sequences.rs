//! Random sequences of safe calls, on whatever earlier calls made, never reach out of bounds.
//!
//! The CPU's kernels would panic there, and the stand-in reports it. So each call must succeed or
//! be refused on the host, every index must stay below its bound, and both devices must agree.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tapeless::prelude::*;
use tapeless::{Dtype, ErrorKind, Result};

use super::applied::{Block, Op, applied};
use crate::support::{Outcome, gpu};
use crate::trials::seeds;

const STEPS: usize = 150;
/// Results with more elements than this are checked, and not kept.
const LARGEST: usize = 200;

struct Pool<D> {
    rng: Rng,
    device: D,
    floats: Vec<Block<f32, D>>,
    indices: Vec<Block<Index<Dyn>, D>>,
    /// Every result so far, spelled out.
    history: Vec<String>,
}

fn below(rng: &mut Rng, bound: usize) -> usize {
    rng.next_u64() as usize % bound
}

/// One of `pool`, which mostly `fits` if any does.
fn choose<T: Clone>(rng: &mut Rng, pool: &[T], fits: impl Fn(&T) -> bool) -> T {
    let careful = below(rng, 8) > 0 && pool.iter().any(&fits);
    let candidates: Vec<_> = pool.iter().filter(|item| !careful || fits(item)).collect();
    candidates[below(rng, candidates.len())].clone()
}

const SHAPE_CALLS: usize = 11;

/// A change of shape, with arguments that may not fit.
fn rearranged<E: Dtype, D: Device>(
    call: usize,
    pool: &[Block<E, D>],
    rng: &mut Rng,
) -> Block<E, D> {
    let x = choose(rng, pool, |_| true);
    let ((a, b, c), [start, length]) = (x.shape(), [3, 4].map(|bound| below(rng, bound)));
    match call {
        0 => x.transpose::<0, 1>(),
        1 => x.transpose::<1, 2>(),
        2 => x.narrow::<1, _>(start, Dyn(length)),
        3 => x.narrow::<2, _>(start, Dyn(length)),
        4 => x.reshape((c, Dyn(a.0 * b.0 + start / 2), Dyn(1))),
        5 => x.concat::<1, Dyn, _>(choose(rng, pool, |y| (y.shape().0, y.shape().2) == (a, c))),
        6 => x.flip::<1>(),
        7 => x.permute::<2, 0, 1>(),
        8 => x
            .narrow::<0, _>(start, One)
            .broadcast_to((Dyn(length), b, c)),
        9 => x
            .narrow::<2, _>(0, Dyn(start))
            .squeeze::<2>()
            .unsqueeze::<0>()
            .retype(),
        _ => x.split::<0, _>(Dyn(length)).pop().unwrap_or(x),
    }
}

impl<D: Device> Pool<D> {
    fn keep(&mut self, x: Block<f32, D>) -> Result<()> {
        self.history
            .push(format!("{:?} {:?}", x.sizes(), x.to_vec()?));
        self.floats
            .extend((x.element_count() <= LARGEST).then_some(x));
        Ok(())
    }

    fn keep_indices(&mut self, x: Block<Index<Dyn>, D>) -> Result<()> {
        let (found, Dyn(bound)) = (x.to_vec()?, x.bound());
        assert!(
            found.iter().all(|&index| index < bound),
            "{found:?} reach {bound}"
        );
        self.history
            .push(format!("{:?} {found:?} below {bound}", x.sizes()));
        self.indices
            .extend((x.element_count() <= LARGEST).then_some(x));
        Ok(())
    }

    fn add_fresh(&mut self) -> Result<()> {
        let size = |rng: &mut Rng| Dyn([0, 1, 2, 2, 3, 3, 3, 4, 4, 5][below(rng, 10)]);
        let rng = &mut self.rng;
        let (a, n, k, c) = (size(rng), size(rng), size(rng), size(rng));
        let menu = [
            0.0,
            0.0,
            1.0,
            1.0,
            2.0,
            3.0,
            -1.0,
            0.5,
            4e9,
            f32::NAN,
            f32::NEG_INFINITY,
        ];
        let reach = if below(rng, 2) == 0 { 5 } else { menu.len() };
        let values: Vec<_> = (0..a.0 * n.0 * c.0)
            .map(|_| menu[below(rng, reach)])
            .collect();
        self.keep(Tensor::from_slice(&values, (a, n, c), self.device)?)?;
        let k = Dyn(k.0 * n.0.min(1));
        let indices = Tensor::randint((a, k, c), n, &mut self.rng, self.device)?;
        self.keep_indices(indices)
    }

    /// Runs both passes of `op`. Its result serves as its upstream gradient.
    fn differentiate(&mut self, op: Op) -> Result<()> {
        let rng = &mut self.rng;
        let each = choose(rng, &self.indices, |_| true);
        let ((a, _, c), n) = (each.shape(), each.bound());
        let x = choose(rng, &self.floats, |x| x.shape() == (a, n, c));
        let ids = each.reshape_as::<(Dyn,)>();
        let source = match below(rng, 4) {
            0 => choose(rng, &self.floats, |source| {
                source.dim::<1>() == ids.dim::<0>()
            }),
            _ => x.index_select::<1, _>(&ids),
        };
        let upstream = applied(op, &x, &source, &ids, &each);
        let (result, (of_x, of_source)) = applied::vjp(op, &x, &source, &ids, &each, &upstream)?;
        [result, of_x, of_source]
            .into_iter()
            .try_for_each(|x| self.keep(x))
    }

    const INDEX_CALLS: usize = 10;

    fn make_indices(&mut self, call: usize) -> Result<()> {
        let rng = &mut self.rng;
        let x = choose(rng, &self.floats, |_| true);
        let known = choose(rng, &self.indices, |_| true);
        let (size, (a, _, c)) = (Dyn(below(rng, 5)), x.shape());
        let line = |ids: super::Ids<D>| ids.reshape((Dyn(1), ids.dim::<0>(), Dyn(1)));
        let made = match call {
            0 => x.argsort::<1>(size.0 < 2),
            1 => x.topk::<1, _>(size).1,
            2 => x.argmax::<1>().reshape((a, Dyn(1), c)),
            3 => x.to_indices(size)?,
            4 => x.to_bins(0.0, 3.0, size)?,
            5 => known.to_indices(size)?,
            6 => line(x.reshape_as::<(Dyn,)>().nonzero()),
            7 => line(known.reshape_as::<(Dyn,)>().unique().1),
            8 => known.gather::<2, _>(known.argsort::<2>(true)),
            _ => known.one_hot::<f32>().argmax::<3>(),
        };
        self.keep_indices(made)
    }

    const CALLS: usize = Op::ALL.len() + Self::INDEX_CALLS + 2 * SHAPE_CALLS;

    fn make_call(&mut self, call: usize) -> Result<()> {
        let Some(call) = call.checked_sub(Op::ALL.len()) else {
            return self.differentiate(Op::ALL[call]);
        };
        let Some(call) = call.checked_sub(Self::INDEX_CALLS) else {
            return self.make_indices(call);
        };
        if call < SHAPE_CALLS {
            let made = rearranged(call, &self.floats, &mut self.rng);
            return self.keep(made);
        }
        let made = rearranged(call - SHAPE_CALLS, &self.indices, &mut self.rng);
        self.keep_indices(made)
    }

    /// Whether the call was accepted.
    fn attempt(&mut self, call: usize) -> bool {
        use ErrorKind::{IndexOutOfRange, InvalidArgument, SizeMismatch};
        let refusal = match catch_unwind(AssertUnwindSafe(|| self.make_call(call))) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => {
                assert!(
                    matches!(
                        error.kind(),
                        IndexOutOfRange | InvalidArgument | SizeMismatch
                    ),
                    "{error}"
                );
                error.to_string()
            }
            // A plain call panics with the text of its error, and a kernel with any other.
            Err(panic) => *panic.downcast::<String>().expect("a kernel panicked"),
        };
        assert!(
            refusal.starts_with('`') && refusal.contains("` failed "),
            "{refusal}"
        );
        self.history.push(refusal);
        false
    }
}

fn history<D: Device>(device: D) -> Result<Vec<String>> {
    let (mut all, mut accepted, mut refused) = (Vec::new(), BTreeMap::new(), 0);
    for seed in seeds(12) {
        let (floats, indices) = (Vec::new(), Vec::new());
        let mut pool = Pool {
            rng: Rng::new(seed),
            device,
            floats,
            indices,
            history: all,
        };
        for step in 0..STEPS {
            if step % 10 == 0 {
                pool.add_fresh()?;
            }
            let call = below(&mut pool.rng, Pool::<D>::CALLS);
            pool.history
                .push(format!("seed {seed}, step {step}, call {call}"));
            match pool.attempt(call) {
                true => *accepted.entry(call).or_insert(0) += 1,
                false => refused += 1,
            }
        }
        all = pool.history;
    }
    let often = accepted.values().filter(|&&count| count >= 5).count();
    assert!(
        often == Pool::<D>::CALLS && refused > 100,
        "{accepted:?} and {refused} refusals"
    );
    Ok(all)
}

#[test]
fn no_sequence_reaches_out_of_bounds() -> Outcome {
    let expected = history(Cpu)?;
    let Some(gpu) = gpu() else { return Ok(()) };
    for (line, found) in history(gpu)?.iter().enumerate() {
        let before = &expected[line.saturating_sub(3)..line];
        assert_eq!(*found, expected[line], "after {before:#?}");
    }
    Ok(())
}
