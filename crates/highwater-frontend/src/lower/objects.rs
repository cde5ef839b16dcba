//! Objects as trees of arrays and structs, with a model variable at each leaf.

use std::collections::HashMap;
use std::rc::Rc;

use highwater_model::{
    Attributes, Declaration, Diagnostic, Expr, ExprKind, Overlay, Place, Scope, Setting, Site,
    Span, StatementKind, Type, Variable, VariableId,
};

use super::pointers::Pointer;
use super::slots::Slot;
use super::types::{CType, Shape};
use super::{Facts, Lowering, Result, invalid, refuse};
use crate::make;
use crate::text::Tokens;

pub type NodeId = usize;

/// What all parts of one declared object share.
#[derive(Clone)]
pub struct Home {
    pub scope: Scope,
    pub site: Site,
    pub token: usize,
    pub span: Span,
    pub set_before: bool,
    pub visible_after: bool,
    /// Whether no other file can name it.
    pub is_static: bool,
    /// Whether the kernel's file declares it before the kernel.
    pub is_in_sight: bool,
    pub lane: usize,
    /// For a local, the node of the whole object.
    pub first_node: NodeId,
    pub table: Option<Table>,
    /// For a scalar, its value at the start, if the file shows one.
    pub suggested: Option<i128>,
    pub attributes: Attributes,
    /// The blocks around its declaration.
    pub blocks: Vec<usize>,
    /// Whether a compiler drops it once the kernel no longer names it.
    pub is_private: bool,
    /// The name of the pointer from outside the kernel that reaches it, if one does.
    pub pointer: Option<String>,
    /// Its type, if it is a local that holds a struct.
    pub record: Option<CType>,
}

/// The initialiser of an object that is not set by the kernel's operations.
#[derive(Clone)]
pub struct Table {
    pub root: NodeId,
    pub initializer: Tokens,
    /// Whether nothing changes the object, though it may not be `const`.
    pub is_unchanged: bool,
}

impl Home {
    pub fn new(scope: Scope, site: Site, token: usize, span: Span) -> Self {
        let is_shared = scope != Scope::Local;
        Self {
            scope,
            site,
            token,
            span,
            set_before: is_shared,
            visible_after: is_shared,
            is_static: true,
            is_in_sight: true,
            lane: 0,
            first_node: 0,
            table: None,
            suggested: None,
            attributes: Attributes::default(),
            blocks: Vec::new(),
            is_private: false,
            pointer: None,
            record: None,
        }
    }
}

/// An object, or the same part of every element of the arrays around it.
#[derive(Clone)]
pub struct Node {
    pub ty: CType,
    pub name: String,
    /// The C text around the subscripts that lead here.
    pub path: Vec<String>,
    /// The extents of the arrays around it.
    pub extents: Vec<Option<Expr>>,
    /// The members that lead here from the declared object.
    pub route: Vec<usize>,
    /// Whether `path` names a pointer to it.
    pub is_behind_arrow: bool,
    /// Whether it is what a pointer from outside the kernel reaches.
    pub is_callers: bool,
    /// The array whose element it is.
    pub array: Option<NodeId>,
    pub home: Rc<Home>,
    /// Its element at 0, or its members by position, as far as they are used.
    pub children: HashMap<usize, NodeId>,
    variable: Option<VariableId>,
    pub slot: Option<Slot>,
    /// For a union, the member that holds its storage.
    pub active: Option<usize>,
    /// The union or the buffer that it is one view of.
    pub overlay: Option<Overlay>,
}

/// What an lvalue designates.
#[derive(Clone)]
pub enum Object {
    Stored(NodeId, Vec<Expr>),
    /// An array that exists only through a cast, as a pointer to its first element.
    View(Pointer),
    /// A number of another type than the elements under it, with a pointer to the first of those.
    Punned(Pointer, CType),
}

impl Node {
    pub fn new(name: &str, ty: CType, mut home: Home) -> Self {
        let is_record = matches!(ty.innermost().shape, Shape::Record(_));
        home.record = (is_record && home.scope != Scope::Parameter).then(|| ty.clone());
        Self {
            ty,
            name: name.to_owned(),
            path: vec![name.to_owned()],
            extents: Vec::new(),
            route: Vec::new(),
            is_behind_arrow: false,
            is_callers: false,
            array: None,
            home: Rc::new(home),
            children: HashMap::new(),
            variable: None,
            slot: None,
            active: None,
            overlay: None,
        }
    }

    /// A node with the same names and no parts yet.
    pub fn with_type(&self, ty: CType) -> Self {
        Self {
            ty,
            array: None,
            children: HashMap::new(),
            variable: None,
            slot: None,
            active: None,
            ..self.clone()
        }
    }

    /// The same struct, whose first member is the node `first`.
    pub fn starting_with(mut self, first: NodeId) -> Self {
        self.children.insert(0, first);
        self
    }

    pub fn first_member(&self) -> Option<NodeId> {
        self.children.get(&0).copied().filter(|_| matches!(self.ty.shape, Shape::Record(_)))
    }

    pub fn key(&self) -> (usize, String) {
        (self.home.token, self.name.clone())
    }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn add_node(&mut self, node: Node) -> NodeId {
        self.done.object_names.insert(node.name.clone());
        let is_given = matches!(node.home.site, Site::Shared | Site::Exclusive { .. })
            && node.extents.is_empty();
        if is_given
            && node.ty.as_number().is_some_and(make::is_integer)
            && !(node.ty.is_const && node.home.table.is_some())
        {
            self.done.integer_names.insert(node.name.clone());
        }
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// The element of an array node, and the array's extent.
    pub(super) fn element(&mut self, array: NodeId) -> Option<(NodeId, Option<Expr>)> {
        let Shape::Array(element, extent) = self.nodes[array].ty.shape.clone() else { return None };
        let extent = extent.map(|extent| (*extent).clone());
        if let Some(&known) = self.nodes[array].children.get(&0) {
            return Some((known, extent));
        }
        let mut node = self.nodes[array].with_type((*element).clone());
        node.array = Some(array);
        node.path.push(String::new());
        node.extents.push(extent.clone());
        let id = self.add_node(node);
        self.nodes[array].children.insert(0, id);
        Some((id, extent))
    }

    /// The member at `position` of a struct or union node.
    pub(super) fn member_node(&mut self, record: NodeId, position: usize) -> NodeId {
        let parent = &self.nodes[record];
        let (Shape::Record(id), None) = (&parent.ty.shape, parent.children.get(&position)) else {
            return parent.children.get(&position).copied().unwrap_or(record);
        };
        let (name, ty) = &self.records[*id].members[position];
        let mut node =
            parent.with_type(ty.clone().qualified(parent.ty.is_const, parent.ty.is_volatile));
        node.route.push(position);
        let is_last = parent.is_behind_arrow && position + 1 == self.records[*id].members.len();
        if !name.is_empty() {
            let suffix = format!("{}{name}", if node.is_behind_arrow { "->" } else { "." });
            node.name.push_str(&suffix);
            node.path.last_mut().into_iter().for_each(|last| last.push_str(&suffix));
            node.is_behind_arrow = false;
        }
        if is_last {
            self.open_up(&mut node);
        }
        let id = self.add_node(node);
        self.nodes[record].children.insert(position, id);
        id
    }

    /// Gives the last member of a struct of the caller's its true length, if it is an array that
    /// goes on beyond the struct. Before C99, an extent of 1 said so.
    fn open_up(&mut self, member: &mut Node) {
        let (flag, is_known_open) =
            (format!("{}[]", member.name), self.hints.open_ended.contains(&member.key()));
        let Shape::Array(_, extent) = &mut member.ty.shape else { return };
        if extent.as_deref().is_some_and(|it| make::as_int(it) != Some(1)) {
            return;
        }
        if let Some(&(_, length)) = self.options.params.iter().rfind(|(name, _)| *name == flag) {
            *extent = Some(make::int(length, make::OFFSET, member.home.span).into());
            self.done.used_params.insert(flag);
        } else if is_known_open {
            *extent = None;
        }
    }

    pub(super) fn member(&mut self, mut object: Object, name: &str, span: Span) -> Result<Object> {
        let ty = self.object_type(&object);
        let Some((route, _)) = self.find_member(&ty, name) else {
            return match ty.shape {
                Shape::Unread(what) => unread(what, span),
                _ => invalid(format!("there is no member `{name}` here"), span),
            };
        };
        for position in route {
            object = self.member_at(object, position, span)?;
        }
        Ok(object)
    }

    pub(super) fn member_at(
        &mut self,
        object: Object,
        position: usize,
        span: Span,
    ) -> Result<Object> {
        let (node, subscripts) = match object {
            Object::Stored(node, subscripts) => (node, subscripts),
            Object::Punned(first, CType { shape: Shape::Record(id), .. })
                if self.behind_veil(&first).is_some() =>
            {
                return self.member_in_veil(first, id, position, span);
            }
            Object::Punned(first, CType { shape: Shape::Record(id), .. }) => {
                let word =
                    self.advance(first, make::int(position as i128, Type::INT, span), false, span)?;
                let pointee = self.records[id].members[position].1.clone();
                return self.dereference(Pointer { pointee, ..word }, span);
            }
            _ => return invalid("this is no struct", span),
        };
        self.respelled += usize::from(self.nodes[node].home.site == Site::Inside);
        match self.nodes[node].ty.shape {
            Shape::Record(id) if self.records[id].is_union && !self.records[id].is_arena => {
                self.union_member(node, subscripts, id, position, span)
            }
            _ => Ok(Object::Stored(self.member_node(node, position), subscripts)),
        }
    }

    /// The variable of the elements of `node`, if it has one yet.
    pub(super) fn leaf_variable(&mut self, node: NodeId) -> Option<VariableId> {
        let Some((element, _)) = self.element(node) else { return self.nodes[node].variable };
        self.leaf_variable(element)
    }

    pub(super) fn object_type(&self, object: &Object) -> CType {
        match object {
            Object::Stored(node, _) => self.nodes[*node].ty.clone(),
            Object::View(first) => first.pointee.clone().array_of(None),
            Object::Punned(_, ty) => ty.clone(),
        }
    }

    /// The variable of a node that is a number.
    pub(super) fn variable(&mut self, id: NodeId, span: Span) -> Result<VariableId> {
        let node = &self.nodes[id];
        let (Shape::Number(ty, type_name), None) = (&node.ty.shape, node.variable) else {
            return match (node.variable, &node.ty.shape) {
                (Some(known), _) => Ok(known),
                (_, Shape::Unread(what)) => unread(what, span),
                _ => invalid(format!("`{}` is used as a number", node.name), span),
            };
        };
        if node.extents.iter().skip(1).any(Option::is_none) {
            let name = &node.name;
            let length = format!("{name}{}=N", "[]".repeat(node.extents.len()));
            let fault =
                Diagnostic::new(format!("the length of the rows of `{name}` is not known"), span);
            return Err(fault.with_help("give it").about(Setting::Parameter(length.into())).into());
        }
        let home = node.home.clone();
        let mut variable = Variable::new(&node.name, *ty, node.extents.clone(), home.scope);
        let volatile = if node.ty.is_volatile { "volatile " } else { "" };
        variable.type_name = Some(format!("{volatile}{type_name}"));
        (variable.set_before, variable.visible_after) = (home.set_before, home.visible_after);
        variable.span = home.span;
        variable.starts_as_zero = variable.is_static() && home.table.is_none();
        let is_whole = node.route.is_empty()
            || node.overlay.is_some() && node.route.len() == 1
            || !matches!(home.site, Site::Exclusive { .. });
        let site = if is_whole { home.site.clone() } else { Site::Shared };
        let mut declaration = Declaration::new(node.path.clone(), *ty, node.extents.clone(), site);
        (declaration.blocks, declaration.is_private) = (home.blocks.clone(), home.is_private);
        declaration.overlay.clone_from(&node.overlay);
        declaration.is_writable = !node.ty.is_const
            && !node.extents.is_empty()
            && matches!(home.scope, Scope::Parameter | Scope::Global);
        variable.declaration = Some(declaration);
        variable.constant = variable.is_static()
            && home.pointer.is_none()
            && node.ty.is_const
            && !node.ty.is_volatile
            && !node.extents.is_empty();
        variable.attributes = home.attributes.clone();
        variable.attributes.target_type = node.ty.target_name.as_deref().map(str::to_owned);
        let is_bit_field = node.ty.is_bit_field;
        let is_steady = !node.ty.is_volatile && !home.attributes.is_per_thread() && !is_bit_field;
        let has_array = !node.extents.is_empty() && !home.visible_after;
        let mut facts = Facts {
            token: home.token,
            lane: home.lane,
            may_be_control: node.extents.is_empty() && ty.range().is_some() && is_steady,
            is_extent: false,
            suggested: home.suggested,
            is_for_target: node.ty.target_name.is_some(),
            pointer: home.pointer.clone(),
            object_bytes: home
                .record
                .as_ref()
                .filter(|_| has_array)
                .and_then(|it| self.bytes_of(it)),
        };
        let is_settable = self.settable_types.contains_key(type_name);
        if let Some(table) = &home.table {
            self.fill_table(id, table, &mut variable, &mut facts);
        }
        if is_bit_field {
            // A store drops the bits that do not fit, which no expression of the model says.
            (variable.values, facts.suggested) = (None, None);
            self.obstruct("it uses a bit-field", span);
        }
        self.relies_on_types |= is_settable && (facts.may_be_control || variable.values.is_some());
        let added = self.add_variable(variable, facts);
        self.nodes[id].variable = Some(added);
        if home.table.is_some() && self.keeps_initial_value(id) {
            self.unchanged_members.push((id, added, 0));
        }
        Ok(added)
    }

    pub(super) fn place(&mut self, object: Object, span: Span) -> Result<Place> {
        match object {
            Object::Stored(node, subscripts) => {
                Ok(Place::new(self.variable(node, span)?, subscripts, span))
            }
            Object::View(_) => invalid("an array is used as a number", span),
            Object::Punned(..) => refuse(
                "this updates an array through a pointer to another type",
                span,
                "read the value, and then assign the new one",
            ),
        }
    }

    pub(super) fn read_number(&mut self, object: Object, span: Span) -> Result<Expr> {
        let (is_in_sight, is_member) = match &object {
            Object::Punned(first, seen) => return self.read_punned(first.clone(), seen, span),
            Object::Stored(node, _) => {
                (self.nodes[*node].home.is_in_sight, !self.nodes[*node].route.is_empty())
            }
            Object::View(_) => (true, false),
        };
        let place = self.place(object, span)?;
        let variable = &self.done.kernel[place.variable];
        let ty = variable.ty;
        // A shape in a struct is a number wherever it is read at a fixed place.
        if let (true, [index], Some(values)) = (is_member, &place.subscripts[..], &variable.values)
            && let Some(&value) =
                make::as_int(index).and_then(|at| values.get(usize::try_from(at).ok()?))
            && ty.bytes() > 1
        {
            self.respelled += 1;
            return Ok(make::int(value, ty, span));
        }
        if let (true, [], Some(&[value])) =
            (variable.constant, &place.subscripts[..], variable.values.as_deref())
        {
            let (name, constant) = (variable.name.clone(), make::int(value, ty, span));
            let is_for_target =
                variable.attributes.target_type.is_some() && !(0..128).contains(&value);
            if is_for_target && ty.bytes() == 1 {
                return Ok(Expr::new(ExprKind::Load(place), ty, span));
            }
            if variable.scope == Scope::Global
                && is_in_sight
                && variable.declaration.iter().all(|it| it.path[0] == name)
            {
                return Ok(self.named_constant(&name, constant, true, false));
            }
            self.respelled += 1;
            return Ok(constant);
        }
        Ok(Expr::new(ExprKind::Load(place), ty, span))
    }

    /// The nodes below `node` that are neither arrays nor structs.
    pub(super) fn leaves(&mut self, node: NodeId, span: Span) -> Result<Vec<NodeId>> {
        self.spend(span)?;
        if let Some((element, _)) = self.element(node) {
            return self.leaves(element, span);
        }
        let Shape::Record(id) = self.nodes[node].ty.shape else { return Ok(vec![node]) };
        let mut leaves = Vec::new();
        for position in 0..self.records[id].members.len() {
            let member = self.member_node(node, position);
            leaves.extend(self.leaves(member, span)?);
        }
        Ok(leaves)
    }

    /// Starts the scope of a new local.
    pub(super) fn declare_parts(&mut self, node: NodeId, span: Span) -> Result<()> {
        for leaf in self.leaves(node, span)? {
            match self.nodes[leaf].ty.shape {
                Shape::Number(..) => {
                    let variable = self.variable(leaf, span)?;
                    self.emit(StatementKind::Declare(variable), span);
                }
                Shape::Pointer(_) => self.open_slot(leaf, span),
                _ => {}
            }
        }
        Ok(())
    }
}

pub(super) fn unread<T>(what: &str, span: Span) -> Result<T> {
    refuse(
        format!("{what} is not read"),
        span,
        "write it with C's plain integer and floating types and operators",
    )
}
