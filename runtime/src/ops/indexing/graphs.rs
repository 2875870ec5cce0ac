//! Joins graphs into one, so that a batch of them takes the launches of a single graph.

use super::convert::uploaded;
use crate::error::Blame;
use crate::executor::Executor;
use crate::shape::Dim;
use crate::{Device, ErrorKind, Index, Integer, Result, Tensor};

/// Several graphs as one, with the nodes of each numbered after those of the one before.
///
/// ```
/// use tapeless::prelude::*;
/// use tapeless::data::GraphBatch;
///
/// dim!(Graphs, Nodes, Edges);
///
/// let graphs = [(2, vec![[0, 1]]), (3, vec![[0, 2], [2, 1]])];
/// let batch = GraphBatch::<Graphs, Nodes, Edges, _>::new(graphs, Cpu)?;
/// assert_eq!(batch.targets.to_vec()?, [1, 4, 3]);
/// assert_eq!(batch.graphs.to_vec()?, [0, 0, 1, 1, 1]);
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GraphBatch<Graphs: Dim, Nodes: Dim, Edges: Dim, D: Device> {
    /// The node that each edge leaves.
    pub sources: Tensor<(Edges,), Index<Nodes>, D>,
    /// The node that each edge enters.
    pub targets: Tensor<(Edges,), Index<Nodes>, D>,
    /// The graph that each node belongs to.
    pub graphs: Tensor<(Nodes,), Index<Graphs>, D>,
}

impl<Graphs: Dim, Nodes: Dim, Edges: Dim, D: Device> GraphBatch<Graphs, Nodes, Edges, D> {
    /// Joins graphs, each given as its number of nodes and its edges `[source, target]`.
    ///
    /// An edge is checked against its own graph, so it cannot reach a node of the next.
    #[track_caller]
    pub fn new<I: Integer>(
        graphs: impl IntoIterator<Item = (usize, impl AsRef<[[I; 2]]>)>,
        device: D,
    ) -> Result<Self> {
        let on = Executor::new(device.raw(), Blame::caller("GraphBatch::new"));
        let (mut ends, mut owners, mut count) = ([Vec::new(), Vec::new()], Vec::new(), 0);
        for (graph, (nodes, edges)) in graphs.into_iter().enumerate() {
            let (first, total) = (owners.len(), owners.len().saturating_add(nodes));
            count = graph + 1;
            on.admit_bound(total.max(count))?;
            for (edge, pair) in edges.as_ref().iter().enumerate() {
                for (ends, &node) in ends.iter_mut().zip(pair) {
                    let own = node.try_into().ok().filter(|&own| (own as usize) < nodes);
                    let Some(own) = own else {
                        let message = format!(
                            "edge {edge} of graph {graph} has node {node}, outside the range 0..{nodes}"
                        );
                        return Err(on.error(ErrorKind::IndexOutOfRange, message));
                    };
                    ends.push(first as u32 + own);
                }
            }
            owners.resize(total, graph as u32);
        }
        let nodes = owners.len();
        admit_size::<Graphs>(&on, count, "graphs")?;
        admit_size::<Nodes>(&on, nodes, "nodes")?;
        admit_size::<Edges>(&on, ends[0].len(), "edges")?;
        let [sources, targets] = ends.map(|ends| uploaded(&on, ends.into_iter(), Some(nodes)));
        Ok(Self {
            sources: Tensor::from_raw(sources?),
            targets: Tensor::from_raw(targets?),
            graphs: Tensor::from_raw(uploaded(&on, owners.into_iter(), Some(count))?),
        })
    }
}

/// Fails if the type `N` fixes another size.
fn admit_size<N: Dim>(on: &Executor, found: usize, noun: &str) -> Result<()> {
    let Some(fixed) = N::SIZE.filter(|&fixed| fixed != found) else {
        return Ok(());
    };
    let message = format!("the type of the batch has {fixed} {noun}, but {found} were given");
    Err(on.error(ErrorKind::SizeMismatch, message))
}
