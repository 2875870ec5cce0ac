//! Batches, and the readers of users' files.

mod arrays;
mod batches;
mod mutations;
mod tables;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// `start`, and then 10 GB of `byte`, which no test could wait for.
fn bomb(start: &[u8], byte: u8) -> Vec<u8> {
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&[byte; 1_000_000]).unwrap();
    [gzipped(start), member.finish().unwrap().repeat(10_000)].concat()
}
