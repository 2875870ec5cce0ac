//! The pieces of a function's signature that generated items repeat.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, GenericParam, Ident};

use super::{free_twin_name, local, twin_name};
use crate::function::{Function, Home};
use crate::type_syntax::binding;

pub(super) struct Signature<'a> {
    pub(super) function: &'a Function<'a>,
    /// The path of what generated code calls.
    pub(super) runtime: TokenStream,
    pub(super) twin: Ident,
    /// `&self,` and `self,`, or nothing.
    pub(super) receiver: TokenStream,
    pub(super) this: TokenStream,
    /// A plain name for each parameter, whatever its pattern.
    pub(super) names: Vec<Ident>,
    /// `name: Type,` for each parameter.
    pub(super) parameters: TokenStream,
    /// `::<B, N>`, since the arguments need not determine every generic parameter.
    pub(super) turbofish: TokenStream,
}

impl<'a> Signature<'a> {
    pub(super) fn new(function: &'a Function<'a>) -> Self {
        let (signature, krate) = (&function.item.sig, function.krate);
        let name = |(position, parameter): (usize, &&syn::PatType)| {
            binding(&parameter.pat)
                .cloned()
                .unwrap_or_else(|| local(&format!("argument_{position}")))
        };
        let names: Vec<_> = function.parameters.iter().enumerate().map(name).collect();
        let types = function.parameters.iter().map(|parameter| &parameter.ty);
        let generics = signature
            .generics
            .params
            .iter()
            .filter_map(|parameter| match parameter {
                GenericParam::Type(parameter) => Some(&parameter.ident),
                GenericParam::Const(parameter) => Some(&parameter.ident),
                GenericParam::Lifetime(_) => None,
            });
        let receiver = signature.receiver().into_iter();
        let this = receiver.clone().map(|receiver| receiver.self_token);
        Self {
            function,
            runtime: quote!(#krate::__private),
            twin: match function.home {
                Home::Module => free_twin_name(names.len(), signature.ident.span()),
                _ => twin_name(&signature.ident, names.len(), signature.ident.span()),
            },
            receiver: quote!(#(#receiver,)*),
            this: quote!(#(#this,)*),
            parameters: quote!(#(#names: #types,)*),
            turbofish: quote!(::<#(#generics),*>),
            names,
        }
    }

    /// The user's attributes that have one of these names.
    pub(super) fn attributes(&self, names: &[&str]) -> Vec<&Attribute> {
        let is_named =
            |attribute: &&Attribute| names.iter().any(|name| attribute.path().is_ident(name));
        self.function.item.attrs.iter().filter(is_named).collect()
    }

    /// The twin, with its generic arguments.
    pub(super) fn twin_path(&self) -> TokenStream {
        let (name, twin, turbofish) = (self.function.name(), &self.twin, &self.turbofish);
        match self.function.home {
            Home::Module => quote!(#name::#twin #turbofish),
            Home::Impl | Home::Trait => quote!(Self::#twin #turbofish),
            Home::TraitImpl(path, _) => quote!(<Self as #path>::#twin #turbofish),
        }
    }

    /// The twin's parameters, in their parentheses. Its first is named `call`.
    pub(super) fn twin_parameters(&self) -> TokenStream {
        let (receiver, runtime, parameters) = (&self.receiver, &self.runtime, &self.parameters);
        let call = local("call");
        quote!((#receiver #call: #runtime::Call<'_, #runtime::Derived>, #parameters))
    }

    pub(super) fn twin_result(&self) -> TokenStream {
        let (krate, returned) = (self.function.krate, self.function.return_type());
        quote!(#krate::Result<#returned>)
    }

    /// The attributes of a hidden item, with those of the user's that have one of these names.
    pub(super) fn hidden(&self, names: &[&str]) -> TokenStream {
        let attributes = self.attributes(names);
        quote! {
            #(#attributes)*
            #[doc(hidden)]
            #[allow(clippy::too_many_arguments, clippy::type_complexity, non_snake_case)]
        }
    }

    /// The twin, around `body`.
    pub(super) fn twin_with(&self, attributes: &TokenStream, body: &TokenStream) -> TokenStream {
        let (item, twin) = (self.function.item, &self.twin);
        let (visibility, generics) = (&item.vis, &item.sig.generics);
        let (parameters, result) = (self.twin_parameters(), self.twin_result());
        let bounds = &generics.where_clause;
        quote!(#attributes #visibility fn #twin #generics #parameters -> #result #bounds { #body })
    }

    /// A twin that never runs.
    pub(super) fn empty_twin(&self, first: &TokenStream) -> TokenStream {
        let attributes = self.hidden(&["cfg"]);
        let attributes = quote!(#attributes #[allow(unused_variables)]);
        self.twin_with(&attributes, &quote!(#first ::core::unreachable!()))
    }
}
