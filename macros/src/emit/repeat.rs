//! Lets a recomputed function's second run get from ordinary code what its first run got.
//!
//! That takes a probe, and so a known type. A call whose type a `let` decides is probed there.

use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;
use syn::Pat;

use super::call::{blamed_call, is_among};
use super::check;
use crate::graph::{Control, Graph, Let, Op, Operand, Root, Sort, Step, StepId, generated};

/// Methods whose result follows from their receiver. To keep it would only hold memory.
const PASSING_ON: [&str; 7] = [
    "detach",
    "expect",
    "map_err",
    "ok_or",
    "ok_or_else",
    "unwrap",
    "unwrap_or",
];

/// Whether `step` makes a collection. None is kept, and its type may be as open as `Result<_>`.
fn collects(step: &Step<'_>) -> bool {
    matches!(&step.op, Op::Call(callee) if callee.method().is_some_and(|it| it.name == "collect"))
}

fn passes_on(step: &Step<'_>) -> bool {
    match &step.op {
        Op::Call(callee) => (callee.method()).is_some_and(|it| is_among(&it.name, &PASSING_ON)),
        other => matches!(other, Op::Control(Control::Try)),
    }
}

/// The step whose value `step` passes on.
fn passed_on(step: &Step<'_>) -> Option<StepId> {
    match step.operands.first().filter(|_| passes_on(step))? {
        Operand::Temporary(source, _) => Some(*source),
        other => match other.place()?.root {
            Root::Temporary(source) => Some(source),
            _ => None,
        },
    }
}

/// Whether the value of `id` goes to a `let` whose type may be any at all.
fn is_typed_by_a_let(graph: &Graph<'_>, mut id: StepId) -> bool {
    while graph.steps.get(id + 1).and_then(passed_on) == Some(id) {
        id += 1;
    }
    let variable = graph.steps[id].variable.map(|it| &graph.variables[it]);
    variable.is_some_and(|it| it.is_annotated && it.facts.sort == Sort::Unknown)
}

/// The statement that follows the call `id`, whose value is in [`check::result`].
pub(super) fn after_call(
    graph: &Graph<'_>,
    id: StepId,
    marker: &TokenStream,
) -> Option<TokenStream> {
    let step = &graph.steps[id];
    let is_known = step.facts.sort != Sort::Inferred && !is_typed_by_a_let(graph, id);
    (is_known && !passes_on(step) && !collects(step)).then(|| statement(marker, step.span))
}

/// The `value` of a `let`.
pub(super) fn bound(graph: &Graph<'_>, binding: &Let, value: TokenStream) -> TokenStream {
    let last = binding
        .value
        .as_ref()
        .and_then(|it| it.steps.last().copied());
    let (Pat::Type(typed), Some(last)) = (&binding.pattern, last) else {
        return value;
    };
    let sources = std::iter::successors(Some(last), |&id| passed_on(&graph.steps[id]));
    let step = &graph.steps[sources.last().unwrap_or(last)];
    if !matches!(step.op, Op::Call(_)) || passes_on(step) || !is_typed_by_a_let(graph, last) {
        return value;
    }
    let (ty, result) = (&typed.ty, check::result(step.span));
    let repeated = statement(&check::plain(step.span), step.span);
    quote_spanned!(generated(step.span)=> { let mut #result: #ty = #value; #repeated #result })
}

/// The value of `no_grad!` or of another macro. A closure or an error stays as it is.
pub(super) fn verbatim(step: &Step<'_>, code: &TokenStream) -> TokenStream {
    if step.facts.sort != Sort::Unknown {
        return code.clone();
    }
    let result = check::result(step.span);
    let repeated = statement(&check::plain(step.span), step.span);
    quote_spanned!(generated(step.span)=> { let mut #result = #code; #repeated #result })
}

fn statement(marker: &TokenStream, user: Span) -> TokenStream {
    let (span, result) = (generated(user), check::result(user));
    let repeat = blamed_call(user, "repeat", quote_spanned!(span=> &mut #result, context));
    quote_spanned!(span=> __tapeless::source(#marker, &#result).#repeat;)
}
