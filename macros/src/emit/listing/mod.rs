//! The steps of both passes as `GRAPH` shows them. This file names the values.

mod backward;
mod forward;
mod text;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

use super::Analysis;
use crate::graph::{Control, Op, Operand, Root};
use text::text;

/// The forward and the backward steps, each as the one string that the runtime's `Graph` reads.
pub(super) fn passes(analysis: &Analysis<'_>) -> [String; 2] {
    let listing = Listing::new(analysis);
    let forward = listing.block(&analysis.graph.body, Some("result"));
    [forward, listing.frame(None)].map(|lines| lines.iter().map(Line::encoded).collect())
}

struct Line {
    span: Span,
    /// How many branches and loops it is inside.
    depth: usize,
    writes: Vec<String>,
    reads: Vec<String>,
    text: String,
    body: Vec<String>,
}

impl Line {
    fn new(span: Span, text: String, reads: Vec<String>) -> Self {
        Self {
            span,
            depth: 0,
            writes: Vec::new(),
            reads,
            text,
            body: Vec::new(),
        }
    }

    fn assignment(span: Span, target: &str, value: &str, reads: Vec<String>) -> Self {
        Self {
            writes: vec![target.to_owned()],
            ..Self::new(span, format!("{target} = {value}"), reads)
        }
    }

    /// This line, and `inner` indented below it.
    fn above(self, inner: Vec<Self>) -> Vec<Self> {
        let indent = |line: Self| Self {
            depth: line.depth + 1,
            ..line
        };
        [self]
            .into_iter()
            .chain(inner.into_iter().map(indent))
            .collect()
    }

    /// The fields, with ASCII's separators after each item of a list, each field and the whole.
    fn encoded(&self) -> String {
        let plain = |text: &String| text.replace(['\x1d', '\x1e', '\x1f'], " ");
        let list = |items: &Vec<String>| items.iter().map(|it| plain(it) + "\x1f").collect();
        let fields = [
            self.span.unwrap().line().to_string(),
            "    ".repeat(self.depth),
            plain(&self.text),
            list(&self.writes),
            list(&self.reads),
            list(&self.body),
        ];
        fields.join("\x1e") + "\x1d"
    }
}

struct Listing<'a> {
    analysis: &'a Analysis<'a>,
    /// A name for each variable. One that shadows another gets a number.
    variables: Vec<String>,
    /// A name for the value of each step.
    values: Vec<String>,
}

impl<'a> Listing<'a> {
    fn new(analysis: &'a Analysis<'a>) -> Self {
        let graph = &analysis.graph;
        let mut declared = std::collections::HashMap::<String, usize>::new();
        let name = |variable: &crate::graph::Variable| {
            let count = declared.entry(variable.name.to_string()).or_default();
            *count += 1;
            match *count {
                1 => variable.name.to_string(),
                count => format!("{}#{count}", variable.name),
            }
        };
        let variables = graph.variables.iter().map(name).collect();
        let mut listing = Self {
            analysis,
            variables,
            values: Vec::new(),
        };
        let mut unnamed = 0;
        for step in &graph.steps {
            let name = match (step.variable, &step.op) {
                (Some(variable), _) => listing.variables[variable].clone(),
                (None, Op::Read) => listing.operand(&step.operands[0]),
                (None, Op::Assign(..) | Op::Control(Control::Jump(..))) => String::new(),
                (None, _) => {
                    unnamed += 1;
                    format!("%{unnamed}")
                }
            };
            listing.values.push(name);
        }
        listing
    }

    /// Prints generated tokens with their temporaries named.
    fn code(&self, tokens: TokenStream, root: Option<Root>) -> String {
        text(tokens, &|word| match root {
            Some(Root::Variable(id)) if self.analysis.graph.variables[id].name == word => {
                Some(self.variables[id].clone())
            }
            _ => self
                .values
                .get(word.strip_prefix("__value_")?.parse::<usize>().ok()?)
                .cloned(),
        })
        // What lowering adds to an index.
        .replace("[(&", "[")
        .replace(").clone()]", "]")
    }

    fn operand(&self, operand: &Operand) -> String {
        match operand {
            Operand::Constant(constant) => self.code(constant.to_token_stream(), None),
            Operand::Temporary(step, _) => self.values[*step].clone(),
            Operand::Place(place) | Operand::Borrow(place, _) => {
                self.code(place.tokens.clone(), Some(place.root))
            }
        }
    }

    fn names<'o>(&self, operands: impl IntoIterator<Item = &'o Operand>) -> Vec<String> {
        let variable = operands
            .into_iter()
            .filter(|operand| !matches!(operand, Operand::Constant(_)));
        variable.map(|operand| self.operand(operand)).collect()
    }
}
