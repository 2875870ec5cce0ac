//! The README's program, and the picture of its graphs.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tapeless::prelude::*;

use super::{in_repository, read};
use crate::support::Outcome;

const PICTURE: &str = "docs/graph.svg";

/// An opaque background keeps it legible on a dark page.
const STYLE: &str = "-Tsvg -Gbgcolor=white -Gpad=0.15 -Granksep=0.25 -Nheight=0.2 -Nfontsize=11 -Gfontsize=11 -Earrowsize=0.6";

dim!(Batch);

#[derive(Module)]
struct Classifier<D: Device> {
    hidden: Linear<64, 128, f32, D>,
    out: Linear<128, 10, f32, D>,
}

#[differentiable(wrt(model))]
fn loss<D: Device>(
    model: &Classifier<D>,
    x: &Tensor<shape![Batch, 64], f32, D>,
    labels: &Tensor<shape![Batch], Index<Const<10>>, D>,
) -> Tensor<shape![], f32, D> {
    let h = model.hidden.forward(x);
    let gated = h * h.sigmoid();
    let logits = model.out.forward(gated);
    logits.cross_entropy(labels)
}

#[test]
fn a_step_of_the_program_lowers_its_loss() -> Outcome {
    let mut rng = Rng::new(0);
    let (hidden, out) = (Linear::new(&mut rng, Cpu)?, Linear::new(&mut rng, Cpu)?);
    let (mut model, mut optimizer) = (Classifier { hidden, out }, AdamW::new(1e-3));
    let x = Tensor::normal((Batch(3), Const), &mut rng, Cpu)?;
    let labels = Tensor::from_indices(&[7, 0, 4], (Batch(3),), Const, Cpu)?;

    let (value, grads) = loss::value_and_grad(&model, &x, &labels)?;
    optimizer.step(&mut model, &grads)?;

    assert!(loss(&model, &x, &labels).item()? < value.item()?);
    Ok(())
}

/// How the picture ends. Each version of Graphviz draws differently, so the source is compared.
fn ending() -> String {
    let source = loss::GRAPH.to_graphviz();
    format!("<metadata><![CDATA[\n{source}]]></metadata>\n</svg>\n")
}

#[test]
fn it_shows_what_the_macro_derives() {
    assert!(
        read(PICTURE).ends_with(&ending()),
        "draw it again with `cargo test --test suite manual::picture -- --ignored`"
    );
}

#[test]
#[ignore = "rewrites the picture, and needs Graphviz"]
fn draw() -> std::io::Result<()> {
    let mut dot = Command::new("dot");
    dot.args(STYLE.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut dot = dot.spawn()?;
    write!(dot.stdin.take().unwrap(), "{}", loss::GRAPH.to_graphviz())?;
    let svg = String::from_utf8(dot.wait_with_output()?.stdout).unwrap();
    let drawing = svg.strip_suffix("</svg>\n").expect("dot drew the graphs");
    fs::write(in_repository(PICTURE), drawing.to_owned() + &ending())
}
