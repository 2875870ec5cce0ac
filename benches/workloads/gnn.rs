//! `gnn`: two rounds in which each node takes the largest of its neighbours' messages.

use tapeless::Result;
use tapeless::prelude::*;

use super::{Digits, Examples, Scalar, Scale, Workload, adamw, random_indices};

dim!(pub Nodes, pub Edges);

type Ends<D> = Tensor<shape![Edges], Index<Nodes>, D>;

#[derive(Module)]
pub struct Gnn<D: Device> {
    rounds: [Round<D>; 2],
    out: Linear<64, 10, f32, D>,
}

#[derive(Module)]
struct Round<D: Device> {
    own: Linear<64, 64, f32, D>,
    message: Linear<64, 64, f32, D>,
}

#[derive(Module)]
pub struct Graph<D: Device> {
    nodes: Examples<shape![Nodes, 64], Nodes, D>,
    sources: Buffer<shape![Edges], Index<Nodes>, D>,
    targets: Buffer<shape![Edges], Index<Nodes>, D>,
}

#[differentiable(wrt(model))]
fn loss<D: Device>(
    model: &Gnn<D>,
    x: &Tensor<shape![Nodes, 64], f32, D>,
    sources: &Ends<D>,
    targets: &Ends<D>,
    labels: &Tensor<shape![Nodes], Digits, D>,
) -> Scalar<f32, D> {
    let mut h = x;
    for round in &model.rounds {
        let messages = round.message.forward(h).index_select::<0, _>(sources);
        h = (round.own.forward(h) + messages.segment_max(targets)).relu();
    }
    model.out.forward(h).cross_entropy(labels)
}

pub fn workload<D: Device>(scale: Scale, device: D) -> Result<Workload<Gnn<D>, Graph<D>, f32, D>> {
    let (rng, nodes, edges) = (&mut Rng::new(0), Nodes(scale.of(20_000)), scale.of(200_000));
    let mut round = || -> Result<_> {
        Ok(Round {
            own: Linear::new(rng, device)?,
            message: Linear::new(rng, device)?,
        })
    };
    Ok(Workload {
        model: Gnn {
            rounds: [round()?, round()?],
            out: Linear::new(rng, device)?,
        },
        data: Graph {
            nodes: Examples::random((nodes, Const), nodes, rng, device)?,
            sources: random_indices((Edges(edges),), edges, nodes, rng, device)?,
            targets: random_indices((Edges(edges),), edges, nodes, rng, device)?,
        },
        value_and_grad: |model, graph| {
            let (sources, targets) = (graph.sources.get(), graph.targets.get());
            let (x, labels) = (graph.nodes.x.get(), graph.nodes.labels.get());
            loss::value_and_grad(model, &x, &sources, &targets, &labels)
        },
        optimizer: adamw(),
    })
}

/// The same with new tensors of edges in each step, as for batches of graphs, so that each sorts them.
pub fn with_new_edges<D: Device>(
    scale: Scale,
    device: D,
) -> Result<Workload<Gnn<D>, Graph<D>, f32, D>> {
    Ok(Workload {
        value_and_grad: |model, graph| {
            let [sources, targets] =
                [&graph.sources, &graph.targets].map(|ends| ends.get().flip::<0>());
            let (x, labels) = (graph.nodes.x.get(), graph.nodes.labels.get());
            loss::value_and_grad(model, &x, &sources, &targets, &labels)
        },
        ..workload(scale, device)?
    })
}
