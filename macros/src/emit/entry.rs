//! `value_and_grad` and `vjp`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type, parse_quote};

use super::{Devices, Signature, local};
use crate::type_syntax::{referent, ungrouped};

/// The impl blocks that hold them.
pub(super) fn entry_points(
    signature: &Signature<'_>,
    devices: Option<&Devices<'_>>,
) -> TokenStream {
    let Signature {
        function,
        runtime,
        parameters,
        ..
    } = signature;
    if function.wrt.is_empty() {
        return TokenStream::new();
    }
    let (visibility, generics) = (&function.item.vis, &function.item.sig.generics);
    let (returned, cotangent) = (function.return_type(), local("cotangent"));
    let outcome = quote!(<#returned as #runtime::Outcome>);
    let gradients = function.wrt.iter().map(|&position| {
        let wrt = wrt_impl(signature, position);
        quote!(#wrt::Gradient)
    });
    let gradients = one_or_tuple(gradients);
    let result = quote!(::core::result::Result<(#outcome::Value, #gradients), #outcome::Error>);

    // `for<..>` lets the entry points be defined where a bound is plainly false. The mistake is
    // then reported at a call, and not there and several times here.
    let mut bounds = generics.clone().make_where_clause().clone();
    bounds
        .predicates
        .push(parse_quote!(for<'deferred> #returned: #runtime::Outcome));
    for &position in &function.wrt {
        let ty = referent(&function.parameters[position].ty);
        bounds
            .predicates
            .push(parse_quote!(for<'deferred> #ty: #runtime::Wrt));
    }
    let mut scalar_bounds = bounds.clone();
    scalar_bounds
        .predicates
        .push(parse_quote!(for<'deferred> #outcome::Loss: #runtime::ScalarLoss<'deferred>));
    scalar_bounds.predicates.extend(devices.map(Devices::bound));
    let on_any_device = devices.map_or(parameters.clone(), Devices::parameters);
    let conversions = devices.map(Devices::conversions);

    let names: Vec<_> = function
        .wrt
        .iter()
        .map(|&position| format!("`{}`", signature.names[position]))
        .collect();
    let names = names.join(", ");
    let value_and_grad_doc =
        format!("The function's result, and the gradient of its loss with respect to {names}.");
    let vjp_doc = format!(
        "The function's result, and the gradient with respect to {names} given that of the result, `cotangent`."
    );
    let from_one = body(
        signature,
        "value_and_grad",
        &quote!(::core::option::Option::None),
    );
    let from_cotangent = body(
        signature,
        "vjp",
        &quote!(::core::option::Option::Some(#cotangent)),
    );
    let attributes = quote! {
        #[track_caller]
        #[allow(dead_code, non_snake_case, clippy::too_many_arguments, clippy::type_complexity, clippy::multiple_bound_locations)]
    };
    // With this span, a note that quotes the entry point shows the function.
    let entry = Ident::new("value_and_grad", function.name().span());
    let value_and_grad = quote! {
        #[doc = #value_and_grad_doc]
        #attributes
        #visibility fn #entry #generics(#on_any_device) -> #result #scalar_bounds {
            #conversions
            #from_one
        }
    };
    let name = function.name();
    let value_and_grad = match devices {
        Some(devices) => devices.around(&value_and_grad),
        None => quote!(impl #name { #value_and_grad }),
    };
    quote! {
        #value_and_grad

        impl #name {
            #[doc = #vjp_doc]
            #attributes
            #visibility fn vjp #generics(#parameters #cotangent: &#outcome::Loss) -> #result #bounds {
                #from_cotangent
            }
        }
    }
}

fn body(signature: &Signature<'_>, entry: &str, cotangent: &TokenStream) -> TokenStream {
    let Signature {
        function,
        runtime,
        names,
        ..
    } = signature;
    let [enrolment, call, value, adjoints] = ["enrolment", "call", "value", "adjoints"].map(local);
    let mut arguments: Vec<_> = names.iter().map(|name| quote!(#name)).collect();
    let (mut enrol, mut gradients) = (TokenStream::new(), Vec::new());
    for &position in &function.wrt {
        let (name, ticket) = (&names[position], local(&format!("ticket_{position}")));
        let wrt = wrt_impl(signature, position);
        let (borrowed, hand_over) = match ungrouped(&function.parameters[position].ty) {
            Type::Reference(_) => (quote!(#name), quote!(lend)),
            _ => (quote!(&#name), quote!(give)),
        };
        enrol.extend(quote!(let #ticket = #wrt::enrol(#borrowed, &mut #enrolment);));
        arguments[position] = quote!(#wrt::#hand_over(#name, &#ticket));
        gradients.push(quote!(#wrt::gradient(#ticket, &#adjoints)?));
    }
    let gradients = one_or_tuple(gradients.into_iter());
    let (returned, twin) = (function.return_type(), signature.twin_path());
    quote! {
        let mut #enrolment = #runtime::Enrolment::new(#entry);
        #enrol
        let (#value, #adjoints) = #enrolment
            .differentiate::<#returned>(#cotangent, |#call| #twin(#call, #(#arguments),*))?;
        ::core::result::Result::Ok((#value, #gradients))
    }
}

/// `<Type as Wrt>` for a parameter, without its reference.
fn wrt_impl(signature: &Signature<'_>, position: usize) -> TokenStream {
    let ty = referent(&signature.function.parameters[position].ty);
    let runtime = &signature.runtime;
    quote_spanned!(ty.span()=> <#ty as #runtime::Wrt>)
}

fn one_or_tuple(items: impl ExactSizeIterator<Item = TokenStream>) -> TokenStream {
    match items.len() {
        1 => items.collect(),
        _ => quote!((#(#items),*)),
    }
}
