//! Compares the tensors that the arms of a branch give to a `let`, so that the error's headline says
//! how they differ. Values of any other type are left to rustc.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::{local, visible};
use crate::graph::{Block, Graph, Op, Operand, Outcome, Step, generated};

pub(super) struct Arms<'a> {
    graph: &'a Graph<'a>,
    /// Not if the value is unused, or its type is declared.
    are_compared: bool,
}

impl<'a> Arms<'a> {
    pub(super) fn of(graph: &'a Graph<'a>, branch: &Step<'_>) -> Self {
        let are_compared = (branch.variable).is_some_and(|it| !graph.variables[it].is_annotated);
        Self {
            graph,
            are_compared,
        }
    }

    /// Declares what takes the type of the first arm, if any of `arms` is compared.
    pub(super) fn declaration<'b>(
        &self,
        arms: impl IntoIterator<Item = &'b Block>,
    ) -> Option<TokenStream> {
        let first = arms.into_iter().find_map(|arm| self.compared(arm))?;
        let (span, arms) = (generated(first.span()), local("arms"));
        Some(quote_spanned!(span=> let #arms = __tapeless::Arms::infer();))
    }

    /// `code`, which is that of `arm`, as a block.
    pub(super) fn checked(&self, arm: &Block, code: TokenStream) -> TokenStream {
        let Some(user) = self.compared(arm).map(Operand::span) else {
            return code;
        };
        let (arms, value) = (local("arms"), visible("arm", user));
        let check = quote_spanned!(user=> #arms.beside(&#value).arm(#value));
        quote_spanned!(generated(user)=> {
            let #value = #code;
            #check
        })
    }

    /// The value of an arm, if it may be a tensor. A borrow stays where it is, since Rust lets its
    /// temporaries live on only there.
    fn compared<'b>(&self, arm: &'b Block) -> Option<&'b Operand> {
        let (Outcome::Owned(value) | Outcome::Value(value)) = &arm.result.as_ref()?.value else {
            return None;
        };
        let &Operand::Temporary(step, _) = value else {
            return None;
        };
        let step = &self.graph.steps[step];
        let is_computed = matches!(step.op, Op::Read | Op::Elementwise(..) | Op::Call(_));
        (self.are_compared && is_computed && step.facts.may_be_tensor()).then_some(value)
    }
}
