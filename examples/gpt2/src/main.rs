//! Evaluates, samples from and fine-tunes GPT-2.

fn main() {}
