//! The twin of a function whose backward pass is derived.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Pat, Result};

use super::body::Emitter;
use super::misuse::Guards;
use super::{Analysis, Signature, arms, local, recompute};
use crate::function::Home;
use crate::type_syntax::binding;

/// The attributes that speak of the body.
pub(super) const BODY_ATTRIBUTES: [&str; 6] = ["cfg", "allow", "expect", "warn", "deny", "forbid"];

pub(super) fn derived(signature: &Signature<'_>, analysis: &Result<Analysis<'_>>) -> TokenStream {
    let Signature {
        function,
        runtime,
        this,
        names,
        turbofish,
        ..
    } = signature;
    let emitter = match analysis {
        Ok(analysis) => Emitter {
            function,
            analysis,
            guards: Guards::of(&analysis.graph),
            nested_branches: arms::nested_branches(&analysis.graph),
        },
        Err(error) => return signature.empty_twin(&error.to_compile_error()),
    };
    let call = local("call");
    let (checks, body) = (emitter.shape_checks(), emitter.body(&call));
    let (patterns, recompute) = (patterns(signature), recompute::prologue(signature));
    let (attributes, prelude) = (
        signature.hidden(&BODY_ATTRIBUTES),
        quote!(use #runtime as __tapeless; use __tapeless::{ModuleProbe as _, Peel as _};),
    );
    // A trait has no `const fn`, so there `cargo build` makes the checks.
    if checks.is_empty() || matches!(function.home, Home::Trait | Home::TraitImpl(..)) {
        return signature.twin_with(
            &attributes,
            &quote!(#prelude #recompute #checks #patterns #body),
        );
    }
    // `cargo check` evaluates constants only in a `const fn`, and infers their types from the
    // closure that it returns.
    let staged = format_ident!("{}_checked", signature.twin);
    let twin = signature.twin_with(
        &signature.hidden(&["cfg"]),
        &quote!(#recompute Self::#staged #turbofish(#this #call, #(#names),*)()),
    );
    let (generics, parameters) = (&function.item.sig.generics, signature.twin_parameters());
    let (result, bounds) = (signature.twin_result(), &generics.where_clause);
    quote! {
        #twin

        #attributes
        const fn #staged #generics #parameters -> impl ::core::ops::FnOnce() -> #result #bounds {
            #prelude
            #checks
            move || {
                // A `const fn` cannot drop, so the closure takes all of every argument.
                let (#call, #(#names,)*) = (#call, #(#names,)*);
                #patterns
                #body
            }
        }
    }
}

/// Binds each parameter's pattern, where it is more than a name.
fn patterns(signature: &Signature<'_>) -> TokenStream {
    let bind = |(parameter, name): (&&syn::PatType, _)| {
        let pattern = &*parameter.pat;
        let is_mutable = matches!(pattern, Pat::Ident(name) if name.mutability.is_some());
        (is_mutable || binding(pattern).is_none()).then(|| quote!(let #pattern = #name;))
    };
    let parameters = signature.function.parameters.iter();
    parameters.zip(&signature.names).filter_map(bind).collect()
}
