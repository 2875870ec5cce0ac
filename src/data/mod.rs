//! Readers for common files, and batches to train on.
