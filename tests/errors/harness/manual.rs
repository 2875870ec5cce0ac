//! The manual and the README quote the snapshots as they are.

use crate::cases;

/// Each error that the page at `path` shows, and the snapshot that the comment above it names.
fn quotations(path: &str) -> Vec<(String, String)> {
    let page = cases::read(&format!("../../{path}"));
    let quotation = |section: &str| {
        let (case, rest) = section
            .split_once(" -->\n```text\n")
            .expect("a block follows the comment");
        let (quoted, _) = rest.split_once("```").expect("the block ends");
        let snapshot = cases::read(&format!("check/{case}.stderr"));
        (quoted.to_owned(), snapshot)
    };
    let quotations: Vec<_> = page.split("<!-- check/").skip(1).map(quotation).collect();
    assert!(!quotations.is_empty(), "{path} shows no error");
    let errors = page.matches("```text\nerror").count();
    assert_eq!(quotations.len(), errors, "{path}: a block names no case");
    quotations
}

#[test]
fn the_page_of_errors_quotes_the_start_of_each_snapshot() {
    for (quoted, snapshot) in quotations("docs/errors.md") {
        assert!(snapshot.starts_with(&quoted), "it now starts:\n{snapshot}");
    }
}

#[test]
fn the_readme_and_the_tutorial_quote_lines_of_their_snapshots() {
    for (quoted, snapshot) in ["README.md", "docs/tutorial.md"].map(quotations).concat() {
        for line in quoted.lines() {
            assert!(snapshot.lines().any(|it| it == line), "{line}");
        }
    }
}
