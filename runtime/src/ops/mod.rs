//! The ops, each beside its pullback.
//!
//! An op has a public method, whose signature is all that rustc checks, and a hidden twin that
//! does the work on raw tensors: `__softmax`, or with the number of arguments, `__1_matmul`.
//! `#[differentiable]` calls the twin with a place to save into, and the public method with none.

mod attention;
mod batch_norm;
mod broadcast;
mod cast;
mod channels;
pub(crate) mod concat;
mod conv;
mod cross_entropy;
mod cumsum;
pub(crate) mod dropout;
mod elementwise;
mod extreme;
mod flip;
pub(crate) mod formula;
pub(crate) mod fused;
pub(crate) mod group;
mod heads;
mod hook;
pub(crate) mod indexing;
mod join;
mod label_loss;
mod like;
mod linear;
mod logsumexp;
pub(crate) mod matmul;
mod narrow;
pub(crate) mod normalize;
mod operators;
mod permute;
mod pointwise_loss;
mod pool;
mod rank;
mod repeat_heads;
mod reshape;
mod rotary;
mod softmax;
mod spread;
pub(crate) mod sum;
mod transpose;
mod triangle;
pub(crate) mod update;
mod window_checks;
