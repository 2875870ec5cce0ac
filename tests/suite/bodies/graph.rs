//! `GRAPH`, as text and as Graphviz.

use tapeless::prelude::*;

use super::{Scalar, Vector};

const FIRST_LINE: usize = line!() as usize + 3;
#[differentiable(wrt(x))]
fn damped(x: &Vector<Cpu>, turns: usize) -> Scalar<Cpu> {
    let mut h = x.softmax::<0>();
    for i in 0..turns {
        if i > 2 {
            break;
        }
        let gate = h.sigmoid();
        h += gate * x;
    }
    h.sum()
}

#[test]
fn the_text_shows_loops_fused_groups_and_saved_values() {
    let from_first_line = |line: &str| match line.split_once(" | ") {
        Some((number, text)) => match number.trim().parse::<usize>() {
            Ok(number) => format!("{} {text}\n", number - FIRST_LINE + 1),
            Err(_) => format!("  {text}\n"),
        },
        None => format!("{line}\n"),
    };
    let text: String = damped::GRAPH
        .to_string()
        .lines()
        .map(from_first_line)
        .collect();
    assert_eq!(text, include_str!("graph.txt"), "\n{text}");
}

#[test]
fn graphviz_draws_a_saved_value_as_a_dashed_edge() {
    let dot = damped::GRAPH.to_graphviz();
    let is_saved = |name| {
        let start = format!("  \"{name}\" -> backward");
        dot.lines()
            .any(|line| line.starts_with(&start) && line.ends_with("[style=dashed];"))
    };
    assert!(is_saved("x") && is_saved("h") && !is_saved("gate"), "{dot}");
}

#[test]
fn graphviz_is_given_no_name_that_it_would_renumber() {
    let dot = damped::GRAPH.to_graphviz();
    assert!(
        dot.contains("-> \" %5\";") && !dot.contains("> \"%"),
        "{dot}"
    );
}
