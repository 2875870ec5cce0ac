//! Convolution, pooling and upsampling. Their comparisons with PyTorch are in `pytorch::windows`.

mod founding;
mod idx_files;
mod layers;
pub mod ops;
mod reference;
mod sizes;
