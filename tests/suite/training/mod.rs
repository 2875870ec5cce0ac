//! Optimizers, and the tools around them.
