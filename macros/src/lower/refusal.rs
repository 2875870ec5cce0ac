//! What a body may not contain, and what to write instead.

use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Error, Expr, ExprLit, ExprUnary, Item, Lit, Result, UnOp};

use crate::diagnostic::with_help;

/// Why `expression` itself is refused, if it is. Its children are not looked at.
pub(super) fn of(expression: &Expr) -> Option<Error> {
    Some(match expression {
        Expr::Call(call) if is_entry_point(&call.func) => with_help(
            &call.func,
            "second derivatives are not supported",
            "to use this gradient as a constant, wrap the call in `no_grad!(..)`",
        ),
        // `x ** 2` parses as `x * *2`.
        Expr::Unary(ExprUnary {
            op: star @ UnOp::Deref(_),
            expr,
            ..
        }) if matches!(
            **expr,
            Expr::Lit(ExprLit {
                lit: Lit::Int(_) | Lit::Float(_),
                ..
            })
        ) =>
        {
            with_help(
                star,
                "Rust has no `**` operator",
                "write `x.square()`, or `x.pow(3.0)`",
            )
        }
        Expr::Unsafe(block) => with_help(
            &block.unsafe_token,
            "an `unsafe` block cannot be differentiated",
            "move it to a function with a custom gradient, or wrap it in `no_grad!(..)`",
        ),
        _ => return None,
    })
}

pub(super) fn unsupported(expression: &Expr) -> Error {
    with_help(
        expression,
        "this expression cannot be differentiated",
        "if no gradient passes through it, wrap it in `no_grad!(..)`",
    )
}

/// Refuses `#[cfg]` in a body, since the graph is derived before rustc has applied it.
pub(super) fn check_attributes(body: &Block) -> Result<()> {
    struct FirstCondition(Option<Attribute>);

    impl VisitMut for FirstCondition {
        fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
            if attribute.path().is_ident("cfg") {
                self.0.get_or_insert(attribute.clone());
            }
        }

        fn visit_item_mut(&mut self, _: &mut Item) {}
    }

    let mut first = FirstCondition(None);
    first.visit_block_mut(&mut body.clone());
    first.0.map_or(Ok(()), |attribute| {
        Err(with_help(
            &attribute.into_token_stream(),
            "a differentiable function cannot have `#[cfg]` inside it",
            "write `if cfg!(..)`, or put the attribute on the whole function",
        ))
    })
}

fn is_entry_point(callee: &Expr) -> bool {
    let Expr::Path(path) = callee else {
        return false;
    };
    let names =
        |segment: &syn::PathSegment| segment.ident == "value_and_grad" || segment.ident == "vjp";
    path.path.segments.len() > 1 && path.path.segments.last().is_some_and(names)
}
