//! What can be told of a type or a pattern from its spelling alone.

use proc_macro2::{TokenStream, TokenTree};
use syn::{GenericArgument, Ident, Pat, PathArguments, Type};

/// `T`, from `Result<T, ..>` or from `T` itself.
pub fn without_result(ty: &mut Type) -> &mut Type {
    fn value(ty: &mut Type) -> Option<&mut Type> {
        let Type::Path(path) = ty else { return None };
        let PathArguments::AngleBracketed(arguments) =
            &mut path.path.segments.last_mut()?.arguments
        else {
            return None;
        };
        match arguments.args.first_mut()? {
            GenericArgument::Type(value) => Some(value),
            _ => None,
        }
    }
    match value(ty).is_some() {
        true => value(ty).expect("it was just found"),
        false => ty,
    }
}

/// A reference that is not `'static`, in a type that is built of tuples, arrays and generic arguments.
pub fn borrow_in(ty: &Type) -> Option<&Type> {
    match ungrouped(ty) {
        Type::Reference(reference) => {
            let is_static = reference
                .lifetime
                .as_ref()
                .is_some_and(|it| it.ident == "static");
            (!is_static).then_some(ty)
        }
        Type::Tuple(tuple) => tuple.elems.iter().find_map(borrow_in),
        Type::Array(array) => borrow_in(&array.elem),
        Type::Slice(slice) => borrow_in(&slice.elem),
        other => generic_arguments(other)?.1.into_iter().find_map(borrow_in),
    }
}

/// The last name in a type's path, and the types between its angle brackets.
pub fn generic_arguments(ty: &Type) -> Option<(&Ident, Vec<&Type>)> {
    let Type::Path(path) = ungrouped(ty) else {
        return None;
    };
    let last = path.path.segments.last()?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    let types = arguments.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some((&last.ident, types.collect()))
}

/// Whether a type is `Self` or has the name of `own`, alone or in a `Result` or an `Option`.
pub fn is_own_type(ty: &Type, own: &Type) -> bool {
    fn name(ty: &Type) -> Option<&Ident> {
        match ungrouped(ty) {
            Type::Path(ty) if ty.qself.is_none() => Some(&ty.path.segments.last()?.ident),
            _ => None,
        }
    }
    match generic_arguments(ty) {
        Some((wrapper, arguments)) if wrapper == "Result" || wrapper == "Option" => {
            arguments.first().is_some_and(|it| is_own_type(it, own))
        }
        _ => name(ty).is_some_and(|it| it == "Self" || Some(it) == name(own)),
    }
}

/// `T`, if the type is `Option<&T>`.
pub fn optional_reference(ty: &Type) -> Option<&Type> {
    let (name, arguments) = generic_arguments(ty)?;
    match arguments[..] {
        [Type::Reference(reference)] if name == "Option" => Some(&reference.elem),
        _ => None,
    }
}

/// `T`, from `&T`, `&mut T` or `T` itself.
pub fn referent(ty: &Type) -> &Type {
    match ungrouped(ty) {
        Type::Reference(reference) => &reference.elem,
        owned => owned,
    }
}

/// Whether a type has `impl Trait` in it, or a reference that is not `'static`.
pub fn borrows_or_hides(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(position, token)| match token {
        TokenTree::Group(group) => borrows_or_hides(group.stream()),
        TokenTree::Ident(word) => word == "impl",
        TokenTree::Punct(mark) if mark.as_char() == '&' => {
            !matches!(tokens.get(position + 2), Some(TokenTree::Ident(word)) if word == "static")
        }
        _ => false,
    })
}

/// The variable that a pattern binds, if it is just that.
pub fn binding(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(&name.ident),
        _ => None,
    }
}

/// A type without parentheses or the invisible ones that `macro_rules!` adds.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(parenthesised) => ungrouped(&parenthesised.elem),
        _ => ty,
    }
}

pub fn is_mutable_reference(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Reference(reference) if reference.mutability.is_some())
}
