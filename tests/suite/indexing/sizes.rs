//! Each op against plain loops, on long, empty and strided operands that are full of ties.

use tapeless::Result;
use tapeless::prelude::*;

use super::applied::{Block, FILLER, Op, applied};
use crate::support::{Outcome, alone, assert_close, assert_values, on_each_device, values, vector};
use crate::trials::Layout::{self, Contiguous, Reversed};

on_each_device!(
    small_and_empty_axes,
    axes_past_65535,
    nan_infinities_and_zeros_have_their_places,
    wide_integers_sort_and_move_exactly,
    half_segments_accumulate_in_f32,
    sums_have_the_same_bits_on_any_device_and_thread_count,
);

/// An element of the result is the sum of its terms, and so its gradient goes back along them.
struct Term {
    to: usize,
    /// An offset into `x` and then `source`, as if they were one vector.
    from: usize,
    weight: f64,
}

/// The operands of [`applied`], on the host.
struct Operands {
    /// `[a, n, k, c]`.
    sizes: [usize; 4],
    /// `x` and then `source`.
    numbers: Vec<f64>,
    ids: Vec<usize>,
    each: Vec<usize>,
}

fn draws(rng: &mut Rng, count: usize, bound: usize) -> Vec<usize> {
    (0..count)
        .map(|_| rng.next_u64() as usize % bound)
        .collect()
}

/// Few enough values to tie, whose sums are exact.
fn quarters(rng: &mut Rng, count: usize) -> Vec<f64> {
    draws(rng, count, 17)
        .into_iter()
        .map(|draw| draw as f64 / 4.0 - 2.0)
        .collect()
}

impl Operands {
    fn new(sizes @ [a, n, k, c]: [usize; 4], rng: &mut Rng) -> Self {
        let numbers = quarters(rng, a * (n + k) * c);
        Self {
            sizes,
            numbers,
            ids: draws(rng, k, n),
            each: draws(rng, a * k * c, n),
        }
    }

    /// The weighted elements that make each position of one line of the result.
    fn line(&self, op: Op, outer: usize, column: usize) -> Vec<Vec<(usize, f64)>> {
        let ([a, n, k, c], number) = (self.sizes, |offset: usize| self.numbers[offset]);
        let x = |at| (outer * n + at) * c + column;
        let picked = |pick| (outer * k + pick) * c + column;
        let copies =
            |offsets: Vec<usize>| offsets.into_iter().map(|from| vec![(from, 1.0)]).collect();
        let mut line: Vec<_> = (0..n).map(x).collect();
        match op {
            Op::Select | Op::Embedding => line = self.ids.iter().map(|&id| x(id)).collect(),
            Op::Gather => line = (0..k).map(|pick| x(self.each[picked(pick)])).collect(),
            Op::MaskedFill if number(x(0)) > 0.0 => return vec![Vec::new(); n],
            Op::MaskedFill => {}
            Op::Ascending => line.sort_by(|&p, &q| number(p).total_cmp(&number(q))),
            Op::Descending | Op::TopHalf => {
                line.sort_by(|&p, &q| number(q).total_cmp(&number(p)));
                line.truncate(if op == Op::TopHalf { n / 2 } else { n });
            }
            _ => {
                let mut segments = vec![Vec::new(); n];
                for (pick, &id) in self.ids.iter().enumerate() {
                    segments[id].push(a * n * c + picked(pick));
                }
                let merge = |(mut members, base): (Vec<usize>, usize)| {
                    let larger = |best, next| {
                        if number(next) > number(best) {
                            next
                        } else {
                            best
                        }
                    };
                    match op {
                        Op::Add => members.push(base),
                        Op::Copy => members = vec![members.pop().unwrap_or(base)],
                        Op::SegmentMax => {
                            members = Vec::from_iter(members.into_iter().reduce(larger))
                        }
                        _ => {}
                    }
                    let count = if op == Op::SegmentMean {
                        members.len()
                    } else {
                        1
                    };
                    members
                        .into_iter()
                        .map(|from| (from, 1.0 / count as f64))
                        .collect()
                };
                return segments.into_iter().zip(line).map(merge).collect();
            }
        }
        copies(line)
    }

    /// The number of elements in the result, and their terms.
    fn terms(&self, op: Op) -> (usize, Vec<Term>) {
        let ([a, n, _, c], number) = (self.sizes, |offset: usize| self.numbers[offset]);
        if let Op::MaskedSelect | Op::Unique = op {
            let mut kept: Vec<_> = (0..a * n * c).collect();
            if op == Op::Unique {
                kept.sort_by(|&p, &q| number(p).total_cmp(&number(q)));
                kept.dedup_by_key(|offset| number(*offset));
            } else {
                kept.retain(|&offset| number(offset) > 0.0);
            }
            let term = |(to, from)| Term {
                to,
                from,
                weight: 1.0,
            };
            return (kept.len(), kept.into_iter().enumerate().map(term).collect());
        }
        let (mut count, mut terms) = (0, Vec::new());
        for (outer, column) in (0..a * c).map(|line| (line / c, line % c)) {
            let line = self.line(op, outer, column);
            count += line.len();
            for (at, members) in line.iter().enumerate() {
                let to = (outer * line.len() + at) * c + column;
                terms.extend(
                    members
                        .iter()
                        .map(|&(from, weight)| Term { to, from, weight }),
                );
            }
        }
        (count, terms)
    }
}

fn check<D: Device>(ops: &[Op], sizes: [usize; 4], layout: Layout, device: D) -> Outcome {
    let ([a, n, k, c], rng) = (sizes, &mut Rng::new(1));
    let block = |values: &[f64], sizes: [usize; 3]| -> Result<Block<f64, D>> {
        layout.floats(values, sizes.map(Dyn).into(), device)
    };
    let host = Operands::new(sizes, rng);
    let (x, source) = host.numbers.split_at(a * n * c);
    let (x, source) = (block(x, [a, n, c])?, block(source, [a, k, c])?);
    let each = layout.indices(&host.each, source.shape(), n, device)?;
    let ids = layout.indices(&host.ids, (Dyn(k),), n, device)?;
    // The mask of a fill is the first position of each line.
    for &op in ops.iter().filter(|&&op| op != Op::MaskedFill || n > 0) {
        let (count, terms) = host.terms(op);
        let upstream = quarters(rng, count);
        let (mut expected, mut gradient) = (vec![None; count], vec![0.0; host.numbers.len()]);
        for Term { to, from, weight } in terms {
            *expected[to].get_or_insert(0.0) += weight * host.numbers[from];
            gradient[from] += weight * upstream[to];
        }
        let untouched = if op == Op::MaskedFill { FILLER } else { 0.0 };
        let expected: Vec<_> = expected
            .iter()
            .map(|sum| sum.unwrap_or(untouched))
            .collect();

        let result_sizes = match op {
            Op::Select | Op::Embedding | Op::Gather => [a, k, c],
            Op::TopHalf => [a, n / 2, c],
            Op::MaskedSelect | Op::Unique => [1, count, 1],
            _ => [a, n, c],
        };
        let upstream = block(&upstream, result_sizes)?;
        let (result, (of_x, of_source)) = applied::vjp(op, &x, &source, &ids, &each, &upstream)?;
        let what = format!("{op:?} of {sizes:?}, {layout:?}");
        assert_close(&values(&result), &expected, 1e-12, &what);
        let found = [values(&of_x), values(&of_source)].concat();
        assert_close(&found, &gradient, 1e-12, &format!("the gradient of {what}"));
    }
    Ok(())
}

fn small_and_empty_axes<D: Device>(device: D) -> Outcome {
    let empty = [[0, 3, 4, 2], [2, 3, 4, 0], [2, 3, 0, 2], [2, 0, 0, 2]];
    let small = [[1, 1, 1, 1], [3, 17, 70, 1], [1, 65, 16, 4], [2, 5, 9, 11]];
    for sizes in empty.into_iter().chain(small) {
        check(&Op::ALL, sizes, Contiguous, device)?;
        check(&Op::ALL, sizes, Reversed, device)?;
    }
    Ok(())
}

fn axes_past_65535<D: Device>(device: D) -> Outcome {
    const LONG: usize = 66_000;
    // The stand-in sorts slowly, so only one op of each kind has a long line to sort.
    let (sorting, others) = (&Op::ALL[10..], &Op::ALL[..10]);
    check(others, [1, LONG, 3, 1], Contiguous, device)?;
    check(&[Op::SegmentMax], [1, 3, LONG, 1], Contiguous, device)?;
    check(&sorting[..1], [1, LONG, 0, 1], Contiguous, device)?;
    check(&Op::ALL[..13], [LONG, 2, 2, 1], Contiguous, device)?;
    check(&Op::ALL[..13], [1, 2, 2, LONG], Contiguous, device)?;
    check(&[Op::Unique], [1, LONG, 0, 1], Contiguous, device)
}

fn nan_infinities_and_zeros_have_their_places<D: Device>(device: D) -> Outcome {
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let x = vector(&[0.0, -nan, inf, -0.0, -inf, nan, 0.0], device);
    assert_eq!(x.argsort::<0>(false).to_vec()?, [4, 0, 3, 6, 2, 1, 5]);
    assert_eq!(x.argsort::<0>(true).to_vec()?, [1, 5, 2, 0, 3, 6, 4]);
    assert_eq!(x.unique().1.to_vec()?, [1, 3, 2, 1, 0, 4, 1]);
    assert_eq!(x.nonzero().to_vec()?, [1, 2, 4, 5]);
    let maxima = x.segment_max(super::ids(&[0, 0, 0, 2, 1, 2, 2], 4, device)?);
    assert_values(&maxima, &[f64::NAN, f64::NEG_INFINITY, f64::NAN, 0.0]);
    Ok(())
}

fn wide_integers_sort_and_move_exactly<D: Device>(device: D) -> Outcome {
    let x = vector(&[i64::MAX, i64::MIN, i64::MAX - 1, i64::MAX], device);
    assert_eq!(x.unique().0.to_vec()?, [i64::MIN, i64::MAX - 1, i64::MAX]);
    let top = u32::MAX as usize;
    let far = vector(&[top as i64, 0], device).to_indices(Dyn(top + 1))?;
    let (sorted, _) = far.sort::<0>(false);
    assert_eq!(
        (sorted.to_vec()?, sorted.bound()),
        (vec![0, top], Dyn(top + 1))
    );
    let flags = vector(&[true, false, true], device);
    assert_eq!(flags.sort::<0>(false).0.to_vec()?, [false, true, true]);
    Ok(())
}

fn half_segments_accumulate_in_f32<D: Device>(device: D) -> Outcome {
    let ids = super::ids(&[0; 4096], 1, device)?;
    let ones = Tensor::<_, f32, D>::ones(ids.shape(), device)?;
    assert_values(&ones.cast::<bf16>().segment_sum(&ids), &[4096.0]);
    // The CPU rounds a large table in bands of rows.
    let rows = super::ids(&[599_999, 262_144, 7, 599_999], 600_000, device)?;
    let picks = vector(&[1.0, 2.0, 4.0, 8.0], device).cast::<f16>();
    let table = picks.segment_sum(&rows);
    assert_values(&table.index_select::<0, _>(&rows), &[9.0, 2.0, 4.0, 9.0]);
    assert_values(&table.sum(), &[15.0]);
    // Their sum is past the largest `f16`.
    assert_values(&(ones * 32).cast::<f16>().segment_mean(&ids), &[32.0]);
    Ok(())
}

/// Each sum has about eighty inexact terms, so another order would round differently.
fn sums_have_the_same_bits_on_any_device_and_thread_count<D: Device>(device: D) -> Outcome {
    fn sums<D: Device>(device: D) -> Result<Vec<Vec<f64>>> {
        let (rng, [n, k, c]) = (&mut Rng::new(0), [50, 4000, 20].map(Dyn));
        let mut normal =
            |rows| Block::<f32, _>::normal((Dyn(1), rows, c), rng, Cpu)?.to_device(device);
        let (x, source) = (normal(n)?, normal(k)?);
        let ids = super::ids(&draws(rng, k.0, n.0), n.0, device)?;
        let (each, mut all) = (ids.reshape((Dyn(1), k, Dyn(1))), Vec::new());
        for (op, upstream) in [
            (Op::Embedding, &source),
            (Op::Add, &x),
            (Op::SegmentMean, &x),
        ] {
            let (result, (of_x, of_source)) = applied::vjp(op, &x, &source, &ids, &each, upstream)?;
            all.extend([result, of_x, of_source].each_ref().map(values));
        }
        Ok(all)
    }

    alone(|| {
        Cpu::set_threads(1);
        let expected = sums(Cpu)?;
        Cpu::set_threads(3);
        assert!(sums(device)? == expected);
        Ok(())
    })
}
