//! Grouped-query attention: `repeat_heads`, alone and after a cache.

use tapeless::ErrorKind::SizeMismatch;
use tapeless::prelude::*;

use super::assert_fails;
use super::cases::{Block, axes};
use crate::support::{Outcome, Scalar, assert_close, on_each_device, values};

on_each_device!(
    each_head_serves_a_run_of_neighbours,
    decoding_groups_with_a_cache_matches_one_causal_pass,
);

#[differentiable(wrt(x))]
fn repeated<D: Device>(x: &Block<f64, D>, queries: &Block<f64, D>) -> Block<f64, D> {
    x.repeat_heads(queries)
}

fn each_head_serves_a_run_of_neighbours<D: Device>(device: D) -> Outcome {
    let rng = &mut Rng::new(0);
    // Batch, groups, heads, positions and width.
    let cases = [
        [2, 2, 6, 3, 4],
        [2, 1, 3, 2, 2],
        [1, 3, 3, 2, 5],
        [2, 2, 4, 0, 3],
        [0, 2, 4, 1, 3],
        [2, 2, 0, 1, 3],
        [2, 0, 0, 1, 3],
    ];
    for case @ [batch, groups, heads, seen, width] in cases {
        // Positions before heads, as `split_heads` leaves them.
        let x = Tensor::normal(axes([batch, seen, groups, width]), rng, device)?;
        let x = x.transpose::<1, 2>();
        let queries = Tensor::zeros(axes([batch, heads, 1, width]), device)?;
        let upstream = Tensor::normal(axes([batch, heads, seen, width]), rng, device)?;
        let (result, gradient) = repeated::vjp(&x, &queries, &upstream)?;
        assert_eq!(result.sizes(), upstream.sizes());
        assert_eq!(gradient.sizes(), x.sizes());

        let (x, mut expected) = (values(&x), Vec::new());
        let (mut totals, in_a_head) = (vec![0.0; x.len()], seen * width);
        for (at, slope) in values(&upstream).into_iter().enumerate() {
            let (sample, head) = (at / in_a_head / heads, at / in_a_head % heads);
            let source = (sample * groups + head / (heads / groups)) * in_a_head + at % in_a_head;
            expected.push(x[source]);
            totals[source] += slope;
        }
        assert_eq!(values(&result), expected, "{case:?}");
        assert_close(&values(&gradient), &totals, 1e-12, &format!("{case:?}"));
    }
    Ok(())
}

#[test]
fn heads_that_cannot_be_shared_are_refused() -> Outcome {
    let queries = Tensor::zeros(axes([2, 6, 1, 4]), Cpu)?;
    for sizes in [
        [2, 4, 1, 4],
        [2, 0, 1, 4],
        [2, 12, 1, 4],
        [1, 3, 1, 4],
        [2, 3, 1, 8],
    ] {
        let x = Tensor::zeros(axes(sizes), Cpu)?;
        let words = format!("heads of sizes {sizes:?} for queries of sizes [2, 6, 1, 4]");
        assert_fails(repeated::vjp(&x, &queries, &queries), SizeMismatch, &words);
    }
    Ok(())
}

fn decoding_groups_with_a_cache_matches_one_causal_pass<D: Device>(device: D) -> Outcome {
    type Tokens<D> = Tensor<shape![2, Dyn, 16], f64, D>;

    #[differentiable(wrt(x))]
    fn in_chunks<D: Device>(x: &Tokens<D>, chunk: usize) -> Scalar<f64, D> {
        let (mut cache, mut total) = (KvCache::new(), x.sum().zeros_like());
        for part in x.split::<1, _>(Dyn(chunk)) {
            let queries = part.narrow::<2, _>(0, Const::<8>).split_heads(Const::<4>);
            let keys = part.narrow::<2, _>(8, Const::<4>).split_heads(Const::<2>);
            let values = part.narrow::<2, _>(12, Const::<4>).split_heads(Const::<2>);
            let (keys, values) = extend_cache(keys, values, &mut cache);
            let (keys, values) = (keys.repeat_heads(queries), values.repeat_heads(queries));
            let attended = queries.causal_attention(keys, values).merge_heads();
            total += attended.square().sum();
        }
        total
    }

    let x = Tensor::normal((Const, Dyn(3), Const), &mut Rng::new(0), device)?;
    let on_cpu = x.to_device(Cpu)?;
    tapeless::gradcheck!(in_chunks(&on_cpu, 2), wrt(on_cpu))?;
    let (whole, of_whole) = in_chunks::value_and_grad(&x, 3)?;
    for chunk in [1, 2] {
        let (cached, of_cached) = in_chunks::value_and_grad(&x, chunk)?;
        assert_close(&values(&cached), &values(&whole), 1e-12, "the loss");
        assert_close(&values(&of_cached), &values(&of_whole), 1e-12, "slopes");
    }
    Ok(())
}

#[test]
fn a_step_that_fails_leaves_the_cache_as_it_was() -> Outcome {
    type Cache = KvCache<Dyn, Dyn, Dyn, f64, Cpu>;

    #[differentiable(wrt(x))]
    fn step(x: &Block<f64, Cpu>, values: &Block<f64, Cpu>, cache: &mut Cache) -> Block<f64, Cpu> {
        cached_attention(x, values, values, cache)
    }

    let [narrow, wide] = [2, 3].map(|width| Tensor::ones(axes([1, 1, 1, width]), Cpu));
    let (narrow, wide, mut cache) = (narrow?, wide?, Cache::new());
    let _ = step::vjp(&narrow, &narrow, &mut cache, &narrow)?;
    let outcome = step::vjp(&wide, &narrow, &mut cache, &narrow);
    assert_fails(outcome, SizeMismatch, "cannot attend");
    assert_fails(
        step::vjp(&wide, &wide, &mut cache, &wide),
        SizeMismatch,
        "concat",
    );
    assert_eq!(cache.len(), 1);
    Ok(())
}

#[test]
fn a_cache_refuses_keys_and_values_of_different_sizes() -> Outcome {
    type Steps = Block<f64, Cpu>;
    type Cache = KvCache<Dyn, Dyn, Dyn, f64, Cpu>;

    #[differentiable(wrt(keys))]
    fn step(keys: &Steps, values: &Steps, cache: &mut Cache) -> Steps {
        extend_cache(keys, values, cache).0
    }

    let (keys, mut cache) = (Tensor::ones(axes([2; 4]), Cpu)?, Cache::new());
    for sizes in [[1, 2, 2, 2], [2, 1, 2, 2], [2, 2, 3, 2], [2, 2, 2, 1]] {
        let outcome = step::vjp(&keys, &Tensor::ones(axes(sizes), Cpu)?, &mut cache, &keys);
        assert_fails(outcome, SizeMismatch, &format!("{sizes:?} to [2, 2, 2, 2]"));
        assert!(cache.is_empty());
    }
    Ok(())
}
