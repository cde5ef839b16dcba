//! Complete, typed expressions.

use serde::{Deserialize, Serialize};

use crate::{BinaryOp, ControlId, Kernel, SizeId, Span, Type, UnaryOp, VariableId};

/// An expression. C's implicit conversions are written out, so the operands of an arithmetic
/// operator or a comparison already have their common type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The type of its value.
    pub ty: Type,
    /// Where the user wrote it.
    pub span: Span,
    /// The user's own text where printing `kind` would lose it: a macro use, `0x1Fu`, an
    /// enumerator, a `sizeof`. [`Expr::rewrite`] drops it when anything below changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spelling: Option<Box<str>>,
}

/// The forms of an [`Expr`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExprKind {
    /// An integer constant.
    Int(i128),
    /// Any other constant, as C text: `0.5f`, a string.
    Literal(Box<str>),
    /// A named size.
    Size(SizeId),
    /// The value of an iterator or of another control scalar.
    Control(ControlId),
    /// Reads an element.
    Load(Place),
    /// `op operand`.
    Unary(UnaryOp, Box<Expr>),
    /// `left op right`.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `condition ? then : otherwise`.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A conversion to the expression's type.
    Cast {
        /// What is converted.
        operand: Box<Expr>,
        /// The type as the user wrote it, or `None` for an implicit conversion.
        written: Option<Box<str>>,
    },
    /// `target = value` or `target op= value`.
    Assign {
        /// What is written.
        target: Place,
        /// The operator of a compound assignment, which also reads the target.
        op: Option<BinaryOp>,
        /// The right-hand side.
        value: Box<Expr>,
    },
    /// `++` or `--` on data.
    Increment {
        /// What is read and written.
        target: Place,
        /// `--` and not `++`.
        down: bool,
        /// Whether the result is the old value.
        postfix: bool,
    },
    /// A call to a function that has no body.
    Call {
        /// Its name.
        function: Box<str>,
        /// Its arguments.
        arguments: Vec<Expr>,
        /// Whether it may be reordered with other calls.
        pure: bool,
    },
    /// A pointer argument of a call, which may read any element of the variable.
    Address {
        /// What it points at. Trailing subscripts may be left out.
        place: Place,
        /// Whether the callee may also write through it.
        writable: bool,
    },
}

/// One element of a variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The variable.
    pub variable: VariableId,
    /// One subscript for each of its dimensions, outermost first.
    pub subscripts: Vec<Expr>,
    /// Where the user wrote it.
    pub span: Span,
}

impl Place {
    /// `variable[subscripts]`.
    pub fn new(variable: VariableId, subscripts: Vec<Expr>, span: Span) -> Self {
        Self { variable, subscripts, span }
    }

    /// Whether both are written alike, whatever their spans and spellings.
    pub fn same_as(&self, other: &Self) -> bool {
        self.variable == other.variable
            && self.subscripts.len() == other.subscripts.len()
            && self.subscripts.iter().zip(&other.subscripts).all(|(a, b)| a.same_as(b))
    }
}

/// Calls `$visit` on each operand of `$kind`, through shared or through mutable references.
macro_rules! each_operand {
    ($kind:expr, $visit:ident, $iter:ident) => {
        match $kind {
            ExprKind::Int(_) | ExprKind::Literal(_) | ExprKind::Size(_) | ExprKind::Control(_) => {}
            ExprKind::Load(place)
            | ExprKind::Increment { target: place, .. }
            | ExprKind::Address { place, .. } => place.subscripts.$iter().for_each($visit),
            ExprKind::Unary(_, operand) | ExprKind::Cast { operand, .. } => $visit(operand),
            ExprKind::Binary(_, left, right) => {
                $visit(left);
                $visit(right);
            }
            ExprKind::Select(condition, then, otherwise) => {
                $visit(condition);
                $visit(then);
                $visit(otherwise);
            }
            ExprKind::Assign { target, value, .. } => {
                target.subscripts.$iter().for_each(&mut $visit);
                $visit(value);
            }
            ExprKind::Call { arguments, .. } => arguments.$iter().for_each($visit),
        }
    };
}

impl Expr {
    /// An expression with no spelling of its own.
    pub fn new(kind: ExprKind, ty: Type, span: Span) -> Self {
        Self { kind, ty, span, spelling: None }
    }

    /// Calls `visit` on each direct operand and subscript, from left to right.
    pub fn for_each_operand<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        each_operand!(&self.kind, visit, iter);
    }

    /// As [`Self::for_each_operand`], to change them. It leaves the spelling to the caller.
    pub fn for_each_operand_mut(&mut self, mut visit: impl FnMut(&mut Expr)) {
        each_operand!(&mut self.kind, visit, iter_mut);
    }

    /// Whether `test` holds for this expression or for any inside it.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        let mut found = test(self);
        self.for_each_operand(|operand| found = found || operand.any(test));
        found
    }

    /// Lets `change` edit every expression, innermost first. It returns whether it changed its
    /// argument, and so does this. Spellings that no longer hold are dropped.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr) -> bool) -> bool {
        let mut changed = false;
        let mut visit = |operand: &mut Expr| changed |= operand.rewrite(change);
        each_operand!(&mut self.kind, visit, iter_mut);
        if changed {
            self.spelling = None;
        }
        let spelling = self.spelling.clone();
        if change(self) {
            self.spelling = self.spelling.take().filter(|new| Some(new) != spelling.as_ref());
            return true;
        }
        changed
    }

    /// The element that this expression itself reads, writes or points at.
    pub fn place(&self) -> Option<&Place> {
        match &self.kind {
            ExprKind::Load(place)
            | ExprKind::Assign { target: place, .. }
            | ExprKind::Increment { target: place, .. }
            | ExprKind::Address { place, .. } => Some(place),
            _ => None,
        }
    }

    /// As [`Expr::place`], to change it.
    pub fn place_mut(&mut self) -> Option<&mut Place> {
        match &mut self.kind {
            ExprKind::Load(place)
            | ExprKind::Assign { target: place, .. }
            | ExprKind::Increment { target: place, .. }
            | ExprKind::Address { place, .. } => Some(place),
            _ => None,
        }
    }

    /// Calls `visit` on this expression and on all inside it, outermost first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.for_each_operand(|operand| operand.walk(visit));
    }

    /// Whether its value follows from sizes, control scalars and tables of known values alone.
    pub fn is_control(&self, kernel: &Kernel) -> bool {
        !self.any(&mut |part| {
            part.ty.range().is_none()
                || match &part.kind {
                    ExprKind::Int(_)
                    | ExprKind::Size(_)
                    | ExprKind::Control(_)
                    | ExprKind::Unary(..)
                    | ExprKind::Binary(..)
                    | ExprKind::Select(..)
                    | ExprKind::Cast { .. } => false,
                    ExprKind::Load(place) => kernel[place.variable].values.is_none(),
                    _ => true,
                }
        })
    }

    /// Its value, if that follows from integer constants and the values of the sizes.
    pub fn constant(&self, kernel: &Kernel) -> Option<i128> {
        let value = |operand: &Expr| operand.constant(kernel);
        match &self.kind {
            ExprKind::Int(value) => Some(*value),
            ExprKind::Size(size) => kernel.sizes.get(size.0)?.value,
            ExprKind::Unary(op, operand) => op.apply(value(operand)?, self.ty),
            ExprKind::Binary(op, left, right) => match (op, value(left)?) {
                (BinaryOp::And, 0) => Some(0),
                (BinaryOp::Or, left) if left != 0 => Some(1),
                (_, left) => op.apply(left, value(right)?, self.ty),
            },
            ExprKind::Select(condition, then, otherwise) => {
                value(if value(condition)? != 0 { then } else { otherwise })
            }
            ExprKind::Cast { operand, .. } => self.ty.convert(value(operand)?),
            _ => None,
        }
    }

    /// Whether both are written alike and have no effects, whatever their spans and spellings.
    pub fn same_as(&self, other: &Self) -> bool {
        use ExprKind::{Binary, Cast, Control, Int, Literal, Load, Select, Size, Unary};
        self.ty == other.ty
            && match (&self.kind, &other.kind) {
                (Int(_) | Literal(_) | Size(_) | Control(_), _) => self.kind == other.kind,
                (Load(a), Load(b)) => a.same_as(b),
                (Unary(f, a), Unary(g, b)) => f == g && a.same_as(b),
                (Binary(f, a, c), Binary(g, b, d)) => f == g && a.same_as(b) && c.same_as(d),
                (Select(a, c, e), Select(b, d, f)) => a.same_as(b) && c.same_as(d) && e.same_as(f),
                (Cast { operand: a, .. }, Cast { operand: b, .. }) => a.same_as(b),
                _ => false,
            }
    }
}
