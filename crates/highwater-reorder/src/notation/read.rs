//! Reads a kernel from isl's notation.

use std::collections::BTreeMap;
use std::path::Path;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{
    BinaryOp, Cause, Control, ControlId, Expr, ExprKind, Integer, Kernel, Place, Refusal, Scope,
    Setting, Size, SizeId, Span, Statement, StatementKind, Type, Variable, VariableId,
};
use highwater_polyhedral::{
    Context, Dimensions, Function, LoopSink, Map, Relation, Set, generate_loops, parse_relations,
};

use super::definitions::definitions;

/// A run may reach this many elements of an array by one relation. More count as the whole array.
const MAX_ELEMENTS: usize = 64;

pub(super) const UNIONS: [&str; 6] = ["Domain", "Read", "MayRead", "Write", "MayWrite", "Schedule"];

/// Where the extent of an array with no comment has cases, it is least at this value of each size.
const TYPICAL_SIZE: i128 = 64;

/// A relation from the sizes that stay names and a statement. The other parameters are put in.
struct Part<'c> {
    from: String,
    to: String,
    map: Map<'c>,
    span: Span,
}

/// One element that some runs of a statement reach, or any if there are no subscripts.
struct Touch {
    variable: VariableId,
    guard: Condition,
    subscripts: Option<Vec<Affine>>,
    is_write: bool,
    is_certain: bool,
}

pub(super) fn fault(message: impl Into<String>, span: Span) -> Refusal {
    Refusal::new(Cause::Kernel, message, span)
}

/// The kernel that `text`, from the file at `path`, describes. It has the accesses and the order
/// of the text, and computes nothing. `values` gives the parameters theirs.
pub fn read(path: &Path, text: &str, values: &[(String, i128)]) -> Result<Kernel, Refusal> {
    read_symbolically(path, text, values, &[])
}

/// The parameters of a text.
struct Parameters<'a> {
    values: &'a [(String, i128)],
    symbolic: &'a [String],
}

impl Parameters<'_> {
    fn put_in<'c>(&self, relation: &Relation<'c>, span: Span) -> Result<Map<'c>, Refusal> {
        let value = |name: &String| {
            let named =
                self.symbolic.iter().position(|it| it == name).map(|at| Affine::var(Var(at)));
            let given =
                || self.values.iter().rfind(|it| it.0 == *name).map(|it| Affine::constant(it.1));
            named.or_else(given).ok_or_else(|| {
                fault(format!("the size `{name}` has no value"), span)
                    .with_help("give it one")
                    .about(Setting::Parameter(format!("{name}=VALUE").into()))
            })
        };
        let (pairs, first) = (relation.map.pairs(), self.symbolic.len());
        let end = first + pairs.dimensions() - relation.parameters.len();
        let mut forms = relation.parameters.iter().map(value).collect::<Result<Vec<_>, _>>()?;
        forms.extend((first..end).map(|at| Affine::var(Var(at))));
        let pairs = pairs.preimage(&Function::new(pairs.context(), end, &forms)?)?;
        Ok(Map::new(pairs.restrict(&self.premise()?)?, end - relation.map.outputs())?)
    }

    /// Sizes are not negative.
    fn premise(&self) -> Result<Condition, Refusal> {
        let each = (0..self.symbolic.len()).map(|at| Condition::NonNegative(Affine::var(Var(at))));
        Ok(each.fold(Condition::TRUE, Condition::and))
    }

    fn extent(&self, context: &Context, text: &str) -> Option<Expr> {
        if let Ok(number) = text.parse::<u64>() {
            return Some(Integer::from(i128::from(number)).into_expr());
        }
        let mut names = Vec::from_iter(
            self.values
                .iter()
                .map(|it| it.0.as_str())
                .chain(self.symbolic.iter().map(String::as_str)),
        );
        names.sort_unstable();
        names.dedup();
        let relations =
            parse_relations(context, &format!("[{}] -> {{ [{text}] }}", names.join(", "))).ok()?;
        let cases = self.put_in(relations.first()?, Span::default()).ok()?.least_by_cases().ok()?;
        let [(_, forms)] = &cases[..] else { return None };
        Some(Integer::from_form(forms.first()?, &size).into_expr())
    }
}

/// The size at the position of `var`, as C.
fn size(var: Var) -> Integer {
    Integer::new(
        Expr::new(ExprKind::Size(SizeId(var.0)), Type::INT, Span::default()),
        Interval::at_least(0),
    )
}

/// As [`read`], but the `symbolic` parameters become sizes with no value.
pub fn read_symbolically(
    path: &Path,
    text: &str,
    values: &[(String, i128)],
    symbolic: &[String],
) -> Result<Kernel, Refusal> {
    let mut kernel = Kernel::new(path.file_stem().unwrap_or_default().to_string_lossy());
    kernel.files.push(path.to_owned());
    kernel.sizes.extend(symbolic.iter().map(|name| Size::new(name, Type::INT, None)));
    let (parameters, first) = (Parameters { values, symbolic }, symbolic.len());
    let (context, mut unions, mut unused) = (Context::new()?, BTreeMap::new(), symbolic.to_vec());
    for (span, name, value) in
        definitions(&mut kernel, text, &|text| parameters.extent(&context, text))?
    {
        let relations = parse_relations(&context, &value)
            .map_err(|error| fault(format!("`{name}` cannot be read: {error}"), span))?;
        unused.retain(|name| relations.iter().all(|it| !it.parameters.contains(name)));
        let parts = relations.into_iter().map(|relation| {
            let map = parameters.put_in(&relation, span)?;
            Ok(Part {
                from: relation.from.unwrap_or_default(),
                to: relation.to.unwrap_or_default(),
                map,
                span,
            })
        });
        let mut parts = parts.collect::<Result<Vec<_>, Refusal>>()?;
        parts.sort_by(|own, other| (&own.from, &own.to).cmp(&(&other.from, &other.to)));
        unions.insert(name, parts);
    }
    if let Some(name) = unused.first() {
        return Err(fault(format!("the model has no parameter `{name}`"), Span::default())
            .about(Setting::Symbolic));
    }
    let Some((domains, times)) = unions.get("Domain").zip(unions.get("Schedule")) else {
        return Err(fault("a model needs a `Domain` and a `Schedule`", Span::default()));
    };
    let width = times.iter().map(|own| own.map.outputs()).max().unwrap_or(0);
    let (mut schedules, mut statements) = (Vec::new(), Vec::new());
    let mut taken = Set::empty(&context, first + width);
    let accesses =
        Vec::from_iter(UNIONS[1..5].iter().flat_map(|&name| {
            unions.get(name).into_iter().flatten().map(move |part| (name, part))
        }));
    let origins = declare_rest(&mut kernel, domains, &accesses)?;
    for domain in domains {
        let on_domain = |part: &Part<'_>| {
            part.from == domain.to && part.map.inputs() == domain.map.pairs().dimensions()
        };
        let runs = domain.map.pairs();
        let Some(time) = times.iter().find(|own| on_domain(own)) else {
            return Err(fault(format!("the schedule gives `{}` no time", domain.to), domain.span));
        };
        let own = time.map.restricted_to(runs)?;
        if !runs.is_subset(&own.domain()?)? || !own.is_single_valued()? {
            return Err(fault(
                format!("the schedule must give each run of `{}` one time", domain.to),
                time.span,
            ));
        }
        let padding = (own.pairs().dimensions()..own.inputs() + width)
            .map(|at| Condition::Zero(Affine::var(Var(at))));
        let padded = own.pairs().widened_to(own.inputs() + width)?;
        let own = Map::new(padded.restrict(&Condition::All(padding.collect()))?, own.inputs())?;
        let (run, end) = (first..own.inputs(), own.pairs().dimensions());
        let order = Vec::from_iter(
            (0..first).chain(run.end..end).chain(run).map(|at| Affine::var(Var(at))),
        );
        let by_time =
            Map::new(own.pairs().image(&Function::new(&context, end, &order)?)?, first + width)?;
        let moments = by_time.domain()?;
        if !by_time.is_single_valued()? || !taken.intersect(&moments)?.is_empty()? {
            let message = format!("a run of `{}` has the same time as another run", domain.to);
            return Err(fault(message, time.span)
                .with_help("storage depends on their order, so add a dimension that tells it"));
        }
        taken = taken.union(&moments)?;
        schedules.push(own);
        let mut touches = Vec::new();
        for (name, part) in accesses.iter().filter(|(_, part)| on_domain(part)) {
            touches.extend(touches_of(&kernel, part, runs, name, &origins)?);
        }
        statements.push((domain.span, touches));
    }
    let mut strays =
        accesses.iter().map(|it| it.1).filter(|part| domain_of(domains, part).is_none());
    if let Some(stray) = strays.next() {
        return Err(fault(
            format!(
                "`{}` with {} iterators is not in the domain",
                stray.from,
                stray.map.inputs() - first
            ),
            stray.span,
        ));
    }
    let (mut sink, atomic) = (Sink { kernel: &mut kernel, statements }, Vec::new());
    let (sizes, known) = (
        Vec::from_iter((0..first).map(Var).map(size)),
        Set::new(&context, first, &parameters.premise()?)?,
    );
    kernel.body = generate_loops((&sizes, &known), &schedules, &atomic, &mut sink)?;
    kernel.validate_rewritten()?;
    Ok(kernel)
}

fn domain_of<'a, 'c>(domains: &'a [Part<'c>], part: &Part<'_>) -> Option<&'a Set<'c>> {
    let domain = domains
        .iter()
        .find(|it| it.to == part.from && it.map.pairs().dimensions() == part.map.inputs());
    domain.map(|it| it.map.pairs())
}

/// Adds each array that has no comment, large enough for all that is reached. Returns what its
/// subscripts are moved by, so that none is negative.
fn declare_rest<'c>(
    kernel: &mut Kernel,
    domains: &[Part<'c>],
    accesses: &[(&str, &Part<'c>)],
) -> Result<BTreeMap<String, Vec<Affine>>, Refusal> {
    let (first, mut reached) = (kernel.sizes.len(), Vec::<(&Part<'c>, Set<'c>)>::new());
    let mut by_statement = Vec::from_iter(accesses.iter().map(|it| it.1));
    by_statement.sort_by_key(|part| &part.from);
    for (part, runs) in
        by_statement.into_iter().filter_map(|part| Some((part, domain_of(domains, part)?)))
    {
        let [_, run] = Dimensions::in_order([first, part.map.inputs() - first]);
        let elements = part.map.restricted_to(runs)?.pairs().without(run)?;
        let declared =
            kernel.variables.iter().find(|it| it.name == part.to).map(|it| it.extents.len());
        let known = reached.iter_mut().find(|it| it.0.to == part.to);
        let rank =
            declared.or(known.as_ref().map(|it| it.0.map.outputs())).unwrap_or(part.map.outputs());
        match known {
            _ if rank != part.map.outputs() => {
                return Err(fault(
                    format!("`{}` has {rank} dimensions elsewhere", part.to),
                    part.span,
                ));
            }
            Some((_, all)) => *all = all.union(&elements)?.simplified()?,
            None => reached.extend(declared.is_none().then_some((part, elements))),
        }
    }
    let (near, mut origins) =
        (Vec::from_iter((0..first).map(|at| (Var(at), TYPICAL_SIZE))), BTreeMap::new());
    for (part, elements) in reached {
        let bound = |form: &Affine| match elements.upper_bound(form, &near)? {
            None if !elements.is_empty()? => {
                Err(fault(format!("a subscript of `{}` has no bound", part.to), part.span))
            }
            bound => Ok(bound.unwrap_or_default()),
        };
        let (mut extents, mut origin) = (Vec::new(), Vec::new());
        for index in (first..elements.dimensions()).map(|at| Affine::var(Var(at))) {
            let is_natural = elements.range(&index)?.is_none_or(|it| it.low >= Some(0));
            let shift = if is_natural { Affine::default() } else { bound(&index.times(-1)?)? };
            extents.push(Some(
                Integer::from_form(&bound(&index)?.plus(&shift)?.offset(1)?, &size).into_expr(),
            ));
            origin.push(shift);
        }
        kernel.variables.push(Variable::new(&part.to, Type::INT, extents, Scope::Global));
        origins.insert(part.to.clone(), origin);
    }
    Ok(origins)
}

fn touches_of<'c>(
    kernel: &Kernel,
    part: &Part<'c>,
    runs: &Set<'c>,
    union: &str,
    origins: &BTreeMap<String, Vec<Affine>>,
) -> Result<Vec<Touch>, Refusal> {
    let mut left = part.map.restricted_to(runs)?;
    let variable =
        VariableId(kernel.variables.iter().position(|it| it.name == part.to).unwrap_or_default());
    let (is_write, is_certain, mut touches) =
        (union.ends_with("Write"), !union.starts_with("May"), Vec::new());
    for _ in 0..MAX_ELEMENTS {
        if left.pairs().is_empty()? {
            return Ok(touches);
        }
        for (own, mut subscripts) in left.least_by_cases()? {
            for (index, shift) in
                subscripts.iter_mut().zip(origins.get(&part.to).into_iter().flatten())
            {
                *index = index.plus(shift)?;
            }
            touches.push(Touch {
                variable,
                guard: own.condition_within(runs)?,
                subscripts: Some(subscripts),
                is_write,
                is_certain,
            });
        }
        left =
            Map::new(left.subtract(&left.extreme(false)?)?.pairs().simplified()?, left.inputs())?;
    }
    Ok(vec![Touch {
        variable,
        guard: Condition::TRUE,
        subscripts: None,
        is_write,
        is_certain: false,
    }])
}

struct Sink<'k> {
    kernel: &'k mut Kernel,
    statements: Vec<(Span, Vec<Touch>)>,
}

impl LoopSink for Sink<'_> {
    fn open(&mut self, _: usize, dimension: usize, ty: Type) -> ControlId {
        self.kernel.controls.push(Control::new(format!("t{dimension}"), ty));
        ControlId(self.kernel.controls.len() - 1)
    }

    fn run(&mut self, statement: usize, iterators: Vec<Integer>) -> Vec<Statement> {
        let ((span, touches), first) = (&self.statements[statement], self.kernel.sizes.len());
        let value_of = |var: Var| {
            var.0.checked_sub(first).map_or_else(|| size(var), |at| iterators[at].clone())
        };
        let node = |kind: ExprKind, ty: Type| Expr::new(kind, ty, *span);
        let unknown = |ty: Type| Box::new(node(ExprKind::Literal("0".into()), ty));
        let access = |touch: &Touch| {
            let subscripts = touch
                .subscripts
                .iter()
                .flatten()
                .map(|own| Integer::from_form(own, &value_of).into_expr());
            let (target, ty) = (
                Place::new(touch.variable, subscripts.collect(), *span),
                self.kernel[touch.variable].ty,
            );
            let mut expr = node(
                match (&touch.subscripts, touch.is_write) {
                    (None, writable) => ExprKind::Address { place: target, writable },
                    (_, true) => ExprKind::Assign { target, op: None, value: unknown(ty) },
                    (_, false) => ExprKind::Load(target),
                },
                ty,
            );
            let guard = (touch.guard != Condition::TRUE)
                .then(|| Box::new(touch.guard.to_integer(&value_of).into_expr()));
            for condition in
                (!touch.is_certain).then(|| unknown(Type::INT)).into_iter().chain(guard)
            {
                expr = node(ExprKind::Select(condition, Box::new(expr), unknown(ty)), ty);
            }
            expr
        };
        let arguments = touches.iter().map(access);
        let all = arguments.reduce(|first, next| {
            node(
                ExprKind::Binary(BinaryOp::Comma, Box::new(first), Box::new(next.clone())),
                next.ty,
            )
        });
        all.map(|expr| Statement::new(StatementKind::Operation(expr), *span)).into_iter().collect()
    }
}
