//! Reads a kernel from isl's notation.

use std::collections::BTreeMap;
use std::path::Path;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{
    BinaryOp, Cause, Control, ControlId, Expr, ExprKind, Integer, Kernel, Place, Refusal, Scope,
    Setting, Span, Statement, StatementKind, Type, Variable, VariableId,
};
use highwater_polyhedral::{
    Context, Function, LoopSink, Map, Set, generate_loops, parse_relations,
};

/// A run may reach this many elements of an array by one relation. More count as the whole array.
const MAX_ELEMENTS: usize = 64;

const UNIONS: [&str; 6] = ["Domain", "Read", "MayRead", "Write", "MayWrite", "Schedule"];

/// A relation from a statement, with the values of the parameters put in.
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

fn fault(message: impl Into<String>, span: Span) -> Refusal {
    Refusal::new(Cause::Kernel, message, span)
}

/// The kernel that `text`, from the file at `path`, describes. It has the accesses and the order
/// of the text, and computes nothing. `values` gives the parameters theirs.
pub fn read(path: &Path, text: &str, values: &[(String, i128)]) -> Result<Kernel, Refusal> {
    let mut kernel = Kernel::new(path.file_stem().unwrap_or_default().to_string_lossy());
    kernel.files.push(path.to_owned());
    let (context, mut unions) = (Context::new()?, BTreeMap::new());
    for (span, name, value) in definitions(&mut kernel, text)? {
        let relations = parse_relations(&context, &value)
            .map_err(|error| fault(format!("`{name}` cannot be read: {error}"), span))?;
        let parts = relations.into_iter().map(|own| {
            let value = |name: &String| {
                let given = values
                    .iter()
                    .rfind(|(own, _)| own == name)
                    .map(|(_, value)| Affine::constant(*value));
                given.ok_or_else(|| {
                    fault(format!("the size `{name}` has no value"), span)
                        .with_help("give it one")
                        .about(Setting::Parameter(format!("{name}=VALUE").into()))
                })
            };
            let left = own.map.pairs().dimensions() - own.parameters.len();
            let mut forms = own.parameters.iter().map(value).collect::<Result<Vec<_>, _>>()?;
            forms.extend((0..left).map(|at| Affine::var(Var(at))));
            let map = Map::new(
                own.map.pairs().preimage(&Function::new(&context, left, &forms)?)?,
                left - own.map.outputs(),
            )?;
            Ok(Part {
                from: own.from.unwrap_or_default(),
                to: own.to.unwrap_or_default(),
                map,
                span,
            })
        });
        let mut parts = parts.collect::<Result<Vec<_>, Refusal>>()?;
        parts.sort_by(|own, other| (&own.from, &own.to).cmp(&(&other.from, &other.to)));
        unions.insert(name, parts);
    }
    let Some((domains, times)) = unions.get("Domain").zip(unions.get("Schedule")) else {
        return Err(fault("a model needs a `Domain` and a `Schedule`", Span::default()));
    };
    let width = times.iter().map(|own| own.map.outputs()).max().unwrap_or(0);
    let (mut schedules, mut statements) = (Vec::new(), Vec::new());
    let mut taken = Set::empty(&context, width);
    for domain in domains {
        let on_domain =
            |part: &Part<'_>| part.from == domain.to && part.map.inputs() == domain.map.outputs();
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
        let moments = own.range()?;
        if !own.reversed()?.is_single_valued()? || !taken.intersect(&moments)?.is_empty()? {
            let message = format!("a run of `{}` has the same time as another run", domain.to);
            return Err(fault(message, time.span)
                .with_help("storage depends on their order, so add a dimension that tells it"));
        }
        taken = taken.union(&moments)?;
        schedules.push(own);
        let mut touches = Vec::new();
        for name in &UNIONS[1..5] {
            for part in unions.get(name).into_iter().flatten().filter(|own| on_domain(own)) {
                touches.extend(touches_of(&mut kernel, part, runs, name)?);
            }
        }
        statements.push((domain.span, touches));
    }
    let is_known = |part: &&Part<'_>| {
        domains.iter().any(|own| own.to == part.from && own.map.outputs() == part.map.inputs())
    };
    if let Some(stray) = UNIONS[1..5]
        .iter()
        .filter_map(|name| unions.get(name))
        .flatten()
        .find(|part| !is_known(part))
    {
        return Err(fault(
            format!("`{}` with {} iterators is not in the domain", stray.from, stray.map.inputs()),
            stray.span,
        ));
    }
    let (mut sink, atomic) = (Sink { kernel: &mut kernel, statements }, Vec::new());
    kernel.body =
        generate_loops((&[], &Set::universe(&context, 0)), &schedules, &atomic, &mut sink)?;
    kernel.validate_rewritten()?;
    Ok(kernel)
}

/// Declares the arrays that have a comment, and returns each `Name := value;`.
fn definitions(
    kernel: &mut Kernel,
    text: &str,
) -> Result<Vec<(Span, &'static str, String)>, Refusal> {
    let (mut found, mut offset): (Vec<(Span, &str, String)>, _) = (Vec::new(), 0);
    for (line, whole) in (1..).zip(text.split_inclusive('\n')) {
        let span =
            Span { file: 0, line, start: offset, end: offset + whole.trim_end().len() as u32 };
        offset += whole.len() as u32;
        let (code, comment) = whole
            .trim_start_matches('\u{feff}')
            .split_once('#')
            .unwrap_or((whole.trim_start_matches('\u{feff}'), ""));
        if let Some(array) = comment.trim().strip_prefix("array ") {
            let variable = array_of(array, span).ok_or_else(|| {
                fault("this array cannot be read", span)
                    .with_help("write it as in `# array A double[64][64] temporary`")
            })?;
            kernel.variables.push(variable);
        }
        match (code.split_once(":="), found.last_mut()) {
            (Some((name, value)), _) => {
                let known = UNIONS
                    .into_iter()
                    .find(|known| *known == name.trim() && found.iter().all(|own| own.1 != *known));
                let help = format!("a model defines each of {} at most once", UNIONS.join(", "));
                found.push((
                    span,
                    known.ok_or_else(|| {
                        fault(format!("`{}` is not expected here", name.trim()), span)
                            .with_help(help)
                    })?,
                    value.into(),
                ));
            }
            (None, Some(last)) => last.2 += &format!(" {code}"),
            (None, None) if code.trim().is_empty() => {}
            (None, None) => {
                return Err(fault("this is not a definition such as `Domain := { ... };`", span));
            }
        }
    }
    found.iter_mut().for_each(|own| own.2 = own.2.trim().trim_end_matches(';').to_owned());
    Ok(found)
}

fn array_of(text: &str, span: Span) -> Option<Variable> {
    let (name, rest) = text.trim().split_once(' ')?;
    let role = ["temporary", "input", "output", "streamed"]
        .into_iter()
        .find(|role| rest.ends_with(role))
        .unwrap_or_default();
    let mut parts = rest[..rest.len() - role.len()].trim().split('[');
    let type_name = parts.next()?.trim();
    let integers = [8, 16, 32, 64, 128]
        .into_iter()
        .flat_map(|bits| [true, false].map(|signed| Type::Int { bits, signed }));
    let mut known =
        integers.chain([16, 8, 4, 2].map(|bytes| Type::Float { bytes })).chain([Type::Bool]);
    let opaque = || Some(Type::Opaque { bytes: type_name.strip_prefix("opaque")?.parse().ok()? });
    let ty = known.find(|own| own.c_name() == Some(type_name)).or_else(opaque)?;
    let extent = |part: &str| match part.trim().strip_suffix(']')? {
        "" => Some(None),
        digits => Some(Some(Integer::from(i128::from(digits.parse::<u64>().ok()?)).into_expr())),
    };
    let scope = if matches!(role, "temporary" | "output") { Scope::Local } else { Scope::Global };
    let mut variable = Variable::new(name, ty, parts.map(extent).collect::<Option<_>>()?, scope);
    (variable.visible_after, variable.streamed, variable.span) =
        (!matches!(role, "temporary" | "input"), role == "streamed", span);
    Some(variable)
}

/// The variable that `part` reaches. One with no comment grows to hold all that is reached.
fn variable_of(
    kernel: &mut Kernel,
    part: &Part<'_>,
    elements: &Set<'_>,
) -> Result<VariableId, Refusal> {
    let known = kernel.variables.iter().position(|own| own.name == part.to);
    let id = VariableId(known.unwrap_or(kernel.variables.len()));
    kernel.variables.extend(known.is_none().then(|| {
        Variable::new(&part.to, Type::INT, vec![None; part.map.outputs()], Scope::Global)
    }));
    if kernel[id].extents.len() != part.map.outputs() {
        return Err(fault(
            format!("`{}` has {} dimensions elsewhere", part.to, kernel[id].extents.len()),
            part.span,
        ));
    }
    for at in (0..part.map.outputs()).filter(|_| !kernel[id].span.is_known()).collect::<Vec<_>>() {
        let Interval { low: Some(0..), high: Some(last) } =
            elements.range(&Affine::var(Var(at)))?.unwrap_or(Interval::new(0, 0))
        else {
            return Err(fault(
                format!("a subscript of `{}` is negative, or has no bound", part.to),
                part.span,
            ));
        };
        let so_far = kernel[id].extents[at].as_ref().and_then(|extent| extent.constant(kernel));
        kernel[id].extents[at] = Some(Integer::from(so_far.unwrap_or(0).max(last + 1)).into_expr());
    }
    Ok(id)
}

fn touches_of<'c>(
    kernel: &mut Kernel,
    part: &Part<'c>,
    runs: &Set<'c>,
    union: &str,
) -> Result<Vec<Touch>, Refusal> {
    let mut left = part.map.restricted_to(runs)?;
    let variable = variable_of(kernel, part, &left.range()?)?;
    let (is_write, is_certain, mut touches) =
        (union.ends_with("Write"), !union.starts_with("May"), Vec::new());
    for _ in 0..MAX_ELEMENTS {
        if left.pairs().is_empty()? {
            return Ok(touches);
        }
        for (own, subscripts) in left.least_by_cases()? {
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
        let ((span, touches), value_of) =
            (&self.statements[statement], |var: Var| iterators[var.0].clone());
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
