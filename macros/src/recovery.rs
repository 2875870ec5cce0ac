//! Mends an item that has a mistake, so that the mistake is all that is reported.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use syn::{Error, ItemFn, Path, ReturnType, Type, parse_quote};

use crate::diagnostic::with_help;
use crate::type_syntax::generic_arguments;

/// `item` with a body that never ends in place of each one.
pub fn without_bodies(item: TokenStream) -> TokenStream {
    let mut in_function = false;
    let empty = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let inside = match std::mem::take(&mut in_function) {
                true => quote!(::core::unreachable!()),
                false => without_bodies(group.stream()),
            };
            Group::new(Delimiter::Brace, inside).into()
        }
        other => {
            in_function |= matches!(&other, TokenTree::Ident(word) if word == "fn");
            other
        }
    };
    item.into_iter().map(empty).collect()
}

/// Gives the generic device of a function's result its bound, if it has none. Every copy of the
/// signature would report that it is missing.
pub fn bound_device(item: &mut ItemFn, krate: &Path) -> Option<Error> {
    let signature = &mut item.sig;
    let (ReturnType::Type(_, returned), None) =
        (&signature.output, &signature.generics.where_clause)
    else {
        return None;
    };
    let (name, arguments) = generic_arguments(returned)?;
    let [_, _, Type::Path(device)] = arguments[..] else {
        return None;
    };
    let unbounded = (signature.generics.type_params_mut())
        .find(|it| name == "Tensor" && device.path.is_ident(&it.ident) && it.bounds.is_empty())?;
    unbounded.bounds.push(parse_quote!(#krate::Device));
    let device = &unbounded.ident;
    Some(with_help(
        device,
        &format!("`{device}` is used as a device, but has no bound"),
        &format!("write `{device}: Device`"),
    ))
}
