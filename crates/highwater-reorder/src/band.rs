//! Bands of loops that can be tiled with any sizes.

use highwater_math::Affine;
use highwater_model::affine::Condition;
use highwater_model::{Diagnostic, Refusal};
use highwater_polyhedral::Result;

use crate::dependences::all_zero;
use crate::private::Residence;
use crate::tree::{self, Leaf};
use crate::{Program, Timing};

impl Program<'_> {
    /// For each outermost loop or statement as it stands, the timings of its leaves, and the same
    /// with only the times of the loops that all of those share.
    pub fn nests(&self) -> Vec<(Vec<Timing>, Vec<Timing>)> {
        let nest = |node: &tree::Node| {
            let whole = tree::timings(std::slice::from_ref(node));
            let depth = if let tree::Node::Loop(own) = node { own.band_depth() } else { 0 };
            let band = |own: &Timing| Timing {
                time: own.time.iter().skip(1).step_by(2).take(depth).cloned().collect(),
                ..own.clone()
            };
            let band = whole.iter().map(band).collect();
            (whole, band)
        };
        self.tree.iter().map(nest).collect()
    }

    /// Whether a private variable would need more than one copy at a time in the present order.
    pub fn needs_expansion(&self) -> std::result::Result<bool, Refusal> {
        for variable in self.private_variables() {
            if matches!(self.residence(variable)?, Residence::Array(_)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The variables of which each iteration of some loop has its own copy.
    pub fn private_variables(&self) -> std::collections::BTreeSet<highwater_model::VariableId> {
        tree::leaves(&self.tree, &[])
            .iter()
            .flat_map(|(_, leaf)| leaf.keys.keys().copied())
            .collect()
    }

    /// A dependence among the statements of `band` that runs backwards in one of its first `depth`
    /// dimensions, or that would make tiles interleave the copies of a private variable. The
    /// first `untiled` dimensions keep their order, so what they carry does not count.
    pub fn obstacle_to_tiling(
        &self,
        band: &[Timing],
        untiled: usize,
        depth: usize,
    ) -> Result<Option<Diagnostic>> {
        let written = tree::leaves(&self.tree, &[]);
        let leaves_of = |statement: usize| {
            let keys = written
                .iter()
                .find(|(_, leaf)| leaf.statement == statement)
                .map(|(_, leaf)| leaf.keys.clone())
                .unwrap_or_default();
            band.iter().filter(move |own| own.statement == statement).map(move |own| {
                let times =
                    (0..depth).map(|at| own.time.get(at).cloned().unwrap_or_default()).collect();
                Leaf { statement, guard: own.guard.clone(), times, keys: keys.clone() }
            })
        };
        for dependence in self.dependences()? {
            for (source, sink) in leaves_of(dependence.source)
                .flat_map(|own| leaves_of(dependence.sink).map(move |other| (own.clone(), other)))
            {
                let gaps = dependence.pairs.gaps(&source.times, &sink.times)?;
                let is_private =
                    dependence.variable.is_some_and(|id| source.keys.contains_key(&id));
                let signs = if is_private { &[-1, 1][..] } else { &[-1] };
                let leaves_tile = |(gap, sign): (&Affine, &i128)| {
                    Ok(Condition::NonNegative(gap.times(*sign)?.offset(-1)?))
                };
                let tiled = gaps
                    .iter()
                    .skip(untiled)
                    .flat_map(|gap| signs.iter().map(move |sign| (gap, sign)));
                let is_broken = all_zero(&gaps[..untiled.min(depth)])
                    .and(Condition::Any(tiled.map(leaves_tile).collect::<Result<_>>()?));
                let broken =
                    self.between(dependence, &source, &sink)?.pairs().restrict(&is_broken)?;
                if !broken.is_empty()? {
                    return self.describe(dependence, &broken).map(Some);
                }
            }
        }
        Ok(None)
    }
}
