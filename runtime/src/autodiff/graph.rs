//! A function's two graphs, for people to read.

use std::fmt::{self, Write};

/// The forward and backward graphs that `#[differentiable]` derived for one function.
///
/// `Display` lists their steps, and [`to_graphviz`](Self::to_graphviz) draws them. Unnamed values
/// are `%1`, `%2` and so on, and `∂x` is the gradient of `x`. The macro sees no types, so steps on
/// host values are listed too; they cost nothing in the backward pass.
#[derive(Clone, Copy)]
pub struct Graph {
    name: &'static str,
    /// Each pass is one string, which [`Step::parse`] reads. As structs, the steps would add a
    /// twentieth to the time that `cargo check` takes.
    forward: &'static str,
    backward: &'static str,
}

/// One call, fused group or binding, or the head of a branch or a loop.
struct Step {
    /// Its line in the source.
    line: &'static str,
    /// Four spaces for each branch and loop that it is inside.
    indent: &'static str,
    /// What it does.
    text: &'static str,
    /// The values that it defines or adds to.
    writes: Vec<&'static str>,
    /// The values that it uses, with what a fused group has saved.
    reads: Vec<&'static str>,
    /// The formulas inside a fused group.
    body: Vec<&'static str>,
}

// ASCII's separators, with which the macro ends each step, field and item of a list.
const END_OF_STEP: char = '\x1d';
const END_OF_FIELD: char = '\x1e';
const END_OF_ITEM: char = '\x1f';

impl Step {
    fn parse(fields: &'static str) -> Self {
        let mut fields = fields.split(END_OF_FIELD);
        let [line, indent, text, writes, reads, body] =
            std::array::from_fn(|_| fields.next().unwrap_or_default());
        let [writes, reads, body] =
            [writes, reads, body].map(|list| list.split_terminator(END_OF_ITEM).collect());
        Self {
            line,
            indent,
            text,
            writes,
            reads,
            body,
        }
    }
}

impl Graph {
    #[doc(hidden)]
    pub const fn new(name: &'static str, forward: &'static str, backward: &'static str) -> Self {
        Self {
            name,
            forward,
            backward,
        }
    }

    fn passes(&self) -> [(&'static str, impl Iterator<Item = Step>); 2] {
        [("forward", self.forward), ("backward", self.backward)]
            .map(|(pass, steps)| (pass, steps.split_terminator(END_OF_STEP).map(Step::parse)))
    }

    /// Both graphs in Graphviz's DOT language. Dashed edges carry saved values.
    ///
    /// ```
    /// # use tapeless::prelude::*;
    /// let graph = Linear::<2, 2, f32, Cpu>::FORWARD_GRAPH;
    /// assert!(graph.to_graphviz().starts_with("digraph"));
    /// ```
    pub fn to_graphviz(&self) -> String {
        let mut dot = String::new();
        self.write_graphviz(&mut dot)
            .expect("a string accepts any text");
        dot
    }

    fn write_graphviz(&self, dot: &mut String) -> fmt::Result {
        let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        // Graphviz renumbers a node whose name starts with `%`.
        let node = |value: &str| match value.starts_with('%') {
            true => format!("\" {}\"", escaped(value)),
            false => format!("\"{}\"", escaped(value)),
        };
        writeln!(dot, "digraph \"{}\" {{", self.name)?;
        writeln!(dot, "  graph [labeljust=l, fontname=monospace];")?;
        writeln!(dot, "  node [shape=plaintext, fontname=monospace];")?;
        let mut edges = String::new();
        for (pass, steps) in self.passes() {
            writeln!(dot, "  subgraph cluster_{pass} {{\n    label={pass};")?;
            for (number, step) in steps.enumerate() {
                let lines = [step.text].into_iter().chain(step.body);
                let label: String = lines.map(|line| escaped(line) + "\\l").collect();
                writeln!(dot, "    {pass}{number} [shape=box, label=\"{label}\"];")?;
                for value in step.writes {
                    writeln!(dot, "    {pass}{number} -> {};", node(value))?;
                }
                for value in step.reads {
                    let saved = pass == "backward" && !value.starts_with('∂');
                    let style = if saved { " [style=dashed]" } else { "" };
                    writeln!(edges, "  {} -> {pass}{number}{style};", node(value))?;
                }
            }
            writeln!(dot, "  }}")?;
        }
        writeln!(dot, "{edges}}}")
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (pass, steps) in self.passes() {
            let separator = if pass == "forward" { "" } else { "\n" };
            write!(f, "{separator}{}, {pass}:", self.name)?;
            for step in steps {
                let indent = step.indent;
                write!(f, "\n{:>5} | {indent}{}", step.line, step.text)?;
                for formula in step.body {
                    write!(f, "\n      | {indent}    {formula}")?;
                }
            }
        }
        Ok(())
    }
}
