//! Lets `value_and_grad` say which of its arguments is on which device.
//!
//! Given a model on `Cpu` and tensors on `Cuda`, rustc would fix `D` by the model and then find
//! "mismatched types" in each tensor. So each tensor gets a device parameter of its own, and one
//! bound says that all are the same. Those parameters belong to the function's enum, which leaves a
//! turbofish on `value_and_grad` as the user declared it.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, Type, TypeParam, TypeParamBound, WherePredicate, parse_quote};

use super::Signature;
use crate::type_syntax::{generic_arguments, is_mutable_reference, referent, ungrouped};

/// The parameters of a function that share its generic device.
pub(super) struct Devices<'a> {
    signature: &'a Signature<'a>,
    device: &'a Ident,
    /// The position of the first parameter that has the device and is not a tensor.
    model: usize,
    /// The position of each tensor on the device, and the type parameter that it gets instead.
    tensors: Vec<(usize, Ident)>,
}

impl<'a> Devices<'a> {
    /// Nothing, unless the function has entry points, a model and a tensor on one generic device.
    pub(super) fn of(signature: &'a Signature<'a>) -> Option<Self> {
        let function = signature.function;
        let device = &function
            .item
            .sig
            .generics
            .type_params()
            .find(is_device)?
            .ident;
        let types = || function.parameters.iter().map(|it| &*it.ty).enumerate();
        let is_model = |(_, ty): &(usize, &Type)| {
            !is_tensor_on(device, ty) && mentions(device, ty.to_token_stream())
        };
        let tensors: Vec<_> = types()
            .filter(|(_, ty)| is_tensor_on(device, ty))
            .map(|(position, _)| {
                (
                    position,
                    format_ident!(
                        "{}_device",
                        signature.names[position].unraw(),
                        span = Span::call_site()
                    ),
                )
            })
            .collect();
        let (model, _) = types().find(is_model)?;
        (!function.wrt.is_empty() && !tensors.is_empty()).then_some(Self {
            signature,
            device,
            model,
            tensors,
        })
    }

    fn generics(&self) -> Vec<&Ident> {
        self.tensors.iter().map(|(_, name)| name).collect()
    }

    /// What follows the name of the function's enum.
    pub(super) fn enum_body(&self) -> TokenStream {
        let generics = self.generics();
        quote! {
            <#(#generics = ()),*> {
                #[doc(hidden)]
                Never(::core::convert::Infallible, ::core::marker::PhantomData<(#(#generics,)*)>),
            }
        }
    }

    /// The function's parameters, with each tensor on a device of its own.
    pub(super) fn parameters(&self) -> TokenStream {
        let Signature {
            function, names, ..
        } = self.signature;
        let mut types: Vec<_> = function
            .parameters
            .iter()
            .map(|it| it.ty.to_token_stream())
            .collect();
        for (position, device) in &self.tensors {
            let ty = &function.parameters[*position].ty;
            let (_, arguments) = generic_arguments(referent(ty)).expect("it is a tensor");
            types[*position] = self.tensor_like(ty, (arguments[0], arguments[1]), device);
        }
        quote!(#(#names: #types,)*)
    }

    /// A tensor type that is borrowed if `ty` is.
    fn tensor_like(
        &self,
        ty: &Type,
        (shape, dtype): (&Type, &Type),
        device: &Ident,
    ) -> TokenStream {
        let krate = self.signature.function.krate;
        let borrow = match ungrouped(ty) {
            Type::Reference(reference) => {
                let lifetime = &reference.lifetime;
                Some(quote!(&#lifetime))
            }
            _ => None,
        };
        quote!(#borrow #krate::Tensor<#shape, #dtype, #device>)
    }

    /// The two sides of the bound. It is on the last tensor's device, which rustc learns last.
    fn subject_and_trait(&self) -> (TokenStream, TokenStream) {
        let (runtime, device, generics) = (&self.signature.runtime, self.device, self.generics());
        let last = generics.last();
        (
            quote!(<#last as #runtime::Known>::Itself),
            quote_spanned!(device.span()=> OnOneDevice<#device, #(#generics),*>),
        )
    }

    pub(super) fn bound(&self) -> WherePredicate {
        let (subject, agreement) = self.subject_and_trait();
        parse_quote!(#subject: #agreement)
    }

    /// Gives each tensor the type that the function declared.
    pub(super) fn conversions(&self) -> TokenStream {
        let (subject, agreement) = self.subject_and_trait();
        let convert = |(position, _): &(usize, Ident)| {
            let (name, method) = (&self.signature.names[*position], conversion(*position));
            quote!(let #name = <#subject as #agreement>::#method(#name);)
        };
        self.tensors.iter().map(convert).collect()
    }

    /// `method` on the function's enum, and the trait of its bound.
    pub(super) fn around(&self, method: &TokenStream) -> TokenStream {
        let (name, generics) = (self.signature.function.name(), self.generics());
        let (model, same) = (&self.signature.names[self.model], format_ident!("Model"));
        let declared =
            (self.tensors.iter()).map(|(position, device)| self.converter(*position, device));
        let defined = (self.tensors.iter()).map(|(position, _)| self.converter(*position, &same));
        let all_the_same = generics.iter().map(|_| &same);
        let message = self.message();
        let label = format!("`{model}` is on `{{Model}}`");
        quote! {
            #[allow(non_camel_case_types)]
            const _: () = {
                /// Holds when the arguments are all on one type of device.
                #[diagnostic::on_unimplemented(
                    message = #message,
                    label = #label,
                    note = "build the module and its inputs on one device, or move them there with `.to_device(device)`"
                )]
                pub trait OnOneDevice<Model, #(#generics),*> {
                    #(#[doc(hidden)] #declared;)*
                }

                #[diagnostic::do_not_recommend]
                impl<Model> OnOneDevice<Model, #(#all_the_same),*> for Model {
                    #(#defined { tensor })*
                }

                impl<#(#generics),*> #name<#(#generics),*> {
                    #method
                }
            };
        }
    }

    /// The signature of the method that turns the tensor at `position` into one on the model's device.
    fn converter(&self, position: usize, device: &Ident) -> TokenStream {
        let (function, method) = (self.signature.function, conversion(position));
        let is_borrowed = matches!(
            ungrouped(&function.parameters[position].ty),
            Type::Reference(_)
        );
        let (borrow, krate) = (is_borrowed.then(|| quote!(&)), function.krate);
        let tensor = quote!(#borrow #krate::Tensor);
        quote!(fn #method<S, E>(tensor: #tensor<S, E, #device>) -> #tensor<S, E, Model>)
    }

    fn message(&self) -> String {
        let names = &self.signature.names;
        let place = |(position, device): &(usize, Ident)| {
            format!("`{}` is on `{{{device}}}`", names[*position])
        };
        let places: Vec<_> = self.tensors.iter().map(place).collect();
        format!(
            "wrong device: `{}` is on `{{Model}}`, but {}",
            names[self.model],
            places.join(" and ")
        )
    }
}

fn conversion(position: usize) -> Ident {
    format_ident!("argument_{position}")
}

fn is_device(parameter: &&TypeParam) -> bool {
    parameter.bounds.iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == "Device"))
    })
}

/// Whether a type is written `Tensor<_, _, device>`, or as a shared reference to that.
fn is_tensor_on(device: &Ident, ty: &Type) -> bool {
    let Some((name, arguments)) = generic_arguments(referent(ty)) else {
        return false;
    };
    let is_on_device =
        matches!(arguments[..], [_, _, Type::Path(last)] if last.path.is_ident(device));
    name == "Tensor" && is_on_device && !is_mutable_reference(ty)
}

fn mentions(name: &Ident, tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(name, group.stream()),
        TokenTree::Ident(word) => word == *name,
        _ => false,
    })
}
