//! The UCI optical digits, whose credit and licence are in `../train/digits.txt`.

use tapeless::Result;
use tapeless::prelude::*;

use crate::Batch;

/// An 8 x 8 image with pixels in `0.0..=1.0`, and the digit that it shows.
pub struct Example {
    pub pixels: Vec<f32>,
    label: u8,
}

pub type Labels<D> = Tensor<shape![Batch], Index<Const<10>>, D>;

/// The examples to train on, and every fifth one to test on.
pub fn load() -> (Vec<Example>, Vec<Example>) {
    let (mut train, mut test) = (Vec::new(), Vec::new());
    let rows = include_str!("../train/digits.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    for (number, row) in rows.enumerate() {
        let example = parse(row).expect("digits.txt is well formed");
        if number % 5 == 0 {
            test.push(example)
        } else {
            train.push(example)
        }
    }
    (train, test)
}

fn parse(row: &str) -> Option<Example> {
    let (label, pixels) = row.split_once(' ')?;
    let pixel = |digit: char| Some(digit.to_digit(17)? as f32 / 16.0);
    Some(Example {
        pixels: pixels.chars().map(pixel).collect::<Option<_>>()?,
        label: label.parse().ok()?,
    })
}

/// Copies the labels to `device`. This is where they are checked against their bound.
pub fn labels<D: Device>(examples: &[Example], device: D) -> Result<Labels<D>> {
    let labels: Vec<_> = examples.iter().map(|example| example.label).collect();
    Tensor::from_indices(&labels, (Batch(labels.len()),), Const, device)
}
