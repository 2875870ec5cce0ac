//! Names in which `*` stands for any text.

/// What each `*` stands for, if `name` matches. An earlier one takes as little as it can.
fn captures<'a>(pattern: &str, name: &'a str) -> Option<Vec<&'a str>> {
    let mut literals = pattern.split('*');
    let rest = name.strip_prefix(literals.next()?)?;
    let Some(last) = literals.next_back() else {
        return rest.is_empty().then(Vec::new);
    };
    let (mut rest, mut captures) = (rest.strip_suffix(last)?, Vec::new());
    for literal in literals {
        let (before, after) = rest.split_once(literal)?;
        captures.push(before);
        rest = after;
    }
    captures.push(rest);
    Some(captures)
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    captures(pattern, name).is_some()
}

/// `to`, with each `*` replaced by what the same one in `from` stands for in `name`.
pub(super) fn rewrite(from: &str, to: &str, name: &str) -> Option<String> {
    let captures = captures(from, name)?.into_iter().chain([""]);
    let pairs = to.split('*').zip(captures);
    Some(
        pairs
            .flat_map(|(literal, capture)| [literal, capture])
            .collect(),
    )
}
