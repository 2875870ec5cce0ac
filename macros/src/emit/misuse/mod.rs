//! Calls that have the name of an op but not its form, such as `x.sum(1)`.
//!
//! The receiver passes through a guard, which gives back any value but a tensor, since the method
//! is then the user's own. For a tensor it fails with the form to write, and leaves rustc not
//! knowing the receiver's type, so that the call itself adds no error.
//!
//! A guard takes its value whole. It therefore stands where the receiver is computed, or else at
//! the call if that is behind a shared reference. Any other receiver gets rustc's own error.

mod forms;

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

use self::forms::Misuse;
use super::call::peeled;
use super::visible;
use crate::graph::{Callee, Graph, Op, Operand, Place, Root, Step, StepId, generated};

/// The guards of one body.
#[derive(Default)]
pub(super) struct Guards {
    /// By the step that computes the receiver.
    on_values: HashMap<StepId, Vec<Misuse>>,
    /// By the call: a statement, and the receiver to use after it.
    before_calls: HashMap<StepId, (TokenStream, Option<Operand>)>,
}

impl Guards {
    pub(super) fn of(graph: &Graph<'_>) -> Self {
        let mut guards = Self::default();
        for (id, step) in graph.steps.iter().enumerate() {
            if let Some((receiver, misuse)) = misuse(graph, step) {
                guards.place(graph, id, receiver, misuse);
            }
        }
        guards
    }

    fn place(&mut self, graph: &Graph<'_>, call: StepId, receiver: &Place, misuse: Misuse) {
        let (definition, is_read_only) = match receiver.root {
            Root::Temporary(step) => (Some(step), false),
            Root::Variable(variable) => {
                let variable = &graph.variables[variable];
                let definition = variable.definition.filter(|_| !variable.is_annotated);
                (definition, variable.is_read_only)
            }
            Root::Static => (None, false),
        };
        if let Some(step) = definition.filter(|_| receiver.is_whole) {
            self.on_values.entry(step).or_default().push(misuse);
        } else if is_read_only || misuse.only_leaves_types_open {
            let (span, place) = (generated(receiver.span), &receiver.tokens);
            let name = visible("guarded", receiver.span);
            let guard = guard(&misuse, place, &quote_spanned!(span=> &#place));
            let guarded = is_read_only.then(|| {
                Operand::Place(Place {
                    tokens: quote_spanned!(span=> (*#name)),
                    ..receiver.clone()
                })
            });
            let statement = quote_spanned!(span=> let #name = #guard;);
            self.before_calls.insert(call, (statement, guarded));
        }
    }

    /// `value`, which the step `id` computes.
    pub(super) fn value(&self, id: StepId, value: TokenStream) -> TokenStream {
        let misuses = self.on_values.get(&id).into_iter().flatten();
        misuses.fold(value, |value, misuse| {
            let name = visible("receiver", misuse.span);
            let guard = guard(misuse, &name, &name);
            quote_spanned!(generated(misuse.span)=> match (#value) { #name => #guard })
        })
    }

    /// What goes before the call `id`, in a block of its own.
    pub(super) fn before_call(&self, id: StepId) -> Option<&TokenStream> {
        Some(&self.before_calls.get(&id)?.0)
    }

    /// The receiver of the call `id`, which is written `written`.
    pub(super) fn receiver<'a>(&'a self, id: StepId, written: &'a Operand) -> &'a Operand {
        let guarded = self.before_calls.get(&id).and_then(|it| it.1.as_ref());
        guarded.unwrap_or(written)
    }
}

fn misuse<'a>(graph: &Graph<'_>, step: &'a Step<'_>) -> Option<(&'a Place, Misuse)> {
    let Op::Call(Callee::Method(method)) = &step.op else {
        return None;
    };
    let (receiver, arguments) = step.operands.split_first()?;
    let misuse = forms::misuse(method, arguments)?;
    (graph.facts(receiver).may_be_tensor()).then_some((receiver.place()?, misuse))
}

/// `value`, unless `receiver` is a tensor.
fn guard(misuse: &Misuse, receiver: &impl ToTokens, value: &impl ToTokens) -> TokenStream {
    let Misuse {
        span,
        message,
        label,
        notes,
        ..
    } = misuse;
    let (rule, receiver) = (Ident::new("WellFormed", *span), peeled(receiver, *span));
    let refused = match misuse.fits_rank {
        Some(rank) => quote_spanned!(*span=> naming::<#rank>().refused_by_rank),
        None => quote_spanned!(*span=> refused),
    };
    let check = quote_spanned!(*span=> #rule::checked(__tapeless::probe(#receiver).#refused()).pass(#value));
    quote_spanned!(Span::mixed_site()=> {
        #[diagnostic::on_unimplemented(message = #message, label = #label, #(note = #notes),*)]
        trait #rule {
            type Checked;
            fn checked(self) -> Self::Checked;
        }
        #[diagnostic::do_not_recommend]
        impl #rule for __tapeless::Permitted {
            type Checked = Self;
            fn checked(self) -> Self { self }
        }
        #check
    })
}
