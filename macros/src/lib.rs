//! The macros of tapeless. Depend on `tapeless`, which re-exports and documents them.
//!
//! `#[differentiable]` is a pipeline with one module per stage:
//!
//! 1. `function` reads and checks the signature.
//! 2. `lower` turns the body's syntax into a `graph` of steps.
//! 3. `fusion` gathers elementwise steps into groups, and `sequel` pairs ops with their only use.
//! 4. `backward` derives the backward graph, and each group's formulas from the `rules`.
//! 5. `liveness` finds where each value is last used.
//! 6. `emit` writes Rust.
//!
//! Before that, `traits` tells an impl what its trait provides.

mod backward;
mod derive_module;
mod diagnostic;
mod emit;
mod expand;
mod function;
mod fusion;
mod graph;
mod liveness;
mod lower;
mod options;
mod recovery;
mod rules;
mod sequel;
mod traits;
mod type_syntax;

use proc_macro::TokenStream;

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn differentiable(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::fetch_rules(options.into(), item.into()).into()
}

/// The second half of `#[differentiable]`, called back with the rule table.
#[doc(hidden)]
#[proc_macro]
pub fn differentiate(input: TokenStream) -> TokenStream {
    expand::expand(input.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[allow(missing_docs)]
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(item: TokenStream) -> TokenStream {
    derive_module::expand(item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
