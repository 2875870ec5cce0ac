//! Lowers blocks and their statements.

use std::mem;

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, ExprMacro, Item, Local, Pat, Stmt, parse_quote_spanned};

use super::{Lowering, syntax, verbatim};
use crate::graph::{Block, Expression, Let, Operand, Outcome, Sort, Statement, generated};
use crate::type_syntax::binding;

/// What the place that a value goes to asks of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    /// Nothing. If it is a branch, its arms must still agree with each other.
    Anything,
    /// A type that rustc checks unaided.
    Declared,
    /// See [`Outcome::Owned`].
    Owned,
    /// See [`Outcome::Expected`].
    Expected,
    /// See [`Outcome::Stored`].
    Stored,
}

impl Lowering<'_> {
    pub(super) fn block(&mut self, block: &syn::Block, want: Want) -> Block {
        self.in_region(|this| this.in_scope(|this| this.statements(&block.stmts, want)))
    }

    fn statements(&mut self, statements: &[Stmt], want: Want) -> Block {
        let mut block = Block::default();
        for (position, statement) in statements.iter().enumerate() {
            let as_expression;
            let (expression, semicolon) = match statement {
                Stmt::Local(local) => {
                    // The block that `confined` makes is left as it is.
                    let outer = confined(local)
                        .filter(|_| !matches!(statements, [_, Stmt::Expr(Expr::Tuple(_), None)]));
                    let binding = Box::new(self.local(outer.as_ref().unwrap_or(local)));
                    block.statements.push(Statement::Let(binding));
                    continue;
                }
                Stmt::Macro(invocation) if verbatim::declares_items(&invocation.mac) => {
                    let item = Box::new(Item::Verbatim(invocation.to_token_stream()));
                    block.statements.push(Statement::Item(item));
                    continue;
                }
                Stmt::Item(item) => {
                    self.note_macro_definition(item);
                    let item = Box::new(item.clone());
                    block.statements.push(Statement::Item(item));
                    continue;
                }
                Stmt::Expr(expression, semicolon) => (expression, semicolon),
                Stmt::Macro(invocation) => {
                    as_expression = Expr::Macro(ExprMacro {
                        attrs: invocation.attrs.clone(),
                        mac: invocation.mac.clone(),
                    });
                    (&as_expression, &invocation.semi_token)
                }
            };
            if semicolon.is_none() && position + 1 == statements.len() {
                block.result = Some(self.expression(expression, want));
            } else {
                let expression = self.expression(expression, Want::Declared);
                block.statements.push(Statement::Expression(expression));
            }
        }
        block
    }

    fn local(&mut self, local: &Local) -> Let {
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            pattern => (pattern, None),
        };
        let mut lowered = Let {
            attributes: local.attrs.clone(),
            pattern: local.pat.clone(),
            value: None,
            otherwise: None,
            keeps_temporaries: false,
        };
        let Some(initial) = &local.init else {
            let first = self.graph.variables.len();
            self.bind(pattern, ty, None);
            for variable in &mut self.graph.variables[first..] {
                variable.awaits_type = ty.is_none();
            }
            return lowered;
        };
        let written = syntax::unparenthesised(&initial.expr);
        let is_matched_in_place = binding(pattern).is_none() && syntax::is_place(written);
        let want = match ty {
            Some(ty) if syntax::is_owned_tensor(ty) => Want::Expected,
            Some(_) => Want::Declared,
            // `let mut h = x;` can then be assigned computed tensors, though `x` is borrowed.
            None if syntax::is_mutable(pattern) && syntax::reads_variables(written) => Want::Owned,
            None => Want::Anything,
        };
        let value = match is_matched_in_place {
            true => self.statement_of(|this| this.matched(written)),
            false => self.expression(written, want),
        };
        lowered.keeps_temporaries = is_matched_in_place || syntax::extends_temporaries(written);
        lowered.otherwise =
            (initial.diverge.as_ref()).map(|(_, otherwise)| self.arm(otherwise, Want::Declared));
        self.bind(pattern, ty, value.value.single());
        lowered.value = Some(value);
        lowered
    }

    /// Lowers the expression of a statement, whose temporaries are its own.
    pub(super) fn expression(&mut self, expression: &Expr, want: Want) -> Expression {
        self.statement_of(|this| this.outcome(expression, want))
    }

    pub(super) fn statement_of(&mut self, lower: impl FnOnce(&mut Self) -> Outcome) -> Expression {
        let outer = mem::take(&mut self.statement);
        let value = lower(self);
        let steps = mem::replace(&mut self.statement, outer);
        Expression { steps, value }
    }

    /// Lowers what a pattern is matched against, which stays where it is.
    pub(super) fn matched(&mut self, expression: &Expr) -> Outcome {
        let operand = match syntax::is_place(syntax::unparenthesised(expression)) {
            true => Operand::Place(self.place(expression)),
            false => self.operand(expression),
        };
        self.note_use(&operand);
        Outcome::Value(operand)
    }

    pub(super) fn outcome(&mut self, expression: &Expr, want: Want) -> Outcome {
        let expression = syntax::unparenthesised(expression);
        if let Some(operand) = self.control(expression, want) {
            return Outcome::Value(operand);
        }
        if matches!(want, Want::Expected | Want::Owned)
            && let Some((constructor, parts)) = syntax::parts(expression)
            // `Some(&x)` stays as it is, since ops take an `Option` of a reference.
            && (want == Want::Expected || constructor.is_none())
        {
            let parts = parts.iter().map(|part| self.outcome(part, want)).collect();
            return Outcome::Parts(constructor.cloned(), parts, expression.span());
        }
        let operand = self.operand(expression);
        self.note_use(&operand);
        let is_on_host = self.graph.facts(&operand).sort == Sort::Host;
        match want {
            Want::Expected if is_on_host && matches!(operand, Operand::Temporary(..)) => {
                Outcome::Expected(operand)
            }
            _ if !self.graph.facts(&operand).may_be_tensor() => Outcome::Value(operand),
            Want::Expected => Outcome::Expected(operand),
            Want::Stored => Outcome::Stored(operand),
            Want::Owned if syntax::may_borrow(expression) => Outcome::Owned(operand),
            Want::Owned | Want::Anything | Want::Declared => Outcome::Value(operand),
        }
    }
}

/// `let (a, b) = *cell.borrow();` as `let (a, b) = { let (a, b) = *cell.borrow(); (a, b) };`.
/// A place is matched where it is, so its temporaries last to the end of the block around it.
fn confined(local: &Local) -> Option<Local> {
    let pattern = match &local.pat {
        Pat::Type(typed) => &typed.pat,
        pattern => pattern,
    };
    let mut bound = syntax::binding_patterns(pattern);
    bound.retain(|it| !syntax::is_capitalised(&it.ident));
    if binding(pattern).is_some()
        || !syntax::is_part_of_a_result(&local.init.as_ref()?.expr)
        || bound.iter().any(|it| it.by_ref.is_some())
    {
        return None;
    }
    let (mutability, names): (Vec<_>, Vec<_>) =
        bound.iter().map(|it| (it.mutability, &it.ident)).unzip();
    let span = generated(local.let_token.span);
    match parse_quote_spanned!(span=> let (#(#mutability #names,)*) = { #[allow(unused_mut)] #local (#(#names,)*) };)
    {
        Stmt::Local(outer) => Some(outer),
        _ => unreachable!("it is a `let`"),
    }
}
