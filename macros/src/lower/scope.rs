//! Declares variables, and finds the one that a name means.

use syn::ext::IdentExt;
use syn::{Expr, Ident, Pat, Type};

use super::{Lowering, syntax};
use crate::graph::{Facts, Operand, Sort, Variable, VariableId};
use crate::type_syntax::{binding, is_mutable_reference};

impl Lowering<'_> {
    /// Lowers code whose variables end with it.
    pub(super) fn in_scope<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.len();
        let lowered = lower(self);
        self.scope.truncate(outer);
        lowered
    }

    pub(super) fn declare(&mut self, name: Ident) -> VariableId {
        let id = self.graph.variables.len();
        self.scope.push(id);
        self.graph.variables.push(Variable {
            name,
            facts: Facts::default(),
            is_mutable_reference: false,
            is_read_only: false,
            is_annotated: false,
            awaits_type: false,
            definition: None,
            uses: Vec::new(),
        });
        id
    }

    /// Brings the variables of `pattern` into scope. Returns the variable, if it is just that.
    pub(super) fn bind(
        &mut self,
        pattern: &Pat,
        ty: Option<&Type>,
        value: Option<&Operand>,
    ) -> Option<VariableId> {
        let names = syntax::bindings(pattern).into_iter();
        let declared: Vec<_> = names.map(|name| self.declare(name)).collect();
        let id = binding(pattern).and(declared.first().copied())?;
        let mut facts = value.map_or(Facts::default(), |value| self.graph.facts(value));
        if syntax::is_mutable(pattern) {
            facts.detached = false;
            // `let mut best = None` starts as a constant, but may come to hold a tensor.
            if matches!(value, Some(Operand::Constant(start)) if !matches!(start, Expr::Lit(_))) {
                facts.sort = Sort::Unknown;
            }
        }
        if let Some(ty) = ty {
            facts.sort = syntax::sort_of(ty);
        }
        let variable = &mut self.graph.variables[id];
        variable.facts = facts;
        variable.is_annotated = ty.is_some();
        variable.is_mutable_reference = ty.is_some_and(is_mutable_reference)
            || matches!(value, Some(Operand::Borrow(_, Some(_))));
        variable.is_read_only =
            !syntax::is_mutable(pattern) && ty.is_some_and(syntax::is_shared_reference);
        if let Some(&Operand::Temporary(step, _)) = value {
            variable.definition = Some(step);
            self.graph.steps[step].variable = Some(id);
        }
        Some(id)
    }

    /// The variables in scope that are spelt `name`, innermost first.
    pub(super) fn variables_named(&self, name: &str) -> impl Iterator<Item = VariableId> {
        let innermost_first = self.scope.iter().rev().copied();
        let name = name.trim_start_matches("r#");
        innermost_first.filter(move |&id| self.graph.variables[id].name.unraw() == name)
    }

    /// The variable that `name` means. A `macro_rules!` can spell two variables alike, and then
    /// only their hygiene tells them apart.
    pub(super) fn variable(&self, name: &Ident) -> Option<VariableId> {
        let (spelling, wanted) = (name.to_string(), hygiene(name));
        let same_hygiene = |&id: &VariableId| hygiene(&self.graph.variables[id].name) == wanted;
        let exact = self.variables_named(&spelling).find(same_hygiene);
        exact.or_else(|| self.variables_named(&spelling).next())
    }
}

/// The expansion that a name came from. Stable Rust shows it only in a span's debug text, which
/// reads `#7 bytes(10..11)`.
fn hygiene(name: &Ident) -> Option<String> {
    let text = format!("{:?}", name.span());
    Some(text.strip_prefix('#')?.split_once(' ')?.0.to_owned())
}
