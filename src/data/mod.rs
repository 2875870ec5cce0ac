//! Batches, and readers for users' files: CSV tables, and arrays in NumPy's and MNIST's formats.

mod array;
mod batches;
mod input;
mod prefetch;
mod table;

pub use array::Array;
pub use batches::Batches;
pub use prefetch::Prefetched;
pub use table::{Classes, DecimalMark, Table, TableOptions};
pub use tapeless_runtime::GraphBatch;
