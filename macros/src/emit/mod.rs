//! Writes the Rust for a differentiable function. This file has the items that it becomes.
//!
//! The body exists once, in a hidden *twin* that can save for a backward pass. The function that the
//! user named calls the twin with nowhere to save. A free function's twin and entry points hang on
//! an empty enum of the same name, which `use` imports along with the function.

mod arms;
mod body;
mod call;
mod check;
mod control;
mod custom;
mod devices;
mod elementwise;
mod entry;
mod formulas;
mod frame;
mod handover;
mod listing;
mod marker;
mod misuse;
mod recompute;
mod refused;
mod repeat;
mod signature;
mod stand_in;
mod traits;
mod twin;

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Path, Result};

pub use check::closure_body;
pub use control::{bail, early_return, ensure, question_mark};
use devices::Devices;
pub use refused::refused;
use signature::Signature;
pub use traits::{impl_marker, required_method, trait_marker};

use crate::backward::Backward;
use crate::function::{Function, Home};
use crate::fusion::Fusion;
use crate::graph::{Graph, StepId};
use crate::liveness::Liveness;
use crate::sequel::Sequel;

/// All that the earlier stages found.
pub struct Analysis<'a> {
    pub graph: Graph<'a>,
    pub fusion: Fusion<'a>,
    pub sequels: HashMap<StepId, Sequel>,
    pub backward: Backward<'a>,
    pub liveness: Liveness,
}

/// The items for `function`. If its body was refused, they are all still there, around an empty
/// twin, so that callers report nothing more.
pub fn derived(function: &Function<'_>, analysis: Result<Analysis<'_>>) -> TokenStream {
    let signature = Signature::new(function);
    let twin = twin::derived(&signature, &analysis);
    items(&signature, &twin, analysis.as_ref().ok())
}

/// The items for a function whose gradient is the user's own function `backward`.
pub fn custom(function: &Function<'_>, backward: &Path) -> TokenStream {
    let signature = Signature::new(function);
    items(&signature, &custom::twin(&signature, backward), None)
}

fn items(
    signature: &Signature<'_>,
    twin: &TokenStream,
    analysis: Option<&Analysis<'_>>,
) -> TokenStream {
    let (function, wrapper) = (signature.function, wrapper(signature));
    match function.home {
        // A constant would keep the trait from being `dyn`.
        Home::Trait | Home::TraitImpl(..) => return quote!(#wrapper #twin),
        Home::Impl => {
            let graph = graph(signature, analysis);
            return quote!(#wrapper #twin #graph);
        }
        Home::Module => {}
    }
    let (visibility, name) = (&function.item.vis, function.name());
    let (graph, devices) = (graph(signature, analysis), Devices::of(signature));
    let entry_points = entry::entry_points(signature, devices.as_ref());
    let variants = devices.as_ref().map_or(quote!({}), Devices::enum_body);
    let summary = format!(
        "What `#[differentiable]` derived from [`{0}`](fn@{0}).",
        name.unraw()
    );
    quote! {
        #wrapper

        #[doc = #summary]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #visibility enum #name #variants

        impl #name {
            #twin
            #graph
        }

        #entry_points
    }
}

/// The function as the user named it: a plain call, which keeps nothing.
fn wrapper(signature: &Signature<'_>) -> TokenStream {
    let Signature {
        function,
        runtime,
        receiver,
        this,
        names,
        parameters,
        ..
    } = signature;
    let (item, name, output) = (function.item, function.name(), &function.output);
    let (visibility, generics) = (&item.vis, &item.sig.generics);
    let (keyword, bounds) = (item.sig.fn_token, &generics.where_clause);
    let is_for_twin = |path: &Path| path.is_ident("track_caller") || path.is_ident("expect");
    let attributes = item.attrs.iter().filter(|it| !is_for_twin(it.path()));
    // Such a function may only ever be differentiated.
    let may_be_unused = (!function.wrt.is_empty()).then(|| quote!(#[allow(dead_code)]));
    // With `<>`, rustc suggests no type parameter for a misspelt type. It suggests none for the twin,
    // and reports the mistake once only if the two errors are alike.
    let generics = match generics.params.is_empty() {
        true => quote!(<>),
        false => quote!(#generics),
    };
    let (twin, not_shadowed) = (signature.twin_path(), traits::not_shadowed(signature));
    quote! {
        #(#attributes)*
        #may_be_unused
        #[track_caller]
        #visibility #keyword #name #generics(#receiver #parameters) #output #bounds {
            #not_shadowed
            #runtime::or_panic(#twin(#this #runtime::Call::plain(), #(#names),*))
        }
    }
}

/// `GRAPH`, or `FORWARD_GRAPH` for a method named `forward`.
fn graph(signature: &Signature<'_>, analysis: Option<&Analysis<'_>>) -> TokenStream {
    let function = signature.function;
    let (visibility, krate) = (&function.item.vis, function.krate);
    let (constant, name) = (graph_name(function), function.name().unraw().to_string());
    let [forward, backward] = analysis.map(listing::passes).unwrap_or_default();
    let summary = format!("The forward and backward graphs of `{name}`.");
    let conditions = signature.attributes(&["cfg"]);
    quote! {
        #(#conditions)*
        #[doc = #summary]
        #[allow(dead_code)]
        #visibility const #constant: #krate::Graph = #krate::Graph::new(#name, #forward, #backward);
    }
}

fn graph_name(function: &Function<'_>) -> Ident {
    match function.home {
        Home::Module => format_ident!("GRAPH"),
        _ => format_ident!(
            "{}_GRAPH",
            function.name().unraw().to_string().to_uppercase()
        ),
    }
}

/// The name of the twin of a method or an associated function. It holds the number of arguments, so
/// that a call with another number finds no twin, and is reported only as it was written.
fn twin_name(name: &Ident, arguments: usize, span: Span) -> Ident {
    match arguments {
        0 => format_ident!("__{}", name.unraw(), span = span),
        _ => format_ident!("__{arguments}_{}", name.unraw(), span = span),
    }
}

/// The name of the twin of a free function, which may have been imported under another name.
fn free_twin_name(arguments: usize, span: Span) -> Ident {
    twin_name(&Ident::new("call", span), arguments, span)
}

/// A variable of the generated code that an error may point at. With a generated span, rustc would
/// point at the attribute instead, or add a note about the macro.
fn visible(name: &str, user: Span) -> Ident {
    format_ident!("__{name}", span = user)
}

/// A variable of the generated code.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
