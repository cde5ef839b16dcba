//! The order of a program's statements, as plain data.
//!
//! Each loop counts a *time* upwards. A leaf gives, for each loop around it, the time of a run of
//! its statement, as a form in the sizes and the iterators that the statement was written with.

use std::collections::BTreeMap;

use highwater_math::Affine;
use highwater_model::affine::Condition;
use highwater_model::{Span, Statement, VariableId};

/// The position of a node among its siblings, for each level from the top.
pub type Path = Vec<usize>;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Loop(Loop),
    Leaf(Leaf),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loop {
    pub label: Option<String>,
    pub span: Span,
    /// The least distance between two times.
    pub stride: i128,
    pub parallel: bool,
    /// The user's OpenMP directive for it.
    pub directive: Option<Box<Statement>>,
    /// The other pragmas before its header, and those in its body, as far as they hold in any order.
    pub pragmas: [Vec<Statement>; 2],
    pub children: Vec<Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub statement: usize,
    /// Which of the statement's runs it stands for.
    pub guard: Condition,
    pub times: Vec<Affine>,
    /// For each private variable, the forms that tell its copies apart.
    pub keys: BTreeMap<VariableId, Vec<Affine>>,
}

/// When some runs of a statement happen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// The position of the statement.
    pub statement: usize,
    /// Which of its runs.
    pub guard: Condition,
    /// Positions among siblings, with the time of a loop between each two. Times compare
    /// lexicographically.
    pub time: Vec<Affine>,
}

impl Loop {
    pub fn around(children: Vec<Node>) -> Self {
        Self { stride: 1, children, ..Self::default() }
    }

    /// The loop that is its only child.
    pub fn only_loop(&self) -> Option<&Self> {
        match &self.children[..] {
            [Node::Loop(inner)] => Some(inner),
            _ => None,
        }
    }

    /// The number of perfectly nested loops from this one in.
    pub fn band_depth(&self) -> usize {
        std::iter::successors(Some(self), |own| own.only_loop()).count()
    }
}

impl Node {
    pub fn each_leaf_mut(&mut self, visit: &mut impl FnMut(&mut Leaf)) {
        match self {
            Self::Leaf(leaf) => visit(leaf),
            Self::Loop(own) => own.children.iter_mut().for_each(|child| child.each_leaf_mut(visit)),
        }
    }

    pub fn try_each_leaf<E>(
        &mut self,
        mut visit: impl FnMut(&mut Leaf) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut result = Ok(());
        self.each_leaf_mut(&mut |leaf| {
            if result.is_ok() {
                result = visit(leaf);
            }
        });
        result
    }
}

/// Every node in source order, each loop before its children.
pub fn walk(nodes: &[Node]) -> Vec<(Path, &Node)> {
    fn add<'t>(nodes: &'t [Node], path: &mut Path, found: &mut Vec<(Path, &'t Node)>) {
        for (position, node) in nodes.iter().enumerate() {
            path.push(position);
            found.push((path.clone(), node));
            if let Node::Loop(own) = node {
                add(&own.children, path, found);
            }
            path.pop();
        }
    }
    let mut found = Vec::new();
    add(nodes, &mut Vec::new(), &mut found);
    found
}

/// The leaves at or below `path`.
pub fn leaves<'t>(nodes: &'t [Node], path: &[usize]) -> Vec<(Path, &'t Leaf)> {
    let below = walk(nodes).into_iter().filter(|(own, _)| own.starts_with(path));
    below
        .filter_map(
            |(own, node)| if let Node::Leaf(leaf) = node { Some((own, leaf)) } else { None },
        )
        .collect()
}

pub fn loops(nodes: &[Node]) -> Vec<(Path, &Loop)> {
    let all = walk(nodes).into_iter();
    all.filter_map(|(path, node)| if let Node::Loop(own) = node { Some((path, own)) } else { None })
        .collect()
}

/// The number of loops that are around both of two leaves.
pub fn common_loops(first: &[usize], second: &[usize]) -> usize {
    let equal = first.iter().zip(second).take_while(|(own, other)| own == other).count();
    equal.min(first.len() - 1).min(second.len() - 1)
}

pub fn loop_at<'t>(nodes: &'t [Node], path: &[usize]) -> Option<&'t Loop> {
    let (position, rest) = path.split_first()?;
    let Node::Loop(own) = nodes.get(*position)? else { return None };
    if rest.is_empty() { Some(own) } else { loop_at(&own.children, rest) }
}

pub fn loop_at_mut<'t>(nodes: &'t mut [Node], path: &[usize]) -> Option<&'t mut Loop> {
    let (position, rest) = path.split_first()?;
    let Node::Loop(own) = nodes.get_mut(*position)? else { return None };
    if rest.is_empty() { Some(own) } else { loop_at_mut(&mut own.children, rest) }
}

/// The list that holds the node at `path`, and its position there.
pub fn siblings<'t>(
    nodes: &'t mut Vec<Node>,
    path: &[usize],
) -> Option<(&'t mut Vec<Node>, usize)> {
    let (position, parent) = path.split_last()?;
    let list = if parent.is_empty() { nodes } else { &mut loop_at_mut(nodes, parent)?.children };
    (*position < list.len()).then_some((list, *position))
}

/// The leaves with times of one length.
pub fn timings(nodes: &[Node]) -> Vec<Timing> {
    let all = leaves(nodes, &[]);
    let width = all.iter().map(|(path, _)| 2 * path.len() - 1).max().unwrap_or(0);
    let timing = |(path, leaf): (Path, &Leaf)| {
        let mut time = vec![Affine::default(); width];
        for (level, &position) in path.iter().enumerate() {
            time[2 * level] = Affine::constant(position as i128);
        }
        for (level, own) in leaf.times.iter().enumerate() {
            time[2 * level + 1] = own.clone();
        }
        Timing { statement: leaf.statement, guard: leaf.guard.clone(), time }
    };
    all.into_iter().map(timing).collect()
}
