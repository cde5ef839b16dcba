//! A kernel as statements with sets of runs, and a tree that orders them.

mod extract;
mod last_values;
pub(crate) mod prepare;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use highwater_math::Interval;
use highwater_model::{
    Cause, ControlId, Integer, Kernel, Refusal, SizeId, Span, Statement, VariableId,
};
use highwater_polyhedral::{Context, Map, Scheduled, Set};

use crate::Dependence;
use crate::tree::{self, Leaf, Node, Path, Timing};

/// Sizes stay names only up to this value, below which new bounds cannot overflow.
const MAX_NAMED_SIZE: u128 = 1 << 24;

/// What a [`Program`] makes of the sizes that have a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sizes {
    /// They are constants.
    Values,
    /// They are parameters, unless they are pinned.
    Names,
}

/// A kernel that is being reordered. Each of its sets starts with its parameters.
#[derive(Clone)]
pub struct Program<'c> {
    pub(crate) context: &'c Context,
    /// With the values of all sizes.
    pub(crate) kernel: Kernel,
    pub(crate) parameters: Vec<SizeId>,
    /// What is known of the parameters.
    pub(crate) premise: highwater_model::affine::Condition,
    pub(crate) statements: Vec<Instruction<'c>>,
    pub(crate) tree: Vec<Node>,
    /// For each statement of the kernel's body, the nodes that it was read as.
    pub(crate) initial: Rc<Vec<Vec<Node>>>,
    /// The private variables that are to have all their copies in one array.
    pub(crate) expanded: BTreeSet<VariableId>,
    pub(crate) dependences: Rc<OnceCell<Vec<Dependence<'c>>>>,
    /// The variables that are numbered by address, since an access can leave its row.
    pub(crate) flattened: Vec<VariableId>,
    /// What the pragmas need of each variable that the kernel was written with.
    pub(crate) holds: Rc<Vec<highwater_model::pragma::Hold>>,
    pub(crate) last_values: last_values::LastValues,
}

/// What a transformation moves as a whole: an operation, or a statement whose control depends on
/// data or that an OpenMP directive governs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instruction<'c> {
    /// `S1`, `S2`, ... in source order.
    pub name: String,
    /// Its C label.
    pub label: Option<String>,
    /// Where the user wrote it.
    pub span: Span,
    /// Its text.
    pub body: Vec<Statement>,
    /// The iterators around it as written, outermost first.
    pub iterators: Vec<ControlId>,
    /// The `HLS` pragmas that tune the loop just around it, as far as they hold in any order.
    pub loop_pragmas: Vec<Statement>,
    /// Its runs: the parameters, then the iterators.
    pub domain: Set<'c>,
    /// What it does to each variable.
    pub references: Vec<Reference<'c>>,
    /// Its operations, one by one.
    pub operations: Vec<Scheduled<'c>>,
    /// Its time as written.
    pub(crate) time: Vec<highwater_math::Affine>,
    /// The position in the kernel's body of the statement that holds it.
    pub(crate) origin: usize,
    /// Whether its text is no longer the user's.
    pub(crate) is_changed: bool,
}

/// Relations from the runs of an [`Instruction`] to the elements of one variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference<'c> {
    /// `None` stands for the world outside, which calls and volatile accesses write.
    pub variable: Option<VariableId>,
    /// What it may read.
    pub reads: Map<'c>,
    /// What it may write.
    pub writes: Map<'c>,
    /// What it must write.
    pub kills: Map<'c>,
}

/// A loop as it stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoopInfo {
    /// `L1`, `L2`, ... in source order.
    pub name: String,
    /// Its C label.
    pub label: Option<String>,
    /// Where the user wrote it.
    pub span: Span,
    /// The number of loops around it.
    pub depth: usize,
    /// The number of perfectly nested loops from this one in.
    pub band_depth: usize,
    /// The positions of the statements in it.
    pub statements: Vec<usize>,
    /// Whether it carries no dependence.
    pub is_parallel: bool,
}

pub(crate) fn refusal(message: impl Into<String>, span: Span) -> Refusal {
    Refusal::new(Cause::Unsupported, message, span)
}

impl<'c> Instruction<'c> {
    /// What it does to `variable`.
    pub fn reference(&self, variable: Option<VariableId>) -> Option<&Reference<'c>> {
        self.references.iter().find(|own| own.variable == variable)
    }

    /// The position in the kernel's body of the statement that holds it.
    pub fn origin(&self) -> usize {
        self.origin
    }

    /// The loops inside it, which no step can name.
    fn hidden_loops(&self) -> Vec<&Statement> {
        let mut found = Vec::new();
        for statement in &self.body {
            statement.walk(&mut |inner| {
                use highwater_model::StatementKind::{For, While};
                found.extend(matches!(inner.kind, For(_) | While { .. }).then_some(inner));
            });
        }
        found
    }
}

impl<'c> Program<'c> {
    /// The context that owns its sets.
    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// The kernel that its statements are from.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Ends `kernel`, which has new loops for these statements, with an assignment to each iterator
    /// that later code reads.
    pub fn restore_iterators(&self, kernel: &mut Kernel) {
        self.last_values.restore(kernel, true);
    }

    /// The sizes that are parameters.
    pub fn parameters(&self) -> &[SizeId] {
        &self.parameters
    }

    /// The statements, in the order in which they were written.
    pub fn statements(&self) -> &[Instruction<'c>] {
        &self.statements
    }

    /// When the statements run, as they stand.
    pub fn timings(&self) -> Vec<Timing> {
        tree::timings(&self.tree)
    }

    /// Whether `variable`'s references give row-major addresses, since one can leave its row.
    pub fn is_flattened(&self, variable: VariableId) -> bool {
        self.flattened.contains(&variable)
    }

    pub(crate) fn may_keep_names(&self) -> bool {
        let mut values = self
            .kernel
            .sizes
            .iter()
            .filter(|size| !size.pinned)
            .filter_map(|size| size.value)
            .peekable();
        self.flattened.is_empty()
            && values.peek().is_some()
            && values.all(|value| value.unsigned_abs() <= MAX_NAMED_SIZE)
    }

    /// The parameters as C.
    pub fn parameter_values(&self) -> Vec<Integer> {
        let value = |&size: &SizeId| {
            let ty = self.kernel[size].ty;
            let range = ty
                .range()
                .filter(|_| ty.wraps())
                .map(|(low, high)| Interval::new(low, high.min(1 << 48)));
            self.kernel.size_value(size, range.unwrap_or_default())
        };
        self.parameters.iter().map(value).collect()
    }

    /// Each parameter with its value, or its typical one.
    pub fn typical_sizes(&self) -> Vec<(highwater_math::Var, i128)> {
        let sizes = self.parameters.iter().map(|&size| &self.kernel[size]);
        let values = sizes.map(|size| size.value.or(size.range.map(|it| it.typical)).unwrap_or(0));
        (0..).map(highwater_math::Var).zip(values).collect()
    }

    /// The runs of `leaf`.
    pub(crate) fn runs(&self, leaf: &Leaf) -> highwater_polyhedral::Result<Set<'c>> {
        self.statements[leaf.statement].domain.restrict(&leaf.guard)
    }

    /// The loops in source order, each with its path unless it is inside a statement.
    fn numbered_loops(&self) -> Vec<(Option<Path>, Option<&str>, Span)> {
        let mut all = Vec::new();
        for (path, node) in tree::walk(&self.tree) {
            match node {
                Node::Loop(own) => all.push((Some(path), own.label.as_deref(), own.span)),
                Node::Leaf(leaf) => {
                    let hidden = self.statements[leaf.statement].hidden_loops();
                    all.extend(
                        hidden.into_iter().map(|own| (None, own.label.as_deref(), own.span)),
                    );
                }
            }
        }
        all
    }

    /// The name of the loop at `path`.
    pub(crate) fn loop_name(&self, path: &[usize]) -> String {
        let position = self.numbered_loops().iter().position(|own| own.0.as_deref() == Some(path));
        format!("L{}", position.map_or(0, |position| position + 1))
    }

    /// The path of the loop that is called `name`.
    pub(crate) fn find_loop(&self, name: &str) -> Result<Path, Refusal> {
        let all = self.numbered_loops();
        let number =
            name.strip_prefix('L').and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
        match all.iter().find(|own| own.1 == Some(name)).or(number.and_then(|number| all.get(number))) {
            Some((Some(path), ..)) => Ok(path.clone()),
            Some((None, _, span)) => {
                Err(refusal(format!("`{name}` cannot be moved by itself: data or a pragma controls it"), *span))
            }
            None => Err(refusal(format!("there is no loop `{name}`"), Span::default()).with_help(match all.len() {
                0 => "the kernel has no loops".to_owned(),
                count => format!("the loops go by their labels, or by L1 to L{count}; `highwater model` lists them"),
            })),
        }
    }

    /// The position of the statement that is called `name`.
    pub fn find_statement(&self, name: &str) -> Option<usize> {
        let by_label = self.statements.iter().position(|own| own.label.as_deref() == Some(name));
        by_label.or_else(|| self.statements.iter().position(|own| own.name == name))
    }

    pub(crate) fn find_variable(&self, name: &str) -> Result<VariableId, Refusal> {
        let found = self.kernel.each_variable().find(|(_, own)| own.name == name);
        found
            .map(|(id, _)| id)
            .ok_or_else(|| refusal(format!("there is no variable `{name}`"), Span::default()))
    }

    /// The loops that steps can name.
    pub fn loops(&self) -> Result<Vec<LoopInfo>, Refusal> {
        let describe = |(path, own): (Path, &tree::Loop)| {
            let statements: BTreeSet<_> =
                tree::leaves(&self.tree, &path).iter().map(|(_, leaf)| leaf.statement).collect();
            Ok(LoopInfo {
                name: self.loop_name(&path),
                label: own.label.clone(),
                span: own.span,
                depth: path.len() - 1,
                band_depth: own.band_depth(),
                statements: statements.into_iter().collect(),
                is_parallel: self.is_parallel(&path)?,
            })
        };
        tree::loops(&self.tree).into_iter().map(describe).collect()
    }
}
