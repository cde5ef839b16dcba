//! Cuts a sample down to what a failure needs.

use super::Sample;
use super::tree::{Declaration, ElementType, Home, Index, Node, Part, Parts, Term, Test};

impl Sample {
    /// A sample that `fails` too, and that no single edit makes simpler without losing that.
    #[must_use]
    pub fn shrink(&self, mut fails: impl FnMut(&Sample) -> bool) -> Sample {
        let mut best = self.clone();
        loop {
            let weight = best.weight();
            let mut candidates = best.edits().filter(|candidate| candidate.weight() < weight);
            let Some(simpler) = candidates.find(|candidate| fails(candidate)) else { break };
            drop(candidates);
            best = simpler;
        }
        best
    }

    /// The number of parts, then the size of the constants. Every accepted edit lowers it.
    fn weight(&self) -> (usize, i64) {
        let oddities = |variable: &Declaration| {
            let odd = [
                variable.streamed,
                variable.temporary,
                variable.ty != ElementType::Double,
                variable.home == Home::Parameter,
            ];
            1 + odd.into_iter().filter(|&odd| odd).count()
        };
        let (mut parts, mut constants) = (self.variables.iter().map(oddities).sum(), 0);
        self.body.clone().each_part(&mut |part| match part {
            Part::Body(nodes) => {
                let is_compound =
                    |node: &&Node| matches!(node, Node::Operation { compound: true, .. });
                parts += 4 * nodes.len() + nodes.iter().filter(is_compound).count();
            }
            Part::Index(index) => {
                parts += 2 * (1 + index.terms.len());
                constants += index.constant.abs();
                constants += index.terms.iter().map(|(factor, _)| (factor - 1).abs()).sum::<i64>();
            }
            _ => parts += 2,
        });
        (parts, constants)
    }

    /// The samples that are one edit away, the boldest edits first.
    fn edits(&self) -> impl Iterator<Item = Sample> + '_ {
        let mut count = 0;
        self.body.clone().each_part(&mut |_| count += 1);
        let bodies = (0..count).rev().flat_map(move |position| {
            (0..).map_while(move |choice| edited(&self.body, position, choice))
        });
        let trees = bodies.map(|body| (self.variables.clone(), body));
        let declarations = (0..self.variables.len()).flat_map(move |index| {
            plainer(&self.variables[index]).map(move |variable| {
                let mut variables = self.variables.clone();
                variables[index] = variable;
                (variables, self.body.clone())
            })
        });
        trees.chain(declarations).filter_map(|(variables, body)| Sample::fitted(variables, body))
    }
}

/// `body` with its part at `position` replaced by its simpler form number `choice`, if any.
fn edited(body: &[Node], position: usize, choice: usize) -> Option<Vec<Node>> {
    fn replace<T>(part: &mut T, forms: Vec<T>, choice: usize) -> bool {
        forms.into_iter().nth(choice).map(|form| *part = form).is_some()
    }
    let (mut body, mut seen, mut changed) = (body.to_vec(), 0, false);
    body.each_part(&mut |part| {
        if seen == position {
            changed = match part {
                Part::Body(nodes) => replace(nodes, simpler_bodies(nodes), choice),
                Part::Test(test) => replace(test, simpler_tests(test), choice),
                Part::Index(index) => replace(index, simpler_indices(index), choice),
                Part::Reference(_) => false,
            };
        }
        seen += 1;
    });
    changed.then(|| without_idle_loops(body, 0))
}

/// Replaces each loop that plainly runs once by its body.
fn without_idle_loops(nodes: Vec<Node>, depth: usize) -> Vec<Node> {
    let flatten = |node| match node {
        Node::Loop { start, end, step, mut body } if start.clone().plus(step.signum()) == end => {
            body.substitute(&|inner| match inner.cmp(&depth) {
                std::cmp::Ordering::Less => Index::iterator(inner),
                std::cmp::Ordering::Equal => start.clone(),
                std::cmp::Ordering::Greater => Index::iterator(inner - 1),
            });
            without_idle_loops(body, depth)
        }
        Node::Loop { start, end, step, body } => {
            vec![Node::Loop { start, end, step, body: without_idle_loops(body, depth + 1) }]
        }
        Node::If { test, then, otherwise } => {
            let [then, otherwise] = [then, otherwise].map(|arm| without_idle_loops(arm, depth));
            vec![Node::If { test, then, otherwise }]
        }
        operation @ Node::Operation { .. } => vec![operation],
    };
    nodes.into_iter().flat_map(flatten).collect()
}

fn simpler_bodies(nodes: &[Node]) -> Vec<Vec<Node>> {
    let spliced = |position: usize, with: Vec<Node>| {
        [&nodes[..position], &with, &nodes[position + 1..]].concat()
    };
    let removals = (0..nodes.len()).map(|position| spliced(position, Vec::new()));
    let replacements = nodes.iter().enumerate().flat_map(|(position, node)| {
        replacements(node).into_iter().map(move |with| spliced(position, with))
    });
    removals.chain(replacements).collect()
}

fn replacements(node: &Node) -> Vec<Vec<Node>> {
    match node.clone() {
        Node::Loop { start, step, body, .. } => {
            vec![vec![Node::Loop { end: start.clone().plus(step.signum()), start, step, body }]]
        }
        Node::If { then, otherwise, .. } => vec![then, otherwise],
        Node::Operation { target, compound, operands } => {
            let without = |position: usize| {
                let operands = [&operands[..position], &operands[position + 1..]].concat();
                Node::Operation { target: target.clone(), compound, operands }
            };
            let plain =
                |target| Node::Operation { target, compound: false, operands: operands.clone() };
            let forms =
                (0..operands.len()).map(without).chain([plain(target.clone()), plain(None)]);
            forms.map(|form| vec![form]).collect()
        }
    }
}

fn simpler_tests(test: &Test) -> Vec<Test> {
    match test {
        Test::And(both) | Test::Or(both) => both.to_vec(),
        Test::Not(inner) => vec![(**inner).clone()],
        Test::Compare(..) | Test::Data(_) => Vec::new(),
    }
}

fn simpler_indices(index: &Index) -> Vec<Index> {
    let mut forms = Vec::new();
    for (position, (factor, term)) in index.terms.iter().enumerate() {
        let mut rest = index.clone();
        rest.terms.remove(position);
        let operands = match term {
            Term::Quotient(inner, _) | Term::Remainder(inner, _) => vec![inner],
            Term::Min(left, right) | Term::Max(left, right) => vec![left, right],
            Term::Iterator(_) | Term::Lookup(..) => Vec::new(),
        };
        forms.push(rest.clone());
        forms.extend(operands.into_iter().map(|by| rest.clone().plus(by.clone().times(*factor))));
        forms.push(rest.plus(term.clone()));
    }
    let constants = [0, index.constant / 2, index.constant - index.constant.signum()];
    forms.extend(constants.map(|constant| Index { constant, terms: index.terms.clone() }));
    forms
}

fn plainer(variable: &Declaration) -> impl Iterator<Item = Declaration> + use<> {
    // An integer may be a table of subscripts, so only a floating type is changed.
    let ty = if variable.ty.is_floating() { ElementType::Double } else { variable.ty };
    [
        Declaration { streamed: false, ..variable.clone() },
        Declaration { temporary: false, ..variable.clone() },
        Declaration { home: Home::Global, ..variable.clone() },
        Declaration { ty, ..variable.clone() },
    ]
    .into_iter()
}
