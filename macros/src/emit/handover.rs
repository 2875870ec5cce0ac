//! Hands a value to a callee, a place or the function's caller, and checks it there.
//!
//! A tensor is converted to whatever is expected, which cannot fail, and is compared with that
//! afterwards. The check has the operand's own span, so that its error points there.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, Ident, Lifetime};

use super::visible;
use crate::graph::{Facts, Graph, Operand, Root, generated};

/// When rustc reports that a check has failed. The runtime's `Moment` says how.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    AtOnce,
    /// Only if nothing else is wrong with the body, since an earlier mistake may be the cause.
    Last,
}

impl Moment {
    /// The argument that times a check.
    pub(super) fn argument(self, user: Span) -> TokenStream {
        match self {
            Self::AtOnce => quote_spanned!(user=> ()),
            Self::Last => {
                let mut literal = Literal::u8_unsuffixed(0);
                literal.set_span(user);
                literal.into_token_stream()
            }
        }
    }
}

/// The arguments of one call, which both of its arms share.
#[derive(Default)]
pub(super) struct Arguments {
    /// Names each one, before the call.
    pub(super) declarations: TokenStream,
    pub(super) values: Vec<TokenStream>,
    /// The handovers of those that may be tensors.
    handovers: Vec<Ident>,
}

impl Arguments {
    pub(super) fn push(&mut self, operand: &Operand, graph: &Graph<'_>, marker: &TokenStream) {
        let facts = graph.facts(operand);
        let (position, user) = (self.values.len(), operand.span());
        let (span, name) = (
            generated(user),
            visible(&format!("argument_{position}"), user),
        );
        let value = match operand {
            // A closure needs its callee in sight.
            Operand::Constant(Expr::Closure(_)) => {
                return self.values.push(operand.to_token_stream());
            }
            // Only the callee that runs can say what type `None` or a literal has.
            _ if matches!(operand, Operand::Constant(_)) || !facts.may_be_tensor() => {
                self.declarations
                    .extend(quote_spanned!(span=> let #name = #operand;));
                name.into_token_stream()
            }
            _ => {
                let handover = visible(&format!("handover_{position}"), user);
                self.declarations.extend(quote_spanned! {span=>
                    let mut #name = #marker.argument(#operand, context);
                    let #handover = __tapeless::handover();
                });
                let borrowed = quote_spanned!(span=> &#handover);
                self.handovers.push(handover);
                // Only a variable's span is all of it. rustc would offer to put a `&` in the middle
                // of anything else, but offers nothing for generated code.
                let is_variable = matches!(graph.source(operand), Some(Root::Variable(_)));
                let pass = Ident::new("pass", user);
                quote_spanned!(if is_variable { user } else { span }=> (#name).#pass(#borrowed))
            }
        };
        // A block reports a mismatch itself, without naming the callee. So both arms report the
        // same error, and rustc prints it once. The label keeps lints from finding the braces unused.
        let label = Lifetime::new("'_argument", user);
        self.values.push(quote_spanned!(user=> #label: { #value }));
    }

    /// The value of `call`, whose type is unknown to rustc if a tensor was not the one expected.
    pub(super) fn checked(&self, call: TokenStream, user: Span) -> TokenStream {
        if self.handovers.is_empty() {
            return call;
        }
        let result = visible("result", user);
        let checked = self.handovers.iter().map(|handover| {
            let check = confirmation(handover, Moment::AtOnce, &result);
            quote_spanned!(generated(user)=> let #result = #check;)
        });
        quote_spanned!(generated(user)=> let #result = #call; #(#checked)* #result)
    }
}

fn confirmation(handover: &Ident, moment: Moment, result: &impl ToTokens) -> TokenStream {
    let moment = moment.argument(handover.span());
    quote_spanned!(handover.span()=> __tapeless::Agreement::then(#handover.compare(#moment), #result))
}

/// `operand` as the type that a `let` or the function's signature declares.
pub(super) fn expected(operand: &Operand, facts: Facts) -> TokenStream {
    if facts.may_be_tensor() {
        return tensor(operand, "pass", Moment::Last);
    }
    let user = operand.span();
    let (handover, moment) = (visible("handover", user), Moment::Last.argument(user));
    let value = quote_spanned!(user=> #handover.host_value(#operand, #moment));
    quote_spanned!(generated(user)=> {
        let #handover = __tapeless::handover_of(&#operand);
        __tapeless::expecting(&#handover, #value)
    })
}

/// `operand` as the type of the place that it is assigned to.
pub(super) fn stored(operand: &Operand) -> TokenStream {
    tensor(operand, "store", Moment::AtOnce)
}

fn tensor(operand: &Operand, method: &str, moment: Moment) -> TokenStream {
    let user = operand.span();
    let (name, handover) = (visible("argument", user), visible("handover", user));
    let (method, borrowed) = (Ident::new(method, user), quote!(&#handover));
    let value = quote_spanned!(user=> #name.#method(#borrowed));
    let check = confirmation(&handover, moment, &quote!(()));
    quote_spanned!(generated(user)=> {
        let mut #name = __tapeless::Marker::<__tapeless::Derived>::infer().argument(#operand, context);
        let #handover = __tapeless::handover();
        __tapeless::confirmed({ #value }, #check)
    })
}
