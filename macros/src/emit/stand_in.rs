//! How each kind of callee names its twin, and the stand-in that rustc picks if it has none.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    AngleBracketedGenericArguments, Expr, ExprLit, ExprPath, GenericArgument, Ident, Lit,
    PathArguments,
};

use super::body::Emitter;
use super::{free_twin_name, twin_name};
use crate::graph::{Callee, Op, Operand};

/// The two arms of one call.
pub(super) struct Arms {
    /// Declares the stand-in twin.
    pub(super) stand_in: TokenStream,
    /// Lets a real twin shadow it.
    pub(super) import: TokenStream,
    pub(super) twin: TokenStream,
    pub(super) as_written: TokenStream,
}

pub(super) fn method(
    (receiver, peeled): (&Operand, Option<&Ident>),
    name: &Ident,
    turbofish: Option<&AngleBracketedGenericArguments>,
    arguments: usize,
) -> Arms {
    let stand_in = stand_in(
        &twin_name(name, arguments, Span::call_site()),
        turbofish,
        &quote!(&self,),
        arguments,
    );
    let twin = twin_name(name, arguments, name.span());
    Arms {
        // For a reference, so that any method of the receiver itself is found first.
        stand_in: quote! {
            trait __NoTwin { #stand_in }
            impl<T: ?::core::marker::Sized> __NoTwin for &T {}
        },
        import: TokenStream::new(),
        twin: quote!(#peeled.#twin #turbofish),
        as_written: quote!(#receiver.#name #turbofish),
    }
}

pub(super) fn associated_function(path: &ExprPath, arguments: usize) -> Arms {
    let mut twin = path.path.clone();
    let last = twin.segments.last_mut().expect("a path has a segment");
    let declared = twin_name(&last.ident, arguments, Span::call_site());
    let stand_in = stand_in(&declared, turbofish(&last.arguments), &quote!(), arguments);
    last.ident = twin_name(&last.ident, arguments, last.ident.span());
    Arms {
        stand_in: quote! {
            trait __NoTwin { #stand_in }
            impl<T: ?::core::marker::Sized> __NoTwin for T {}
        },
        import: TokenStream::new(),
        twin: twin.into_token_stream(),
        as_written: path.to_token_stream(),
    }
}

pub(super) fn free_function(path: &ExprPath, arguments: usize) -> Arms {
    let mut bare = path.path.clone();
    let last = bare.segments.last_mut().expect("a path has a segment");
    let (span, generics) = (last.ident.span(), std::mem::take(&mut last.arguments));
    let stand_in = stand_in(
        &free_twin_name(arguments, Span::call_site()),
        turbofish(&generics),
        &quote!(),
        arguments,
    );
    let twin = free_twin_name(arguments, span);
    Arms {
        stand_in: quote! {
            enum __Callee {}
            trait __NoTwin { #stand_in }
            impl<T> __NoTwin for T {}
        },
        // This imports a type as well as the function only if the function is differentiable.
        import: quote_spanned!(span=> use #bare as __Callee;),
        twin: quote_spanned!(span=> __Callee::#twin #generics),
        // By way of the import, so that a misspelt name is reported once.
        as_written: quote_spanned!(span=> __Callee #generics),
    }
}

fn turbofish(arguments: &PathArguments) -> Option<&AngleBracketedGenericArguments> {
    match arguments {
        PathArguments::AngleBracketed(arguments) => Some(arguments),
        _ => None,
    }
}

/// A twin that takes whatever the call passes, and is never run.
fn stand_in(
    name: &Ident,
    turbofish: Option<&AngleBracketedGenericArguments>,
    receiver: &TokenStream,
    arguments: usize,
) -> TokenStream {
    let generic = |(position, argument): (usize, &GenericArgument)| {
        let name = format_ident!("P{position}");
        Some(match argument {
            GenericArgument::Const(Expr::Lit(ExprLit {
                lit: Lit::Bool(_), ..
            })) => quote!(const #name: bool),
            GenericArgument::Const(Expr::Block(_)) => quote!(const #name: usize),
            GenericArgument::Const(_) => quote!(const #name: i128),
            GenericArgument::Type(_) => quote!(#name: ?::core::marker::Sized),
            _ => return None,
        })
    };
    let generics = turbofish
        .into_iter()
        .flat_map(|turbofish| &turbofish.args)
        .enumerate()
        .filter_map(generic);
    let arguments = std::iter::repeat_n(quote!(_: impl ::core::marker::Sized), arguments);
    quote! {
        fn #name<#(#generics),*>(
            #receiver _: __tapeless::Call<'_, __tapeless::Plain>, #(#arguments),*
        ) -> __tapeless::Unreached {
            loop {}
        }
    }
}

impl Emitter<'_> {
    /// A second stand-in for each method, which is never in scope. After a misspelt method rustc
    /// looks for similar ones in all traits, and would suggest a stand-in that it found only once.
    pub(super) fn decoy_twins(&self) -> TokenStream {
        let twin = |step: &crate::graph::Step<'_>| match &step.op {
            Op::Call(Callee::Method(method)) => Some(twin_name(
                &method.name,
                step.operands.len() - 1,
                Span::call_site(),
            )),
            _ => None,
        };
        let twins: BTreeSet<_> = self.analysis.graph.steps.iter().filter_map(twin).collect();
        let twins = twins.iter();
        quote!({
            trait __Decoys { #(fn #twins(&self) {})* }
            impl<T: ?::core::marker::Sized> __Decoys for &T {}
        })
    }
}
