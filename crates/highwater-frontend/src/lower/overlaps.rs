//! Finds the kernel's variables that the file shows to share memory, as in `filter(x, x)`.
//!
//! The model takes distinct variables never to overlap. Where they do, the kernel may still fold
//! its temporaries, but its accesses to those variables must stay as and when they are.

use std::collections::{BTreeMap, HashMap, HashSet};

use highwater_math::Interval;
use highwater_model::{
    BinaryOp, ControlId, Diagnostic, Expr, ExprKind, Kernel, Site, Span, Statement, StatementKind,
    VariableId,
};

use super::origins::{Address, Root, Tracer, argument_for, is_open};
use super::{Hints, Lowered, Lowering, Region};
use crate::Options;
use crate::syntax::{Function, Outline};

/// A variable that code outside the kernel can point into.
struct Reach {
    variable: VariableId,
    /// Those with one number are parts of one object, or of what one pointer reaches.
    group: usize,
    is_written: bool,
    /// The bytes that it uses, from its address, as far as they are known.
    bytes: Interval,
}

/// Two reaches, by position, with whether their overlap is certain and where it arises.
type Overlaps = BTreeMap<(usize, usize), (bool, Span)>;

pub fn find_overlaps<'a>(
    outline: &Outline<'a>,
    options: &Options,
    region: &Region<'_, 'a>,
    lowered: &mut Lowered,
) {
    if lowered.facts.iter().all(|facts| facts.pointer.is_none()) {
        return;
    }
    let mut tracer = Tracer::new(Lowering::new(outline, options, region, Hints::default()));
    let (reaches, addresses): (Vec<_>, Vec<_>) = reaches(&mut tracer, lowered).into_iter().unzip();
    let mut search = Search { reaches: &reaches, found: Overlaps::new() };
    search.in_function(&mut tracer, &addresses, region.function, lowered.kernel.span);
    for ((first, second), (is_certain, span)) in search.found {
        let pair = [&reaches[first], &reaches[second]];
        let verb = if is_certain { "overlap" } else { "may overlap" };
        let what = format!(
            "`{}` and `{}` {verb} here",
            lowered.kernel[pair[0].variable].name, lowered.kernel[pair[1].variable].name
        );
        let warning =
            Diagnostic::new(format!("{what}, but the figures take them to be apart"), span);
        lowered.warnings.push(
            warning.with_help("a new order of the loops is right only for arrays that are apart"),
        );
        if is_certain {
            let kernel = &mut lowered.kernel;
            let help = "pass arrays that are apart, or use `contract`, which keeps the order";
            kernel
                .surroundings
                .fixed_order
                .get_or_insert(Diagnostic::new(what, span).with_help(help));
            for reach in pair {
                kernel[reach.variable].declaration.iter_mut().for_each(|it| it.may_overlap = true);
            }
        }
    }
}

fn reaches(tracer: &mut Tracer<'_, '_>, lowered: &Lowered) -> Vec<(Reach, Vec<Address>)> {
    let (kernel, region) = (&lowered.kernel, tracer.scratch.region);
    let mut uses =
        Uses { kernel, iterators: HashMap::new(), rows: HashMap::new(), written: HashSet::new() };
    kernel.body.iter().for_each(|statement| uses.statement(statement));
    let mut groups: BTreeMap<_, Vec<VariableId>> = BTreeMap::new();
    for ((id, variable), facts) in kernel.each_variable().zip(&lowered.facts) {
        if variable
            .declaration
            .as_ref()
            .is_some_and(|it| matches!(it.site, Site::Shared | Site::Exclusive { .. }))
        {
            groups.entry((facts.token, facts.pointer.as_deref())).or_default().push(id);
        }
    }
    let mut all = Vec::new();
    for (group, ((token, pointer), variables)) in groups.into_iter().enumerate() {
        let (root, at) = (tracer.scratch.usage.text(token), region.tokens.first);
        // A name that the kernel's function hides is looked up where it is declared.
        let at =
            if tracer.object_named(root, at) == Some(Root::Object(token)) { at } else { token };
        let addresses = match pointer.map(|name| name.rsplit(['.', '>']).next().unwrap_or(name)) {
            None => vec![Address::at(Root::Object(token))],
            Some(name) if Some(name) == pointer => tracer.held_by(name, at),
            Some(member) => match tracer.initial_member(root, member, at) {
                none if none.is_empty() => tracer.held_by_member(member, Some(region.function)),
                some => some,
            },
        };
        for variable in variables {
            // The members of a single struct are told apart by their names.
            let path = kernel[variable].declaration.as_ref().map_or(&[][..], |it| &it.path);
            let is_in_array = path.iter().skip(1).any(|after| !after.is_empty());
            let members = kernel[variable]
                .name
                .strip_prefix(pointer.unwrap_or(root))
                .filter(|_| !is_in_array);
            let mut inside = addresses.clone();
            for member in members.unwrap_or_default().replace("->", ".").split('.').skip(1) {
                inside.iter_mut().for_each(|address| address.enter(member));
            }
            let bytes = if is_in_array { Interval::at_least(0) } else { uses.bytes(variable) };
            let is_written = uses.written.contains(&variable);
            all.push((Reach { variable, group, is_written, bytes }, inside));
        }
    }
    all
}

struct Search<'r> {
    reaches: &'r [Reach],
    found: Overlaps,
}

impl Search<'_> {
    /// Compares `addresses`, one set for each reach, and then again for each call of `function`.
    fn in_function<'a>(
        &mut self,
        tracer: &mut Tracer<'_, 'a>,
        addresses: &[Vec<Address>],
        function: &Function<'a>,
        span: Span,
    ) {
        self.compare(addresses, span, |_, _| false);
        if !addresses.iter().flatten().any(|address| is_open(address, function)) {
            return;
        }
        for (caller, call) in tracer.calls_of(function) {
            let unit = tracer.scratch.outline.unit;
            let text = |at: usize| match &addresses[at][..] {
                [only] if only.members.is_empty() && only.offset == Some(0) => {
                    argument_for(only, function, &call)
                        .map(|it| unit.expanded(it.tokens))
                        .filter(|it| !it.contains("++") && !it.ends_with(')'))
                }
                _ => None,
            };
            tracer.follow(call.tokens.first - 1, |tracer| {
                let given: Vec<_> =
                    addresses.iter().map(|it| tracer.in_call(it, function, &call)).collect();
                let span = unit.span(call.tokens);
                self.compare(&given, span, |first, second| {
                    text(first).is_some() && text(first) == text(second)
                });
                self.in_function(tracer, &given, caller, span);
            });
        }
    }

    fn compare(
        &mut self,
        addresses: &[Vec<Address>],
        span: Span,
        are_equal: impl Fn(usize, usize) -> bool,
    ) {
        for (second, others) in addresses.iter().enumerate() {
            for (first, ones) in addresses[..second].iter().enumerate() {
                let pair = [&self.reaches[first], &self.reaches[second]];
                if !(pair[0].is_written || pair[1].is_written) || pair[0].group == pair[1].group {
                    continue;
                }
                let meetings = ones
                    .iter()
                    .flat_map(|one| others.iter().map(move |other| meet([one, other], pair)));
                let Some(is_certain) = meetings.max().flatten() else { continue };
                // Two pointers that take turns on the same buffers are seldom on one at once.
                let is_certain = is_certain && (ones.len() == 1 || others.len() == 1)
                    || are_equal(first, second);
                let known = self.found.entry((first, second)).or_insert((is_certain, span));
                if is_certain && !known.0 {
                    *known = (true, span);
                }
            }
        }
    }
}

/// Whether two reaches may meet from these addresses and, if so, whether the file shows it.
fn meet([first, second]: [&Address; 2], reaches: [&Reach; 2]) -> Option<bool> {
    let differ =
        |one: Option<i128>, other: Option<i128>| one.zip(other).is_some_and(|(a, b)| a != b);
    let mut steps = first.members.iter().zip(&second.members);
    if first.root != second.root || steps.any(|(a, b)| a.1 != b.1 || differ(a.0, b.0)) {
        return None;
    }
    let is_certain = !(first.is_vague && second.is_vague);
    match first.offset.zip(second.offset).filter(|_| first.members.len() == second.members.len()) {
        Some((one, other)) => {
            let gap = reaches[0].bytes.plus(reaches[1].bytes.times(-1));
            let distance = other.saturating_sub(one);
            gap.contains(Interval::new(distance, distance)).then_some(is_certain)
        }
        None => Some(is_certain),
    }
}

/// The range of each variable's first subscript, by interval arithmetic.
struct Uses<'k> {
    kernel: &'k Kernel,
    iterators: HashMap<ControlId, Interval>,
    rows: HashMap<VariableId, Interval>,
    written: HashSet<VariableId>,
}

impl Uses<'_> {
    fn statement(&mut self, statement: &Statement) {
        if let StatementKind::For(header) = &statement.kind {
            let bound = match &header.condition.kind {
                ExprKind::Binary(op, left, bound)
                    if left.kind == ExprKind::Control(header.iterator) =>
                {
                    match op {
                        BinaryOp::Less => self.range(bound).plus(Interval::new(-1, -1)),
                        BinaryOp::Greater => self.range(bound).plus(Interval::new(1, 1)),
                        BinaryOp::LessEqual | BinaryOp::GreaterEqual => self.range(bound),
                        _ => Interval::default(),
                    }
                }
                _ => Interval::default(),
            };
            self.iterators.insert(header.iterator, self.range(&header.start).hull(bound));
        }
        for expr in statement.expressions() {
            expr.walk(&mut |part| {
                let Some(place) = part.place() else { return };
                let is_whole = matches!(part.kind, ExprKind::Address { .. });
                let row = place
                    .subscripts
                    .first()
                    .filter(|_| !is_whole)
                    .map(|it| self.range(it))
                    .unwrap_or_default();
                self.rows
                    .entry(place.variable)
                    .and_modify(|all| *all = all.hull(row))
                    .or_insert(row);
                if !matches!(
                    part.kind,
                    ExprKind::Load(_) | ExprKind::Address { writable: false, .. }
                ) {
                    self.written.insert(place.variable);
                }
            });
        }
        statement.children().for_each(|child| self.statement(child));
        if let StatementKind::For(header) = &statement.kind {
            self.iterators.remove(&header.iterator);
        }
    }

    fn range(&self, expr: &Expr) -> Interval {
        if let Some(value) = expr.constant(self.kernel) {
            return Interval::new(value, value);
        }
        match &expr.kind {
            ExprKind::Control(id) => self.iterators.get(id).copied().unwrap_or_default(),
            ExprKind::Cast { operand, .. } if expr.ty.bytes() >= operand.ty.bytes() => {
                self.range(operand)
            }
            ExprKind::Binary(op, left, right) => match (op, self.range(left), self.range(right)) {
                (BinaryOp::Add, left, right) => left.plus(right),
                (BinaryOp::Subtract, left, right) => left.plus(right.times(-1)),
                (BinaryOp::Multiply, left, right) => {
                    let by = |range: Interval, factor: Interval| {
                        factor.single().map(|it| range.times(it))
                    };
                    by(left, right).or(by(right, left)).unwrap_or_default()
                }
                _ => Interval::default(),
            },
            _ => Interval::default(),
        }
    }

    /// The bytes of `id` that the kernel may use. A subscript stays within a declared extent.
    fn bytes(&self, id: VariableId) -> Interval {
        let variable = &self.kernel[id];
        let mut extents = variable.extents.iter().map(|it| it.as_ref()?.constant(self.kernel));
        let rows = match (extents.next(), self.rows.get(&id).copied().unwrap_or_default()) {
            (None, _) => Interval::new(0, 0),
            (Some(Some(extent)), used) => Interval::new(
                used.low.unwrap_or(0).max(0),
                used.high.unwrap_or(i128::MAX).min(extent - 1),
            ),
            (Some(None), used) => Interval { low: used.low.or(Some(0)), ..used },
        };
        let row =
            extents.try_fold(i128::from(variable.ty.bytes()), |bytes, it| bytes.checked_mul(it?));
        row.map_or(Interval::default(), |row| rows.times(row).plus(Interval::new(0, row - 1)))
    }
}
