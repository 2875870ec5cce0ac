//! The arguments of `#[differentiable(..)]`.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Attribute, Ident, Meta, Path, Result, Token, parenthesized, parse_quote};

use crate::diagnostic::with_help;

#[derive(Clone)]
pub struct Options {
    /// The parameters to differentiate with respect to. If empty, there are no entry points.
    pub wrt: Vec<Ident>,
    /// The function that gives a custom gradient.
    pub backward: Option<Path>,
    pub recompute: bool,
    /// The path of `tapeless`.
    pub krate: Path,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wrt: Vec::new(),
            backward: None,
            recompute: false,
            krate: parse_quote!(::tapeless),
        }
    }
}

/// Whether this is `#[differentiable]`.
pub fn is_ours(attribute: &Attribute) -> bool {
    let last = attribute.path().segments.last();
    last.is_some_and(|last| last.ident == "differentiable")
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.add(&option)).parse2(tokens)?;
        Ok(options)
    }

    /// These options and those of any `#[differentiable]` among `attributes`, which is removed.
    pub fn with_those_on(&self, attributes: &mut Vec<Attribute>) -> Result<Self> {
        let (mut options, ours) = (self.clone(), attributes.extract_if(.., |it| is_ours(it)));
        for attribute in ours.collect::<Vec<_>>() {
            if !matches!(attribute.meta, Meta::Path(_)) {
                attribute.parse_nested_meta(|option| options.add(&option))?;
            }
        }
        Ok(options)
    }

    fn add(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let is = |name| option.path.is_ident(name);
        if is("crate") {
            self.krate = option.value()?.parse()?;
        } else if is("backward") {
            self.backward = Some(option.value()?.parse()?);
        } else if is("recompute") {
            self.recompute = true;
        } else if is("wrt") && option.input.peek(syn::token::Paren) {
            let names;
            parenthesized!(names in option.input);
            self.wrt
                .extend(names.parse_terminated(Ident::parse_any, Token![,])?);
            if self.wrt.is_empty() {
                return Err(with_help(
                    &option.path,
                    "`wrt` names no parameter",
                    "name the parameters to differentiate, as in `wrt(model)`",
                ));
            }
        } else if is("wrt") {
            return Err(with_help(
                &option.path,
                "`wrt` takes its parameters in parentheses",
                "write it as in `wrt(model)` or `wrt(model, x)`",
            ));
        } else {
            return Err(with_help(
                &option.path,
                "`#[differentiable]` has no such option",
                "the options are `wrt(parameter, ..)`, `backward = function`, `recompute` and `crate = path`",
            ));
        }
        Ok(())
    }

    /// Refuses the options that only a free function can have.
    pub fn check_for_many_functions(&self) -> Result<()> {
        if let Some(backward) = &self.backward {
            let advice = "write one that takes the tensors, and call it from the method";
            return Err(with_help(
                backward,
                "a custom gradient goes on a free function",
                advice,
            ));
        }
        self.wrt.first().map_or(Ok(()), |name| {
            let advice = "write one that takes the model and calls this method";
            Err(with_help(name, "`wrt` goes on a free function", advice))
        })
    }
}
