//! Questions about syntax alone.

use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, ExprPath, ExprUnary, Ident, Pat, PatIdent, Stmt, Token, Type, UnOp};

use crate::graph::Sort;
use crate::type_syntax::ungrouped;

const PRIMITIVES: [&str; 19] = [
    "bool", "char", "str", "f16", "bf16", "f32", "f64", "u8", "u16", "u32", "u64", "u128", "usize",
    "i8", "i16", "i32", "i64", "i128", "isize",
];

/// An expression without parentheses or the invisible ones that `macro_rules!` adds.
pub(super) fn unparenthesised(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => unparenthesised(&group.expr),
        Expr::Paren(parenthesised) => unparenthesised(&parenthesised.expr),
        _ => expression,
    }
}

pub(super) fn is_place(expression: &Expr) -> bool {
    matches!(
        expression,
        Expr::Path(_)
            | Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(ExprUnary {
                op: UnOp::Deref(_),
                ..
            })
    )
}

/// Whether an expression is a place inside what a call gives.
pub(super) fn is_part_of_a_result(expression: &Expr) -> bool {
    let whole = match unparenthesised(expression) {
        Expr::Field(field) => &field.base,
        Expr::Index(index) => &index.expr,
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => &unary.expr,
        _ => return false,
    };
    !is_place(unparenthesised(whole)) || is_part_of_a_result(whole)
}

/// The children of an expression that evaluates each of them once, in that order.
pub(super) fn children(expression: &mut Expr) -> Option<Vec<&mut Expr>> {
    Some(match expression {
        Expr::Unary(unary) => vec![&mut unary.expr],
        Expr::Binary(binary) => vec![&mut binary.left, &mut binary.right],
        Expr::Cast(cast) => vec![&mut cast.expr],
        Expr::Repeat(repeat) => vec![&mut repeat.expr],
        Expr::Range(range) => range
            .start
            .iter_mut()
            .chain(&mut range.end)
            .map(Box::as_mut)
            .collect(),
        Expr::Tuple(tuple) => tuple.elems.iter_mut().collect(),
        Expr::Array(array) => array.elems.iter_mut().collect(),
        Expr::Call(constructor) => constructor.args.iter_mut().collect(),
        Expr::Struct(literal) => {
            let fields = literal.fields.iter_mut().map(|field| {
                // The shorthand `Pair { x }` would no longer name its value.
                field.colon_token.get_or_insert_default();
                &mut field.expr
            });
            fields.chain(literal.rest.as_deref_mut()).collect()
        }
        _ => return None,
    })
}

/// The constructor and the parts of a tuple, `Ok(..)` or `Some(..)`.
pub(super) fn parts(
    expression: &Expr,
) -> Option<(Option<&ExprPath>, &Punctuated<Expr, Token![,]>)> {
    match unparenthesised(expression) {
        Expr::Tuple(tuple) => Some((None, &tuple.elems)),
        Expr::Call(call) => match &*call.func {
            Expr::Path(name) if name.path.is_ident("Ok") || name.path.is_ident("Some") => {
                Some((Some(name), &call.args))
            }
            _ => None,
        },
        _ => None,
    }
}

/// Whether `let` with this value keeps borrowed temporaries alive, as in `let x = &f();`.
pub(super) fn extends_temporaries(value: &Expr) -> bool {
    match unparenthesised(value) {
        Expr::Reference(_) => true,
        Expr::Cast(cast) => extends_temporaries(&cast.expr),
        other if is_aggregate(other) => children(&mut other.clone())
            .is_some_and(|children| children.iter().any(|child| extends_temporaries(child))),
        _ => false,
    }
}

/// Whether an expression is a tuple, an array, a struct or a variant, written out.
pub(super) fn is_aggregate(expression: &Expr) -> bool {
    match expression {
        Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) => true,
        Expr::Call(call) => matches!(&*call.func, Expr::Path(path)
            if path.path.segments.last().is_some_and(|last| is_capitalised(&last.ident))),
        _ => false,
    }
}

/// The name that an expression is, if it is just that.
pub(super) fn name(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// The parts of `a && b && c`.
pub(super) fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match unparenthesised(condition) {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            [conjuncts(&both.left), conjuncts(&both.right)].concat()
        }
        single => vec![single],
    }
}

/// Whether a value is a place, or a tuple with one in it.
pub(super) fn reads_variables(value: &Expr) -> bool {
    match unparenthesised(value) {
        Expr::Tuple(tuple) => tuple.elems.iter().any(reads_variables),
        other => is_place(other),
    }
}

/// Whether a value could be a reference, and surely has a type of its own. A function call may
/// have none: it may never return.
pub(super) fn may_borrow(value: &Expr) -> bool {
    is_place(value)
        || matches!(
            value,
            Expr::Reference(_) | Expr::MethodCall(_) | Expr::Try(_)
        )
}

/// Whether every arm of a branch ends in `&..`.
pub(super) fn always_borrows(value: &Expr) -> bool {
    let ends_in_borrow = |block: &Block| matches!(block.stmts.last(), Some(Stmt::Expr(last, None)) if always_borrows(last));
    match unparenthesised(value) {
        Expr::Reference(_) => true,
        Expr::Block(block) => ends_in_borrow(&block.block),
        Expr::If(branch) => {
            let otherwise = branch.else_branch.as_ref();
            ends_in_borrow(&branch.then_branch) && otherwise.is_some_and(|it| always_borrows(&it.1))
        }
        Expr::Match(choice) => choice.arms.iter().all(|arm| always_borrows(&arm.body)),
        _ => false,
    }
}

/// The variables that a pattern binds. A unit variant looks like one, which matters only for `None`.
pub(super) fn bindings(pattern: &Pat) -> Vec<Ident> {
    (binding_patterns(pattern).into_iter())
        .map(|it| it.ident)
        .collect()
}

/// The same, each with its `ref` and `mut`.
pub(super) fn binding_patterns(pattern: &Pat) -> Vec<PatIdent> {
    struct Bindings(Vec<PatIdent>);

    impl VisitMut for Bindings {
        fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
            if pattern.ident != "None" {
                self.0.push(pattern.clone());
            }
            visit_mut::visit_pat_ident_mut(self, pattern);
        }
    }

    let mut bindings = Bindings(Vec::new());
    bindings.visit_pat_mut(&mut pattern.clone());
    bindings.0
}

/// Whether a pattern is `mut name`, or a tuple with one in it.
pub(super) fn is_mutable(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(name) => name.mutability.is_some(),
        Pat::Tuple(tuple) => tuple.elems.iter().any(is_mutable),
        _ => false,
    }
}

pub(super) fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

/// Whether a path segment is a type rather than a module, going by Rust's naming conventions.
pub(super) fn names_a_type(name: &Ident) -> bool {
    is_capitalised(name) || is_primitive(name)
}

fn is_primitive(name: &Ident) -> bool {
    PRIMITIVES.iter().any(|primitive| name == primitive)
}

fn type_name(ty: &Type) -> Option<&Ident> {
    match ungrouped(ty) {
        Type::Path(path) => Some(&path.path.segments.last()?.ident),
        _ => None,
    }
}

pub(super) fn is_shared_reference(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Reference(reference) if reference.mutability.is_none())
}

pub(super) fn is_owned_tensor(ty: &Type) -> bool {
    type_name(ty).is_some_and(|name| name == "Tensor")
}

/// What a declared type says about a value.
pub(super) fn sort_of(ty: &Type) -> Sort {
    match ungrouped(ty) {
        Type::Reference(reference) if reference.mutability.is_none() => sort_of(&reference.elem),
        _ if is_owned_tensor(ty) => Sort::TensorOrHost,
        _ if type_name(ty).is_some_and(is_primitive) => Sort::Host,
        _ => Sort::Unknown,
    }
}
