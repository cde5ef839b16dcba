//! A call through a constant table of functions, as a chain of `if`s.

use highwater_model::{BinaryOp, Expr};

use super::expressions::Value;
use super::initializers::Initial;
use super::objects::Object;
use super::{Lowering, Result};
use crate::make;
use crate::syntax::ast;
use crate::text::Tokens;

impl<'a> Lowering<'_, 'a> {
    /// The result of the call, or `None` if `callee` is no element of such a table.
    pub(super) fn dispatch(
        &mut self,
        callee: &ast::Expr<'a>,
        arguments: &[ast::Expr<'a>],
        tokens: Tokens,
    ) -> Result<Option<Value>> {
        let Some((selector, functions)) = self.table_of_functions(callee)? else { return Ok(None) };
        let Some(first) = functions.first().and_then(|it| self.outline.function(&it.0)) else {
            return Ok(None);
        };
        let (span, ty) = (self.span(tokens), self.result_type(first)?);
        self.obstruct("it calls through a table of functions", span);
        let result = self.result_object("called", ty, tokens.first)?;
        let (before, mut chain) = (self.aims.clone(), Vec::new());
        let mut after = before.clone();
        for (name, positions) in functions.iter().rev() {
            let Some(function) = self.outline.function(name) else { continue };
            let (arm, (), _) = self.arm(&before, |this| {
                let value = this.inline(function, arguments, tokens)?;
                this.deliver(result, value, span)
            })?;
            self.join(after);
            after = self.aims.clone();
            let tests = positions
                .iter()
                .map(|&at| make::binary_with(BinaryOp::Equal, selector.clone(), at as i128));
            // A valid program chooses one of them, so the last needs no test.
            chain = match tests
                .reduce(make::either)
                .filter(|_| *name != functions[functions.len() - 1].0)
            {
                Some(is_chosen) => vec![make::branch(is_chosen, arm, chain, span)],
                None => arm,
            };
        }
        self.out.extend(chain);
        self.delivered(result, span).map(Some)
    }

    /// The subscript of `callee`, and each function in its table with the positions that hold it.
    fn table_of_functions(&mut self, callee: &ast::Expr<'a>) -> Result<Option<(Expr, Functions)>> {
        let ast::ExprKind::Index(table, index) = &callee.without_parentheses().kind else {
            return Ok(None);
        };
        if !matches!(table.without_parentheses().kind, ast::ExprKind::Name(_)) {
            return Ok(None);
        }
        let Ok(Object::Stored(node, _)) = self.object(table) else { return Ok(None) };
        let (ty, table) = (self.nodes[node].ty.clone(), self.nodes[node].home.table.clone());
        let Some(table) = table.filter(|_| ty.rank() == 1 && ty.innermost().is_const) else {
            return Ok(None);
        };
        let initializer = self.outline.initializer(table.initializer)?;
        let functions = self.in_scope_of(node, |this| {
            let mut functions = Functions::new();
            for (path, initial) in this.entries(&ty, &initializer)? {
                if let (Initial::Expr(value), &[position]) = (initial, &path[..])
                    && let Value::Function(name) = this.value(value)?
                {
                    match functions.iter_mut().find(|known| known.0 == name) {
                        Some(known) => known.1.push(position),
                        None => functions.push((name, vec![position])),
                    }
                }
            }
            Result::Ok(functions)
        })?;
        if functions.is_empty() || functions.iter().any(|it| self.outline.function(&it.0).is_none())
        {
            return Ok(None);
        }
        let selector = self.integer(index)?;
        Ok(Some((self.snapshot("choice", selector), functions)))
    }
}

type Functions = Vec<(String, Vec<usize>)>;
