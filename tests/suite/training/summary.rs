//! The table of a model's parameters.

use tapeless::prelude::*;

use super::weights;
use crate::classifier::Classifier;
use crate::support::Outcome;

#[test]
fn a_summary_lists_and_merges_parameters() -> Outcome {
    let mut classifier = Classifier::<f32, _>::new([100, 20, 3], &mut Rng::new(0), Cpu)?;
    classifier.hidden.freeze();
    let model = (classifier, weights::<bf16, _>(&[0.0; 5], Cpu));
    let expected = "\
name             sizes      dtype  device  parameters  trained
0.hidden.weight  [20, 100]  f32    Cpu          2,000        0
0.hidden.bias    [20]       f32    Cpu             20        0
0.out.weight     [3, 20]    f32    Cpu             60       60
0.out.bias       [3]        f32    Cpu              3        3
1                [5]        bf16   Cpu              5        5
2,088 parameters in 8,342 bytes, 68 trained";
    assert_eq!(Summary::of(&model).to_string(), expected);
    let expected = "\
name      sizes  dtype  device  parameters  trained
0.hidden         f32    Cpu          2,020        0
0.out            f32    Cpu             63       63
1         [5]    bf16   Cpu              5        5
2,088 parameters in 8,342 bytes, 68 trained";
    assert_eq!(Summary::of(&model).depth(2).to_string(), expected);
    assert!(Summary::of(&model).depth(0).to_string().contains("mixed"));
    Ok(())
}
