//! `#[differentiable(recompute)]`: keeps copies of the arguments, in place of all that the body saves.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use super::{Signature, local};
use crate::type_syntax::{optional_reference, referent, ungrouped};

/// The start of the twin, which calls the rest of it now, and again in the backward pass.
pub(super) fn prologue(signature: &Signature<'_>) -> Option<TokenStream> {
    let Signature {
        function,
        runtime,
        this,
        names,
        ..
    } = signature;
    if !function.recomputes {
        return None;
    }
    let (call, receiver) = (local("call"), function.item.sig.receiver());
    let receiver = receiver.map(|it| (it.self_token.to_token_stream(), &*it.ty));
    let parameters =
        (names.iter().zip(&function.parameters)).map(|(name, it)| (quote!(#name), &*it.ty));
    let (mut kept, mut copies, mut lent) = (Vec::new(), Vec::new(), Vec::new());
    for (position, (argument, ty)) in receiver.into_iter().chain(parameters).enumerate() {
        let name = local(&format!("kept_{position}"));
        let (copy, loan) = copy_and_loan(&argument, &quote!(#name), ty);
        kept.push(name);
        copies.push(copy);
        lent.push(loan);
    }
    // The twin takes its `call` after any receiver.
    lent.insert(usize::from(!this.is_empty()), quote!(#call));
    let (twin, name) = (signature.twin_path(), function.name().to_string());
    Some(quote! {
        if #call.may_recompute() {
            use #runtime as __tapeless;
            let (#(mut #kept,)*) = #runtime::sharing_parameters(|| (#(#copies,)*));
            return #call.recompute(
                #name,
                |#call| #twin(#this #call, #(#names),*),
                move |#call| #twin(#(#lent),*).map(::core::mem::drop),
            );
        }
    })
}

/// How to copy an argument of type `ty`, and how to pass that copy, named `kept`, in its place.
fn copy_and_loan(
    argument: &TokenStream,
    kept: &TokenStream,
    ty: &Type,
) -> (TokenStream, TokenStream) {
    let span = referent(ty).span();
    match ungrouped(ty) {
        Type::Reference(reference) => {
            let (mutability, target) = (&reference.mutability, &reference.elem);
            (
                quote_spanned!(span=> <#target as __tapeless::Keep>::keep(#argument)),
                quote!(&#mutability #kept),
            )
        }
        optional if optional_reference(optional).is_some() => (
            quote_spanned!(span=> #argument.map(__tapeless::Keep::keep)),
            quote!(#kept.as_ref()),
        ),
        _ => (
            quote_spanned!(span=> <#ty as __tapeless::Keep>::keep(&#argument)),
            quote!(#kept),
        ),
    }
}
