//! What the CPU kernels share.

pub(crate) mod compute;
pub(crate) mod convert;
pub mod isa;
pub(crate) mod math;
pub(crate) mod prefetch;
pub(crate) mod row_folds;
pub(crate) mod scratch;
pub(crate) mod sink;
pub(crate) mod slices;
pub(crate) mod source;
#[cfg(test)]
pub(crate) mod testing;
pub mod threads;
pub mod unoptimised;
pub(crate) mod walk;
