//! The declarations that printed statements need.

use std::collections::HashSet;

use highwater_model::{ControlId, Dialect, Statement, StatementKind, Type, Variable, VariableId};

use crate::body::Printer;
use crate::names::{self, Names};
use crate::scopes::Object;
use crate::storage::{self, Allocation};

/// The tag by which the front end knows a union whose members never hold values at one address.
const ARENA_TAG: &str = "highwater_arena";

/// A pair of braces that is being printed.
pub struct Frame {
    pub number: usize,
    /// Where its text starts on the page.
    pub start: usize,
    /// Where the declarations that open it end.
    pub declarations_end: usize,
    pub has_statement: bool,
    /// Whether each thread runs it by itself, so that no declaration may leave it.
    pub is_private: bool,
    /// The declarations that C89 wants at its start, each after the name that it declares.
    pub hoisted: Vec<(String, String)>,
}

impl Names<'_> {
    pub fn lacks_long_long(&self) -> bool {
        self.is_in_users_file
            && self.kernel.surroundings.dialect == Dialect::C89 { lacks_long_long: true }
    }

    /// A name for `ty` that needs no header.
    pub fn c_name(&self, ty: Type) -> Option<&'static str> {
        match ty {
            Type::Int { bits: 64, signed: true } if self.lacks_long_long() => Some("long"),
            Type::Int { bits: 64, .. } if self.lacks_long_long() => Some("unsigned long"),
            _ => ty.c_name(),
        }
    }

    pub fn type_name<'a>(&self, ty: Type, written: Option<&'a str>) -> &'a str {
        let users = written.filter(|_| self.is_in_users_file);
        users.or(self.c_name(ty)).or(written).unwrap_or("void *")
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
    pub fn is_c89(&self) -> bool {
        self.names.is_in_users_file
            && matches!(self.names.kernel.surroundings.dialect, Dialect::C89 { .. })
    }

    /// Starts the text inside a pair of braces.
    pub fn open_frame(&mut self, is_private: bool) {
        let (number, start) = (self.frames_opened, self.page.text.len());
        self.frames_opened += 1;
        let (declarations_end, has_statement, hoisted) = (start, false, Vec::new());
        self.frames.push(Frame {
            number,
            start,
            declarations_end,
            has_statement,
            is_private,
            hoisted,
        });
    }

    /// Prints what was hoisted to the innermost frame. Returns where its declarations end.
    pub fn close_frame(&mut self) -> usize {
        let Some(frame) = self.frames.pop() else { return 0 };
        let mut lines = self.page.blank();
        frame.hoisted.iter().for_each(|(_, declaration)| lines.line(format!("{declaration};")));
        let end = frame.declarations_end + lines.text.len();
        self.page.insert(frame.start, lines);
        end
    }

    /// Whether a declaration can stand where the page ends.
    fn may_declare(&self) -> bool {
        !self.is_c89() || self.frames.last().is_none_or(|frame| !frame.has_statement)
    }

    fn end_declaration(&mut self) {
        if let Some(frame) = self.frames.last_mut().filter(|frame| !frame.has_statement) {
            frame.declarations_end = self.page.text.len();
        }
    }

    pub fn start_statement(&mut self) {
        self.frames.last_mut().into_iter().for_each(|frame| frame.has_statement = true);
    }

    /// Declares what the statements do not declare as they go.
    pub fn declare_ahead(&mut self) {
        let kernel = self.names.kernel;
        let (mut kept, first) = (HashSet::new(), self.entered.len());
        // A process keeps its statics to itself.
        let processes = kernel.body.iter().filter(|it| it.function.is_some());
        let declared =
            |it: &Statement| if let StatementKind::Declare(id) = it.kind { Some(id) } else { None };
        let in_functions: HashSet<_> =
            processes.flat_map(Statement::children).filter_map(declared).collect();
        for (id, variable) in kernel.each_variable() {
            let object = Object::Variable(id);
            if self.declared.contains(&object) || !self.usage.accessed.contains(&object) {
                continue;
            }
            if let Some((arena, offset)) = variable.within {
                self.declare_within(id, arena, offset);
            } else if let Some(arena) = &variable.arena {
                self.declare_arena(arena, id);
            } else if let Some((before, after)) =
                names::kept_text(variable).filter(|_| self.names.is_in_users_file)
            {
                let name = self.names.first_word(object);
                if kept.insert(name.to_owned()) {
                    self.page.line(format!("{} {name}{after};", before.trim_end()));
                }
                self.allocate(&[id]);
            } else if let Some(values) = variable
                .values
                .as_ref()
                .filter(|_| variable.constant && variable.declaration.is_none())
            {
                self.declare_table(id, values);
            } else if self.usage.unscoped.contains(&object)
                || self.is_static(id) && !in_functions.contains(&id)
            {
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
            }
        }
        self.end_declaration();
        for position in first..self.entered.len() {
            self.mark_as_read(self.entered[position]);
        }
    }

    /// Whether the user declared `control` outside all statements, where a pragma can name it.
    fn was_declared_ahead(&self, control: ControlId) -> bool {
        let Some(place) = self.page.locate(self.names.kernel[control].span) else { return false };
        let body = self.original.unwrap_or(self.names.kernel).body.iter();
        let mut compound = body.filter(|statement| statement.children().next().is_some());
        !compound.any(|it| self.page.locate(it.span).is_some_and(|all| all.contains(&place.start)))
    }

    fn is_static(&self, id: VariableId) -> bool {
        let (kernel, variable) = (self.names.kernel, &self.names.kernel[id]);
        self.moved.contains(&id)
            || variable.is_static() && storage::has_constant_extents(kernel, variable)
    }

    /// The text before and after the declarator of an object that holds `members`.
    fn specifiers(&self, members: &[VariableId]) -> (String, String) {
        let (mut leading, mut trailing): (Vec<&str>, Vec<&str>) = Default::default();
        let is_static = members.iter().any(|&id| self.is_static(id));
        leading.extend(is_static.then_some("static"));
        for &id in members.iter().filter(|_| self.names.is_in_users_file) {
            let Variable { attributes, .. } = &self.names.kernel[id];
            if is_static || !self.names.kernel[id].is_static() {
                leading.extend(attributes.thread_local.as_deref());
                leading.extend(attributes.leading.iter().map(String::as_str));
                trailing.extend(attributes.trailing.iter().map(String::as_str));
            }
        }
        let mut seen = HashSet::new();
        leading.retain(|text| seen.insert(*text));
        trailing.retain(|text| seen.insert(*text));
        let leading = leading.iter().map(|text| format!("{text} ")).collect();
        (leading, trailing.iter().map(|text| format!(" {text}")).collect())
    }

    /// Brings `members` into scope, and notes the memory of the one object that holds them.
    fn allocate(&mut self, members: &[VariableId]) {
        let kernel = self.names.kernel;
        members.iter().for_each(|&id| self.enter(Object::Variable(id)));
        let Some(&first) = members.first().filter(|&&id| !kernel[id].constant) else { return };
        let sizes: Option<Vec<_>> = members.iter().map(|&id| storage::bytes(kernel, id)).collect();
        let blocks = self.frames.iter().skip(1).map(|frame| frame.number).collect();
        let is_movable = self.team_scope.is_none()
            && members.iter().all(|&id| {
                !kernel[id].extents.is_empty()
                    && storage::has_constant_extents(kernel, &kernel[id])
                    && !self.copied.contains(&id)
            });
        let allocation = Allocation {
            bytes: sizes.and_then(|sizes| sizes.into_iter().max()),
            blocks: (!members.iter().any(|&id| self.is_static(id))).then_some(blocks),
            movable: if is_movable { members.to_vec() } else { Vec::new() },
        };
        self.allocations.insert(first, allocation);
    }

    /// Declares `id` as a pointer to its place in `arena`.
    fn declare_within(&mut self, id: VariableId, arena: VariableId, offset: u64) {
        if !self.declared.contains(&Object::Variable(arena)) {
            self.declare_variable(arena, None);
        }
        let (variable, name) = (&self.names.kernel[id], &self.names.paths[id.0][0]);
        let rows: String = variable
            .extents
            .iter()
            .skip(1)
            .flatten()
            .map(|it| format!("[{}]", self.names.index(it)))
            .collect();
        let ty = self.names.type_name(variable.ty, variable.type_name.as_deref());
        let start = match (&self.names.paths[arena.0][0], self.names.kernel[arena].extents.len()) {
            (whole, 1) => format!("&{whole}[{offset}]"),
            (whole, _) => format!("(({ty} *){whole} + {offset})"),
        };
        self.page.line(match rows.as_str() {
            "" => format!("{ty} *const {name} = {start};"),
            _ => format!("{ty} (*const {name}){rows} = ({ty} (*){rows}){start};"),
        });
        self.enter(Object::Variable(id));
    }

    /// A table that a rewrite has made, of one or two dimensions.
    fn declare_table(&mut self, id: VariableId, values: &[i128]) {
        let kernel = self.names.kernel;
        let width = kernel[id].extents.get(1).and_then(|extent| extent.as_ref()?.constant(kernel));
        let entries = values.chunks(width.map_or(1, |width| width.max(1) as usize)).map(|row| {
            let row = Vec::from_iter(row.iter().map(i128::to_string)).join(", ");
            if width.is_some() { format!("{{{row}}},") } else { row + "," }
        });
        self.page.line(format!("static const {} = {{", self.names.declarator(id)));
        self.page.depth += 1;
        for line in Vec::from_iter(entries).chunks(if width.is_some() { 6 } else { 20 }) {
            self.page.line(line.join(" "));
        }
        self.page.depth -= 1;
        self.page.line("};");
        self.allocate(&[id]);
    }

    fn declare_arena(&mut self, arena: &str, first: VariableId) {
        let variables = self.names.kernel.each_variable();
        let members = variables.filter(|(_, variable)| variable.arena.as_deref() == Some(arena));
        let members: Vec<_> = members.map(|(id, _)| id).collect();
        let name = self.names.first_word(Object::Variable(first)).to_owned();
        let (leading, trailing) = self.specifiers(&members);
        let tag = self.names.claim(ARENA_TAG);
        self.page.line(format!("{leading}union {tag} {{"));
        self.page.depth += 1;
        for &member in &members {
            self.page.line(self.names.declarator(member) + ";");
        }
        self.page.depth -= 1;
        self.page.line(format!("}} {name}{trailing};"));
        self.allocate(&members);
    }

    pub fn declare_variable(&mut self, id: VariableId, initializer: Option<String>) {
        let (kernel, (leading, trailing)) = (self.names.kernel, self.specifiers(&[id]));
        let head = format!("{leading}{}{trailing}", self.names.declarator(id));
        if self.may_declare() || !storage::has_constant_extents(kernel, &kernel[id]) {
            let initializer = initializer.map(|value| format!(" = {value}")).unwrap_or_default();
            self.page.line(format!("{head}{initializer};"));
            self.end_declaration();
        } else if let Some(frame) = self.frames.last_mut() {
            let name = &self.names.paths[id.0][0];
            frame.hoisted.push((name.clone(), head));
            initializer.into_iter().for_each(|value| self.page.line(format!("{name} = {value};")));
        }
        self.allocate(&[id]);
    }

    /// `type name`, which brings `control` into scope.
    fn control_declarator(&mut self, control: ControlId) -> String {
        self.names.open_control(control, |_| true);
        self.enter(Object::Control(control));
        format!("{} {}", self.control_type(control), self.names.controls[control.0])
    }

    pub fn control_type(&self, id: ControlId) -> String {
        let control = &self.names.kernel[id];
        self.names.type_name(control.ty, control.type_name.as_deref()).to_owned()
    }

    /// What stands left of `=` where `control` gets a value, which declares it if need be.
    pub fn control_target(&mut self, control: ControlId) -> String {
        if self.declared.contains(&Object::Control(control)) {
            self.prove_use(Object::Control(control), self.names.kernel[control].span);
        } else if !self.is_c89() {
            return self.control_declarator(control);
        } else {
            // Loops that follow each other share one declaration.
            let ty = self.control_type(control);
            let frame = self.frames.iter().rposition(|frame| frame.is_private).unwrap_or(0);
            let hoisted = &mut self.frames[frame].hoisted;
            let fits = |name: &str| {
                hoisted.iter().all(|it| it.0 != name || it.1 == format!("{ty} {name}"))
            };
            self.names.open_control(control, fits);
            let name = &self.names.controls[control.0];
            let declaration = (name.clone(), format!("{ty} {name}"));
            if !hoisted.contains(&declaration) {
                hoisted.push(declaration);
            }
            self.enter(Object::Control(control));
        }
        self.names.controls[control.0].clone()
    }

    /// Keeps compilers from warning that `object` is only ever set.
    pub fn mark_as_read(&mut self, object: Object) {
        let kernel = self.names.kernel;
        let (name, is_read_later) = match object {
            Object::Variable(id)
                if kernel[id].arena.is_some() || !self.usage.accessed.contains(&object) =>
            {
                return;
            }
            Object::Variable(id) => {
                let is_read_later = kernel[id].visible_after
                    && (!kernel[id].is_static() || names::is_exposed(kernel, &kernel[id]));
                (&self.names.paths[id.0][0], is_read_later)
            }
            Object::Control(id) => (&self.names.controls[id.0], kernel[id].visible_after),
        };
        if !self.usage.read.contains(&object) && !is_read_later {
            self.page.line(format!("(void)sizeof {name};"));
            self.start_statement();
        }
    }
}
