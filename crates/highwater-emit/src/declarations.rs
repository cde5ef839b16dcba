//! The declarations that printed statements need.

use std::collections::HashSet;

use highwater_model::{ControlId, Scope, Type, VariableId};

use crate::body::Printer;
use crate::names::{self, Names};
use crate::scopes::Object;

/// A buffer that stands in for a caller's array goes on the stack only up to this size.
const STACK_BYTES: u128 = 16 << 10;

/// The tag by which the front end knows a union whose members never hold values at one address.
const ARENA_TAG: &str = "highwater_arena";

impl Names<'_> {
    pub fn type_name<'a>(&self, ty: Type, written: Option<&'a str>) -> &'a str {
        written.filter(|_| self.is_in_users_file).or(ty.c_name()).or(written).unwrap_or("void *")
    }

    /// `type name[extents]`.
    pub fn declarator(&self, id: VariableId) -> String {
        let variable = &self.kernel[id];
        let name = self.paths[id.0][0].rsplit('.').next().unwrap_or_default();
        let extents = variable.extents.iter().map(|extent| {
            format!("[{}]", extent.as_ref().map(|extent| self.index(extent)).unwrap_or_default())
        });
        let ty = self.type_name(variable.ty, variable.type_name.as_deref());
        format!("{ty} {name}{}", extents.collect::<String>())
    }
}

impl Printer<'_> {
    /// Declares what the statements do not declare as they go.
    pub fn declare_ahead(&mut self) {
        let kernel = self.names.kernel;
        let mut kept = HashSet::new();
        for (id, variable) in kernel.each_variable() {
            let object = Object::Variable(id);
            if self.declared.contains(&object) || !self.usage.accessed.contains(&object) {
                continue;
            }
            if let Some(arena) = &variable.arena {
                self.declare_arena(arena, id);
            } else if let Some((before, after)) =
                names::kept_text(variable).filter(|_| self.names.is_in_users_file)
            {
                let path = &self.names.paths[id.0][0];
                let name = crate::lex::words(path.as_bytes()).next().unwrap_or_default();
                if kept.insert(name.to_owned()) {
                    self.page.line(format!("{} {name}{after};", before.trim_end()));
                }
                self.declared.insert(object);
            } else if self.usage.unscoped.contains(&object) || self.is_static(id) {
                self.declare_variable(id, None);
            }
        }
        for id in (0..kernel.controls.len()).map(ControlId) {
            let (object, control) = (Object::Control(id), &kernel[id]);
            let must_precede = self.usage.unscoped.contains(&object) || control.visible_after;
            if !self.declared.contains(&object)
                && self.usage.accessed.contains(&object)
                && (must_precede || self.was_declared_ahead(id))
            {
                let declarator = self.control_declarator(id);
                self.page.line(declarator + if must_precede { " = 0;" } else { ";" });
                self.mark_as_read(object);
            }
        }
    }

    /// Whether the user declared `control` outside all statements, where a pragma can name it.
    fn was_declared_ahead(&self, control: ControlId) -> bool {
        let Some(place) = self.page.locate(self.names.kernel[control].span) else { return false };
        let body = self.original.unwrap_or(self.names.kernel).body.iter();
        let mut compound = body.filter(|statement| statement.children().next().is_some());
        !compound
            .any(|own| self.page.locate(own.span).is_some_and(|all| all.contains(&place.start)))
    }

    fn is_static(&self, id: VariableId) -> bool {
        let (kernel, variable) = (self.names.kernel, &self.names.kernel[id]);
        let bytes = kernel
            .declared_elements(id)
            .map(|count| count.saturating_mul(variable.ty.bytes().into()));
        match variable.scope {
            Scope::Local => false,
            Scope::Static if variable.visible_after => true,
            _ => bytes > Some(STACK_BYTES),
        }
    }

    fn declare_arena(&mut self, arena: &str, first: VariableId) {
        let variables = self.names.kernel.each_variable();
        let members = variables.filter(|(_, own)| own.arena.as_deref() == Some(arena));
        let members: Vec<_> = members.map(|(id, _)| id).collect();
        let name = self.names.paths[first.0][0].split('.').next().unwrap_or_default().to_owned();
        let storage = if members.iter().any(|&id| self.is_static(id)) { "static " } else { "" };
        let tag = self.names.claim(ARENA_TAG);
        self.page.line(format!("{storage}union {tag} {{"));
        self.page.depth += 1;
        for member in members {
            self.page.line(self.names.declarator(member) + ";");
            self.declared.insert(Object::Variable(member));
        }
        self.page.depth -= 1;
        self.page.line(format!("}} {name};"));
    }

    pub fn declare_variable(&mut self, id: VariableId, initializer: Option<String>) {
        let storage = if self.is_static(id) { "static " } else { "" };
        let initializer = initializer.map(|value| format!(" = {value}")).unwrap_or_default();
        self.page.line(format!("{storage}{}{initializer};", self.names.declarator(id)));
        self.enter(Object::Variable(id));
        self.mark_as_read(Object::Variable(id));
    }

    /// `type name`, which brings `control` into scope.
    pub fn control_declarator(&mut self, control: ControlId) -> String {
        self.names.open_control(control);
        self.enter(Object::Control(control));
        let own = &self.names.kernel[control];
        let ty = self.names.type_name(own.ty, own.type_name.as_deref());
        format!("{ty} {}", self.names.controls[control.0])
    }

    /// Keeps compilers from warning that `object` is only ever set.
    pub fn mark_as_read(&mut self, object: Object) {
        let kernel = self.names.kernel;
        let (name, is_read_later) = match object {
            Object::Variable(id) => (&self.names.paths[id.0][0], kernel[id].visible_after),
            Object::Control(id) => (&self.names.controls[id.0], kernel[id].visible_after),
        };
        if !self.usage.read.contains(&object) && !is_read_later {
            self.page.line(format!("(void)sizeof {name};"));
        }
    }
}
