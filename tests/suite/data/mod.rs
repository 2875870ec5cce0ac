//! Batches, and the readers of users' files.

mod batches;
