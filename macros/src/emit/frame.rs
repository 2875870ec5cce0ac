//! What a twin saves, and the backward pass that reads it.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Ident, Path};

use super::control::or_return;
use super::local;
use crate::backward::{Backward, Site};
use crate::graph::TargetId;

/// A struct for the function and one for a turn of each loop, each with its backward pass.
pub(super) fn definitions(backward: &Backward<'_>, krate: &Path) -> TokenStream {
    let define = |(&turn_of, sites): (&Option<TargetId>, &Vec<Site>)| {
        let names: Vec<_> = sites.iter().map(|&site| field_name(site)).collect();
        let types = sites.iter().map(|site| match *site {
            Site::Call(_) | Site::Group(_) => quote!(__tapeless::Site),
            Site::Loop(_, turns) => {
                let turn = type_name(Some(turns));
                quote!(__tapeless::Turns<#turn>)
            }
        });
        let types: Vec<_> = types.collect();
        let pullbacks = names.iter().map(|name| {
            let span = Span::mixed_site();
            or_return(&quote_spanned!(span=> self.#name.backward(adjoints)), span)
        });
        let name = type_name(turn_of);
        quote_spanned! {Span::mixed_site()=>
            struct #name {
                #(#names: #types,)*
            }

            impl ::core::default::Default for #name {
                fn default() -> Self {
                    Self { #(#names: <#types>::EMPTY,)* }
                }
            }

            impl __tapeless::Frame for #name {
                fn backward(&mut self, adjoints: &mut __tapeless::Adjoints) -> #krate::Result<()> {
                    #(#pullbacks;)*
                    ::core::result::Result::Ok(())
                }
            }
        }
    };
    backward.frames.iter().map(define).collect()
}

/// Starts a turn of a loop. The sites inside then save into that turn's own frame.
pub(super) fn next_turn(backward: &Backward<'_>, turns: TargetId) -> Option<TokenStream> {
    let (frame, context, field) = (local("frame"), local("context"), loop_name(turns));
    let saves = backward.frames.contains_key(&Some(turns));
    saves.then(|| quote!(let #frame = #frame.#field.next_turn(#context);))
}

/// The field of the frame that a site saves into.
pub(super) fn site(site: Site) -> TokenStream {
    let (frame, name) = (local("frame"), field_name(site));
    quote!(&mut #frame.#name)
}

fn type_name(turn_of: Option<TargetId>) -> Ident {
    turn_of.map_or(format_ident!("__Frame"), |id| format_ident!("__Turn{id}"))
}

fn field_name(site: Site) -> Ident {
    match site {
        Site::Call(step) => format_ident!("call_{step}"),
        Site::Group(group) => format_ident!("group_{group}"),
        Site::Loop(_, turns) => loop_name(turns),
    }
}

fn loop_name(turns: TargetId) -> Ident {
    format_ident!("loop_{turns}")
}
