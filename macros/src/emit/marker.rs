//! A call's marker: a value whose type rustc infers from the twin that it picks, and which so tells
//! what kind of callee that is.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::Ident;

use super::body::Emitter;
use super::call::is_among;
use crate::graph::{Callee, Op, StepId, generated};

/// Ops whose shapes are checked by const evaluation. Being listed moves that check from
/// `cargo build` to `cargo check`, and to the user's line. `forward` is that of a convolutional layer.
const CHECKED_BY_CONSTANT: &[&str] = &[
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "concat",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "flatten",
    "forward",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "narrow",
    "permute",
    "repeat_heads",
    "reshape",
    "reshape_as",
    "retype",
    "split",
    "split_heads",
    "squeeze",
];

fn marker(id: StepId, span: Span) -> Ident {
    format_ident!("marker_{id}", span = generated(span))
}

impl Emitter<'_> {
    /// Declares the marker of a call, unless [`Self::shape_checks`] has.
    pub(super) fn declare_marker(&self, id: StepId) -> TokenStream {
        let step = &self.analysis.graph.steps[id];
        if is_checked_by_constant(&step.op) {
            return TokenStream::new();
        }
        let marker = marker(id, step.span);
        quote_spanned!(generated(step.span)=> let #marker = __tapeless::Marker::infer();)
    }

    /// The markers of calls that const evaluation checks, as constants that fail at those calls.
    pub(super) fn shape_checks(&self) -> TokenStream {
        let steps = self.analysis.graph.steps.iter().enumerate();
        let check = |(id, step): (StepId, &crate::graph::Step<'_>)| {
            let marker = marker(id, step.span);
            let fail = quote_spanned!(step.span=> ::core::panic!("{}", __problem.as_str()));
            let problem = Ident::new("__problem", step.span);
            quote_spanned! {generated(step.span)=>
                let #marker = {
                    struct Shapes<K>(K);
                    impl<K: __tapeless::Kind> Shapes<K> {
                        const AGREE: __tapeless::Marker<K> = match &K::PROBLEM {
                            ::core::option::Option::Some(#problem) => #fail,
                            ::core::option::Option::None => __tapeless::Marker::infer(),
                        };
                    }
                    Shapes::AGREE
                };
            }
        };
        steps
            .filter(|(_, step)| is_checked_by_constant(&step.op))
            .map(check)
            .collect()
    }

    /// The marker that [`Self::declare_marker`] declared.
    pub(super) fn marker(&self, id: StepId) -> TokenStream {
        marker(id, self.analysis.graph.steps[id].span).into_token_stream()
    }
}

pub(super) fn is_checked_by_constant(op: &Op<'_>) -> bool {
    matches!(op, Op::Call(Callee::Method(method)) if is_among(&method.name, CHECKED_BY_CONSTANT))
}
