//! Reverse-mode differentiation: the order of the backward pass, and each fused group's pullback.

use std::collections::BTreeMap;

use crate::fusion::{Fusion, Group, Node};
use crate::graph::{Control, Graph, Op, Sort, StepId, TargetId};
use crate::rules::{Formula, Rule, Term};

pub struct Backward<'a> {
    /// Where the forward pass may save something, in the order of the backward pass: for a turn of
    /// each loop that has such places, and under `None` for the rest of the function.
    pub frames: BTreeMap<Option<TargetId>, Vec<Site>>,
    /// One for each group.
    pub pullbacks: Vec<Pullback<'a>>,
}

#[derive(Clone, Copy)]
pub enum Site {
    Call(StepId),
    Group(usize),
    /// The step of a loop, and the loop.
    Loop(StepId, TargetId),
}

/// The gradients of a group's nodes. Sets of nodes are bit masks.
pub struct Pullback<'a> {
    /// For each node, the shares that add up to its gradient.
    pub shares: Vec<Vec<Share<'a>>>,
    /// For each node that has a gradient, the nodes whose values it needs. The last node is among
    /// them only if `saves_result`.
    pub reads: Vec<Option<u64>>,
    /// Whether the result is saved, rather than computed again.
    pub saves_result: bool,
    /// The nodes whose gradient is the result's own.
    pub pass_through: u64,
}

/// What one use of a node adds to its gradient.
#[derive(Clone)]
pub struct Share<'a> {
    /// The node that uses it.
    pub user: usize,
    /// Which of that node's operands it is.
    pub position: usize,
    /// The operands of that node.
    pub operands: Vec<usize>,
    pub rule: &'a Rule,
    pub formula: &'a Formula,
}

impl Share<'_> {
    /// The node whose value or gradient a term of the formula is.
    pub fn node(&self, term: Term) -> usize {
        match term {
            Term::Operand(position) => self.operands[position],
            Term::Result | Term::Upstream => self.user,
        }
    }
}

pub fn derive<'a>(graph: &Graph<'a>, fusion: &Fusion<'a>) -> Backward<'a> {
    // A branch needs nothing here: the sites of an arm that did not run are empty.
    let mut frames = BTreeMap::from([(None, Vec::new())]);
    for (id, step) in graph.steps.iter().enumerate() {
        let site = match &step.op {
            Op::Call(callee) => callee.may_have_twin().then_some(Site::Call(id)),
            Op::Control(Control::Loop(turns)) => {
                (frames.contains_key(&Some(turns.id))).then_some(Site::Loop(id, turns.id))
            }
            _ => fusion.may_call_user(graph, id).then_some(Site::Call(id)),
        };
        let group = fusion.members.get(&id).map(|&(group, _)| group);
        let launched = group.filter(|&group| fusion.groups[group].last_step() == id);
        for site in site.into_iter().chain(launched.map(Site::Group)) {
            frames.entry(step.position.turn_of).or_default().push(site);
        }
    }
    frames.values_mut().for_each(|sites| sites.reverse());
    let pullbacks = fusion
        .groups
        .iter()
        .map(|group| pullback(graph, group))
        .collect();
    Backward { frames, pullbacks }
}

fn pullback<'a>(graph: &Graph<'_>, group: &Group<'a>) -> Pullback<'a> {
    let shares = shares(graph, group);
    // Save the result if that keeps no more tensors alive than computing it again would.
    let [saved, recomputed] = [true, false].map(|saves_result| reads(group, &shares, saves_result));
    let kept = |reads: &[Option<u64>]| kept_nodes(graph, group, reads).len();
    let saves_result = kept(&saved) <= kept(&recomputed);
    let last = group.nodes.len() - 1;
    let mut pass_through = 1 << last;
    for (node, shares) in shares.iter().enumerate().rev() {
        if let [only] = &shares[..]
            && only.formula.is_upstream()
        {
            pass_through |= (pass_through >> only.user & 1) << node;
        }
    }
    Pullback {
        shares,
        reads: if saves_result { saved } else { recomputed },
        saves_result,
        pass_through,
    }
}

/// Walks back from the result, handing each node's gradient to its operands.
fn shares<'a>(graph: &Graph<'_>, group: &Group<'a>) -> Vec<Vec<Share<'a>>> {
    let mut shares = vec![Vec::new(); group.nodes.len()];
    for (user, node) in group.nodes.iter().enumerate().rev() {
        let Node::Op { rule, operands, .. } = node else {
            continue;
        };
        if user + 1 < group.nodes.len() && shares[user].is_empty() {
            continue;
        }
        for (position, (&operand, formula)) in operands.iter().zip(&rule.gradients).enumerate() {
            if let Some(formula) = formula
                && !is_host(graph, &group.nodes[operand])
            {
                shares[operand].push(Share {
                    user,
                    position,
                    operands: operands.clone(),
                    rule,
                    formula,
                });
            }
        }
    }
    shares
}

fn is_host(graph: &Graph<'_>, node: &Node<'_>) -> bool {
    matches!(node, Node::Given(operand) if graph.facts(operand).sort == Sort::Host)
}

fn reads(group: &Group<'_>, shares: &[Vec<Share<'_>>], saves_result: bool) -> Vec<Option<u64>> {
    // A value needs its own node too, since an op may turn out to have been given.
    let mut values: Vec<u64> = Vec::new();
    for (position, node) in group.nodes.iter().enumerate() {
        let operands = match node {
            Node::Op { operands, .. } => operands
                .iter()
                .fold(0, |set, &operand| set | values[operand]),
            Node::Given(_) => 0,
        };
        values.push(match (position + 1 == group.nodes.len(), saves_result) {
            (true, true) => 1 << position,
            (true, false) => operands,
            (false, _) => operands | 1 << position,
        });
    }
    let mut reads = vec![None; shares.len()];
    for (node, shares) in shares.iter().enumerate().rev() {
        for share in shares {
            let read = |term| match term {
                Term::Upstream => reads[share.user].unwrap_or(0),
                _ => values[share.node(term)],
            };
            let needed = share
                .rule
                .terms(share.formula)
                .into_iter()
                .fold(0, |set, term| set | read(term));
            *reads[node].get_or_insert(0) |= needed;
        }
    }
    reads
}

/// The values that are saved if every gradient is needed: given nodes, and perhaps the result.
pub fn kept_nodes(graph: &Graph<'_>, group: &Group<'_>, reads: &[Option<u64>]) -> Vec<usize> {
    let read = reads.iter().flatten().fold(0, |set, reads| set | reads);
    let is_kept = |&position: &usize| match &group.nodes[position] {
        given @ Node::Given(_) => !is_host(graph, given),
        Node::Op { .. } => position + 1 == group.nodes.len(),
    };
    (0..group.nodes.len())
        .filter(|position| read >> position & 1 == 1)
        .filter(is_kept)
        .collect()
}
