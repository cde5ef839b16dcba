//! Whether the tree as it stands keeps every dependence, and the order of every stream.

use highwater_math::{Affine, Var};
use highwater_model::affine::Condition;
use highwater_model::{Diagnostic, Iteration, VariableId};
use highwater_polyhedral::{Dimensions, Error, Map, Result, Set};

use crate::dependences::{Ends, all_zero, ends_among};
use crate::tree::{self, Node};
use crate::{Dependence, DependenceKind, Program};

/// Where a pair of `dependence` between two leaves does not run forwards.
fn reversal(
    dependence: &Dependence<'_>,
    [(from, source), (to, sink)]: &Ends<'_>,
) -> Result<Condition> {
    let depth = tree::common_loops(from, to);
    let gaps = dependence.pairs.gaps(&source.times[..depth], &sink.times[..depth])?;
    let mut backwards =
        gaps.iter().map(|gap| gap.times(-1)).collect::<highwater_math::Result<Vec<_>>>()?;
    backwards.push(Affine::constant((to <= from).into()));
    Ok(Condition::lexicographically_positive(&backwards)?)
}

impl<'c> Program<'c> {
    /// What the present order breaks, or `None` if it is legal.
    pub fn violation(&self) -> Result<Option<Diagnostic>> {
        match self.broken_dependence()? {
            None => self.reordered_stream(),
            broken => Ok(broken),
        }
    }

    /// The same for an order that a scheduler has derived from the dependences, and so can only
    /// break that of a stream.
    pub fn scheduled_violation(&self) -> Result<Option<Diagnostic>> {
        match self.broken_dependence()? {
            Some(broken) => Err(Error::Disproved(format!("a schedule that breaks {broken}"))),
            None => self.reordered_stream(),
        }
    }

    fn broken_dependence(&self) -> Result<Option<Diagnostic>> {
        let initial = self.initial.concat();
        let (written, now) = (tree::leaves(&initial, &[]), tree::leaves(&self.tree, &[]));
        for dependence in self.dependences()? {
            // No pair runs backwards as written, so a condition that is the same needs no sets.
            let as_written = match &ends_among(&written, dependence)[..] {
                [only] => reversal(dependence, only)?,
                _ => Condition::FALSE,
            };
            for ends in ends_among(&now, dependence) {
                let is_reversed = reversal(dependence, &ends)?;
                if is_reversed != Condition::FALSE && is_reversed != as_written {
                    let [(_, source), (_, sink)] = ends;
                    let broken =
                        self.between(dependence, source, sink)?.pairs().restrict(&is_reversed)?;
                    if !broken.is_empty()? {
                        return self.describe(dependence, &broken).map(Some);
                    }
                }
            }
        }
        Ok(None)
    }

    fn reordered_stream(&self) -> Result<Option<Diagnostic>> {
        for (id, variable) in self.kernel.each_variable().filter(|(_, variable)| variable.streamed)
        {
            for (is_output, verb) in [(false, "read"), (true, "written")] {
                if self.reorders_stream(id, is_output)? {
                    let message = format!(
                        "the order in which the elements of the stream `{}` are {verb}",
                        variable.name
                    );
                    return Ok(Some(Diagnostic::new(message, variable.span)));
                }
            }
        }
        Ok(None)
    }

    /// The first of `pairs`, which are some of `dependence`'s, as two source lines and two iterations.
    pub fn describe(&self, dependence: &Dependence<'c>, pairs: &Set<'c>) -> Result<Diagnostic> {
        let (source, sink) =
            (&self.statements[dependence.source], &self.statements[dependence.sink]);
        let sizes =
            self.typical_sizes().into_iter().map(|(var, value)| Affine::var(var).offset(-value));
        let at_given_sizes =
            pairs.restrict(&all_zero(&sizes.collect::<highwater_math::Result<Vec<_>>>()?))?;
        let has_ranges = self.kernel.ranges().next().is_some() && at_given_sizes.is_empty()?;
        let point =
            if has_ranges { pairs } else { &at_given_sizes }.first_point()?.unwrap_or_default();
        let [first, second] =
            [(source, 0), (sink, dependence.pairs.inputs())].map(|(statement, start)| {
                let names = statement.iterators.iter().map(|&id| self.kernel[id].name.clone());
                let iteration = Iteration(
                    names.zip(point.iter().skip(start + self.parameters.len()).copied()).collect(),
                );
                let when = if iteration.0.is_empty() {
                    String::new()
                } else {
                    format!(" at ({iteration})")
                };
                format!("{} (line {}){when}", statement.name, statement.span.line)
            });
        let message = match dependence.variable.map(|id| &self.kernel[id].name) {
            None => {
                format!("the order of calls and volatile accesses: {first} comes before {second}")
            }
            Some(name) => {
                let (earlier, later) = match dependence.kind {
                    DependenceKind::Flow => ("writes", "reads"),
                    DependenceKind::Anti => ("reads", "overwrites"),
                    DependenceKind::Output => ("writes", "overwrites"),
                };
                let kind = dependence.kind.name();
                format!(
                    "the {kind} dependence on `{name}`: {first} {earlier} an element before {second} {later} it"
                )
            }
        };
        Ok(Diagnostic::new(message, sink.span))
    }

    /// Whether the iterations of the loop at `path` may run at once.
    pub(crate) fn is_parallel(&self, path: &[usize]) -> Result<bool> {
        Ok(!self.has_stream(path) && self.carried_by(path)?.is_none())
    }

    pub(crate) fn has_stream(&self, path: &[usize]) -> bool {
        let inside = tree::leaves(&self.tree, path);
        let mut used =
            inside.iter().flat_map(|(_, leaf)| &self.statements[leaf.statement].references);
        used.any(|reference| reference.variable.is_some_and(|id| self.kernel[id].streamed))
    }

    /// A dependence that the loop at `path` carries, with those of its pairs.
    pub(crate) fn carried_by(&self, path: &[usize]) -> Result<Option<(&Dependence<'c>, Set<'c>)>> {
        let (depth, inside) = (path.len(), tree::leaves(&self.tree, path));
        for dependence in self.dependences()? {
            for [(_, source), (_, sink)] in ends_among(&inside, dependence) {
                let gaps = dependence.pairs.gaps(&source.times[..depth], &sink.times[..depth])?;
                let is_carried = all_zero(&gaps[..depth - 1])
                    .and(Condition::lexicographically_positive(&gaps[depth - 1..])?);
                let pairs =
                    self.between(dependence, source, sink)?.pairs().restrict(&is_carried)?;
                if !pairs.is_empty()? {
                    return Ok(Some((dependence, pairs)));
                }
            }
        }
        Ok(None)
    }

    /// Relates the sizes and each element of a stream to when it arrives or leaves under `order`.
    fn transfers(
        &self,
        order: &[Node],
        variable: VariableId,
        is_output: bool,
    ) -> Result<Option<Map<'c>>> {
        let (parameters, mut all) = (self.parameters.len(), None::<Map<'c>>);
        for timing in tree::timings(order) {
            let Some(reference) = self.statements[timing.statement].reference(Some(variable))
            else {
                continue;
            };
            let side = if is_output { &reference.writes } else { &reference.reads };
            let element = (0..parameters)
                .chain(side.inputs()..side.pairs().dimensions())
                .map(|at| Affine::var(Var(at)));
            let forms: Vec<_> = element.chain(timing.time).collect();
            let function = highwater_polyhedral::Function::new(
                self.context,
                side.pairs().dimensions(),
                &forms,
            )?;
            let times = Map::new(
                side.pairs().restrict(&timing.guard)?.image(&function)?,
                parameters + side.outputs(),
            )?;
            all = Some(all.map_or(Ok(times.clone()), |all| all.union(&times))?);
        }
        all.filter(|all| !all.pairs().is_plainly_empty())
            .map(|all| all.extreme(is_output))
            .transpose()
    }

    /// Elements that one run transfers together count as doing so in the order of their addresses.
    fn reorders_stream(&self, variable: VariableId, is_output: bool) -> Result<bool> {
        let parameters = self.parameters.len();
        let precedence = |order: &[Node], sign: i128| -> Result<Option<Set<'c>>> {
            let Some(times) = self.transfers(order, variable, is_output)? else { return Ok(None) };
            let (element, width) = (times.inputs(), times.pairs().dimensions());
            let key = (element..width)
                .chain(parameters..element)
                .map(|at| Affine::var(Var(at)).times(sign));
            let key = key.collect::<highwater_math::Result<Vec<_>>>()?;
            let pairs = Map::all_pairs(times.pairs(), times.pairs(), parameters)?;
            let ordered = pairs
                .pairs()
                .restrict(&Condition::lexicographically_positive(&pairs.gaps(&key, &key)?)?)?;
            let [_, first_time, _, second_time] =
                Dimensions::in_order([element, times.outputs(), element, times.outputs()]);
            Ok(Some(ordered.without(second_time)?.without(first_time)?.simplified()?))
        };
        match precedence(&self.initial.concat(), 1)?.zip(precedence(&self.tree, -1)?) {
            Some((earlier, now_later)) => Ok(!earlier.intersect(&now_later)?.is_empty()?),
            None => Ok(false),
        }
    }
}
