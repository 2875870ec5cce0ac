//! `Module`, and the walks over its parameters, modes and state.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Type};

use super::definition::{Definition, Field, Variant};
use super::types::mentions;

pub fn impls(definition: &Definition<'_>) -> TokenStream {
    let (krate, runtime, name) = (&definition.krate, definition.runtime(), definition.name);
    let bounds = generic_parts(definition).into_iter();
    let bounds = bounds.map(|part| quote!(#part: #runtime::Visit));
    let module = definition.implement(quote!(#krate::Module), bounds.clone(), quote!());
    // A setting has no fields, so it can also go into and come out of any call.
    let walk = match definition.fields().next().is_none() && definition.generics.params.is_empty() {
        true => quote!(#runtime::host_values!([] #name);),
        false => {
            let walk = definition.implement(quote!(#runtime::Visit), bounds, visit(definition));
            // Else the error for a bad field would list every layer of the library. Other crates do
            // without, since `no_implicit_prelude` hides this attribute.
            let is_ours = std::env::var("CARGO_CRATE_NAME").is_ok_and(|name| name == "tapeless");
            let unlisted = is_ours.then(|| quote!(#[diagnostic::do_not_recommend]));
            quote!(#unlisted #walk)
        }
    };
    quote!(#module #walk)
}

/// The types that can be walked only for some arguments of the definition.
fn generic_parts(definition: &Definition<'_>) -> Vec<TokenStream> {
    let (held, handed_on): (Vec<_>, Vec<_>) =
        definition.parameters.iter().partition(|it| it.is_held);
    // A parameter with bounds already says what the types that it is handed on to need.
    let is_unknown = |name: &Ident| handed_on.iter().any(|it| !it.has_bounds && it.name == name);
    let fields = definition.variants.iter().flat_map(walked);
    let parts = fields.flat_map(|field| field.parts_to_bound(definition.name));
    let parts = parts.filter(|part| mentions(part, is_unknown));
    let held = held.iter().map(|it| it.name.to_token_stream());
    held.chain(parts.map(Type::to_token_stream)).collect()
}

fn visit(definition: &Definition<'_>) -> TokenStream {
    let runtime = definition.runtime();
    let [path, visitor, mode] =
        ["path", "visitor", "mode"].map(|name| Ident::new(name, Span::mixed_site()));
    let walker =
        |Field { ty, .. }: &Field<'_>| quote_spanned!(ty.span()=> <#ty as #runtime::Visit>);
    let each_named = |method: TokenStream| {
        definition.each_variant(quote!(*self), quote!(ref), |variant| {
            let visit = |field: &Field<'_>| {
                let (walker, binding, name) = (walker(field), &field.binding, field.name());
                let path = match is_transparent(variant) {
                    true => quote!(#path),
                    false => quote!(#runtime::Path::Field(&#path, #name)),
                };
                quote!(#walker::#method(#binding, #path, #visitor);)
            };
            walked(variant).map(visit).collect()
        })
    };
    let each_mut = |method: TokenStream, argument: &Ident| {
        definition.each_variant(quote!(*self), quote!(ref mut), |variant| {
            let call = |field: &Field<'_>| {
                let (walker, binding) = (walker(field), &field.binding);
                quote!(#walker::#method(#binding, #argument);)
            };
            walked(variant).map(call).collect()
        })
    };
    let (shared, state) = (each_named(quote!(visit)), each_named(quote!(visit_state)));
    let restore = each_mut(quote!(restore), &visitor);
    let exclusive = each_mut(quote!(visit_mut), &visitor);
    let set_mode = each_mut(quote!(set_mode), &mode);
    quote! {
        fn visit(
            &self,
            #path: #runtime::Path<'_>,
            #visitor: &mut dyn ::core::ops::FnMut(#runtime::Path<'_>, #runtime::ParamRef<'_>),
        ) {
            #shared
        }

        fn visit_mut<'__module>(
            &'__module mut self,
            #visitor: &mut dyn ::core::ops::FnMut(#runtime::ParamMut<'__module>),
        ) {
            #exclusive
        }

        fn set_mode(&mut self, #mode: #runtime::Mode) {
            #set_mode
        }

        fn visit_state(
            &self,
            #path: #runtime::Path<'_>,
            #visitor: &mut dyn ::core::ops::FnMut(#runtime::Path<'_>, #runtime::Held),
        ) {
            #state
        }

        fn restore(
            &mut self,
            #visitor: &mut dyn ::core::ops::FnMut() -> ::core::option::Option<#runtime::Held>,
        ) {
            #restore
        }
    }
}

fn walked<'a>(variant: &'a Variant<'a>) -> impl Iterator<Item = &'a Field<'a>> {
    variant.fields.iter().filter(|field| !field.skipped)
}

/// A variant that wraps one thing adds nothing to names, as a PyTorch attribute that holds one of
/// several classes does not.
fn is_transparent(variant: &Variant<'_>) -> bool {
    variant.name.is_some() && matches!(&variant.fields[..], [only] if !only.is_named())
}
