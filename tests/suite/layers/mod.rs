//! Dropout, the norms, the losses and attention.

mod cases;
mod edges;
mod grouped_heads;
mod half_attention;
mod modes;
mod recorded;
mod reference;
mod seeded;
mod sizes;

use tapeless::{ErrorKind, Result};

/// Fails unless `outcome` is an error of this kind, whose text has these words.
#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else {
        panic!("it did not fail with `{words}`");
    };
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error}"
    );
}
