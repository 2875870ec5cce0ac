//! Classifies images with ResNet-18, and fine-tunes it.

fn main() {}
