//! A kernel and the names in it.

use std::ops::{Index, IndexMut};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::network::Network;
use crate::{Attributes, Declaration, Expr, SizeRange, Span, Statement, Surroundings, Type};

/// A loop kernel: the *program* level of the model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The function that holds it.
    pub name: String,
    /// The files that spans point into. The first is the user's own.
    pub files: Vec<PathBuf>,
    /// The text that `body` stands for.
    pub span: Span,
    /// Named sizes.
    pub sizes: Vec<Size>,
    /// Iterators and other scalars whose values follow from sizes and iterators.
    pub controls: Vec<Control>,
    /// The data: globals, then parameters, then locals, each in declaration order.
    pub variables: Vec<Variable>,
    /// The program.
    pub body: Vec<Statement>,
    /// What the printer must know of the file around `span`.
    #[serde(default)]
    pub surroundings: Surroundings,
    /// Its FIFOs.
    #[serde(default, skip_serializing_if = "Network::is_empty")]
    pub network: Network,
    /// What holds among the sizes that have a [range](Size::range), beyond those ranges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub premise: Option<Expr>,
}

macro_rules! id {
    ($id:ident, $item:ident, $field:ident) => {
        #[doc = concat!("An index into [`Kernel::", stringify!($field), "`].")]
        #[derive(
            Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        pub struct $id(pub usize);

        impl Index<$id> for Kernel {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0]
            }
        }

        impl IndexMut<$id> for Kernel {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0]
            }
        }
    };
}

id!(SizeId, Size, sizes);
id!(ControlId, Control, controls);
id!(VariableId, Variable, variables);

impl Kernel {
    /// An empty kernel.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The variables with their indices.
    pub fn each_variable(&self) -> impl Iterator<Item = (VariableId, &Variable)> {
        self.variables.iter().enumerate().map(|(index, variable)| (VariableId(index), variable))
    }

    /// Calls `visit` on every statement, in source order.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Statement)) {
        self.body.iter().for_each(|statement| statement.walk(&mut visit));
    }

    /// `wanted`, or the like with a number if a variable has that name.
    pub fn fresh_name(&self, wanted: &str) -> String {
        let numbered = (2_u64..).map(|number| format!("{wanted}_{number}"));
        let is_free = |name: &String| self.variables.iter().all(|variable| variable.name != *name);
        std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
    }

    /// Marks the program as one that holds only for the present values of its sizes.
    pub fn pin_sizes(&mut self) {
        self.sizes.iter_mut().for_each(|size| size.pinned |= size.value.is_some());
    }

    /// How many times their usual work operations on this kernel's sets take. Each remainder in a
    /// subscript, as folded code has them, is a further dimension, which no count of steps shows.
    /// A remainder of several iterators brings long numbers too.
    pub fn price_of_sets(&self) -> usize {
        use crate::BinaryOp::{BitAnd, Remainder};
        let (mut wrapping, mut is_coupled) = (0, false);
        let mut wraps = |part: &Expr| {
            let crate::ExprKind::Binary(op @ (Remainder | BitAnd), dividend, _) = &part.kind else {
                return false;
            };
            let mut iterators = 0;
            dividend.walk(&mut |it| {
                iterators += usize::from(matches!(it.kind, crate::ExprKind::Control(_)))
            });
            is_coupled |= *op == Remainder && iterators > 1;
            true
        };
        for statement in &self.body {
            statement.walk_expressions(&mut |part| {
                let mut subscripts = part.place().into_iter().flat_map(|place| &place.subscripts);
                wrapping += usize::from(subscripts.any(|index| index.any(&mut wraps)));
            });
        }
        match wrapping {
            9.. => 20,
            _ if is_coupled => 4,
            _ => 1,
        }
    }

    /// The number of elements that `variable` declares, if all its extents are known.
    pub fn declared_elements(&self, variable: VariableId) -> Option<u128> {
        self[variable].extents.iter().try_fold(1u128, |product, extent| {
            product.checked_mul(u128::try_from(extent.as_ref()?.constant(self)?).ok()?)
        })
    }
}

/// An integer that is fixed for one run of the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Size {
    /// Its name in C: `N`, `count`, `f->taps`.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its value, or `None` to keep it as a name.
    pub value: Option<i128>,
    /// Whether the compiler knows it, as it knows a macro and does not know an argument.
    pub compile_time: bool,
    /// Whether the program holds only for `value`, so that printed C must check it.
    #[serde(default)]
    pub pinned: bool,
    /// The values for which the program holds, so that analyses may assume them, and printed C
    /// must check them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<SizeRange>,
    /// Where it is declared or first used.
    pub span: Span,
}

impl Size {
    /// A size that the compiler knows.
    pub fn new(name: impl Into<String>, ty: Type, value: Option<i128>) -> Self {
        let span = Span::default();
        Self { name: name.into(), ty, value, compile_time: true, pinned: false, range: None, span }
    }
}

/// An integer scalar that takes no storage in the figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Control {
    /// Its name in C.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its type as the user wrote it.
    pub type_name: Option<String>,
    /// Whether it is declared outside the kernel's text, so that printing must not declare it.
    pub declared_outside: bool,
    /// Whether anyone can look at it after the kernel, so that its last value must be kept.
    #[serde(default)]
    pub visible_after: bool,
    /// Where it is declared.
    pub span: Span,
}

impl Control {
    /// A scalar that the kernel itself declares.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            type_name: None,
            declared_outside: false,
            visible_after: false,
            span: Span::default(),
        }
    }
}

/// Where a variable is declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// At file scope.
    Global,
    /// A parameter, or what a pointer parameter reaches.
    Parameter,
    /// A `static` local.
    Static,
    /// An automatic local.
    Local,
}

/// An array or a scalar that holds data. Distinct variables never overlap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// The name that results and flags use, unique in the kernel: `A`, `line.luma`, `f->gain`.
    pub name: String,
    /// The type of its elements.
    pub ty: Type,
    /// That type as the user wrote it.
    pub type_name: Option<String>,
    /// Its extents in terms of sizes, outermost first; none for a scalar. Only the outermost
    /// may be unknown, as it is behind a pointer.
    pub extents: Vec<Option<Expr>>,
    /// Where it is declared.
    pub scope: Scope,
    /// Whether its elements hold values when the kernel starts.
    pub set_before: bool,
    /// Whether anyone can look at it after the kernel, which makes it an output.
    pub visible_after: bool,
    /// Whether its inputs arrive at their first read and its outputs leave at their last write.
    pub streamed: bool,
    /// Whether it is an initialised `const` table, which is read-only memory and never live.
    pub constant: bool,
    /// The integers, in row-major order, that it is known to hold whenever it is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<i128>>,
    /// Its declarator.
    pub span: Span,
    /// How the user's file declares it, or `None` if printing must declare it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declaration: Option<Declaration>,
    /// The name of a union in which printing must declare it. Whoever sets this has shown that
    /// no member overwrites a live value of another, so analyses need not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arena: Option<String>,
    /// An array of its type in which printing must place it, and the element at which it starts
    /// there. The same has been shown as for a union.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<(VariableId, u64)>,
    /// Its section, alignment and thread-locality.
    #[serde(default, skip_serializing_if = "Attributes::is_plain")]
    pub attributes: Attributes,
    /// Whether it is a static that nothing but the kernel can reach. If it is
    /// [visible](Self::visible_after) even so, then only to the next call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_private: bool,
    /// Whether it is a static with no initialiser.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_as_zero: bool,
}

impl Variable {
    /// A variable that is set before the kernel and visible after it, unless it is a local.
    pub fn new(
        name: impl Into<String>,
        ty: Type,
        extents: Vec<Option<Expr>>,
        scope: Scope,
    ) -> Self {
        Self {
            name: name.into(),
            ty,
            type_name: None,
            extents,
            scope,
            set_before: scope != Scope::Local,
            visible_after: scope != Scope::Local,
            streamed: false,
            constant: false,
            values: None,
            span: Span::default(),
            declaration: None,
            arena: None,
            within: None,
            attributes: Attributes::default(),
            is_private: false,
            starts_as_zero: false,
        }
    }

    /// Whether it still has the type and the extents with which the user's file declares it.
    pub fn is_as_declared(&self) -> bool {
        self.declaration.as_ref().is_some_and(|declared| {
            let is_set_apart =
                declared.overlay.as_ref().is_some_and(|overlay| overlay.is_set_apart);
            declared.ty == self.ty
                && declared.extents == self.extents
                && !is_set_apart
                && self.within.is_none()
        })
    }

    /// Whether it is a private static that carries values from one call to the next.
    pub fn is_state(&self) -> bool {
        self.is_private && self.visible_after
    }

    /// Whether the last value written to each element stays live to the end.
    pub fn keeps_outputs(&self) -> bool {
        self.visible_after && !self.streamed
    }
}
