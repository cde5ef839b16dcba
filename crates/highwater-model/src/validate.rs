//! The checks that let every analysis index a kernel without further ones.

use crate::pragma::{Operand, Pragma};
use crate::{
    BlockId, Cause, Expr, ExprKind, Kernel, Refusal, Span, Statement, StatementKind, VariableId,
};

impl Kernel {
    /// Checks that the kernel is well formed. Every analysis starts with this.
    pub fn validate(&self) -> Result<(), Refusal> {
        for variable in &self.variables {
            let inner_known = variable.extents.iter().skip(1).all(Option::is_some);
            require(inner_known, "only the outermost extent may be unknown", variable.span)?;
            variable.extents.iter().flatten().try_for_each(|extent| self.validate_expr(extent))?;
        }
        self.premise.iter().try_for_each(|premise| self.validate_expr(premise))?;
        let is_sound =
            |(_, range): (_, crate::SizeRange)| (range.least..=range.most).contains(&range.typical);
        require(self.ranges().all(is_sound), "a size is outside its range", self.span)?;
        self.validate_body(&self.body, &mut Vec::new())
    }

    /// The same for a kernel that a rewrite has made, in which a fault is an internal error.
    pub fn validate_rewritten(&self) -> Result<(), Refusal> {
        self.validate().map_err(|fault| Refusal::internal(&fault, fault.diagnostic.span))
    }

    fn validate_body(&self, body: &[Statement], blocks: &mut Vec<BlockId>) -> Result<(), Refusal> {
        for statement in body {
            let span = statement.span;
            statement.expressions().try_for_each(|expr| self.validate_expr(expr))?;
            match &statement.kind {
                StatementKind::For(header) => {
                    require(header.iterator.0 < self.controls.len(), "no such iterator", span)?;
                    let step_fits = header.step != 0 && header.step.unsigned_abs() < 1 << 63;
                    require(step_fits, "a loop's step is zero or too large", span)?;
                    let is_control = statement.expressions().all(|expr| expr.is_control(self));
                    require(is_control, "a counted loop's header depends on data", span)?;
                    self.validate_body(&header.body, blocks)?;
                }
                StatementKind::While { body, .. } => self.validate_body(body, blocks)?,
                StatementKind::If { then, otherwise, .. } => {
                    self.validate_body(then, blocks)?;
                    self.validate_body(otherwise, blocks)?;
                }
                StatementKind::Set(control, value) => {
                    require(control.0 < self.controls.len(), "no such control scalar", span)?;
                    require(value.is_control(self), "a control scalar is set from data", span)?;
                }
                StatementKind::Declare(variable) => self.validate_variable(*variable, span)?,
                StatementKind::Block(id, body) => {
                    blocks.push(*id);
                    self.validate_body(body, blocks)?;
                    blocks.pop();
                }
                StatementKind::Exit(id) => {
                    require(blocks.contains(id), "an exit is outside its block", span)?;
                }
                StatementKind::Operation(_) | StatementKind::Pragma(_) => {}
            }
            statement.pragma.iter().try_for_each(|pragma| self.validate_pragma(pragma, span))?;
        }
        Ok(())
    }

    fn validate_pragma(&self, pragma: &Pragma, span: Span) -> Result<(), Refusal> {
        pragma.values().try_for_each(|value| self.validate_expr(value))?;
        pragma.copied.iter().try_for_each(|&id| self.validate_variable(id, span))?;
        pragma.words().flat_map(|word| word.parts()).try_for_each(|part| match *part {
            Operand::Variable(id) => self.validate_variable(id, span),
            Operand::Control(id) => {
                require(id.0 < self.controls.len(), "no such control scalar", span)
            }
        })
    }

    fn validate_variable(&self, variable: VariableId, span: Span) -> Result<(), Refusal> {
        require(variable.0 < self.variables.len(), "no such variable", span)
    }

    fn validate_expr(&self, expr: &Expr) -> Result<(), Refusal> {
        match &expr.kind {
            ExprKind::Size(size) => require(size.0 < self.sizes.len(), "no such size", expr.span)?,
            ExprKind::Control(control) => {
                require(control.0 < self.controls.len(), "no such control scalar", expr.span)?;
            }
            _ => {}
        }
        if let Some(place) = expr.place() {
            self.validate_variable(place.variable, place.span)?;
            let fits = place.subscripts.len() == self[place.variable].extents.len()
                || matches!(expr.kind, ExprKind::Address { .. });
            require(fits, "an access has the wrong number of subscripts", place.span)?;
        }
        let mut result = Ok(());
        expr.for_each_operand(|operand| {
            if result.is_ok() {
                result = self.validate_expr(operand);
            }
        });
        result
    }
}

fn require(holds: bool, fault: &str, span: Span) -> Result<(), Refusal> {
    if holds {
        return Ok(());
    }
    Err(Refusal::new(Cause::Kernel, format!("the model is malformed: {fault}"), span))
}
