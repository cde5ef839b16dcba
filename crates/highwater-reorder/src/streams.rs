//! Line buffers for streams.
//!
//! Each streamed array gets a local twin, on which the statements work. An element is copied in
//! just before the run that first touches it, if that run needs its value, and out just after
//! the run that last writes it. Folding then makes the twin a line buffer.

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::{Access, Condition};
use highwater_model::skeleton::AccessKind;
use highwater_model::{
    Budget, Expr, ExprKind, Integer, Kernel, Place, Refusal, Scope, Setting, Span, Statement,
    StatementKind, Variable, VariableId,
};
use highwater_polyhedral::{Context, Dimensions, Function, Map, Set};

use crate::dependences::meetings;
use crate::program::refusal;
use crate::{Instruction, Program, Sizes};

/// `kernel`, in which each element of a streamed array is read at most once, when it arrives,
/// and written at most once, when it leaves. The new variables come after the old.
pub fn buffer_streams(kernel: &Kernel) -> Result<Kernel, Refusal> {
    buffer_streams_within(kernel, &Budget::default())
}

/// As [`buffer_streams`], at the cost of `budget`.
pub fn buffer_streams_within(kernel: &Kernel, budget: &Budget) -> Result<Kernel, Refusal> {
    let streams: Vec<_> = kernel
        .each_variable()
        .filter(|(_, own)| own.streamed && !own.constant)
        .map(|(id, _)| id)
        .collect();
    if streams.is_empty() {
        return Ok(kernel.clone());
    }
    let context = Context::within(budget)?;
    let program = Program::new(&context, kernel, Sizes::Values)?;
    let mut result = program.kernel.clone();
    let mut texts: Vec<_> = program
        .statements
        .iter()
        .map(|own| [Vec::new(), own.body[own.body.len() - 1..].to_vec(), Vec::new()])
        .collect();
    for stream in streams {
        let transfers = program
            .statements
            .iter()
            .map(|own| program.transfers_at(own, stream))
            .collect::<Result<Vec<_>, _>>()?;
        if program.needs_no_buffer(stream, &transfers)? {
            continue;
        }
        program.require_sequential(stream)?;
        let buffer = program.add_buffer(&mut result, stream)?;
        for ((statement, transfers), [loads, body, stores]) in
            program.statements.iter().zip(&transfers).zip(&mut texts)
        {
            body.iter_mut().for_each(|part| part.redirect(stream, buffer));
            for transfer in transfers {
                let (list, ends) = if transfer.is_store {
                    (&mut *stores, [stream, buffer])
                } else {
                    (&mut *loads, [buffer, stream])
                };
                list.extend(copy(&result, program.parameter_values(), statement, transfer, ends)?);
            }
        }
        result.pin_sizes();
    }
    let mut texts = program.statements.iter().zip(texts).peekable();
    replace_statements(&mut result.body, &mut |statement| {
        texts
            .next_if(|(own, _)| own.body.last() == Some(statement))
            .map(|(_, parts)| parts.concat())
    });
    result.validate_rewritten()?;
    Ok(result)
}

fn replace_statements(
    body: &mut Vec<Statement>,
    new_text: &mut impl FnMut(&Statement) -> Option<Vec<Statement>>,
) {
    for mut statement in std::mem::take(body) {
        match new_text(&statement) {
            Some(text) => body.extend(text),
            None => {
                statement
                    .bodies_mut()
                    .into_iter()
                    .for_each(|inner| replace_statements(inner, new_text));
                body.push(statement);
            }
        }
    }
}

/// The copy of one element that goes with some runs of a statement.
struct Transfer<'c> {
    is_store: bool,
    subscripts: Vec<Affine>,
    runs: Set<'c>,
    /// Whether it goes with every run that makes the access.
    is_always: bool,
}

impl<'c> Program<'c> {
    fn transfers_at(
        &self,
        statement: &Instruction<'c>,
        stream: VariableId,
    ) -> Result<Vec<Transfer<'c>>, Refusal> {
        let Some(own) = statement.reference(Some(stream)) else { return Ok(Vec::new()) };
        let (inputs, parameters) = (statement.domain.dimensions(), self.parameters.len());
        // A write that may not happen leaves the old value to be stored.
        let mut arriving = own.reads.union(&own.writes.subtract(&own.kills)?)?.pairs().clone();
        let mut leaving = own.writes.pairs().clone();
        for other in &self.statements {
            let Some(theirs) = other.reference(Some(stream)) else { continue };
            let earlier = meetings(
                (other, &theirs.reads.union(&theirs.writes)?),
                (statement, &Map::new(arriving.clone(), inputs)?),
                parameters,
            )?;
            arriving =
                arriving.subtract(&earlier.without(theirs.reads.parts()[0])?)?.simplified()?;
            let later = meetings((statement, &own.writes), (other, &theirs.writes), parameters)?;
            let [_, overwriter] = Dimensions::in_order([inputs, theirs.reads.inputs()]);
            leaving = leaving.subtract(&later.without(overwriter)?)?.simplified()?;
        }
        let mut accesses: Vec<(&Access, Set<'c>)> = Vec::new();
        for operation in &statement.operations {
            for access in operation.accesses.iter().filter(|access| access.variable == stream) {
                if access.free_variables > 0
                    || operation.domain.dimensions() > inputs
                    || self.is_flattened(stream)
                {
                    let message = format!(
                        "`{}` cannot be a stream: data decides which elements this reaches, or a pragma governs its loop",
                        self.kernel[stream].name
                    );
                    return Err(refusal(message, access.span)
                        .with_help("do not call it a stream")
                        .about(Setting::Streams));
                }
                accesses.push((access, operation.runs(access)?));
            }
        }
        accesses.sort_by_cached_key(|(access, _)| {
            access.subscripts.iter().map(Affine::constant_term).collect::<Vec<_>>()
        });
        let mut transfers = Vec::new();
        for (is_store, mut left) in [(false, arriving), (true, leaving)] {
            for (access, runs) in
                accesses.iter().filter(|(access, _)| !is_store || access.kind == AccessKind::Write)
            {
                let forms: Vec<_> = (0..inputs)
                    .map(|at| Affine::var(Var(at)))
                    .chain(access.subscripts.iter().cloned())
                    .collect();
                let own = runs
                    .intersect(&left.preimage(&Function::new(self.context, inputs, &forms)?)?)?
                    .simplified()?;
                if !own.is_empty()? {
                    left = left.subtract(Map::graph(&own, &access.subscripts)?.pairs())?;
                    let is_always = runs.is_subset(&own)? && access.doubt.is_none();
                    transfers.push(Transfer {
                        is_store,
                        subscripts: access.subscripts.clone(),
                        runs: own,
                        is_always,
                    });
                }
            }
        }
        Ok(transfers)
    }

    /// Whether each statement names the stream at most once, and that is a transfer in every run.
    fn needs_no_buffer(
        &self,
        stream: VariableId,
        transfers: &[Vec<Transfer<'c>>],
    ) -> Result<bool, Refusal> {
        Ok(self.statements.iter().zip(transfers).all(|(statement, transfers)| {
            let mut uses = 0;
            for part in &statement.body {
                part.walk_expressions(&mut |expr| {
                    let is_update = matches!(
                        expr.kind,
                        ExprKind::Assign { op: Some(_), .. } | ExprKind::Increment { .. }
                    );
                    uses += expr
                        .place()
                        .filter(|place| place.variable == stream)
                        .map_or(0, |_| 1 + usize::from(is_update));
                });
            }
            statement.reference(Some(stream)).is_none()
                || uses == 1 && matches!(&transfers[..], [only] if only.is_always)
        }))
    }

    fn require_sequential(&self, stream: VariableId) -> Result<(), Refusal> {
        let parallel =
            highwater_polyhedral::Parallel::within(&self.kernel, &self.context.budget())?;
        match parallel.map(|own| own.copies()).transpose()?.and_then(|copies| copies[stream.0].1) {
            Some(fork) => Err(refusal(
                format!(
                    "the stream `{}` has no order where operations run at once",
                    self.kernel[stream].name
                ),
                fork,
            )),
            None => Ok(()),
        }
    }

    fn add_buffer(&self, kernel: &mut Kernel, stream: VariableId) -> Result<VariableId, Refusal> {
        let own = kernel[stream].clone();
        let mut buffer = Variable::new(
            kernel.fresh_name(&format!("{}_buffer", own.name)),
            own.ty,
            own.extents,
            Scope::Local,
        );
        buffer.type_name =
            own.type_name.map(|name| name.trim_start_matches("volatile ").to_owned());
        (buffer.span, buffer.attributes) = (own.span, own.attributes.of_elements());
        if let Some(rows @ None) = buffer.extents.first_mut() {
            let mut last = 0;
            for own in
                self.statements.iter().filter_map(|statement| statement.reference(Some(stream)))
            {
                let row = Affine::var(Var(own.reads.inputs()));
                last = own.reads.union(&own.writes)?.pairs().maximum(&row)?.unwrap_or(0).max(last);
            }
            *rows = Some(Integer::from(last + 1).into_expr());
        }
        kernel.variables.push(buffer);
        Ok(VariableId(kernel.variables.len() - 1))
    }
}

/// `if (runs) to[subscripts] = from[subscripts];`. `iterators` has the parameters, which come first.
fn copy(
    kernel: &Kernel,
    mut iterators: Vec<Integer>,
    statement: &Instruction<'_>,
    transfer: &Transfer<'_>,
    [to, from]: [VariableId; 2],
) -> Result<Vec<Statement>, Refusal> {
    let span = Span::default();
    for (at, &own) in (iterators.len()..).zip(&statement.iterators) {
        let range = statement.domain.range(&Affine::var(Var(at)))?.unwrap_or(Interval::new(0, 0));
        iterators
            .push(Integer::new(Expr::new(ExprKind::Control(own), kernel[own].ty, span), range));
    }
    let value_of = |var: Var| iterators[var.0].clone();
    let place = |variable| {
        Place::new(
            variable,
            transfer
                .subscripts
                .iter()
                .map(|own| Integer::from_form(own, &value_of).into_expr())
                .collect(),
            span,
        )
    };
    let value = Box::new(Expr::new(ExprKind::Load(place(from)), kernel[from].ty, span));
    let assign =
        Expr::new(ExprKind::Assign { target: place(to), op: None, value }, kernel[to].ty, span);
    let then = vec![Statement::new(StatementKind::Operation(assign), span)];
    Ok(match transfer.runs.condition_within(&statement.domain)? {
        always if always == Condition::TRUE => then,
        condition => {
            let condition = condition.to_integer(&value_of).into_expr();
            vec![Statement::new(StatementKind::If { condition, then, otherwise: Vec::new() }, span)]
        }
    })
}
