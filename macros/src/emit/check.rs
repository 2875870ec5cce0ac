//! The checks that ordinary Rust drops no gradient: in a call, a closure or a macro.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, ExprClosure, Ident};

use super::body::Emitter;
use super::call::peeled;
use super::handover::Moment;
use crate::graph::{Operand, Sort, StepId, generated};

/// The two halves of a check on a call. Each operand's type is noted before the call, which may
/// move it, and judged after, when rustc knows the most about it.
pub(super) struct Check {
    pub(super) before: TokenStream,
    pub(super) after: TokenStream,
}

impl Emitter<'_> {
    /// Checks the call `id`, whose value is in [`result`]. `rule` names the runtime's trait that
    /// words the error.
    pub(super) fn check(
        &self,
        id: StepId,
        marker: &TokenStream,
        receiver: Option<&Ident>,
        rule: &str,
    ) -> Check {
        let graph = &self.analysis.graph;
        let (step, mut before) = (&graph.steps[id], TokenStream::new());
        let mut class = |(position, operand): (usize, &Operand)| {
            let (span, facts) = (generated(operand.span()), graph.facts(operand));
            if facts.is_constant() {
                return None;
            } else if facts.sort == Sort::Inferred {
                return Some(quote_spanned!(span=> __tapeless::IsUnknown));
            }
            let (seen, class) = match operand.place() {
                _ if receiver.is_some() && position == 0 => (quote!(#receiver), "receiver_class"),
                Some(place) => (reference(&place.tokens, span), "class"),
                None => (reference(operand, span), "class"),
            };
            let probe = format_ident!("probe_{position}", span = span);
            let class = Ident::new(class, span);
            before.extend(quote_spanned!(span=> let #probe = __tapeless::probe(#seen);));
            Some(quote_spanned!(span=> #probe.#class()))
        };
        let classes: Vec<_> = (step.operands.iter().enumerate())
            .filter_map(&mut class)
            .collect();
        let after = verdict(("passage", marker), classes, rule, step.span);
        Check { before, after }
    }

    /// The same for an elementwise step, whose operands have these `classes`. Only a type of the
    /// user's own could make it an ordinary call. That must never be given an operand that the group
    /// has yet to compute, even a detached one, so `nodes` has the node of each such operand.
    pub(super) fn check_elementwise(
        &self,
        id: StepId,
        marker: &TokenStream,
        classes: &[Ident],
        nodes: &[Option<Ident>],
    ) -> TokenStream {
        let (graph, step) = (&self.analysis.graph, &self.analysis.graph.steps[id]);
        let facts = step.operands.iter().map(|operand| graph.facts(operand));
        let is_literal = |operand: &&Operand| matches!(operand, Operand::Constant(Expr::Lit(_)));
        let unknowns = step.operands.iter().filter(|it| !is_literal(it)).count();
        let may_leak = unknowns > 1 && nodes.iter().any(Option::is_some);
        if !may_leak && (facts.clone()).all(|it| matches!(it.sort, Sort::Host | Sort::TensorOrHost))
        {
            return TokenStream::new();
        }
        let varying = facts
            .zip(classes)
            .map(|(facts, class)| (!facts.is_constant()).then_some(class));
        let classes = varying
            .zip(nodes)
            .filter_map(|(class, node)| node.as_ref().or(class));
        let classes = classes.map(ToTokens::to_token_stream).collect();
        verdict(
            ("passage_unless", marker),
            classes,
            "DifferentiableCall",
            step.span,
        )
    }
}

fn reference(value: &impl ToTokens, span: Span) -> TokenStream {
    quote_spanned!(span=> &#value)
}

/// Compiles only if no gradient is lost between values of these classes and `result`.
fn verdict(
    (passage, marker): (&str, &TokenStream),
    classes: Vec<TokenStream>,
    rule: &str,
    span: Span,
) -> TokenStream {
    if classes.is_empty() {
        return TokenStream::new();
    }
    let classes = (classes.into_iter()).rfold(quote!(()), |rest, first| quote!((#first, #rest)));
    // A closure is refused at once, so that no call of it is refused as well.
    let moment = if rule == "DifferentiableClosure" {
        Moment::AtOnce
    } else {
        Moment::Last
    };
    let (rule, moment, result) = (Ident::new(rule, span), moment.argument(span), result(span));
    let passage = Ident::new(passage, span);
    let arguments = quote_spanned!(generated(span)=> #marker, #classes, &#result);
    quote_spanned!(span=> __tapeless::#rule::check(__tapeless::#passage(#arguments).verdict(#moment));)
}

/// The variable that holds the value being checked.
pub(super) fn result(user: Span) -> Ident {
    super::visible("result", user)
}

/// The marker of code that is known to have no twin.
pub(super) fn plain(span: Span) -> TokenStream {
    quote_spanned!(generated(span)=> __tapeless::Marker::<__tapeless::Plain>::infer())
}

/// The body of `closure`, with a check on the parameters and captured variables in `seen`.
pub fn closure_body(closure: &ExprClosure, seen: &[Ident]) -> TokenStream {
    let (body, span) = (&closure.body, closure.or1_token.span);
    if seen.is_empty() {
        return body.to_token_stream();
    }
    let names = (0..seen.len()).map(|position| super::local(&format!("class_{position}")));
    let names: Vec<_> = names.map(ToTokens::into_token_stream).collect();
    let seen = seen.iter().map(|name| peeled(name, name.span()));
    let check = verdict(
        ("passage", &plain(span)),
        names.clone(),
        "DifferentiableClosure",
        span,
    );
    let result = result(span);
    quote_spanned!(generated(span)=> {
        #(let #names = __tapeless::probe(#seen).class();)*
        let #result = #body;
        #check
        #result
    })
}

/// A macro that the graph knows nothing of. It may be given anything, but can give back no tensor.
pub(super) fn unknown_macro(code: &TokenStream, span: Span) -> TokenStream {
    let unknown = quote_spanned!(generated(span)=> __tapeless::IsUnknown);
    let check = verdict(
        ("passage", &plain(span)),
        vec![unknown],
        "DifferentiableMacro",
        span,
    );
    let result = result(span);
    quote_spanned!(generated(span)=> {
        let #result = #code;
        #check
        #result
    })
}
