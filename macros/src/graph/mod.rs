//! A function's body as steps, each of which computes one value from earlier ones.
//!
//! Steps are numbered in the order in which they finish, so a branch or a loop comes after the steps
//! inside it. A step's value is a temporary that is used once; only a variable can be used more often.

mod control;
mod operand;

use proc_macro2::{Span, TokenStream};
use syn::{AngleBracketedGenericArguments, Expr, ExprPath, Ident};

pub use control::{Arm, Block, Clause, Control, Expression, Jump, Let, Loop, Outcome, Statement};
pub use operand::{Operand, Place, Root, generated, temporary};

use crate::rules::Rule;

pub type StepId = usize;
pub type VariableId = usize;
/// Numbers the loops and labelled blocks, which are what `break` can leave.
pub type TargetId = usize;

#[derive(Default)]
pub struct Graph<'a> {
    pub steps: Vec<Step<'a>>,
    pub variables: Vec<Variable>,
    pub body: Block,
    /// Whether the body has a `return` or a macro that always panics, after which generated code
    /// is unreachable.
    pub diverges: bool,
}

pub struct Step<'a> {
    pub op: Op<'a>,
    /// For a method, the receiver comes first.
    pub operands: Vec<Operand>,
    /// The variables that code left as written may use, in any way.
    pub mentions: Vec<VariableId>,
    /// Those around a call's arguments, which rustc needs to suggest other arguments. Else `span`.
    pub parentheses: Span,
    /// The token that errors point at.
    pub span: Span,
    pub facts: Facts,
    pub position: Position,
    /// The variable that `let` binds this value to.
    pub variable: Option<VariableId>,
}

/// Where a step is among branches and loops.
#[derive(Clone, Copy, Default)]
pub struct Position {
    /// Numbers the innermost block or condition. Its steps run together, short of an early exit.
    pub region: usize,
    /// The innermost loop.
    pub turn_of: Option<TargetId>,
}

#[allow(clippy::large_enum_variant)]
pub enum Op<'a> {
    /// Takes the value in a place.
    Read,
    /// An operator or method that has a rule, should its operands turn out to be tensors.
    Elementwise(&'a Rule, Spelling),
    Call(Callee),
    /// Ordinary Rust that only moves its operands or computes on the host, with them in place.
    Host(Expr),
    /// Stores a value in the places that are its operands, as the tokens of the left side say.
    Assign(TokenStream, Outcome),
    Control(Control),
    /// Code that runs as written.
    Verbatim(TokenStream, Opacity),
}

pub enum Spelling {
    Operator(TokenStream),
    /// `+=` and the like. The result goes back into the first operand.
    Compound(TokenStream),
    Method(Ident),
}

pub enum Callee {
    Method(Method),
    /// `f` or `module::f`.
    Free(ExprPath),
    /// `Self::f`.
    Associated(ExprPath),
    /// A method whose twin cannot be looked for, since it is given a closure or `::<Vec<_>>`.
    OpaqueMethod(Method),
    /// A function whose twin cannot be looked for, such as `Vec::new` or a function pointer.
    Opaque(TokenStream),
}

#[derive(Clone)]
pub struct Method {
    pub name: Ident,
    pub turbofish: Option<AngleBracketedGenericArguments>,
}

/// What can be assumed of verbatim code.
#[derive(Clone, Copy, PartialEq)]
pub enum Opacity {
    /// It gives no tensor that needs a gradient.
    Constant,
    /// It only reports, as `println!` does, so it may use any tensor.
    Reporting,
    /// It reports and never ends, as `panic!` does.
    Diverging,
    /// It is checked like a call to an ordinary function.
    Unknown,
}

pub struct Variable {
    pub name: Ident,
    pub facts: Facts,
    /// Whether it visibly holds a `&mut`, which is reborrowed rather than copied.
    pub is_mutable_reference: bool,
    /// Whether it is visibly a shared reference, and not `mut`.
    pub is_read_only: bool,
    /// Whether its type is written out.
    pub is_annotated: bool,
    /// Whether its type is still to come from an assignment, as after `let x;`.
    pub awaits_type: bool,
    /// The step whose value it starts with, if `let` bound just that.
    pub definition: Option<StepId>,
    /// Once for each operand or mention, in the order of the steps.
    pub uses: Vec<Use>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    By(StepId),
    /// By a statement, a condition or a result, just before this step.
    Before(StepId),
}

/// What the syntax alone says about a value.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub sort: Sort,
    /// Whether it visibly comes from `.detach()` or `no_grad!`.
    pub detached: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sort {
    #[default]
    Unknown,
    /// A host value.
    Host,
    /// A tensor or a host value, and so of no type with differentiable methods of its own.
    TensorOrHost,
    /// Its type follows from where it goes, as that of `x.into()` does, so it must not be probed.
    Inferred,
}

impl Facts {
    pub fn of(sort: Sort) -> Self {
        let detached = false;
        Self { sort, detached }
    }

    /// Whether no gradient can flow through the value.
    pub fn is_constant(self) -> bool {
        self.detached || self.sort == Sort::Host
    }

    /// Whether generated code may ask rustc if the value is a tensor.
    pub fn may_be_tensor(self) -> bool {
        matches!(self.sort, Sort::Unknown | Sort::TensorOrHost)
    }
}

impl Callee {
    pub fn may_have_twin(&self) -> bool {
        !matches!(self, Self::Opaque(_) | Self::OpaqueMethod(_))
    }

    pub fn method(&self) -> Option<&Method> {
        match self {
            Self::Method(method) | Self::OpaqueMethod(method) => Some(method),
            Self::Free(_) | Self::Associated(_) | Self::Opaque(_) => None,
        }
    }
}

impl Graph<'_> {
    pub fn facts(&self, operand: &Operand) -> Facts {
        match operand {
            Operand::Constant(_) => Facts {
                sort: Sort::Host,
                detached: true,
            },
            Operand::Temporary(step, _) => self.steps[*step].facts,
            Operand::Borrow(_, Some(_)) => Facts::default(),
            Operand::Place(place) | Operand::Borrow(place, None) => match place.root {
                Root::Variable(variable) if place.is_whole => self.variables[variable].facts,
                Root::Temporary(step) if place.is_whole => self.steps[step].facts,
                _ => Facts::default(),
            },
        }
    }

    /// How often a step's value is used.
    pub fn uses_of(&self, step: StepId) -> usize {
        let variable = self.steps[step].variable;
        variable.map_or(1, |variable| self.variables[variable].uses.len())
    }

    /// The variable or temporary whose whole value `operand` is, or borrows.
    pub fn source(&self, operand: &Operand) -> Option<Root> {
        match operand.whole()? {
            Root::Temporary(step) if matches!(self.steps[step].op, Op::Read) => {
                self.source(&self.steps[step].operands[0])
            }
            Root::Static => None,
            root => Some(root),
        }
    }
}
