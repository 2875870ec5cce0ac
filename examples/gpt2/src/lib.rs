//! GPT-2: the model, its files, and what the command line does with them.

pub mod config;
pub mod evaluate;
pub mod finetune;
pub mod generate;
#[path = "../../hub/mod.rs"]
mod hub;
pub mod lora;
pub mod model;
pub mod pretrained;
mod progress;
pub mod recipe;
pub mod text;

/// The outcome of whatever can fail outside tapeless too.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
