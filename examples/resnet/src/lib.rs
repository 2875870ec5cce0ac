//! ResNet-18: the model, its files, its images, and the training of a new head.

pub mod config;
pub mod finetune;
pub mod folder;
#[path = "../../hub/mod.rs"]
mod hub;
pub mod images;
pub mod model;
pub mod pretrained;

/// The outcome of whatever can fail outside tapeless too.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
