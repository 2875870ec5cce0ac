//! What an impl learns of its trait, and what neither may do.
//!
//! A method of a type's own hides a trait's, yet a body would find the twin of the trait's. Only the
//! impl can notice that, so it must know every method and name its type. A differentiable trait
//! therefore has a macro of its own name, which `use` imports along with it, to list what it provides.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, Ident, ImplItem, ItemImpl, ItemTrait, Path, PathArguments, Result, Token, TraitItem,
    TraitItemFn, Type, Visibility, bracketed, parse_quote, token,
};

use crate::diagnostic::with_help;
use crate::function::suits_a_trait;
use crate::recovery;
use crate::type_syntax::ungrouped;

/// The trait's macro, and an error for each provided method that an impl could not check.
pub fn listing(definition: &ItemTrait) -> TokenStream {
    // An exported macro is named at the root of its crate, where two traits may share a name.
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let (mut provided, mut problems) = (Vec::new(), TokenStream::new());
    for item in &definition.items {
        if let TraitItem::Fn(method) = item
            && method.default.is_some()
            && suits_a_trait(&method.sig)
        {
            match check_provided(method) {
                Ok(()) => provided.push(&method.sig.ident),
                Err(error) => problems.extend(error.into_compile_error()),
            }
        }
    }
    let (visibility, name) = (&definition.vis, &definition.ident);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    let unique = format_ident!("__differentiable_trait_{number}");
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    quote! {
        #problems

        #export
        #[doc(hidden)]
        #[allow(non_local_definitions, unused_macros)]
        macro_rules! #unique {
            ([$($fetch:tt)*] $callback:tt $($arguments:tt)*) => {
                $($fetch)*! { $callback { $($arguments)* [#(#provided),*] } }
            };
        }

        #[doc(hidden)]
        #[allow(unused_imports)]
        #visibility use #unique as #name;
    }
}

/// An impl names each provided method, with nothing from which to infer its generic arguments.
fn check_provided(method: &TraitItemFn) -> Result<()> {
    let (signature, generics) = (&method.sig, &method.sig.generics);
    let mut bounds = generics.where_clause.iter().flat_map(|it| &it.predicates);
    let is_conditional = bounds.any(|it| it.to_token_stream().to_string() != "Self : Sized")
        || method.attrs.iter().any(|it| it.path().is_ident("cfg"));
    let is_generic = generics.params.len() > generics.lifetimes().count()
        || has_word(signature.inputs.to_token_stream(), &|word| word == "impl");
    if !is_generic && !is_conditional {
        return Ok(());
    }
    Err(with_help(
        &signature.ident,
        "a differentiable trait cannot provide a method that is generic, or has a `where` or a `cfg`",
        "make it a `#[differentiable]` function that takes `&impl Trait`, or leave its body to each impl",
    ))
}

/// The trait of `item`, without its generic arguments, if `item` is an impl of one.
pub fn implemented(item: TokenStream) -> Option<Path> {
    let block: ItemImpl = syn::parse2(recovery::without_bodies(item)).ok()?;
    let (_, mut path, _) = block.trait_?;
    path.segments.last_mut()?.arguments = PathArguments::None;
    Some(path)
}

/// The name that [`ask`] imports a trait as.
fn alias(span: Span) -> Ident {
    Ident::new("__Trait", span)
}

/// Calls the macro of the trait at `path`. The inner import shadows the outer only if there is one.
pub fn ask(path: &Path, question: &TokenStream, krate: &Path) -> TokenStream {
    let (alias, imported) = (alias(Span::call_site()), alias(path.span()));
    let import = quote_spanned!(path.span()=> use #path as #imported;);
    quote! {
        const _: () = {
            #[allow(unused_imports)]
            use #krate::__private::ordinary_trait as #alias;
            {
                #import
                { #alias! { #question } }
            }
        };
    }
}

/// What that macro added to the question, if the trait is differentiable.
pub fn answer(input: ParseStream<'_>) -> Result<Option<Vec<Ident>>> {
    if !input.peek(token::Bracket) {
        return Ok(None);
    }
    let names;
    bracketed!(names in input);
    let names = Punctuated::<Ident, Token![,]>::parse_terminated(&names)?;
    Ok(Some(names.into_iter().collect()))
}

/// Those of the `provided` methods that `block` does not replace.
pub fn inherited(block: &ItemImpl, provided: &[Ident]) -> Vec<Ident> {
    let is_inherited = |name: &&Ident| {
        let mut items = block.items.iter();
        !items.any(|item| matches!(item, ImplItem::Fn(method) if method.sig.ident == **name))
    };
    provided.iter().filter(is_inherited).cloned().collect()
}

/// An impl whose trait lacks the attribute, with one error in place of its bodies. That error is
/// rustc's, so that it is left out if the trait was not found at all.
pub fn of_ordinary_trait(mut block: ItemImpl, krate: &Path) -> TokenStream {
    let (_, path, _) = block.trait_.as_mut().expect("it has a trait");
    let mut last = path.segments.pop().expect("it has a name").into_value();
    let span = last.ident.span();
    last.ident = alias(span);
    *path = last.into();
    let (mut is_first, path) = (true, &*path);
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item
            && suits_a_trait(&method.sig)
        {
            let (name, found) = (&method.sig.ident, Ident::new("__method", span));
            let check = quote_spanned! {span=>
                let #found = <Self as #path>::#name;
                __tapeless::OfDifferentiableTrait::check(#found);
            };
            let check = quote!(use #krate::__private as __tapeless; #check);
            let check = std::mem::take(&mut is_first).then_some(check);
            method.block = parse_quote!({ #check ::core::unreachable!() });
            (method.attrs).retain(|attribute| !attribute.path().is_ident("differentiable"));
        }
    }
    quote!(#[allow(unused_variables, unused_mut)] #block)
}

/// Refuses a blanket impl, which has no type to look for other methods on.
pub fn check_impl(block: &ItemImpl) -> Result<()> {
    match ungrouped(&block.self_ty) {
        Type::Path(ty) if is_parameter(&ty.path, &parameters(block)) => Err(with_help(
            ty,
            "a differentiable trait cannot be implemented for every type at once",
            "a type's own method could hide this one unnoticed; implement the trait for a wrapper such as `struct Adapter<T>(T)`, or write a generic function",
        )),
        _ => Ok(()),
    }
}

/// The impl's type with `_` for each generic parameter. On that, rustc also finds a method that only
/// some of its instances have.
pub fn any_instance(block: &ItemImpl) -> Type {
    struct Blanks(Vec<Ident>);

    impl Blanks {
        fn is_generic(&self, code: &impl ToTokens) -> bool {
            has_word(code.to_token_stream(), &|word| self.0.contains(word))
        }
    }

    impl VisitMut for Blanks {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let is_opaque = match &*ty {
                Type::Path(it) => it.qself.is_some() || is_parameter(&it.path, &self.0),
                other => matches!(other, Type::Macro(_)),
            };
            match is_opaque && self.is_generic(ty) {
                true => *ty = parse_quote!(_),
                false => visit_mut::visit_type_mut(self, ty),
            }
        }

        fn visit_expr_mut(&mut self, size: &mut Expr) {
            if self.is_generic(size) {
                *size = parse_quote!(_);
            }
        }

        fn visit_generic_argument_mut(&mut self, argument: &mut syn::GenericArgument) {
            match argument {
                // As a constant, `_` would be printed in braces.
                syn::GenericArgument::Const(size) if self.is_generic(size) => {
                    *argument = parse_quote!(_);
                }
                _ => visit_mut::visit_generic_argument_mut(self, argument),
            }
        }
    }

    let mut ty = ungrouped(&block.self_ty).clone();
    Blanks(parameters(block)).visit_type_mut(&mut ty);
    match ty {
        Type::Infer(_) => parse_quote!(Self),
        _ => ty,
    }
}

fn parameters(block: &ItemImpl) -> Vec<Ident> {
    let types = block.generics.type_params().map(|it| &it.ident);
    let constants = block.generics.const_params().map(|it| &it.ident);
    types.chain(constants).cloned().collect()
}

/// Whether `path` is one of `parameters`, or an associated type of one.
fn is_parameter(path: &Path, parameters: &[Ident]) -> bool {
    (path.segments.first()).is_some_and(|first| parameters.contains(&first.ident))
}

fn has_word(tokens: TokenStream, is_wanted: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_word(group.stream(), is_wanted),
        TokenTree::Ident(word) => is_wanted(&word),
        _ => false,
    })
}
