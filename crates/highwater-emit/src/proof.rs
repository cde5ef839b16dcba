//! Proves that each printed name means what the model means by it.
//!
//! This looks each name up as a compiler would, among the declarations that have been printed and
//! those around the kernel. It shares nothing with the choice of names.

use highwater_model::{Expr, ExprKind, Refusal, Scope, Span};

use crate::body::Printer;
use crate::lex;
use crate::names::is_declared_outside;
use crate::scopes::Object;

impl Printer<'_> {
    /// Checks the names in `expr`, which is printed where the page ends.
    pub fn prove(&mut self, expr: &Expr) {
        let (kernel, mut wrong) = (self.names.kernel, None);
        expr.walk(&mut |part| {
            let foreign = match &part.kind {
                ExprKind::Call { function, .. } => Some(&**function),
                ExprKind::Cast { written, .. } => written.as_deref(),
                ExprKind::Size(size) => kernel[*size].name.split(['.', '-']).next(),
                ExprKind::Int(_) => self.names.spelling(part),
                _ => None,
            };
            let mut foreign = foreign.into_iter().flat_map(|text| lex::words(text.as_bytes()));
            let captured = foreign.find(|word| self.lookup(word).next().is_some());
            let misread = Object::of(part).filter(|&object| !self.is_in_sight(object));
            if let Some(name) = captured.or(misread.map(|object| self.names.first_word(object))) {
                wrong.get_or_insert((name.to_owned(), part.span));
            }
        });
        wrong.into_iter().for_each(|(name, span)| self.fail_proof(&name, span));
    }

    /// Checks a use of `object` that is no expression of the model.
    pub fn prove_use(&mut self, object: Object, span: Span) {
        if !self.is_in_sight(object) {
            let name = self.names.first_word(object).to_owned();
            self.fail_proof(&name, span);
        }
    }

    fn fail_proof(&mut self, name: &str, span: Span) {
        let message = format!("`{name}` would mean something else in the rewritten kernel");
        self.refusal.get_or_insert(Refusal::internal(message, span));
    }

    /// The printed declarations of `name` that are in scope, innermost first.
    fn lookup<'s>(&'s self, name: &'s str) -> impl Iterator<Item = Object> + 's {
        let all = self.entered.iter().rev().copied();
        all.filter(move |&object| self.names.first_word(object) == name)
    }

    fn is_in_sight(&self, object: Object) -> bool {
        let (kernel, name) = (self.names.kernel, self.names.first_word(object));
        let mut declarations = self.lookup(name);
        match (declarations.next(), object) {
            (Some(found), _) if found == object => true,
            // The members of one union or struct share its name.
            (Some(Object::Variable(found)), Object::Variable(id)) => {
                let (found, variable) = (&kernel[found], &kernel[id]);
                let is_member = self.names.paths[id.0].iter().any(|part| part.contains('.'));
                let is_together = match &variable.arena {
                    Some(_) => found.arena == variable.arena,
                    None => found.span == variable.span,
                };
                is_member && is_together && declarations.any(|other| other == object)
            }
            (Some(_), _) => false,
            (None, Object::Control(id)) => kernel[id].declared_outside && kernel[id].name == name,
            (None, Object::Variable(_)) if !self.names.is_in_users_file => {
                self.declared.contains(&object)
            }
            (None, Object::Variable(id)) => {
                let is_hidden = kernel[id].scope == Scope::Global
                    && kernel.surroundings.hiding.iter().any(|other| other == name);
                is_declared_outside(&kernel[id]) && !is_hidden
            }
        }
    }
}
