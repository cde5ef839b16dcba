//! Conflicts under any happens-before relation (Darte, Isoard and Yuki, 2016, "Liveness analysis
//! in explicitly-parallel programs").
//!
//! A value that a write `w` leaves for a read `r` conflicts with what another write `v` writes,
//! unless `v` comes before `w`, or `r` comes before `v` or is part of it. Two writes that
//! may happen at once conflict even if neither value is read: in one cell they would be a race.

use highwater_model::affine::Condition;
use highwater_model::skeleton::AccessKind;
use highwater_model::{Kernel, VariableId};

use crate::nest::variables;
use crate::{Context, Dimensions, Error, Function, Map, Result, Schedule, Set};

/// Says which runs of two operations, given by their positions in a [`Schedule`], are certain to
/// come one before the other. It must be a strict partial order.
pub type HappensBefore<'a, 'c> = &'a dyn Fn(usize, usize) -> Result<Map<'c>>;

#[derive(Clone, Copy, PartialEq)]
enum Time {
    Start,
    Operation(usize),
    End,
}

/// The runs of something that touches a variable: the sizes, the iterators, then the element.
struct Event<'c> {
    time: Time,
    touches: Set<'c>,
    is_certain: bool,
}

/// An event whose iterators are some coordinates of a wider space.
type Placed<'a, 'c> = (&'a Event<'c>, Vec<usize>);

struct Order<'a, 'c> {
    kernel: &'a Kernel,
    context: &'c Context,
    schedule: &'a Schedule<'c>,
    before: HappensBefore<'a, 'c>,
}

impl<'c> Schedule<'c> {
    /// Relates the sizes and each element of `first` to the elements of `second` that it
    /// conflicts with in some run that respects `before`. The schedule must be of `kernel`'s
    /// view. Streams count as inputs and outputs.
    pub fn conflicts_under(
        &self,
        kernel: &Kernel,
        [first, second]: [VariableId; 2],
        before: HappensBefore<'_, 'c>,
    ) -> Result<Map<'c>> {
        let order = Order { kernel, context: self.context(), schedule: self, before };
        let (sizes, own, other) = (self.parameters(), order.rank(first)?, order.rank(second)?);
        let all = sizes + own + other;
        let swapped = (0..sizes).chain(sizes + own..all).chain(sizes..sizes + own);
        let reverse = order.embed(&order.clobbers(second, first)?, all, swapped)?;
        let pairs = order.clobbers(first, second)?.union(&reverse)?.simplified()?;
        Map::new(pairs.union(&order.written_at_once(first, second)?)?.simplified()?, sizes + own)
    }
}

impl<'c> Order<'_, 'c> {
    fn rank(&self, variable: VariableId) -> Result<usize> {
        Ok(self.kernel.variables.get(variable.0).ok_or(Error::Mismatch)?.extents.len())
    }

    fn embed(
        &self,
        set: &Set<'c>,
        all: usize,
        at: impl IntoIterator<Item = usize>,
    ) -> Result<Set<'c>> {
        set.preimage(&Function::new(self.context, all, &variables(at))?)
    }

    fn events(&self, variable: VariableId, kind: AccessKind) -> Result<Vec<Event<'c>>> {
        let mut events = Vec::new();
        for (index, operation) in self.schedule.operations().iter().enumerate() {
            let accesses = operation.accesses.iter();
            for access in accesses.filter(|own| (own.variable, own.kind) == (variable, kind)) {
                let (runs, depth) = (operation.runs(access)?, operation.domain.dimensions());
                let [_, free] = Dimensions::in_order([depth, access.free_variables]);
                let [_, element] = Dimensions::in_order([depth, self.rank(variable)?]);
                let touches = match kind {
                    AccessKind::Unset => runs.with(element)?,
                    _ => Map::graph(&runs, &access.subscripts)?.pairs().without(free)?,
                };
                let is_certain = access.doubt.is_none();
                events.push(Event { time: Time::Operation(index), touches, is_certain });
            }
        }
        Ok(events)
    }

    /// The start or the end, which touches every element.
    fn boundary(&self, variable: VariableId, time: Time) -> Result<Event<'c>> {
        let dimensions = self.schedule.parameters() + self.rank(variable)?;
        Ok(Event { time, touches: Set::universe(self.context, dimensions), is_certain: true })
    }

    /// Gives `event` the next coordinates after `all`, and counts them.
    fn place<'e>(&self, event: &'e Event<'c>, all: &mut usize) -> Placed<'e, 'c> {
        let sizes = self.schedule.parameters();
        let own = match event.time {
            Time::Operation(index) => self.schedule.operations()[index].domain.dimensions() - sizes,
            _ => 0,
        };
        *all += own;
        (event, (0..sizes).chain(*all - own..*all).collect())
    }

    fn touching(&self, event: &Placed<'_, 'c>, element: &[usize], all: usize) -> Result<Set<'c>> {
        self.embed(&event.0.touches, all, event.1.iter().chain(element).copied())
    }

    /// Where `first` comes before `second`, or, if `or_same`, is the same run.
    fn ordered(
        &self,
        first: &Placed<'_, 'c>,
        second: &Placed<'_, 'c>,
        or_same: bool,
        all: usize,
    ) -> Result<Set<'c>> {
        let (Time::Operation(early), Time::Operation(late)) = (first.0.time, second.0.time) else {
            let holds = first.0.time != second.0.time
                && (first.0.time == Time::Start || second.0.time == Time::End);
            return Ok(if holds {
                Set::universe(self.context, all)
            } else {
                Set::empty(self.context, all)
            });
        };
        let pairs = (self.before)(early, late)?;
        let strictly = self.embed(pairs.pairs(), all, first.1.iter().chain(&second.1).copied())?;
        if !(or_same && early == late) {
            return Ok(strictly);
        }
        let sides =
            variables(first.1.iter().copied()).into_iter().zip(variables(second.1.iter().copied()));
        let equal = sides.map(|(left, right)| Ok(Condition::Zero(left.minus(&right)?)));
        strictly.union(&Set::new(
            self.context,
            all,
            &Condition::All(equal.collect::<Result<_>>()?),
        )?)
    }

    /// The pairs of an element of `held` and one of `written` that may be stored during its life.
    fn clobbers(&self, held: VariableId, written: VariableId) -> Result<Set<'c>> {
        let sizes = self.schedule.parameters();
        let element: Vec<_> = (sizes..sizes + self.rank(held)?).collect();
        let outer = sizes + element.len() + self.rank(written)?;
        let other: Vec<_> = (sizes + element.len()..outer).collect();

        let mut sources = self.events(held, AccessKind::Write)?;
        let mut ends = self.events(held, AccessKind::Write)?;
        ends.retain(|end| end.is_certain);
        ends.extend(self.events(held, AccessKind::Unset)?);
        let mut uses = self.events(held, AccessKind::Read)?;
        if self.kernel[held].visible_after {
            uses.push(self.boundary(held, Time::End)?);
        }
        if self.kernel[held].set_before {
            sources.push(self.boundary(held, Time::Start)?);
        }
        let mut stores = self.events(written, AccessKind::Write)?;
        stores.extend(self.loading(written)?);

        let mut pairs = Set::empty(self.context, outer);
        for (source, user) in
            sources.iter().flat_map(|source| uses.iter().map(move |user| (source, user)))
        {
            if (source.time, user.time) == (Time::Start, Time::End) {
                continue;
            }
            let mut inner = outer;
            let (source, user) = (self.place(source, &mut inner), self.place(user, &mut inner));
            let values = self.values([&source, &user], &ends, &element, inner)?;
            for store in stores.iter().filter(|_| !values.is_plainly_empty()) {
                let mut all = inner;
                let store = self.place(store, &mut all);
                let during = values
                    .widened_to(all)?
                    .intersect(&self.touching(&store, &other, all)?)?
                    .subtract(&self.ordered(&store, &source, false, all)?)?
                    .subtract(&self.ordered(&user, &store, true, all)?)?;
                pairs = pairs.union(&during.narrowed_to(outer)?)?.simplified()?;
            }
        }
        Ok(pairs)
    }

    /// The pairs of an element of `first` and one of `second` that two unordered runs write.
    fn written_at_once(&self, first: VariableId, second: VariableId) -> Result<Set<'c>> {
        let sizes = self.schedule.parameters();
        let middle = sizes + self.rank(first)?;
        let outer = middle + self.rank(second)?;
        let elements = [Vec::from_iter(sizes..middle), Vec::from_iter(middle..outer)];
        let others = self.events(second, AccessKind::Write)?;
        let mut pairs = Set::empty(self.context, outer);
        for own in &self.events(first, AccessKind::Write)? {
            for other in &others {
                let mut all = outer;
                let (own, other) = (self.place(own, &mut all), self.place(other, &mut all));
                let at_once = self
                    .touching(&own, &elements[0], all)?
                    .intersect(&self.touching(&other, &elements[1], all)?)?
                    .subtract(&self.ordered(&own, &other, true, all)?)?
                    .subtract(&self.ordered(&other, &own, false, all)?)?;
                pairs = pairs.union(&at_once.narrowed_to(outer)?)?.simplified()?;
            }
        }
        Ok(pairs)
    }

    /// Where `user` may read what `source` left in `element`.
    fn values(
        &self,
        [source, user]: [&Placed<'_, 'c>; 2],
        ends: &[Event<'c>],
        element: &[usize],
        inner: usize,
    ) -> Result<Set<'c>> {
        let both = self
            .touching(source, element, inner)?
            .intersect(&self.touching(user, element, inner)?)?;
        let mut values = both.subtract(&self.ordered(user, source, true, inner)?)?;
        for end in ends {
            let mut all = inner;
            let end = self.place(end, &mut all);
            let between = values
                .widened_to(all)?
                .intersect(&self.touching(&end, element, all)?)?
                .intersect(&self.ordered(source, &end, false, all)?)?
                .intersect(&self.ordered(&end, user, false, all)?)?;
            values = values.subtract(&between.narrowed_to(inner)?)?.simplified()?;
        }
        Ok(values)
    }

    /// The start, as it stores `variable`'s inputs.
    fn loading(&self, variable: VariableId) -> Result<Option<Event<'c>>> {
        if !self.kernel[variable].set_before {
            return Ok(None);
        }
        let start = self.boundary(variable, Time::Start)?;
        let (sizes, outer) = (self.schedule.parameters(), start.touches.dimensions());
        let mut ends = self.events(variable, AccessKind::Write)?;
        ends.retain(|end| end.is_certain);
        let mut touches = Set::empty(self.context, outer);
        for user in self.events(variable, AccessKind::Read)? {
            let mut all = outer;
            let (source, user) = (self.place(&start, &mut all), self.place(&user, &mut all));
            let values =
                self.values([&source, &user], &ends, &Vec::from_iter(sizes..outer), all)?;
            touches = touches.union(&values.narrowed_to(outer)?)?.simplified()?;
        }
        Ok(Some(Event { touches, ..start }))
    }
}
