//! The forms of the ops that PyTorch spells otherwise, and what to say of a call in another form.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, ExprLit, GenericArgument, Lit};

use crate::graph::{Method, Operand};

/// What is wrong with a call, if its receiver is a tensor.
pub(super) struct Misuse {
    pub(super) span: Span,
    pub(super) message: String,
    pub(super) label: &'static str,
    pub(super) notes: Vec<String>,
    /// The call is right after all for a tensor of this rank.
    pub(super) fits_rank: Option<usize>,
    /// rustc would only ask for type annotations, which it does not after another error.
    pub(super) only_leaves_types_open: bool,
}

/// Ops of all elements. Each has a form `_axis` and a form `_keep`.
const REDUCTIONS: Words = &["max", "mean", "min", "norm", "sum"];

type Words = &'static [&'static str];

/// Ops whose generic arguments start with an axis: their names, the generic arguments and the
/// arguments of a call that is right, and what more there is to say.
#[rustfmt::skip]
const FORMS: &[(Words, Words, Words, &str)] = &[
    (
        &[
            "argmax", "argmin", "cumsum", "flip", "log_softmax", "logsumexp_axis", "logsumexp_keep",
            "max_axis", "max_keep", "mean_axis", "mean_keep", "min_axis", "min_keep", "norm_axis",
            "norm_keep", "softmax", "squeeze", "sum_axis", "sum_keep", "unbind", "unsqueeze",
        ],
        &["-1"], &[], "",
    ),
    (&["std_axis", "std_keep", "var_axis", "var_keep"], &["-1"], &["correction"], ""),
    (&["argsort", "sort"], &["-1"], &["descending"], ""),
    (&["transpose"], &["0", "1"], &[], ""),
    (&["permute"], &["2", "0", "1"], &[], ""),
    (&["narrow"], &["1", "_"], &["start", "Const::<2>"], LENGTH),
    (&["split", "topk"], &["1", "_"], &["Const::<2>"], LENGTH),
    (&["gather", "index_select"], &["0", "_"], &["indices"], ""),
    (&["index_add", "index_copy"], &["0", "_", "_"], &["indices", "source"], ""),
    (&["flatten"], &["1", "Const<784>"], &[], NEW_AXIS),
    (&["concat"], &["1", "Const<6>", "_"], &["other"], NEW_AXIS),
    (&["pad"], &["1", "Const<6>"], &["before", "after", "value"], NEW_AXIS),
];
const LENGTH: &str = "a length that is known only at run time is `Dyn(n)`";
const NEW_AXIS: &str =
    "the second generic argument is the axis that results: `Const<N>`, which is checked, or `Dyn`";

pub(super) fn misuse(method: &Method, arguments: &[Operand]) -> Option<Misuse> {
    let generics = method.turbofish.iter().flat_map(|it| &it.args);
    let call = Call {
        name: method.name.to_string(),
        span: method.name.span(),
        generics: generics.collect(),
        arguments,
    };
    match REDUCTIONS.contains(&&*call.name) {
        true => call.as_reduction(),
        false => call.as_op_with_an_axis(),
    }
}

struct Call<'a> {
    name: String,
    span: Span,
    generics: Vec<&'a GenericArgument>,
    arguments: &'a [Operand],
}

impl Call<'_> {
    fn as_reduction(&self) -> Option<Misuse> {
        let axis = match (&self.generics[..], self.arguments) {
            ([GenericArgument::Const(axis)], []) => integer(axis),
            ([], [first, ..]) => integer_operand(first),
            _ => return None,
        };
        let (name, axis) = (&self.name, axis.as_deref().unwrap_or("1"));
        let mut notes = vec![format!(
            "along one axis, write `{name}_axis::<{axis}>()`, or `{name}_keep::<{axis}>()` to keep it with size 1"
        )];
        if name == "max" || name == "min" {
            notes.push(format!("element by element, write `{name}imum(other)`"));
        }
        let message = format!("`{name}` reduces all elements, and takes no axis");
        Some(self.refused(message, "this gives a scalar", notes))
    }

    fn as_op_with_an_axis(&self) -> Option<Misuse> {
        let (name, given) = (&self.name, self.generics.len());
        let &(_, generics, arguments, more) = FORMS.iter().find(|it| it.0.contains(&&**name))?;
        let is_permute = name == "permute";
        // `softmax(-1)` has all that `softmax::<-1>()` needs.
        let axes: Option<Vec<_>> = self.arguments.iter().map(integer_operand).collect();
        let axes = axes.filter(|axes| {
            let is_complete = axes.len() == generics.len() || (is_permute && axes.len() > 1);
            is_complete && arguments.is_empty() && more.is_empty()
        });
        let axes = axes.map_or_else(|| generics.join(", "), |axes| axes.join(", "));
        let mut notes = vec![format!(
            "call it as in `{name}::<{axes}>({})`",
            arguments.join(", ")
        )];
        notes.extend((!more.is_empty()).then(|| more.to_owned()));

        Some(match self.generics.get(1) {
            _ if given == 0 => {
                let message =
                    format!("`{name}` takes axes as generic arguments, and is given none");
                Misuse {
                    only_leaves_types_open: self.arguments.len() == arguments.len(),
                    ..self.refused(message, "this needs `::<..>`", notes)
                }
            }
            _ if is_permute => {
                let message = format!("`permute` names {given} of the axes of `{{Self}}`");
                let note = "name each axis once, in the new order; `transpose` swaps just two";
                Misuse {
                    fits_rank: Some(given),
                    ..self.refused(message, "this needs every axis", vec![note.to_owned()])
                }
            }
            _ if given != generics.len() => {
                let expected = generics.len();
                let noun = if expected == 1 {
                    "argument"
                } else {
                    "arguments"
                };
                let message = format!("`{name}` takes {expected} generic {noun}, not {given}");
                self.refused(message, "Rust needs each written, if only as `_`", notes)
            }
            Some(GenericArgument::Const(size)) if !more.is_empty() => {
                let size = integer(size).unwrap_or_else(|| "N".to_owned());
                let message = format!("`{name}` takes the type of an axis, not a plain number");
                notes[0] = format!("write `Const<{size}>`");
                self.refused(message, "its second generic argument is a number", notes)
            }
            _ => return None,
        })
    }

    fn refused(&self, message: String, label: &'static str, notes: Vec<String>) -> Misuse {
        Misuse {
            span: self.span,
            message,
            label,
            notes,
            fits_rank: None,
            only_leaves_types_open: false,
        }
    }
}

fn integer_operand(operand: &Operand) -> Option<String> {
    match operand {
        Operand::Constant(constant) => integer(constant),
        _ => None,
    }
}

/// The text of an integer literal, with its sign.
fn integer(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Lit(ExprLit {
            lit: Lit::Int(number),
            ..
        }) => Some(number.base10_digits().to_owned()),
        Expr::Unary(signed) => {
            Some(signed.op.to_token_stream().to_string() + &integer(&signed.expr)?)
        }
        _ => None,
    }
}
