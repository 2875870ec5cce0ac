//! Every relative link reaches its file and its heading, and the README reaches every page.

use super::{Page, assert_none, in_repository, pages, read};

fn is_broken(page: &Page, target: &str) -> bool {
    if target.contains("://") {
        return false;
    }
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = match page.path.rsplit_once('/') {
        _ if file.is_empty() => page.path.clone(),
        Some((folder, _)) => format!("{folder}/{file}"),
        None => file.to_owned(),
    };
    !in_repository(&path).exists()
        || !(anchor.is_empty() || Page::parse(&path, &read(&path)).has_anchor(anchor))
}

fn broken_links(page: &Page) -> Vec<String> {
    let broken = page.targets().into_iter().filter(|it| is_broken(page, it));
    broken.map(|it| format!("{}: {it}", page.path)).collect()
}

#[test]
fn no_link_is_broken() {
    assert_none(pages().iter().flat_map(broken_links));
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let text = "[a](../README.md#speed), [`b`](gone.md), `c[0](d)` and [e](cuda.md#gone)";
    let found = broken_links(&Page::parse("docs/new.md", text));
    assert_eq!(found, ["docs/new.md: gone.md", "docs/new.md: cuda.md#gone"]);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::parse("README.md", &read("README.md"));
    let paths = pages().into_iter().map(|page| page.path);
    assert_none(paths.filter(|it| it.starts_with("docs/") && !readme.targets().contains(&&**it)));
}
