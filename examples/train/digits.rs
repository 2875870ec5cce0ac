//! The UCI optical digits, whose credit and licence are in `digits.txt`.

use crate::dataset::{Classes, Dataset, Example, Features};

/// Images of 8 x 8 pixels in `0.0..=1.0`. Every fifth one is for testing.
pub fn load() -> Dataset {
    let (mut train, mut test) = (Vec::new(), Vec::new());
    let rows = include_str!("digits.txt")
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
    Dataset {
        train,
        test,
        features: Features(64),
        classes: Classes(10),
        noun: "digits",
    }
}

fn parse(row: &str) -> Option<Example> {
    let (label, pixels) = row.split_once(' ')?;
    let pixel = |digit: char| Some(digit.to_digit(17)? as f32 / 16.0);
    Some(Example {
        features: pixels.chars().map(pixel).collect::<Option<_>>()?,
        label: label.parse().ok()?,
    })
}
