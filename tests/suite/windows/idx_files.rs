//! The reader of the `cnn` example.

#[path = "../../../examples/cnn/idx.rs"]
mod idx;

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use self::idx::Split;

fn file(sizes: &[u32], elements: &[u8]) -> Vec<u8> {
    let header = sizes.iter().flat_map(|size| size.to_be_bytes());
    let start = [0, 0, 8, sizes.len() as u8].into_iter().chain(header);
    start.chain(elements.iter().copied()).collect()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Loads a folder with these two files.
fn load(name: &str, images: &[u8], labels: &[u8]) -> Result<Split, String> {
    let folder = std::env::temp_dir().join(format!("tapeless-{}-{name}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name), images).unwrap();
    fs::write(folder.join("train-labels-idx1-ubyte"), labels).unwrap();
    let split = Split::load(&folder, "train");
    fs::remove_dir_all(folder).unwrap();
    split
}

#[test]
fn the_contents_say_whether_a_file_is_gzipped() {
    let pixels: Vec<_> = (0..=255).cycle().take(2 * 784).collect();
    let plain = file(&[2, 28, 28], &pixels);
    for name in ["train-images-idx3-ubyte.gz", "train-images.idx3-ubyte"] {
        for images in [&plain, &gzipped(&plain)] {
            let split = load(name, images, &file(&[2], &[9, 0])).unwrap();
            assert_eq!(
                (split.images.concat(), split.labels),
                (pixels.clone(), vec![9, 0])
            );
        }
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (images, labels) = (file(&[1, 28, 28], &[7; 784]), file(&[1], &[3]));
    let packed = gzipped(&images);
    let cases: [(&[u8], &[u8], &str); 12] = [
        (&[], &labels, "idx3-ubyte: the file is empty"),
        (
            b"<html>",
            &labels,
            "not a .npy or IDX file: it starts with [3c, 68, 74, 6d]",
        ),
        (&[0, 0, 0x09, 0, 7], &labels, "type i8, not unsigned bytes"),
        (&images[..9], &labels, "ends inside its header"),
        (&images[..100], &labels, "take 784 bytes, and it has 84"),
        (&file(&[u32::MAX, 28, 28], &[]), &labels, "the limit"),
        (&file(&[0, 28, 28], &[]), &labels, "no examples"),
        (
            &file(&[1, 28, 28], &[0; 785]),
            &labels,
            "more data than the 784 bytes",
        ),
        (&packed[..packed.len() - 3], &labels, "gzip data is damaged"),
        (
            &labels,
            &labels,
            "sizes are [1], but the model needs [count, 28, 28]",
        ),
        (&images, &file(&[2], &[3, 3]), "idx1-ubyte has 2 labels"),
        (
            &images,
            &file(&[1], &[10]),
            "position 0 is 10, but the model has 10 classes",
        ),
    ];
    for (images, labels, fault) in cases {
        let error = load("train-images-idx3-ubyte", images, labels)
            .err()
            .expect(fault);
        assert!(error.contains(fault), "{error}");
    }
    let error = load("other", &images, &labels)
        .err()
        .expect("a file is missing");
    assert!(
        error.contains("has no file train-images-idx3-ubyte"),
        "{error}"
    );
}
