//! Digits as graphs, and the coarser graphs that pooling makes of them.

use tapeless::Result;
use tapeless::data::GraphBatch;
use tapeless::prelude::*;

use crate::Batch;
use crate::digits::Digit;

/// The side of an image, in pixels.
const SIDE: usize = 8;

dim!(pub Nodes, pub Edges);

pub type Features<const WIDTH: usize, D> = Tensor<shape![Nodes, { WIDTH }], f32, D>;
/// The coarse node that each fine one joins. There are fewer of those, by a varying number.
pub type Clusters<D> = Tensor<shape![Nodes], Index<Nodes>, D>;

/// A batch of graphs whose nodes lie in the plane.
pub struct Level<D: Device> {
    pub batch: GraphBatch<Batch, Nodes, Edges, D>,
    /// In pixels.
    pub positions: Features<2, D>,
    /// The farthest that an edge goes along either axis.
    pub reach: f64,
}

impl<D: Device> Level<D> {
    /// A node for each pixel that has ink, joined to those around it, and how dark each is.
    pub fn of_pixels(digits: &[Digit], device: D) -> Result<(Self, Features<1, D>)> {
        let (mut graphs, mut positions, mut ink) = (Vec::new(), Vec::new(), Vec::new());
        for Digit { pixels, .. } in digits {
            let inked = (0..pixels.len()).filter(|&pixel| pixels[pixel] > 0.0);
            let places: Vec<_> = inked
                .clone()
                .map(|pixel| [pixel % SIDE, pixel / SIDE])
                .collect();
            ink.extend(inked.map(|pixel| pixels[pixel]));
            positions.extend(places.as_flattened().iter().map(|&along| along as f32));
            graphs.push((places.len(), neighbours(&places)));
        }
        let nodes = Nodes(ink.len());
        let level = Self {
            // Mistake: an edge to a node that its graph lacks. In a batch, it would quietly reach
            // the next graph. Here it gives, for a graph of 30 nodes:
            //   edge 0 of graph 0 has node 30, outside the range 0..30
            batch: GraphBatch::new(graphs, device)?,
            positions: Tensor::from_slice(&positions, (nodes, Const), device)?,
            reach: 1.0,
        };
        Ok((level, Tensor::from_slice(&ink, (nodes, Const), device)?))
    }

    /// The cell that holds each node, when every image is cut into `cuts` by `cuts` cells.
    pub fn cells(&self, cuts: usize) -> Result<Tensor<shape![Nodes], Index<Dyn>, D>> {
        let along = self.positions.to_bins(0.0, SIDE as f64, Dyn(cuts))?;
        let (along, graphs) = (along.cast::<f64>().unbind::<1>(), &self.batch.graphs);
        let cells = (graphs.cast::<f64>() * cuts + &along[1]) * cuts + &along[0];
        cells.to_indices(Dyn(graphs.bound().size() * cuts * cuts))
    }

    /// The graphs that have a node for each occupied cell, and the one that each node here joins.
    pub fn pooled(&self, cuts: usize) -> Result<(Self, Clusters<D>)> {
        let (occupied, clusters) = self.cells(cuts)?.unique();
        let nodes = Nodes(occupied.element_count());
        let clusters = clusters.to_indices(nodes)?;
        let graphs = (occupied.cast::<f64>() / (cuts * cuts)).floor();

        // An edge becomes one number, so that `unique` can merge those that join the same clusters.
        let cluster_at = |ends| clusters.index_select::<0, _>(ends).cast::<f64>();
        let pairs = cluster_at(&self.batch.sources) * nodes.0 + cluster_at(&self.batch.targets);
        let pairs = pairs.unique().0.retype::<shape![Edges]>();
        let sources = (&pairs / nodes.0).floor();
        let targets = pairs - &sources * nodes.0;

        let level = Self {
            batch: GraphBatch {
                sources: sources.to_indices(nodes)?,
                targets: targets.to_indices(nodes)?,
                graphs: graphs.to_indices(self.batch.graphs.bound())?.retype(),
            },
            positions: self.positions.segment_mean(&clusters),
            reach: self.reach + 2.0 * (SIDE / cuts - 1) as f64,
        };
        Ok((level, clusters))
    }
}

/// An edge between each two places that touch, and from each to itself.
fn neighbours(places: &[[usize; 2]]) -> Vec<[usize; 2]> {
    let mut edges = Vec::new();
    for (source, from) in places.iter().enumerate() {
        for (target, to) in places.iter().enumerate() {
            if from[0].abs_diff(to[0]) <= 1 && from[1].abs_diff(to[1]) <= 1 {
                edges.push([source, target]);
            }
        }
    }
    edges
}
