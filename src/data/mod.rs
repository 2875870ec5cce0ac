//! Batches, and readers for users' files.

mod batches;
mod prefetch;

pub use batches::Batches;
pub use prefetch::Prefetched;
