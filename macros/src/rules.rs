//! Reads the table of elementwise rules, which `with_elementwise_rules!` documents.

use proc_macro2::{Group, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Ident, Result, Token, parenthesized};

pub struct Rules(Vec<Rule>);

pub struct Rule {
    pub name: Ident,
    is_operator: bool,
    operands: Vec<Ident>,
    /// One per operand, absent where there is no gradient.
    pub gradients: Vec<Option<Formula>>,
}

/// An expression in a rule's operands, its result `y` and that result's gradient `g`.
pub struct Formula(TokenStream);

/// A name that a formula refers to.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Operand(usize),
    Result,
    Upstream,
}

impl Rules {
    pub fn operator(&self, name: &str) -> Option<&Rule> {
        self.0
            .iter()
            .find(|rule| rule.is_operator && rule.name == name)
    }

    /// The rule for a method of this name, with this many operands, the receiver included.
    pub fn method(&self, name: &Ident, operands: usize) -> Option<&Rule> {
        let fits = |rule: &&Rule| rule.name == *name && rule.operands.len() == operands;
        self.0.iter().filter(|rule| !rule.is_operator).find(fits)
    }
}

impl Rule {
    /// `formula` with each term replaced.
    pub fn substitute(
        &self,
        formula: &Formula,
        mut replace: impl FnMut(Term) -> TokenTree,
    ) -> TokenStream {
        self.substitute_in(formula.0.clone(), &mut replace)
    }

    fn substitute_in(
        &self,
        tokens: TokenStream,
        replace: &mut dyn FnMut(Term) -> TokenTree,
    ) -> TokenStream {
        let substitute = |token| match token {
            TokenTree::Group(group) => Group::new(
                group.delimiter(),
                self.substitute_in(group.stream(), replace),
            )
            .into(),
            TokenTree::Ident(name) => self.term(&name).map_or(name.into(), &mut *replace),
            other => other,
        };
        tokens.into_iter().map(substitute).collect()
    }

    /// The terms that `formula` refers to.
    pub fn terms(&self, formula: &Formula) -> Vec<Term> {
        let mut terms = Vec::new();
        self.substitute(formula, |term| {
            terms.push(term);
            self.name.clone().into()
        });
        terms
    }

    fn term(&self, name: &Ident) -> Option<Term> {
        match name.to_string().as_str() {
            "y" => Some(Term::Result),
            "g" => Some(Term::Upstream),
            _ => self
                .operands
                .iter()
                .position(|operand| operand == name)
                .map(Term::Operand),
        }
    }
}

impl Formula {
    /// Whether it is `g` and nothing else.
    pub fn is_upstream(&self) -> bool {
        self.0.to_string() == "g"
    }

    /// Whether it multiplies or divides, and so could turn a zero `g` into NaN.
    pub fn scales(&self) -> bool {
        self.0.to_string().contains(['*', '/'])
    }
}

impl Parse for Rules {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let rules = input.parse_terminated(Rule::parse, Token![;])?;
        Ok(Self(rules.into_iter().collect()))
    }
}

impl Parse for Rule {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Attribute::parse_outer(input)?;
        let (class, name): (Ident, Ident) = (input.parse()?, input.parse()?);
        let operands;
        parenthesized!(operands in input);
        let operands = operands.parse_terminated(Ident::parse, Token![,])?;
        input.parse::<Token![=]>()?;
        // Generated code calls the runtime's function for the value.
        input.parse::<Formula>()?;
        input.parse::<Token![,]>()?;
        let gradients;
        syn::bracketed!(gradients in input);
        let gradient = |input: ParseStream<'_>| match input.parse::<Option<Token![_]>>()? {
            Some(_) => Ok(None),
            None => input.parse().map(Some),
        };
        Ok(Self {
            name,
            is_operator: class == "operator",
            operands: operands.into_iter().collect(),
            gradients: gradients
                .parse_terminated(gradient, Token![,])?
                .into_iter()
                .collect(),
        })
    }
}

impl Parse for Formula {
    /// Everything up to a comma. The table is read once per function, so it is not parsed further.
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut tokens = TokenStream::new();
        while !input.is_empty() && !input.peek(Token![,]) {
            tokens.extend([input.parse::<TokenTree>()?]);
        }
        Ok(Self(tokens))
    }
}
