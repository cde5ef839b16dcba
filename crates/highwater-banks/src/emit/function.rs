//! Makes the kernel a function of its own, which stands before the user's.
//!
//! Whatever it shares with the user's function, other than arrays, becomes a parameter: by value,
//! or by address if the kernel changes it and the change can be seen.

use std::collections::{BTreeSet, HashSet};

use highwater_model::pragma::Pragma;
use highwater_model::{
    Declaration, Expr, ExprKind, Kernel, Place, Scope, Site, SizeId, Span, Statement,
    StatementKind, Type, VariableId,
};

use super::names::{Names, is_built_in, is_identifier, words};

pub(super) struct Function {
    pub body: Kernel,
    /// The declaration of each parameter, and the wrapper's argument for it.
    pub parameters: Vec<(String, Expr)>,
    /// Names that mean something else in the function than in the user's text.
    changed: HashSet<String>,
}

impl Function {
    /// The user's text is kept only if `keeps_spelling`, and is else written out.
    pub fn new(kernel: &Kernel, keeps_spelling: bool, names: &mut Names) -> Self {
        let arrays = kernel.variables.iter().filter(|variable| !variable.extents.is_empty());
        let changed = arrays.flat_map(|array| words(&array.name)).map(str::to_owned).collect();
        let mut function = Self { body: kernel.clone(), parameters: Vec::new(), changed };
        function.body.surroundings.directives.clear();
        function.body.surroundings.mentions.clear();
        function.body.surroundings.hiding.clear();
        function.body.surroundings.assumptions.clear();
        // A result that is a control scalar comes back through its address.
        function.body.surroundings.result.take_if(|result| result.place().is_none());
        if !keeps_spelling {
            function.write_out();
        }
        function.pass_sizes(keeps_spelling);
        function.pass_scalars(names);
        function.pass_controls(names);
        function.drop_stale_text();
        function
    }

    fn rewrite(&mut self, mut change: impl FnMut(&mut Expr) -> bool) {
        self.body.body.iter_mut().for_each(|statement| statement.rewrite(&mut change));
    }

    fn walk(&self, mut visit: impl FnMut(&Expr)) {
        self.body.body.iter().for_each(|statement| statement.walk_expressions(&mut visit));
    }

    fn write_out(&mut self) {
        for variable in &mut self.body.variables {
            let names = [variable.type_name.take(), variable.attributes.target_type.clone()];
            variable.type_name = names.into_iter().flatten().find(|name| is_built_in(name));
        }
        for control in &mut self.body.controls {
            control.type_name.take_if(|name| !is_built_in(name));
        }
        self.rewrite(|expr| {
            if let (ExprKind::Cast { written: Some(written), .. }, Some(plain)) =
                (&mut expr.kind, expr.ty.c_name())
                && !is_built_in(written)
            {
                *written = plain.into();
            }
            // The printer finds the use of a macro by its span.
            expr.span = Span::default();
            true
        });
    }

    fn add_parameter(
        &mut self,
        ty: Type,
        written: Option<String>,
        declarator: &str,
        argument: Expr,
    ) {
        let type_name = written.as_deref().or(ty.c_name()).unwrap_or("void *");
        self.parameters.push((format!("{type_name} {declarator}"), argument));
        self.body.surroundings.mentions.push(declarator.trim_start_matches('*').to_owned());
    }

    /// A size that the function can neither see nor take under its own name becomes its value.
    fn pass_sizes(&mut self, sees_macros: bool) {
        let mut used = BTreeSet::new();
        self.walk(|expr| {
            if let ExprKind::Size(id) = expr.kind {
                used.insert(id);
            }
        });
        for id in (0..self.body.sizes.len()).map(SizeId) {
            let size = self.body[id].clone();
            let is_passed = used.contains(&id) && !size.compile_time && is_identifier(&size.name);
            self.body[id].pinned = is_passed;
            if is_passed {
                self.add_parameter(size.ty, None, &size.name, node(ExprKind::Size(id), size.ty));
            } else if let Some(value) = size.value.filter(|_| !(size.compile_time && sees_macros)) {
                self.rewrite(|expr| {
                    let is_this = expr.kind == ExprKind::Size(id);
                    if is_this {
                        expr.kind = ExprKind::Int(value);
                    }
                    is_this
                });
            }
        }
    }

    fn pass_scalars(&mut self, names: &mut Names) {
        let (mut used, mut written) = (BTreeSet::new(), BTreeSet::new());
        self.walk(|expr| {
            let variable = expr.place().map(|place| place.variable);
            used.extend(variable);
            written.extend(variable.filter(|_| !matches!(expr.kind, ExprKind::Load(_))));
        });
        let result = result_of(&self.body);
        for id in used.into_iter().filter(|&id| Some(id) != result) {
            let scalar = self.body[id].clone();
            let site = scalar.declaration.as_ref().map(|own| &own.site);
            let is_outer = matches!(site, Some(Site::Shared | Site::Exclusive { .. }));
            if !scalar.extents.is_empty() || !(is_outer || scalar.visible_after) {
                continue;
            }
            if !scalar.set_before && !scalar.visible_after {
                (self.body[id].declaration, self.body[id].scope) = (None, Scope::Local);
                self.body.surroundings.reserved.retain(|name| *name != scalar.name);
                continue;
            }
            let old = scalar
                .declaration
                .as_ref()
                .and_then(|own| own.path.first())
                .unwrap_or(&scalar.name);
            let by_address = scalar.visible_after && written.contains(&id);
            let (declarator, path) = self.parameter_for(old, by_address, names);
            self.body[id].declaration =
                Some(Declaration::new(vec![path], scalar.ty, Vec::new(), Site::Shared));
            let place = Place::new(id, Vec::new(), Span::default());
            let argument = match by_address {
                true => {
                    node(ExprKind::Address { place, writable: true }, Type::Opaque { bytes: 8 })
                }
                false => node(ExprKind::Load(place), scalar.ty),
            };
            self.add_parameter(scalar.ty, scalar.type_name, &declarator, argument);
        }
    }

    fn pass_controls(&mut self, names: &mut Names) {
        let mut set = BTreeSet::new();
        self.body.walk(|statement| match &statement.kind {
            StatementKind::For(header) => _ = set.insert(header.iterator),
            StatementKind::Set(id, _) => _ = set.insert(*id),
            _ => {}
        });
        for id in set {
            let control = self.body[id].clone();
            self.body[id].declared_outside = control.visible_after;
            if control.declared_outside {
                self.body.surroundings.reserved.retain(|name| *name != control.name);
            }
            if control.visible_after {
                let (declarator, path) = self.parameter_for(&control.name, true, names);
                self.body[id].name = path;
                let address = ExprKind::Literal(format!("&{}", control.name).into());
                self.add_parameter(
                    control.ty,
                    control.type_name,
                    &declarator,
                    node(address, Type::Opaque { bytes: 8 }),
                );
            }
        }
    }

    /// The declarator of the parameter that stands for `old`, and the text of its value.
    fn parameter_for(
        &mut self,
        old: &str,
        by_address: bool,
        names: &mut Names,
    ) -> (String, String) {
        let is_free =
            is_identifier(old) && self.body.surroundings.mentions.iter().all(|it| it != old);
        let name = if is_free { old.to_owned() } else { names.claim(old) };
        if by_address || name != old {
            self.changed.extend(words(old).map(str::to_owned));
        }
        if by_address { (format!("*{name}"), format!("(*{name})")) } else { (name.clone(), name) }
    }

    /// Drops each spelling and pragma that may use a name in its old meaning, and each pragma that
    /// starts threads, which would share the arrays that were private to them.
    fn drop_stale_text(&mut self) {
        let changed = std::mem::take(&mut self.changed);
        let is_stale = |text: &str| words(text).any(|word| changed.contains(word));
        let outer: Vec<_> =
            self.body.controls.iter().map(|control| control.visible_after).collect();
        let renamed = self.body.variables.iter().map(|own| {
            own.declaration
                .iter()
                .flat_map(|it| &it.path)
                .any(|it| !is_identifier(it) || is_stale(&own.name))
        });
        let renamed: Vec<_> = renamed.collect();
        self.rewrite(|expr| {
            matches!(expr.kind, ExprKind::Control(id) if outer[id.0])
                || expr.place().is_some_and(|place| renamed[place.variable.0])
                || expr.spelling.as_deref().is_some_and(is_stale)
        });
        let is_kept = |statement: &Statement| match &statement.kind {
            StatementKind::Pragma(text) => {
                let pragma = Pragma::parse(text);
                // Arrays that were apart now share the pool, of which no claim was made.
                let is_claim = pragma.frees_a_loop() || pragma.speaks_of_dependences();
                !(is_stale(text) || pragma.is_for_threads() || pragma.is_dataflow() || is_claim)
            }
            _ => true,
        };
        self.body.body.retain(is_kept);
        for statement in &mut self.body.body {
            statement.walk_mut(&mut |own| {
                own.bodies_mut().into_iter().for_each(|body| body.retain(is_kept))
            });
        }
    }
}

/// The variable whose value the kernel returns.
pub(super) fn result_of(kernel: &Kernel) -> Option<VariableId> {
    Some(kernel.surroundings.result.as_ref()?.place()?.variable)
}

pub(super) fn node(kind: ExprKind, ty: Type) -> Expr {
    Expr::new(kind, ty, Span::default())
}
