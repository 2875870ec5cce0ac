//! Models in several files.

use tapeless::weights;

use super::*;
use crate::support::Outcome;

pub(super) const INDEX: &str =
    r#"{"metadata": {"total_size": 24}, "weight_map": {"bias": "a", "weight": "b"}}"#;

/// A folder with the shards that [`INDEX`] lists, and one that has both tensors.
pub(super) fn sharded() -> Folder {
    let (folder, tensors) = (Folder::new(), square_tensors());
    folder.write("a", serialized(&tensors[..1]));
    folder.write("b", serialized(&tensors[1..]));
    folder.write("both", serialized(&tensors));
    folder
}

#[test]
fn shards_load_from_their_index_or_their_folder() -> Outcome {
    let folder = sharded();
    let outcome = weights::load(&mut square(Cpu), folder.path(""));
    assert_refused(
        outcome,
        ErrorKind::Io,
        "holds neither model.safetensors nor",
    );
    let with_mark = folder.write("windows.json", format!("\u{feff}{INDEX}\r\n"));
    let index = folder.write("model.safetensors.index.json", INDEX);
    for path in [index, with_mark, folder.path("")] {
        let mut layer = square(Cpu);
        weights::load(&mut layer, path)?;
        assert_eq!(all_values(&layer), [0.0, 0.0, 1.0, 2.0, 3.0, 4.0]);
    }
    Ok(())
}

#[test]
fn an_index_must_agree_with_its_shards() {
    let (folder, invalid) = (sharded(), ErrorKind::InvalidFile);
    for (map, kind, text) in [
        (
            r#"{"bias": "a", "weight": "a"}"#,
            invalid,
            "puts `weight` in a, which lacks it",
        ),
        (
            r#"{"bias": "a", "weight": "both"}"#,
            invalid,
            "does not put `bias` in both",
        ),
        (
            r#"{"bias": "a", "weight": "../b"}"#,
            invalid,
            "not the name of a file beside it",
        ),
        (
            r#"{"bias": "a", "weight": 2}"#,
            invalid,
            "not the name of a file beside it",
        ),
        (
            r#"{"bias": "a", "weight": "lost"}"#,
            ErrorKind::Io,
            "lost: ",
        ),
        (
            r#"{"bias": "a"}"#,
            ErrorKind::WeightMismatch,
            "missing: `weight`",
        ),
        ("[]", invalid, "it has no `weight_map`"),
        ("{", invalid, "is not an index of shards: EOF"),
    ] {
        let index = folder.write("index.json", format!(r#"{{"weight_map": {map}}}"#));
        assert_refused(weights::load(&mut square(Cpu), index), kind, text);
    }
}
