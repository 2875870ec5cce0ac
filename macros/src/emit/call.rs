//! Calls, written without knowing what is being called.
//!
//! A call becomes `if the callee has a twin { the twin } else { the call as written }`. A stand-in
//! twin is declared beside it, which rustc picks only if there is no real one. The arm that does not
//! run is dead code, but both are type-checked, so each mistake is given one span in both, and rustc
//! then reports it once.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Ident;

use super::body::{Emitter, owned};
use super::check::{self, Check};
use super::control::or_return;
use super::frame::site;
use super::handover::Arguments;
use super::marker::is_checked_by_constant;
use super::stand_in::{Arms, associated_function, free_function, method};
use super::{local, repeat, visible};
use crate::backward::Site;
use crate::graph::{Callee, Method, Operand, StepId, generated};

/// Methods that turn a tensor into host numbers.
const HOST_READS: [&str; 2] = ["item", "to_vec"];

pub(super) fn is_among(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

/// `method(arguments)`, for a `#[track_caller]` method that must see the user's line. If the name or
/// the parentheses had a generated span, it would see the line of the attribute.
pub(super) fn blamed_call(user: Span, method: &str, arguments: TokenStream) -> TokenStream {
    let method = Ident::new(method, user);
    quote_spanned!(user=> #method(#arguments))
}

impl Emitter<'_> {
    pub(super) fn call(&self, id: StepId, callee: &Callee) -> TokenStream {
        let step = &self.analysis.graph.steps[id];
        let (span, operands) = (generated(step.span), &step.operands);
        let (declaration, marker) = match callee.may_have_twin() {
            true => (self.declare_marker(id), self.marker(id)),
            false => (TokenStream::new(), check::plain(step.span)),
        };
        let receiver = callee.method().map(|_| receiver(&operands[0]));
        let dispatch = || self.dispatch(id, callee, receiver.as_ref());
        let peeling = receiver.as_ref().map(|name| {
            let peeled = peeled(self.guards.receiver(id, &operands[0]), operands[0].span());
            quote_spanned!(span=> let #name = #peeled;)
        });
        let (value, rule) = match callee {
            Callee::Opaque(function) => (
                quote_spanned!(step.parentheses=> #function(#(#operands),*)),
                "DifferentiableCallee",
            ),
            Callee::OpaqueMethod(Method { name, turbofish }) => {
                let (receiver, arguments) = (&operands[0], &operands[1..]);
                (
                    quote_spanned!(step.parentheses=> #receiver.#name #turbofish(#(#arguments),*)),
                    "DifferentiableCallee",
                )
            }
            Callee::Method(method) if is_among(&method.name, &HOST_READS) => {
                (dispatch(), "DifferentiableRead")
            }
            Callee::Method(method) if method.name == "to_device" => {
                (dispatch(), "DifferentiableTransfer")
            }
            // A tensor's clone keeps its slot, so a clone of what holds one loses nothing.
            Callee::Method(method) if method.name == "clone" => {
                let copy = dispatch();
                return quote_spanned!(span=> { #peeling #declaration #copy });
            }
            _ => (dispatch(), "DifferentiableCall"),
        };
        let Check { before, after } = self.check(id, &marker, receiver.as_ref(), rule);
        let (guard, result) = (self.guards.before_call(id), check::result(step.span));
        let repeated = repeat::after_call(&self.analysis.graph, id, &marker);
        quote_spanned!(span=> {
            #guard
            #peeling
            #before
            #declaration
            let mut #result = #value;
            #after
            #repeated
            #result
        })
    }

    /// Calls the callee's twin if it has one, and else the callee. For a method, `peeled` is the
    /// variable that holds its [`peeled`] receiver.
    pub(super) fn dispatch(
        &self,
        id: StepId,
        callee: &Callee,
        peeled: Option<&Ident>,
    ) -> TokenStream {
        let step = &self.analysis.graph.steps[id];
        let (span, marker) = (generated(step.span), self.marker(id));
        let (arms, arguments) = match callee {
            Callee::Method(Method { name, turbofish }) => {
                let (receiver, arguments) = step
                    .operands
                    .split_first()
                    .expect("a method has a receiver");
                (
                    method(
                        (self.guards.receiver(id, receiver), peeled),
                        name,
                        turbofish.as_ref(),
                        arguments.len(),
                    ),
                    arguments,
                )
            }
            Callee::Free(path) => (free_function(path, step.operands.len()), &step.operands[..]),
            Callee::Associated(path) => (
                associated_function(path, step.operands.len()),
                &step.operands[..],
            ),
            Callee::Opaque(_) | Callee::OpaqueMethod(_) => {
                unreachable!("an opaque callee has no twin to look for")
            }
        };
        let Arms {
            stand_in,
            import,
            twin,
            as_written,
        } = arms;
        let mut shared = Arguments::default();
        for operand in arguments {
            shared.push(operand, &self.analysis.graph, &self.marker(id));
        }
        let arguments = &shared.values;
        let (site, releases) = (site(Site::Call(id)), self.releases(id));
        let context = self.context(id);
        let call = blamed_call(step.span, "call", quote_spanned!(span=> #context, #site));
        let returned = or_return(
            &quote_spanned!(span=> #twin(#marker.#call, #(#arguments),*)),
            span,
        );
        let (mut function, mut has_twin) = (None, quote_spanned!(span=> #marker.has_twin()));
        // An ordinary function can shadow an imported one, and leave that one's twin in sight.
        let as_written = if let Callee::Free(_) = callee {
            let name = visible("function", step.span);
            function = Some(quote!(let #name = #as_written;));
            has_twin.extend(quote_spanned!(span=> && __tapeless::is_twin_of::<__Callee>(&#name)));
            name.into_token_stream()
        } else {
            as_written
        };
        let mut as_written = quote_spanned!(step.parentheses=> #as_written(#(#arguments),*));
        if is_checked_by_constant(&step.op) {
            as_written = quote_spanned!(span=> #marker.as_written(|| #as_written));
        }
        // A copy of a parameter would be a new one, which no gradient reaches. So it is a tensor.
        if callee.method().is_some_and(|method| method.name == "clone") {
            let (copy, as_tensor) = (local("copy"), owned(&local("copy"), step.span));
            as_written = quote_spanned!(span=> let #copy = #as_written; #as_tensor);
        }
        let call = quote_spanned! {span=>
            if #has_twin {
                let returned = #returned;
                #releases
                #marker.result(returned)
            } else {
                #as_written
            }
        };
        let (declarations, call) = (&shared.declarations, shared.checked(call, step.span));
        quote_spanned!(span=> {
            #declarations
            #stand_in
            { #import #function #call }
        })
    }

    /// The context of a step's op, which tells it of its sequel.
    pub(super) fn context(&self, id: StepId) -> TokenStream {
        let span = generated(self.analysis.graph.steps[id].span);
        let sequel = (self.analysis.sequels.get(&id)).map(|sequel| {
            let name = format_ident!("{}", format!("{sequel:?}"), span = span);
            quote_spanned!(span=> .before(__tapeless::Sequel::#name))
        });
        quote_spanned!(span=> context #sequel)
    }
}

/// A reference to a receiver, seen through up to three references or smart pointers.
pub(super) fn peeled(receiver: &impl ToTokens, span: Span) -> TokenStream {
    quote_spanned!(generated(span)=> (&&&__tapeless::Receiver(&#receiver)).__peeled())
}

/// The variable that holds the [`peeled`] receiver of a call.
fn receiver(receiver: &Operand) -> Ident {
    Ident::new("receiver", generated(receiver.span()))
}
