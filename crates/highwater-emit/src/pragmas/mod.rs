//! Pragmas as C, under the names that their operands have now.

mod losses;
mod sharing;

use highwater_model::pragma::{Clause, Family, Meaning, Operand, Pragma, Word};
use highwater_model::{
    BinaryOp, Cause, Expr, ExprKind, ForLoop, Refusal, Scope, Site, Span, Statement, StatementKind,
};
pub use losses::{Printed, in_preamble, losses};
pub use sharing::hoisted_privates;

use crate::body::Printer;
use crate::names;
use crate::scopes::Object;

/// `HLS` directives that make sense only for an array.
const ARRAY_DIRECTIVES: [&str; 8] = [
    "array_partition",
    "array_reshape",
    "array_map",
    "array_stencil",
    "bind_storage",
    "resource",
    "stream",
    "dependence",
];

/// Why a pragma is not printed as the model has it.
enum Fault {
    /// It can be left out, for this reason.
    Needless(&'static str),
    /// The code would be wrong without it.
    Fatal(String),
}

impl Printer<'_> {
    /// Prints `statement`, which says `pragma`. `subject` is the next statement that is none.
    pub fn pragma(&mut self, statement: &Statement, pragma: &Pragma, subject: Option<&Statement>) {
        let (span, StatementKind::Pragma(written)) = (statement.span, &statement.kind) else {
            return;
        };
        let renamed = self.check(pragma, subject).and_then(|()| self.renamed(pragma, span));
        let outcome = match renamed {
            Ok(mut renamed) => {
                if let Some(subject) = subject.filter(|_| pragma.takes_a_statement()) {
                    self.complete_sharing(&mut renamed, subject, span);
                }
                let (text, is_same) =
                    (renamed.to_string(), renamed.to_string() == pragma.to_string());
                let text = if is_same { written } else { &text };
                self.page.line(format!("#pragma {}", text.replace(['\r', '\n'], " ")));
                Ok(renamed)
            }
            Err(Fault::Needless(reason)) => Err(reason),
            Err(Fault::Fatal(reason)) => {
                let message = format!("the kernel cannot be rewritten: {reason}");
                self.refusal.get_or_insert(Refusal::new(Cause::Unsupported, message, span));
                return;
            }
        };
        self.pragmas.push(Printed { span, outcome });
    }

    /// Whether `pragma` still has what it is about.
    fn check(&self, pragma: &Pragma, subject: Option<&Statement>) -> Result<(), Fault> {
        let (kernel, kind) = (self.names.kernel, subject.map(|subject| &subject.kind));
        let fatal = |reason: &str| Err(Fault::Fatal(reason.to_owned()));
        if pragma.is_for_threads() {
            let is_operation = |it: &Statement| matches!(it.kind, StatementKind::Operation(_));
            return match kind {
                _ if pragma.is_stale => fatal("the loop of this directive would not be kept"),
                _ if pragma.takes_a_loop() && !is_canonical(subject, pragma.collapsed_loops()) => {
                    fatal("the loop of this directive would not keep the form that it needs")
                }
                Some(StatementKind::Block(_, body))
                    if pragma.has(&["atomic"])
                        && !(pragma.has(&["capture"]) && body.iter().all(is_operation)) =>
                {
                    fatal("this atomic update would not stay one statement")
                }
                None if pragma.takes_a_statement() => fatal("this directive has no statement"),
                _ => Ok(()),
            };
        }
        let has_loop = matches!(kind, Some(StatementKind::For(_) | StatementKind::While { .. }));
        if pragma.is_stale && pragma.family == Family::Hls {
            return Err(Fault::Needless("its function is inlined"));
        } else if pragma.is_stale || pragma.takes_a_loop() && !has_loop {
            return Err(Fault::Needless("its loop is gone"));
        }
        let named = pragma.variables_in(&["variable"]);
        let mut reshaped = named.iter().map(|&id| &kernel[id]).filter(|variable| {
            variable.declaration.as_ref().is_some_and(|it| it.extents != variable.extents)
        });
        match reshaped.next() {
            Some(array)
                if array.extents.is_empty() && ARRAY_DIRECTIVES.contains(&pragma.directive()) =>
            {
                Err(Fault::Needless("its array is now a scalar"))
            }
            Some(_) if pragma.clause("dim").is_some_and(|dim| dim.number() != Some(0)) => {
                Err(Fault::Needless("its array has other dimensions now"))
            }
            _ => Ok(()),
        }
    }

    /// `pragma` with the text that each operand has here.
    fn renamed(&mut self, pragma: &Pragma, span: Span) -> Result<Pragma, Fault> {
        const GONE: &str = "what it names is gone";
        let mut renamed = pragma.clone();
        renamed.clauses.clear();
        for clause in &pragma.clauses {
            match self.clause(clause, span) {
                Some(new) if new.items.is_empty() && !clause.items.is_empty() => {
                    if !pragma.is_for_threads() || clause.name == "threadprivate" {
                        return Err(Fault::Needless(GONE));
                    } else if clause.name == "flush" {
                        renamed.clauses.extend(Pragma::parse("flush").clauses);
                    }
                }
                Some(new) => renamed.clauses.push(new),
                None if !pragma.is_for_threads() => return Err(Fault::Needless(GONE)),
                None if clause.is_tuning() => {}
                None => {
                    return Err(Fault::Fatal(format!("what `{clause}` names would have no name")));
                }
            }
        }
        Ok(renamed)
    }

    /// `None` if it names something that cannot be written here.
    fn clause(&mut self, clause: &Clause, span: Span) -> Option<Clause> {
        let mut new = clause.clone();
        new.items.clear();
        for item in &clause.items {
            let Some((first, rest)) = item.split_first() else { continue };
            let texts = match &first.meaning {
                Meaning::Object { .. } => {
                    self.object_texts(first, clause, !rest.is_empty(), span)?
                }
                Meaning::Lost if clause.name == "shared" => Vec::new(),
                _ => vec![self.word(first)?.text],
            };
            let rest: Vec<_> = rest.iter().map(|word| self.word(word)).collect::<Option<_>>()?;
            for text in texts {
                let item = [&[Word::new(text, Meaning::Name)], &rest[..]].concat();
                if !new.items.contains(&item) {
                    new.items.push(item);
                }
            }
        }
        new.closing = clause.closing.iter().map(|word| self.word(word)).collect::<Option<_>>()?;
        Some(new)
    }

    /// A word of an expression.
    fn word(&mut self, word: &Word) -> Option<Word> {
        let text = match &word.meaning {
            Meaning::Lost => return None,
            Meaning::Value(value) => {
                let is_absent = |object| !self.declared.contains(&object);
                if value.any(&mut |part| Object::of(part).is_some_and(is_absent)) {
                    return None;
                }
                self.prove(value);
                self.names.primary(value)
            }
            Meaning::Object { parts, .. } if !parts.iter().all(|&it| self.keeps_name(it)) => {
                return None;
            }
            _ => word.text.clone(),
        };
        Some(Word::new(text, Meaning::Text))
    }

    /// Whether the declaration around the kernel that gave `part` its name is still there.
    fn keeps_name(&self, part: Operand) -> bool {
        let Operand::Variable(id) = part else { return true };
        let variable = &self.names.kernel[id];
        let is_exclusive = variable
            .declaration
            .as_ref()
            .is_some_and(|it| matches!(it.site, Site::Exclusive { .. }));
        !is_exclusive
            || variable.is_as_declared() && self.usage.accessed.contains(&Object::Variable(id))
    }

    /// What stands for the object of `word` in the list of `clause`.
    fn object_texts(
        &mut self,
        word: &Word,
        clause: &Clause,
        is_partial: bool,
        span: Span,
    ) -> Option<Vec<String>> {
        let Meaning::Object { parts, is_outer, .. } = &word.meaning else { return None };
        let kernel = self.names.kernel;
        let is_outside = |object: &Object| match *object {
            Object::Variable(id) => names::is_declared_outside(&kernel[id]),
            Object::Control(id) => kernel[id].declared_outside,
        };
        let objects = parts.iter().map(|&part| Object::from(part));
        let objects =
            objects.filter(|it| self.usage.accessed.contains(it) && self.declared.contains(it));
        let (outside, inside): (Vec<_>, Vec<_>) = objects.partition(is_outside);
        let is_replaced = outside.is_empty() && !inside.is_empty() && !clause.is_about_sharing();
        let mut texts = Vec::new();
        if *is_outer && !is_replaced && parts.iter().all(|&part| self.keeps_name(part)) {
            texts.push(word.text.clone());
        }
        for object in inside.into_iter().chain(outside.into_iter().filter(|_| !is_outer)) {
            self.prove_use(object, span);
            let name = self.names.first_word(object);
            texts.push(match object {
                Object::Variable(id) if clause.name != "shared" => {
                    let (path, variable) = (&self.names.paths[id.0], &kernel[id]);
                    let is_alias = kernel
                        .surroundings
                        .aliases
                        .iter()
                        .any(|it| names::alias_in(it) == Some(name));
                    let is_pointer = variable.scope == Scope::Parameter
                        && names::is_declared_outside(variable)
                        && !variable.extents.is_empty();
                    let is_member = path[0] != name || path[1..].iter().any(|it| !it.is_empty());
                    match (clause.is_about_sharing() || clause.name == "reduction", is_member) {
                        (true, _) if is_alias || variable.arena.is_some() => return None,
                        (true, _) if is_pointer && !is_partial => return None,
                        (true, true) if names::kept_text(variable).is_none() => return None,
                        (false, true) if path[1..].iter().all(String::is_empty) => path[0].clone(),
                        _ => name.to_owned(),
                    }
                }
                _ => name.to_owned(),
            });
        }
        Some(texts)
    }
}

/// Whether `statement` is `depth` nested loops of the form that OpenMP asks for.
fn is_canonical(statement: Option<&Statement>, depth: usize) -> bool {
    let Some(StatementKind::For(header)) = statement.map(|statement| &statement.kind) else {
        return false;
    };
    let is_iterator = |mut side: &Expr| {
        while let ExprKind::Cast { operand, written: None } = &side.kind {
            side = operand;
        }
        side.kind == ExprKind::Control(header.iterator)
    };
    let is_test = matches!(&header.condition.kind, ExprKind::Binary(op, left, right)
        if !matches!(op, BinaryOp::And | BinaryOp::Or) && (is_iterator(left) || is_iterator(right)));
    // A depth that is no plain number is left to the compiler.
    is_test
        && (matches!(depth, 0 | 1 | usize::MAX) || is_canonical(only_statement(header), depth - 1))
}

fn only_statement(header: &ForLoop) -> Option<&Statement> {
    header.body.first().filter(|_| header.body.len() == 1)
}
