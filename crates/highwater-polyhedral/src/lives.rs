//! Which elements of one variable are live around each operation.
//!
//! The definition is [`highwater_model::liveness`]. It takes up to three flows: the next use or
//! end, the last definition, and any earlier write that makes the element an output.

use std::cell::OnceCell;
use std::collections::HashMap;

use highwater_math::Affine;
use highwater_model::VariableId;
use highwater_model::affine::Access;
use highwater_model::liveness::{Effect, Rules};
use highwater_model::skeleton::AccessKind;

use crate::domains::Domains;
use crate::flow::{Direction, Flow, Outcome, Summary};
use crate::nest::{Branch, Nest, NodeId, variables};
use crate::{Context, Dimensions, Function, Result, Set};

/// An access, as sets.
pub(crate) struct Site<'c> {
    pub access: &'c Access,
    pub effect: Effect,
    /// Its times, each followed by the access's own variables.
    pub domain: Set<'c>,
    /// From a point of the domain to its element, followed by its time.
    pub locate: Function<'c>,
    /// The image of the domain.
    pub touched: Set<'c>,
}

/// Some elements at some runs of one operation.
pub(crate) struct Probe<'a, 'c> {
    pub operation: NodeId,
    pub points: Set<'c>,
    /// From a point to its element, followed by its time.
    pub locate: &'a Function<'c>,
    /// The access whose domain holds the points, if there is one.
    pub site: Option<&'a Site<'c>>,
}

/// The points of a [`Probe`] that are live at one moment, and the others.
struct State<'c> {
    live: Set<'c>,
    dead: Set<'c>,
}

/// The points of a [`Probe`] whose state the operation changes.
pub(crate) struct Turnover<'c> {
    pub born: Set<'c>,
    pub died: Set<'c>,
}

/// Picks the accesses that are events of a flow.
pub(crate) type Selector = fn(&Site<'_>) -> bool;

pub(crate) struct Lives<'c> {
    context: &'c Context,
    pub nest: &'c Nest,
    rules: Rules,
    rank: usize,
    tree: Vec<Branch>,
    sites: HashMap<NodeId, Vec<Site<'c>>>,
    needed: OnceCell<Flow<'c>>,
    defined: OnceCell<Flow<'c>>,
    produced: OnceCell<Flow<'c>>,
}

const USES: Selector = |site| site.effect.uses;
const ENDS: Selector = |site| site.effect.ends;
const DEFINES: Selector = |site| site.effect.defines;
const UNDEFINES: Selector = |site| site.effect.undefines;
const PRODUCES: Selector = |site| site.effect.produces;

impl<'c> Lives<'c> {
    pub fn new(
        context: &'c Context,
        nest: &'c Nest,
        variable: VariableId,
        rules: Rules,
    ) -> Result<Self> {
        let (mut domains, mut sites) = (Domains::new(context, nest), HashMap::new());
        let rank = nest.ranks[variable.0];
        for &operation in &nest.users[variable.0] {
            let mut own: Vec<Site<'c>> = Vec::new();
            for access in nest.accesses(operation).iter().filter(|own| own.variable == variable) {
                let effect = rules.effect(access.kind, access.doubt.is_some());
                let twin = own.iter().find(|site| reach_alike(site.access, access));
                own.push(match twin {
                    Some(twin) => twin.with_access(access, effect)?,
                    None => Site::new(&mut domains, operation, rank, access, effect)?,
                });
            }
            sites.insert(operation, own);
        }
        let (needed, defined, produced) = Default::default();
        let tree = nest.tree(variable);
        Ok(Self { context, nest, rules, rank, tree, sites, needed, defined, produced })
    }

    /// Lets probes stand at any operation. Otherwise they must be at one that accesses the variable.
    pub fn everywhere(self) -> Self {
        Self { tree: self.nest.tree_of(self.nest.operations()), ..self }
    }

    pub fn sites(&self, operation: NodeId) -> &[Site<'c>] {
        self.sites.get(&operation).map_or(&[], Vec::as_slice)
    }

    /// The flow in which the first selector picks the hits, and the second the stops.
    pub fn flow(&self, direction: Direction, [hits, stops]: [Selector; 2]) -> Result<Flow<'c>> {
        let own = |operation: NodeId| {
            let sites = self.sites(operation);
            let nothing = Set::empty(self.context, self.rank + self.nest.nodes[operation].depth);
            let union = |picks: &dyn Fn(&Site<'c>) -> bool| {
                let mut picked = sites.iter().filter(|site| picks(site));
                picked.try_fold(nothing.clone(), |all, site| all.union(&site.touched))?.simplified()
            };
            let is_hit = |site: &Site<'c>| {
                sites.iter().any(|other| hits(other) && reach_alike(other.access, site.access))
            };
            Ok(Summary { hits: union(&hits)?, stops: union(&|site| stops(site) && !is_hit(site))? })
        };
        Flow::new(self.context, self.nest, (&self.tree, self.rank), direction, &own)
    }

    fn cached<'a>(
        &self,
        cell: &'a OnceCell<Flow<'c>>,
        direction: Direction,
        events: [Selector; 2],
    ) -> Result<&'a Flow<'c>> {
        match cell.get() {
            Some(flow) => Ok(flow),
            None => self.flow(direction, events).map(|flow| cell.get_or_init(|| flow)),
        }
    }

    fn needed(&self) -> Result<&Flow<'c>> {
        self.cached(&self.needed, Direction::Later, [USES, ENDS])
    }

    /// The elements whose value at the start is read, each followed by the sizes.
    pub fn inputs(&self) -> Result<Set<'c>> {
        Ok(self.needed()?.exposed.clone())
    }

    /// The elements that are live at the start, each followed by the sizes.
    pub fn live_at_start(&self) -> Result<Set<'c>> {
        if self.rules.starts_defined {
            return self.inputs();
        }
        Ok(Set::empty(self.context, self.rank + self.nest.parameters))
    }

    /// Probes that hold each element that `operation` touches just once.
    pub fn touched_by(&self, operation: NodeId) -> Result<Vec<Probe<'_, 'c>>> {
        let mut sites: Vec<_> = self.sites(operation).iter().collect();
        sites.retain(|site| {
            site.access.kind != AccessKind::Unset && site.effect != Effect::default()
        });
        sites.sort_by_key(|site| site.access.free_variables);
        let mut probes = Vec::new();
        for (index, site) in sites.iter().enumerate() {
            let mut probe = site.probe(operation);
            probe.points =
                probe.points.subtract(&probe.reached_by(sites[..index].iter().copied())?)?;
            if !probe.points.is_plainly_empty() {
                probes.push(probe);
            }
        }
        Ok(probes)
    }

    /// The points that the operation brings to life, and those that it lets die.
    pub fn turnover(&self, probe: &Probe<'_, 'c>) -> Result<Turnover<'c>> {
        let [before, after] = self.states(probe)?;
        Ok(Turnover {
            born: after.live.intersect(&before.dead)?.simplified()?,
            died: after.dead.intersect(&before.live)?.simplified()?,
        })
    }

    /// The points that are live just after the operation.
    pub fn live_after(&self, probe: &Probe<'_, 'c>) -> Result<Set<'c>> {
        let [_, after] = self.states(probe)?;
        Ok(after.live)
    }

    /// The states just before and just after the operation. The first may hold points outside
    /// the probe.
    fn states(&self, probe: &Probe<'_, 'c>) -> Result<[State<'c>; 2]> {
        let own = |picks: Selector| {
            probe.reached_by(self.sites(probe.operation).iter().filter(|site| picks(site)))
        };
        let ask =
            |flow: &Flow<'c>, points: &Set<'c>| flow.ask(probe.operation, points, probe.locate);
        let everything = Set::universe(self.context, probe.points.dimensions());
        let nothing = Set::empty(self.context, probe.points.dimensions());

        let fate_after = ask(self.needed()?, &probe.points)?;
        let (used, ended) = (own(USES)?, own(ENDS)?);
        let untouched = everything.subtract(&used)?.subtract(&ended)?;
        let fate_before = Outcome {
            hit: used.union(&fate_after.hit.intersect(&untouched)?)?,
            stopped: ended.subtract(&used)?.union(&fate_after.stopped.intersect(&untouched)?)?,
            open: fate_after.open.intersect(&untouched)?,
        };

        let (mut output_before, mut output_after) = (nothing.clone(), nothing.clone());
        if self.rules.keeps_outputs {
            output_after = own(PRODUCES)?;
            let unsure = fate_after.open.subtract(&output_after)?.union(&fate_before.open)?;
            if !unsure.is_plainly_empty() {
                let flow =
                    self.cached(&self.produced, Direction::Earlier, [PRODUCES, |_| false])?;
                output_before = ask(flow, &unsure)?.hit;
                output_after = output_after.union(&output_before)?;
            }
        }

        let (mut undefined_before, mut undefined_after) = (nothing.clone(), nothing);
        if !self.rules.starts_defined {
            let flow = self.cached(&self.defined, Direction::Earlier, [DEFINES, UNDEFINES])?;
            let last = ask(flow, &probe.points)?;
            undefined_before = last.open.union(&last.stopped)?;
            undefined_after = undefined_before.subtract(&own(DEFINES)?)?;
        }
        Ok([
            State::new(&fate_before, &output_before, &undefined_before)?,
            State::new(&fate_after, &output_after, &undefined_after)?,
        ])
    }
}

impl<'c> State<'c> {
    fn new(fate: &Outcome<'c>, output: &Set<'c>, undefined: &Set<'c>) -> Result<Self> {
        Ok(Self {
            live: fate.hit.union(&fate.open.intersect(output)?)?.subtract(undefined)?,
            dead: fate.stopped.union(&fate.open.subtract(output)?)?.union(undefined)?,
        })
    }
}

impl<'c> Site<'c> {
    fn new(
        domains: &mut Domains<'c>,
        operation: NodeId,
        rank: usize,
        access: &'c Access,
        effect: Effect,
    ) -> Result<Self> {
        let domain = domains.of_access(operation, access)?;
        let time = variables(0..domains.nest.nodes[operation].depth);
        let forms = [access.subscripts.as_slice(), &time].concat();
        let locate = Function::new(domains.context, domain.dimensions(), &forms)?;
        let [element] = Dimensions::in_order([rank]);
        let touched = match access.kind {
            AccessKind::Unset => domain.with(element)?,
            _ => domain.image(&locate)?,
        };
        Ok(Self { access, effect, domain, locate, touched })
    }

    fn with_access(&self, access: &'c Access, effect: Effect) -> Result<Self> {
        let (domain, touched) = (self.domain.clone(), self.touched.clone());
        Ok(Self { access, effect, domain, locate: self.locate.truncated(usize::MAX)?, touched })
    }

    pub fn probe(&self, operation: NodeId) -> Probe<'_, 'c> {
        Probe { operation, points: self.domain.clone(), locate: &self.locate, site: Some(self) }
    }
}

impl<'c> Probe<'_, 'c> {
    /// A set that meets the points just where one of `sites` touches their element.
    fn reached_by<'a>(&self, sites: impl Iterator<Item = &'a Site<'c>>) -> Result<Set<'c>>
    where
        'c: 'a,
    {
        let (context, dimensions) = (self.points.context(), self.points.dimensions());
        let mut reached = Set::empty(context, dimensions);
        for site in sites {
            match self.site {
                Some(own) if reach_alike(own.access, site.access) => {
                    return Ok(Set::universe(context, dimensions));
                }
                Some(own) if never_meet(own.access, site.access) => {}
                _ => reached = reached.union(&site.touched.preimage(self.locate)?)?,
            }
        }
        Ok(reached)
    }
}

/// Whether two accesses of one operation plainly touch the same elements.
fn reach_alike(first: &Access, second: &Access) -> bool {
    (first.kind == AccessKind::Unset) == (second.kind == AccessKind::Unset)
        && first.subscripts == second.subscripts
        && first.guard == second.guard
}

/// Whether two accesses of one operation are plainly a fixed distance apart.
fn never_meet(first: &Access, second: &Access) -> bool {
    let apart = |(a, b): (&Affine, &Affine)| {
        a.terms() == b.terms() && a.constant_term() != b.constant_term()
    };
    first.free_variables + second.free_variables == 0
        && first.subscripts.iter().zip(&second.subscripts).any(apart)
}
