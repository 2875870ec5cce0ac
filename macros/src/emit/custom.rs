//! `#[differentiable(backward = f)]`: the body runs as ordinary Rust, and `f` is its pullback.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Path, Type};

use super::twin::BODY_ATTRIBUTES;
use super::{Signature, local, visible};
use crate::type_syntax::ungrouped;

pub(super) fn twin(signature: &Signature<'_>, backward: &Path) -> TokenStream {
    let Signature {
        function,
        runtime,
        names,
        turbofish,
        ..
    } = signature;
    let [call, custom, result, saved, upstream] =
        ["call", "custom", "result", "saved", "upstream"].map(local);
    let (mut inputs, mut arguments) = (TokenStream::new(), Vec::new());
    for (position, name) in names.iter().enumerate() {
        let label = name.to_string();
        if !function.wrt.contains(&position) {
            inputs.extend(quote!(#runtime::probe(&#name).constant_in(&#name, &#custom, #label)?;));
            arguments.push(quote!(#name));
            continue;
        }
        let ty = &function.parameters[position].ty;
        let (input, ticket) = (Ident::new("input", ty.span()), ticket(position));
        inputs.extend(quote!(let (#name, #ticket) = #custom.#input(&#name, #label);));
        arguments.push(match ungrouped(ty) {
            Type::Reference(_) => quote!(&#name),
            _ => quote!(#name),
        });
    }
    let tickets = function.wrt.iter().map(|&position| ticket(position));

    let span = backward
        .segments
        .last()
        .map_or(backward.span(), |it| it.ident.span());
    let (receiver, given) = (visible("inputs", span), visible("given", span));
    let checked = quote_spanned!(span=> #receiver.backward(#given, #backward));
    let pullback = quote! {
        move |#upstream| {
            let (#receiver, #given) = (#runtime::Inputs((#(#tickets,)*)), (#saved, #upstream));
            #checked
        }
    };
    let (finish, forward) = (
        quote!(#custom.finish(#result, #pullback)),
        local("__forward"),
    );
    let called = quote!(#forward #turbofish(#(#arguments),*));
    let finished = match function.is_fallible_custom() {
        true => quote!(#called.map(|(#result, #saved)| #finish)),
        false => quote!({ let (#result, #saved) = #called; #finish }),
    };

    let (mut written, label) = (function.item.sig.clone(), function.name().to_string());
    written.ident = forward;
    let (body, blame) = (
        &function.item.block,
        signature.attributes(&["track_caller"]),
    );
    let body = quote! {
        #(#blame)*
        #written #body

        let mut #custom = #call.custom(#label);
        #inputs
        ::core::result::Result::Ok(#finished)
    };
    signature.twin_with(&signature.hidden(&BODY_ATTRIBUTES), &body)
}

fn ticket(position: usize) -> Ident {
    local(&format!("ticket_{position}"))
}
