//! Reads a function's signature, and refuses what cannot be differentiated.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{FnArg, Ident, ItemFn, PatType, Path, Result, ReturnType, Signature, Type};

use crate::diagnostic::with_help;
use crate::options::Options;
use crate::type_syntax::{
    binding, borrow_in, borrows_or_hides, is_mutable_reference, is_own_type, optional_reference,
    referent, without_result,
};

/// Where a function is defined.
#[derive(Clone, Copy)]
pub enum Home<'a> {
    Module,
    Impl,
    Trait,
    /// The trait, and the type with `_` for each of the impl's generic parameters.
    TraitImpl(&'a Path, &'a Type),
}

pub struct Function<'a> {
    pub item: &'a ItemFn,
    pub home: Home<'a>,
    /// All but `self`.
    pub parameters: Vec<&'a PatType>,
    /// What callers get, which leaves out what a custom gradient saves.
    pub output: ReturnType,
    /// Positions in `parameters`, in the order of `wrt(..)`.
    pub wrt: Vec<usize>,
    pub recomputes: bool,
    pub krate: &'a Path,
}

impl<'a> Function<'a> {
    pub fn new(item: &'a ItemFn, home: Home<'a>, options: &'a Options) -> Result<Self> {
        if let Some(returned) = borrowed_result(&item.sig).filter(|_| options.backward.is_some()) {
            return Err(with_help(
                returned,
                "a function with a custom gradient cannot save or return a borrow",
                "save a clone, which shares the tensor's memory",
            ));
        }
        check_signature(&item.sig)?;
        if !matches!(home, Home::Module) {
            options.check_for_many_functions()?;
        }
        let typed = |input: &'a FnArg| match input {
            FnArg::Typed(parameter) => Some(parameter),
            FnArg::Receiver(_) => None,
        };
        let mut function = Self {
            item,
            home,
            parameters: item.sig.inputs.iter().filter_map(typed).collect(),
            output: item.sig.output.clone(),
            wrt: Vec::new(),
            recomputes: options.recompute,
            krate: &options.krate,
        };
        for name in &options.wrt {
            function.wrt.push(function.position_of(name)?);
        }
        if !function.wrt.is_empty() && options.backward.is_none() {
            check_loss(&item.sig)?;
        }
        if function.recomputes {
            function.check_kept_arguments()?;
        }
        if let Some(backward) = &options.backward {
            function.hide_saved(backward)?;
        }
        Ok(function)
    }

    /// The position of a parameter that `wrt` names.
    fn position_of(&self, name: &Ident) -> Result<usize> {
        let is_named = |parameter: &&PatType| binding(&parameter.pat) == Some(name);
        let (problem, advice) = match self.parameters.iter().position(is_named) {
            None => (
                format!("`{}` has no parameter named `{name}`", self.name()),
                "`wrt` takes the names of parameters that hold modules or float tensors",
            ),
            Some(position) if self.wrt.contains(&position) => {
                (format!("`{name}` is named twice"), "remove one")
            }
            Some(position) if is_mutable_reference(&self.parameters[position].ty) => (
                format!("`{name}` must not change while it is differentiated"),
                "take it by `&`, and update it afterwards",
            ),
            Some(position) => return Ok(position),
        };
        Err(with_help(name, &problem, advice))
    }

    /// Refuses an argument whose copy would still borrow, and so could not wait for the backward pass.
    fn check_kept_arguments(&self) -> Result<()> {
        let copied = self
            .parameters
            .iter()
            .map(|parameter| optional_reference(&parameter.ty).unwrap_or(referent(&parameter.ty)));
        copied.filter_map(borrow_in).next().map_or(Ok(()), |borrow| {
            Err(with_help(
                borrow,
                "a function marked `recompute` keeps its arguments, but cannot keep a borrow inside one",
                "pass it as an argument of its own, or let the argument own it; tensors clone without copying memory",
            ))
        })
    }

    /// Checks a function with a custom gradient, and takes what it saves out of `output`.
    fn hide_saved(&mut self, backward: &Path) -> Result<()> {
        if self.wrt.is_empty() || self.recomputes {
            return Err(with_help(
                backward,
                "a custom gradient needs `wrt(..)`, and no `recompute`",
                "name the tensors whose gradients this function returns: `wrt(x), backward = ..`",
            ));
        }
        let returned = match &mut self.output {
            ReturnType::Type(_, returned) => Some(without_result(returned)),
            ReturnType::Default => None,
        };
        if let Some(returned) = returned
            && let Type::Tuple(pair) = &*returned
            && pair.elems.len() == 2
        {
            *returned = pair.elems[0].clone();
            return Ok(());
        }
        Err(with_help(
            self.name(),
            "a function with a custom gradient returns `(result, saved)`, or a `Result` of that",
            "callers get the result, and `saved` goes to the backward function; it may be `()`",
        ))
    }

    /// Whether a function with a custom gradient returns its pair in a `Result`.
    pub fn is_fallible_custom(&self) -> bool {
        !matches!(&self.item.sig.output, ReturnType::Type(_, returned) if matches!(**returned, Type::Tuple(_)))
    }

    pub fn name(&self) -> &Ident {
        &self.item.sig.ident
    }

    pub fn return_type(&self) -> TokenStream {
        match &self.output {
            ReturnType::Default => quote!(()),
            ReturnType::Type(_, returned) => returned.to_token_stream(),
        }
    }

    /// Whether errors inside are reported at the caller's line, as a library's layers want.
    pub fn blames_caller(&self) -> bool {
        self.item
            .attrs
            .iter()
            .any(|attribute| attribute.path().is_ident("track_caller"))
    }
}

/// Whether a trait's method is made differentiable. The trait and its impls are expanded apart, so
/// the signature alone decides.
pub fn suits_a_trait(signature: &Signature) -> bool {
    signature.receiver().is_some() && check_signature(signature).is_ok()
}

/// Whether a function in an impl block of the type `own` builds one, and so stays ordinary Rust.
pub fn is_constructor(signature: &Signature, own: &Type) -> bool {
    let builds = matches!(&signature.output, ReturnType::Type(_, ty) if is_own_type(ty, own));
    builds && signature.receiver().is_none()
}

fn check_signature(signature: &Signature) -> Result<()> {
    let (constness, asyncness) = (&signature.constness, &signature.asyncness);
    let (unsafety, abi) = (&signature.unsafety, &signature.abi);
    let qualifiers = quote!(#constness #asyncness #unsafety #abi);
    if !qualifiers.is_empty() {
        return Err(with_help(
            &qualifiers,
            &format!("a differentiable function cannot be `{qualifiers}`"),
            "keep the tensor arithmetic in a function of its own, and call that from this one",
        ));
    }
    if let Some(receiver) = signature.receiver()
        && !matches!(&*receiver.ty, Type::Reference(reference) if reference.mutability.is_none())
    {
        return Err(with_help(
            receiver,
            "a differentiable method takes `&self`",
            "move this method to an impl block without `#[differentiable]`, or pass what changes as a `&mut` argument",
        ));
    }
    if let Some(returned) = borrowed_result(signature) {
        return Err(with_help(
            returned,
            "a differentiable function returns owned values of named types",
            "a getter needs no `#[differentiable]`: move it to an impl block without one",
        ));
    }
    Ok(())
}

/// Refuses a result that plainly holds no tensor to differentiate.
fn check_loss(signature: &Signature) -> Result<()> {
    let is_number = |ty: &Type| matches!(ty, Type::Path(ty) if ty.path.is_ident("f32") || ty.path.is_ident("f64"));
    let place: &dyn ToTokens = match &signature.output {
        ReturnType::Default => &signature.ident,
        ReturnType::Type(_, returned) if is_number(returned) => returned,
        ReturnType::Type(..) => return Ok(()),
    };
    Err(with_help(
        place,
        "a function with `wrt(..)` returns its loss as a tensor",
        "return a `Tensor<shape![], ..>`, and call `.item()` on what `value_and_grad` gives",
    ))
}

/// The return type, if it borrows or is not named.
fn borrowed_result(signature: &Signature) -> Option<&Type> {
    match &signature.output {
        ReturnType::Type(_, returned) if borrows_or_hides(returned.to_token_stream()) => {
            Some(returned)
        }
        _ => None,
    }
}
