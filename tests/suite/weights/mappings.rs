//! Renames, transposes and parts of a model.

use tapeless::weights::Mapping;

use super::*;
use crate::support::{Outcome, on_each_device};

on_each_device!(renames_and_transposes_work_both_ways);

fn renames_and_transposes_work_both_ways<D: Device>(device: D) -> Outcome {
    let wide = Linear::<3, 2, f32, D>::new(&mut Rng::new(0), device)?;
    let mut model = (square(device), wide);
    let mapping = Mapping::new()
        .rename("*.weight", "*.kernel")
        .rename("*.*", "h.*/*")
        .transpose("*.weight")
        .ignore("mask*");
    let tensors = [
        floats("h.0/bias", &[2], &[7.0, 8.0]),
        floats("h.0/kernel", &[2, 2], &[1.0, 2.0, 3.0, 4.0]),
        floats("h.1/bias", &[2], &[0.0, 0.0]),
        floats("h.1/kernel", &[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]),
        floats("mask.0", &[], &[0.0]),
    ];
    let folder = Folder::new();
    let path = folder.holding(&tensors);
    mapping.load(&mut model, &path)?;
    assert_eq!(all_values(&model.0), [7.0, 8.0, 1.0, 3.0, 2.0, 4.0]);
    assert_eq!(model.1.weight.to_vec()?, [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
    assert_eq!(model.1.weight.strides(), [3, 1]);
    mapping.save(&model, &path)?;
    assert_eq!(contents(&path), tensors[..4]);
    Ok(())
}

#[test]
fn a_part_is_loaded_or_saved_alone() -> Outcome {
    let folder = Folder::new();
    let [_, weight] = square_tensors();
    let old_head = floats("bias", &[3], &[0.0; 3]);
    let untouched = all_values(&square(Cpu));
    for mapping in [
        Mapping::new().only("w*"),
        Mapping::new().except("bias"),
        Mapping::new().only("weight").only("bias").except("*i*s"),
    ] {
        for tensors in [vec![weight.clone()], vec![weight.clone(), old_head.clone()]] {
            let (mut layer, path) = (square(Cpu), folder.holding(&tensors));
            mapping.load(&mut layer, &path)?;
            assert_eq!(
                all_values(&layer),
                [&untouched[..2], &[1.0, 2.0, 3.0, 4.0]].concat()
            );
            mapping.save(&layer, &path)?;
            assert_eq!(contents(&path), tensors[..1]);
        }
        let path = folder.holding(&[weight.clone(), floats("other", &[], &[0.0])]);
        let outcome = mapping.load(&mut square(Cpu), path);
        assert_refused(outcome, ErrorKind::WeightMismatch, "extra: `other`");
    }
    Ok(())
}

#[test]
fn a_rule_that_cannot_be_meant_is_refused() {
    let (folder, new) = (Folder::new(), Mapping::new);
    let path = folder.holding(&square_tensors());
    for (mapping, text) in [
        (
            new().transpose("wieght"),
            "`transpose(\"wieght\")` matches no tensor",
        ),
        (new().transpose("weigh"), "matches no tensor"),
        (new().transpose("weig*ight"), "matches no tensor"),
        (new().only("head.*"), "`only(\"head.*\")` matches no tensor"),
        (
            new().except("head.*"),
            "`except(\"head.*\")` matches no tensor",
        ),
        (
            new().rename("a", "b"),
            "`rename(\"a\", \"b\")` matches no tensor",
        ),
        (new().rename("*", "b"), "as many `*` on each side"),
        (
            new().rename("bias", "weight"),
            "both `weight` and `bias` are renamed to `weight`",
        ),
        (new().transpose("*"), "for matrices, but `bias` is [2]"),
    ] {
        let mut layer = square(Cpu);
        assert_refused(
            mapping.load(&mut layer, &path),
            ErrorKind::InvalidArgument,
            text,
        );
        assert_refused(
            mapping.save(&layer, &path),
            ErrorKind::InvalidArgument,
            text,
        );
    }
    let outcome = new()
        .rename("bias", "__metadata__")
        .save(&square(Cpu), &path);
    assert_refused(
        outcome,
        ErrorKind::InvalidArgument,
        "two entries named `__metadata__`",
    );
    assert_eq!(contents(&path), square_tensors());
}
