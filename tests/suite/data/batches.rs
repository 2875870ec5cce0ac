//! Order, position and prefetching.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use tapeless::data::{Batches, Prefetched};
use tapeless::prelude::*;
use tapeless::{ErrorKind, Result};

use crate::support::{Outcome, on_each_device, values, vector};

fn shuffled(seed: u64) -> Result<Batches> {
    Ok(Batches::new(10, 4)?.shuffled(seed).epochs(3))
}

/// Each batch with a draw from its generator. The batch of `bad` fails, or panics if it is odd.
fn loaded(batches: Batches, bad: usize) -> Prefetched<(Vec<usize>, u64), usize> {
    batches.prefetch(move |examples, rng| match examples.contains(&bad) {
        true if bad % 2 == 1 => panic!("an odd example"),
        true => Err(bad),
        false => Ok((examples.to_vec(), rng.next_u64())),
    })
}

#[test]
fn each_epoch_has_every_example_once_in_an_order_of_its_own() -> Outcome {
    let sizes: Vec<_> = shuffled(0)?.map(|batch| batch.len()).collect();
    assert_eq!(sizes, [4, 4, 2].repeat(3));
    assert_eq!(shuffled(0)?.per_epoch(), 3);

    let examples: Vec<_> = shuffled(0)?.chain(shuffled(1)?).flatten().collect();
    let orders: Vec<_> = examples.chunks(10).collect();
    for (at, order) in orders.iter().enumerate() {
        assert!((0..10).all(|example| order.contains(&example)));
        assert!(!orders[..at].contains(order));
    }
    Ok(())
}

#[test]
fn edge_sizes() -> Outcome {
    let refusal = Batches::new(3, 0).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
    assert_eq!(Batches::new(0, 3)?.epochs(u64::MAX).next(), None);
    assert_eq!(Batches::new(3, 3)?.epochs(0).next(), None);
    assert!(Batches::new(2, usize::MAX)?.epochs(2).eq([[0, 1]; 2]));
    Ok(())
}

#[test]
fn a_run_resumes_from_any_position_with_the_same_batches_and_draws() -> Outcome {
    let unbroken: Vec<_> = loaded(shuffled(5)?, 10).flatten().collect();
    assert!(shuffled(5)?.eq(unbroken.iter().map(|(examples, _)| examples.clone())));
    for (at, (_, draw)) in unbroken.iter().enumerate() {
        assert!(unbroken[..at].iter().all(|(_, other)| other != draw));
    }
    for done in 0..=9 {
        let mut first = loaded(shuffled(5)?, 10);
        first.by_ref().take(done).for_each(drop);
        assert_eq!(first.epoch(), done as u64 / 3);

        let mut resumed = shuffled(6)?;
        resumed.next();
        resumed.restore(first.state())?;
        let rest: Vec<_> = loaded(resumed, 10).flatten().collect();
        assert_eq!(rest, unbroken[done..]);
    }
    Ok(())
}

#[test]
fn a_position_serves_another_batch_size_but_not_other_data() -> Outcome {
    let mut first = shuffled(0)?;
    first.next();
    let mut smaller = Batches::new(10, 3)?.shuffled(0).epochs(3);
    smaller.restore(first.state())?;

    let error = Batches::new(11, 4)?.restore(first.state()).unwrap_err();
    assert!((error.to_string()).ends_with("saved for 10 examples, but the data has 11"));
    let error = smaller.restore([10, 0, 0, 10]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::IndexOutOfRange);
    assert!(smaller.flatten().eq(first.flatten()));
    Ok(())
}

#[test]
fn a_loaders_error_or_panic_reaches_the_caller_in_its_turn() -> Outcome {
    let mut failing = loaded(Batches::new(10, 4)?, 6);
    assert!(failing.next().unwrap().is_ok());
    assert_eq!((failing.next(), failing.next()), (Some(Err(6)), None));
    assert_eq!(failing.state(), [10, 0, 0, 4]);

    let mut panicking = loaded(Batches::new(10, 4)?, 7);
    assert!(panicking.next().unwrap().is_ok());
    let panic = catch_unwind(AssertUnwindSafe(|| panicking.next())).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"an odd example"));
    assert_eq!(panicking.state(), [10, 0, 0, 4]);
    Ok(())
}

#[test]
fn loading_runs_two_batches_ahead_and_stops_when_dropped() -> Outcome {
    let (sender, started) = mpsc::channel();
    let batches = Batches::new(100, 1)?.prefetch(move |examples, _| sender.send(examples[0]));
    assert!(started.iter().take(2).eq([0, 1]));
    assert_eq!(batches.state(), [100, 0, 0, 0]);
    drop(batches);
    assert_eq!(started.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    Ok(())
}

fn a_loader_can_make_tensors_while_the_caller_computes<D: Device>(device: D) -> Outcome {
    let batches = Batches::new(7, 2)?.prefetch(move |examples, _| -> Result<_> {
        let numbers: Vec<_> = examples.iter().map(|&example| example as f32).collect();
        Ok(vector(&numbers, device))
    });
    let mut sums = Vec::new();
    for batch in batches {
        sums.extend(values(&batch?.sum()));
    }
    assert_eq!(sums, [1.0, 5.0, 9.0, 6.0]);
    Ok(())
}

on_each_device!(a_loader_can_make_tensors_while_the_caller_computes);
