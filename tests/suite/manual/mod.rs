//! What doc tests cannot check of the manual: its excerpts, its links and its picture.

mod code;
mod links;
mod markdown;
mod picture;
mod pytorch_forms;

use std::fs;
use std::path::{Path, PathBuf};

use markdown::Page;

/// The file or folder at `path` from the root of the repository.
fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The README, and every other Markdown file in the folders that have any.
fn pages() -> Vec<Page> {
    let mut pages = Vec::new();
    let mut paths = Vec::from(["README.md", "docs", "examples", "tests"].map(String::from));
    while let Some(path) = paths.pop() {
        if path.ends_with(".md") {
            pages.push(Page::parse(&path, &read(&path)));
        } else if let Ok(entries) = fs::read_dir(in_repository(&path)) {
            let names = entries.map(|entry| entry.unwrap().file_name());
            let kept = names.filter(|name| name != "target");
            paths.extend(kept.map(|name| format!("{path}/{}", name.display())));
        }
    }
    assert!(pages.len() > 20, "only {} pages were found", pages.len());
    pages
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
