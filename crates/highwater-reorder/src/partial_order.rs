//! An order among the runs of statements that leaves some of them free, as threads or a pipeline do.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_model::skeleton::AccessKind;
use highwater_model::{Refusal, Span};
use highwater_polyhedral::{Function, Map, Schedule, Set, parse_relations};

use crate::Program;
use crate::program::refusal;

/// Which runs of a [`Program`] are certain to come before which.
pub struct PartialOrder<'p, 'c> {
    program: &'p Program<'c>,
    /// For each two statements, from runs of the first to later runs of the second.
    pairs: Vec<Vec<Map<'c>>>,
}

fn variables(positions: impl Iterator<Item = usize>) -> Vec<Affine> {
    positions.map(|at| Affine::var(Var(at))).collect()
}

impl<'c> Program<'c> {
    /// Reads a relation such as `{ S1[i] -> S2[j] : i <= j }`, for a program with no parameters. It
    /// must order every dependence, and no two runs both ways. What it leaves unsaid, even by
    /// transitivity, counts as free.
    pub fn parse_partial_order(&self, text: &str) -> Result<PartialOrder<'_, 'c>, Refusal> {
        let fault = |message: String| refusal(message, Span::default());
        if let Some(&size) = self.parameters.first() {
            return Err(Refusal::missing_size(&self.kernel[size]));
        }
        let relations = parse_relations(self.context, &crate::notation::with_parameters(&self.kernel, text)).map_err(|error| {
            fault(format!("the relation cannot be read: {error}")).with_help("write it as in `{ S1[i] -> S2[j] : i <= j }`; `highwater model` names the statements")
        })?;
        let depth = |at: usize| self.statements[at].iterators.len();
        let nothing = |first: usize, second: usize| {
            Map::new(Set::empty(self.context, depth(first) + depth(second)), depth(first))
        };
        let count = self.statements.len();
        let mut pairs = (0..count)
            .map(|first| (0..count).map(|second| nothing(first, second)).collect())
            .collect::<Result<Vec<Vec<_>>, _>>()?;
        for relation in relations {
            let sides = [
                (&relation.from, relation.map.inputs() - relation.parameters.len()),
                (&relation.to, relation.map.outputs()),
            ];
            let [first, second] = sides.map(|(name, iterators)| {
                let name = name.as_deref().unwrap_or_default();
                let found = self.find_statement(name).filter(|&at| depth(at) == iterators);
                found.ok_or_else(|| fault(format!("the relation names `{name}` with {iterators} iterators, which is no statement")))
            });
            let (first, second) = (first?, second?);
            let value = |name: &String| {
                let size = self
                    .kernel
                    .sizes
                    .iter()
                    .find(|size| crate::notation::identifier(&size.name) == *name);
                size.and_then(|it| it.value)
                    .map(Affine::constant)
                    .ok_or_else(|| fault(format!("the relation names `{name}`, which is no size")))
            };
            let (mut forms, all) = (
                relation.parameters.iter().map(value).collect::<Result<Vec<_>, _>>()?,
                depth(first) + depth(second),
            );
            forms.extend(variables(0..all));
            let given = Map::new(
                relation.map.pairs().preimage(&Function::new(self.context, all, &forms)?)?,
                depth(first),
            )?;
            let runs =
                Map::all_pairs(&self.statements[first].domain, &self.statements[second].domain, 0)?;
            pairs[first][second] = pairs[first][second].union(&given.intersect(&runs)?)?;
        }
        for (first, second) in
            (0..count).flat_map(|second| (0..=second).map(move |first| (first, second)))
        {
            if !pairs[first][second]
                .intersect(&pairs[second][first].reversed()?)?
                .pairs()
                .is_empty()?
            {
                let [first, second] = [first, second].map(|at| &self.statements[at].name);
                return Err(fault(format!(
                    "the relation puts a run of {first} both before and after one of {second}"
                )));
            }
        }
        for dependence in self.direct_dependences()? {
            let free = dependence.pairs.subtract(&pairs[dependence.source][dependence.sink])?;
            if !free.pairs().is_empty()? {
                let broken = self.describe(&dependence, free.pairs())?;
                return Err(refusal(
                    format!("the relation does not keep {}", broken.message),
                    broken.span,
                ));
            }
        }
        Ok(PartialOrder { program: self, pairs })
    }
}

impl<'c> PartialOrder<'_, 'c> {
    /// The same among the operations of `schedule`, which is that of the program's kernel, as
    /// [`Schedule::conflicts_under`] takes it. Declarations and the parts of one run keep their order.
    pub fn between(
        &self,
        schedule: &Schedule<'c>,
        first: usize,
        second: usize,
    ) -> highwater_polyhedral::Result<Map<'c>> {
        let (as_written, statements) =
            (schedule.precedes(first, second)?, &self.program.statements);
        let is_real = |at: &usize| {
            schedule.operations()[*at].accesses.iter().any(|it| it.kind != AccessKind::Unset)
        };
        let real = statements.iter().enumerate().flat_map(|(at, it)| {
            it.operations
                .iter()
                .filter(|it| it.accesses.iter().any(|it| it.kind != AccessKind::Unset))
                .map(move |_| at)
        });
        let statement =
            |at: usize| real.clone().nth((0..at).filter(is_real).count()).filter(|_| is_real(&at));
        let Some((earlier, later)) = statement(first).zip(statement(second)) else {
            return Ok(as_written);
        };
        let (given, inputs) = (&self.pairs[earlier][later], as_written.inputs());
        let [from, to] = [0..given.inputs(), inputs..inputs + given.outputs()].map(variables);
        let runs = Function::new(
            self.program.context,
            as_written.pairs().dimensions(),
            &[&from[..], &to].concat(),
        )?;
        let mut pairs = given.pairs().preimage(&runs)?;
        if earlier == later {
            let same =
                from.iter().zip(&to).map(|(left, right)| left.minus(right).map(Condition::Zero));
            pairs = pairs.union(
                &as_written.pairs().restrict(&Condition::All(same.collect::<Result<_, _>>()?))?,
            )?;
        }
        Map::new(pairs, inputs)
    }
}
