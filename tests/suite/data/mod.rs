//! Readers and batches.
