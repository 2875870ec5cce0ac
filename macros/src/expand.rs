//! Runs the pipeline on a function, or on each function of an impl block or a trait.

use proc_macro2::{Group, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{
    Error, Ident, ImplItem, ImplItemFn, Item, ItemFn, ItemImpl, ItemTrait, Result, TraitItem,
    Visibility, braced, parse_quote,
};

use crate::diagnostic::with_help;
use crate::emit::{self, Analysis};
use crate::function::{Function, Home, is_constructor, suits_a_trait};
use crate::options::{Options, is_ours};
use crate::rules::Rules;
use crate::{backward, fusion, liveness, lower, recovery, sequel, traits};

/// The rule table lives with the kernels, which a macro cannot link to. So ask the table's own
/// macro to call [`expand`] with it. An impl of a trait first asks that trait what it provides.
pub fn fetch_rules(options: TokenStream, item: TokenStream) -> TokenStream {
    let krate = Options::parse(options.clone()).unwrap_or_default().krate;
    let fetch = quote!(#krate::__private::with_elementwise_rules);
    let callback = quote!([#krate::__private::differentiate]);
    let arguments = quote!((#options) { #item });
    match traits::implemented(item) {
        Some(path) => traits::ask(&path, &quote!([#fetch] #callback #arguments), &krate),
        None => quote!(#fetch! { #callback { #arguments } }),
    }
}

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let parser = |input: ParseStream<'_>| {
        let arguments;
        braced!(arguments in input);
        let [options, item] = [arguments.parse::<Group>()?, arguments.parse()?];
        let provided = traits::answer(&arguments)?;
        let rules = input.parse::<Rules>()?;
        Ok((options.stream(), item.stream(), provided, rules))
    };
    let (options, tokens, provided, rules) = parser.parse2(input)?;
    let (options, problem) = match Options::parse(options) {
        Ok(options) => (options, None),
        Err(error) => (Options::default(), Some(error)),
    };
    let expansion = Expansion {
        options,
        provided,
        rules,
    };
    let expanded = match syn::parse2(tokens.clone()) {
        Ok(Item::Fn(function)) => return Ok(expansion.lone_function(&function, problem)),
        Ok(item) => or_unchanged(expansion.item(&item), &item),
        Err(error) => expansion.unparsed(tokens, error),
    };
    let problem = problem.map(Error::into_compile_error);
    Ok(quote!(#problem #expanded))
}

/// After an error the item stays, so that its users report nothing more.
fn or_unchanged(expanded: Result<TokenStream>, item: &impl ToTokens) -> TokenStream {
    expanded.unwrap_or_else(|error| {
        let error = error.into_compile_error();
        quote!(#error #item)
    })
}

struct Expansion {
    options: Options,
    /// In an impl of a differentiable trait, the methods that the trait provides.
    provided: Option<Vec<Ident>>,
    rules: Rules,
}

impl Expansion {
    fn item(&self, item: &Item) -> Result<TokenStream> {
        match item {
            Item::Fn(function) => Ok(self.lone_function(function, None)),
            Item::Impl(block) => self.impl_block(block.clone()),
            Item::Trait(definition) => self.trait_definition(definition.clone()),
            _ => Err(with_help(
                item,
                "`#[differentiable]` goes on a function, an impl block or a trait",
                "a struct of parameters takes `#[derive(Module)]`",
            )),
        }
    }

    /// rustc has reported a body that does not parse, and goes on with it. So do the items around
    /// that body, with nothing in them.
    fn unparsed(&self, tokens: TokenStream, error: Error) -> TokenStream {
        let emptied = recovery::without_bodies(tokens);
        let emptied = syn::parse2(quote!(#[allow(unused_variables, unused_mut)] #emptied));
        let expanded = emptied.and_then(|item| self.item(&item));
        expanded.unwrap_or_else(|_| error.into_compile_error())
    }

    fn impl_block(&self, mut block: ItemImpl) -> Result<TokenStream> {
        self.options.check_for_many_functions()?;
        let (krate, ty) = (&self.options.krate, traits::any_instance(&block));
        let (home, marker) = match (&block.trait_, &self.provided) {
            (Some((_, path, _)), Some(provided)) => {
                let inherited = traits::inherited(&block, provided);
                let marker = emit::impl_marker((path, &ty), &inherited, krate);
                (Home::TraitImpl(path, &ty), Some(marker))
            }
            (Some(_), None) => return Ok(traits::of_ordinary_trait(block, krate)),
            (None, _) => (Home::Impl, None),
        };
        let problem = traits::check_impl(&block).err();
        let problem = problem.map(Error::into_compile_error);
        let is_derived = |method: &ImplItemFn| match block.trait_ {
            Some(_) => suits_a_trait(&method.sig),
            None => !is_constructor(&method.sig, &ty) || method.attrs.iter().any(is_ours),
        };
        for item in &mut block.items {
            if let ImplItem::Fn(method) = item
                && is_derived(method)
            {
                let function = ItemFn {
                    attrs: method.attrs.clone(),
                    vis: method.vis.clone(),
                    sig: method.sig.clone(),
                    block: Box::new(method.block.clone()),
                };
                *item = ImplItem::Verbatim(self.member(function, home));
            }
        }
        block.items.extend(marker.map(ImplItem::Verbatim));
        Ok(quote!(#problem #block))
    }

    fn trait_definition(&self, mut definition: ItemTrait) -> Result<TokenStream> {
        self.options.check_for_many_functions()?;
        let listing = traits::listing(&definition);
        for item in &mut definition.items {
            if let TraitItem::Fn(method) = item
                && suits_a_trait(&method.sig)
            {
                let function = ItemFn {
                    attrs: method.attrs.clone(),
                    vis: Visibility::Inherited,
                    sig: method.sig.clone(),
                    block: Box::new(method.default.clone().unwrap_or(parse_quote!({}))),
                };
                *item = TraitItem::Verbatim(match method.default {
                    Some(_) => self.member(function, Home::Trait),
                    None => {
                        let function = Function::new(&function, Home::Trait, &self.options)?;
                        let twin = emit::required_method(&function);
                        quote!(#method #twin)
                    }
                });
            }
        }
        definition
            .items
            .push(TraitItem::Verbatim(emit::trait_marker()));
        Ok(quote!(#definition #listing))
    }

    /// A function among others, which may have options of its own.
    fn member(&self, mut function: ItemFn, home: Home<'_>) -> TokenStream {
        let options = self.options.with_those_on(&mut function.attrs);
        let expanded = options.and_then(|options| self.function_with(&function, home, &options));
        expanded.unwrap_or_else(|error| emit::refused(&function, home, &self.options.krate, &error))
    }

    /// A function that has the attribute itself. `problem` is what is wrong with the options.
    fn lone_function(&self, item: &ItemFn, problem: Option<Error>) -> TokenStream {
        let home = match item.sig.receiver() {
            Some(_) => Home::Impl,
            None => Home::Module,
        };
        let (mut item, krate) = (item.clone(), &self.options.krate);
        let mended =
            (!self.options.wrt.is_empty()).then(|| recovery::bound_device(&mut item, krate));
        let mended = mended.flatten().map(Error::into_compile_error);
        let expanded = problem.map_or_else(|| self.function_with(&item, home, &self.options), Err);
        let expanded = expanded.unwrap_or_else(|error| emit::refused(&item, home, krate, &error));
        quote!(#mended #expanded)
    }

    fn function_with(
        &self,
        item: &ItemFn,
        home: Home<'_>,
        options: &Options,
    ) -> Result<TokenStream> {
        let function = Function::new(item, home, options)?;
        if let Some(backward) = &options.backward {
            return Ok(emit::custom(&function, backward));
        }
        let analysis = lower::lower(&function, &self.rules).map(|graph| {
            let fusion = fusion::fuse(&graph);
            Analysis {
                backward: backward::derive(&graph, &fusion),
                liveness: liveness::analyse(&graph),
                sequels: sequel::find(&graph),
                fusion,
                graph,
            }
        });
        Ok(emit::derived(&function, analysis))
    }
}
