//! All Rust in the manual is compiled: as a doc test, or in the file that it is taken from.

use super::markdown::Block;
use super::{Page, assert_none, pages, read};

/// Whether `mod manual` in src/lib.rs makes doc tests of the page at `path`.
fn has_doc_tests(path: &str) -> bool {
    let library = read("src/lib.rs");
    let (_, list) = library.split_once("pages!(").expect("it lists the pages");
    let (names, _) = list.split_once(')').expect("the list ends");
    (names.split_whitespace()).any(|name| path == format!("docs/{name}.md"))
}

/// Each line without its indentation, between line feeds.
fn flush_left(code: &str) -> String {
    let lines = code.lines().flat_map(|line| [line.trim(), "\n"]);
    ["\n"].into_iter().chain(lines).collect()
}

/// Why nothing compiles a block of the page at `path`, if it is Rust and nothing does.
fn fault(path: &str, block: &Block) -> Option<&'static str> {
    let is_rust = block.kind.is_empty() || block.kind.starts_with("rust");
    match &block.source {
        // An excerpt may leave out whole lines where it has a blank one.
        Some(source) => {
            let source = flush_left(&read(source));
            let mut parts = block.code.split("\n\n");
            let is_there = parts.all(|part| source.contains(&flush_left(part)));
            (!is_there).then_some("differs from its source")
        }
        None if !is_rust => None,
        None if block.kind.contains("ignore") => Some("is ignored, and names no source"),
        None => (!has_doc_tests(path)).then_some("is on a page with no doc tests"),
    }
}

fn faults(page: &Page) -> Vec<String> {
    let report = |block| Some((fault(&page.path, block)?, block));
    (page.blocks.iter().filter_map(report))
        .map(|(fault, block)| format!("{}: this block {fault}:\n{}", page.path, block.code))
        .collect()
}

#[test]
fn every_page_has_doc_tests() {
    let paths = pages().into_iter().map(|page| page.path);
    assert_none(paths.filter(|path| path.starts_with("docs/") && !has_doc_tests(path)));
}

#[test]
fn every_block_of_rust_is_compiled() {
    assert_none(pages().iter().flat_map(faults));
}

#[test]
fn each_way_to_go_uncompiled_is_noticed() {
    let excerpt = |code| format!("<!-- from docs/tutorial.rs -->\n```rust,ignore\n{code}\n```");
    let count = |path, text: &str| faults(&Page::parse(path, text)).len();
    assert_eq!(count("README.md", &excerpt("Ok(model)")), 0);
    assert_eq!(count("README.md", &excerpt("k(model)")), 1);
    assert_eq!(count("docs/data.md", "```rust\n1;\n```"), 0);
    assert_eq!(count("docs/data.md", "```rust,ignore\n1;\n```"), 1);
    assert_eq!(count("docs/new.md", "```rust\n1;\n```"), 1);
}

#[test]
fn the_blocks_of_the_tutorial_make_its_whole_program() {
    let page = Page::parse("docs/tutorial.md", &read("docs/tutorial.md"));
    let excerpts = page.blocks.iter().filter(|block| block.source.is_some());
    let code: Vec<_> = excerpts.map(|block| &*block.code).collect();
    assert_eq!(code.join("\n"), read("docs/tutorial.rs"));
}

#[test]
fn the_pytorch_tables_hold_only_code_that_is_type_checked() {
    let (page, checked) = (read("docs/pytorch.md"), include_str!("pytorch_forms.rs"));
    let tables = page.split("| PyTorch | tapeless |\n").skip(1);
    let rows = tables.flat_map(|table| table.lines().take_while(|line| line.starts_with('|')));
    let cells = rows.filter_map(|row| row.split('|').nth(2));
    let in_tables: Vec<_> = cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect();
    assert!(in_tables.len() > 50, "only {in_tables:?} were found");

    let statements = checked.lines().filter_map(|it| it.trim().strip_suffix(';'));
    let statements: Vec<_> = statements.map(|it| it.trim_start_matches("_ = ")).collect();
    let unchecked = in_tables.into_iter().filter(|it| !statements.contains(it));
    assert_none(unchecked.map(String::from));
}
