//! Indices, segments, masks, sorting and sampling.

pub mod applied;
mod failures;
mod makers;
mod refusals;
mod sampling;
mod sequences;
mod sizes;

use tapeless::Result;
use tapeless::prelude::*;

type Ids<D> = Tensor<(Dyn,), Index<Dyn>, D>;

#[track_caller]
fn ids<D: Device>(values: &[usize], bound: usize, device: D) -> Result<Ids<D>> {
    Tensor::from_indices(values, (Dyn(values.len()),), Dyn(bound), device)
}

/// Fails unless `result` is an error whose text ends in `ending`, and that blames a line of the
/// calling file.
#[track_caller]
fn assert_refused<T>(result: Result<T>, ending: &str) {
    let error = result.err().expect("it must fail");
    assert!(error.to_string().ends_with(ending), "{error}");
    assert_eq!(
        error.location().file(),
        std::panic::Location::caller().file()
    );
}
