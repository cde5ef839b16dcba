//! Writes a kernel without C.

use crate::{
    BinaryOp, Control, ControlId, Expr, ExprKind, ForLoop, Kernel, Place, Refusal, Scope, Size,
    SizeId, Span, Statement, StatementKind, Type, UnaryOp, Variable, VariableId,
};

/// Builds a [`Kernel`] statement by statement. Iterators, sizes and constants are 64-bit.
#[derive(Debug)]
pub struct Builder {
    kernel: Kernel,
}

/// A variable of the kernel that is being built.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    id: VariableId,
    ty: Type,
}

/// An element of an [`Array`]. As an expression, it is read.
#[derive(Clone, Debug)]
pub struct Element {
    place: Place,
    ty: Type,
}

impl Array {
    /// Its index in the finished kernel.
    pub fn id(self) -> VariableId {
        self.id
    }

    /// The element at `subscripts`.
    pub fn at(self, subscripts: impl IntoIterator<Item = Expr>) -> Element {
        let subscripts = subscripts.into_iter().collect();
        Element { place: Place::new(self.id, subscripts, Span::default()), ty: self.ty }
    }
}

impl Builder {
    /// Starts an empty kernel.
    pub fn new(name: impl Into<String>) -> Self {
        Self { kernel: Kernel::new(name) }
    }

    /// Declares a size, which stays a name if it has no value.
    pub fn size(&mut self, name: &str, value: Option<i64>) -> Expr {
        self.kernel.sizes.push(Size::new(name, Type::LONG_LONG, value.map(i128::from)));
        node(ExprKind::Size(SizeId(self.kernel.sizes.len() - 1)), Type::LONG_LONG)
    }

    /// Declares an array, or a scalar if there are no extents.
    pub fn array(
        &mut self,
        name: &str,
        ty: Type,
        extents: impl IntoIterator<Item = impl Into<Expr>>,
        scope: Scope,
    ) -> Array {
        let extents = extents.into_iter().map(|extent| Some(extent.into())).collect();
        self.kernel.variables.push(Variable::new(name, ty, extents, scope));
        let id = VariableId(self.kernel.variables.len() - 1);
        if scope == Scope::Local {
            self.push(StatementKind::Declare(id));
        }
        Array { id, ty }
    }

    /// `for (name = start; name < end; name++)`. `body` gets the iterator.
    pub fn for_range(
        &mut self,
        name: &str,
        start: impl Into<Expr>,
        end: impl Into<Expr>,
        body: impl FnOnce(&mut Self, Expr),
    ) {
        self.for_step(name, start, end, 1, body);
    }

    /// A loop from `start` up or down to `end`, which is left out.
    pub fn for_step(
        &mut self,
        name: &str,
        start: impl Into<Expr>,
        end: impl Into<Expr>,
        step: i64,
        body: impl FnOnce(&mut Self, Expr),
    ) {
        let iterator = ControlId(self.kernel.controls.len());
        self.kernel.controls.push(Control::new(name, Type::LONG_LONG));
        let value = node(ExprKind::Control(iterator), Type::LONG_LONG);
        let comparison = if step > 0 { BinaryOp::Less } else { BinaryOp::Greater };
        let condition = value.clone().apply(comparison, end);
        let body = self.nested(|builder| body(builder, value));
        let header = ForLoop::new(iterator, start.into(), condition, step.into(), body);
        self.push(StatementKind::For(Box::new(header)));
    }

    /// `if (condition)`.
    pub fn when(&mut self, condition: Expr, body: impl FnOnce(&mut Self)) {
        self.branch(condition, body, |_| {});
    }

    /// `if (condition) then else otherwise`.
    pub fn branch(
        &mut self,
        condition: Expr,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (then, otherwise) = (self.nested(then), self.nested(otherwise));
        self.push(StatementKind::If { condition, then, otherwise });
    }

    /// `target = value`.
    pub fn assign(&mut self, target: Element, value: impl Into<Expr>) {
        self.store(target, None, value.into());
    }

    /// `target op= value`, in the target's type.
    pub fn update(&mut self, target: Element, op: BinaryOp, value: impl Into<Expr>) {
        self.store(target, Some(op), value.into());
    }

    fn store(&mut self, target: Element, op: Option<BinaryOp>, value: Expr) {
        let value = Box::new(value.converted(target.ty));
        let assign = ExprKind::Assign { target: target.place, op, value };
        self.push(StatementKind::Operation(node(assign, target.ty)));
    }

    /// Calls a function that has no body and reads `arguments`.
    pub fn call(&mut self, function: &str, arguments: impl IntoIterator<Item = impl Into<Expr>>) {
        let arguments = arguments.into_iter().map(Into::into).collect();
        let call = ExprKind::Call { function: function.into(), arguments, pure: false };
        self.push(StatementKind::Operation(node(call, Type::Void)));
    }

    /// The kernel, if it is well formed.
    pub fn finish(self) -> Result<Kernel, Refusal> {
        self.kernel.validate()?;
        Ok(self.kernel)
    }

    fn push(&mut self, kind: StatementKind) {
        self.kernel.body.push(Statement::new(kind, Span::default()));
    }

    fn nested(&mut self, body: impl FnOnce(&mut Self)) -> Vec<Statement> {
        let outer = std::mem::take(&mut self.kernel.body);
        body(self);
        std::mem::replace(&mut self.kernel.body, outer)
    }
}

fn node(kind: ExprKind, ty: Type) -> Expr {
    Expr::new(kind, ty, Span::default())
}

impl Expr {
    /// `self op right`, in the wider floating type of the two, or else in `long long`.
    #[must_use]
    pub fn apply(self, op: BinaryOp, right: impl Into<Expr>) -> Expr {
        let right = right.into();
        let common = common_type(&self, &right);
        let is_test = op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or);
        let (left, right) = (Box::new(self.converted(common)), Box::new(right.converted(common)));
        node(ExprKind::Binary(op, left, right), if is_test { Type::INT } else { common })
    }

    /// `self ? then : otherwise`, in the type that [`Expr::apply`] would give the two arms.
    #[must_use]
    pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
        let (then, otherwise) = (then.into(), otherwise.into());
        let common = common_type(&then, &otherwise);
        let [then, otherwise] = [then, otherwise].map(|arm| Box::new(arm.converted(common)));
        node(ExprKind::Select(Box::new(self), then, otherwise), common)
    }

    fn converted(self, ty: Type) -> Expr {
        if self.ty == ty {
            return self;
        }
        node(ExprKind::Cast { operand: Box::new(self), written: None }, ty)
    }
}

fn common_type(left: &Expr, right: &Expr) -> Type {
    let floats = [left.ty, right.ty].into_iter().filter(|ty| matches!(ty, Type::Float { .. }));
    floats.max_by_key(|ty| ty.bytes()).unwrap_or(Type::LONG_LONG)
}

impl std::ops::Not for Expr {
    type Output = Expr;
    fn not(self) -> Expr {
        node(ExprKind::Unary(UnaryOp::Not, Box::new(self)), Type::INT)
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        node(ExprKind::Int(value.into()), Type::LONG_LONG)
    }
}

impl From<Element> for Expr {
    fn from(element: Element) -> Self {
        node(ExprKind::Load(element.place), element.ty)
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<Right: Into<Expr>> std::ops::$name<Right> for Expr {
            type Output = Expr;
            fn $method(self, right: Right) -> Expr {
                self.apply(BinaryOp::$op, right)
            }
        }
    )*};
}

arithmetic!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
