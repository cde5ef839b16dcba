//! Chooses a mapping and an address for each temporary of a kernel.

pub(crate) mod candidates;
mod packing;
mod ring;
mod rivalry;

use std::collections::BTreeMap;

use highwater_math::Interval;
use highwater_model::{
    Budget, Cause, Diagnostic, Fallback, Kernel, Mapping, Placement, Refusal, Site, VariableId,
};
use rivalry::with_rivalry;

use crate::lives::Lives;
use crate::survey::{ArraySurvey, Surveyor};
use crate::{Folding, Model, Quality, Search};

/// What an address may cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Addressing {
    /// Any modulus, by `%`.
    #[default]
    LeastMemory,
    /// Moduli are rounded up, so that a mask does the work of `%`.
    PowersOfTwo,
    /// Any modulus, by counters that wrap, wherever a subscript is linear in the iterators.
    Counters,
}

/// How to plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The family of mappings, or `None` for the best.
    pub model: Option<Model>,
    /// Whether arrays may share memory.
    pub share: bool,
    /// What an address may cost.
    pub addressing: Addressing,
    /// The limit of each array's search for a lattice, as in [`Search::work`].
    pub work: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: None,
            share: true,
            addressing: Addressing::default(),
            work: Search::default().work,
        }
    }
}

/// Where each temporary of a kernel is kept. It is proved to lose no value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// The variables that nobody looks at afterwards, in the kernel's order.
    pub temporaries: Vec<Temporary>,
    /// The blocks of memory that several of them share.
    pub arenas: Vec<Arena>,
    /// Why no memory is shared, if the search for that was given up.
    pub unshared: Option<Diagnostic>,
    /// What the temporaries declare.
    pub bytes_before: u128,
    /// What they take under the plan: the kernel's owned bytes.
    pub bytes_after: u128,
    pub(crate) addressing: Addressing,
}

/// One variable of a [`Plan`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Temporary {
    /// The variable.
    pub variable: VariableId,
    /// The elements that it declares or, behind a pointer, reaches.
    pub declared: u128,
    /// Its new place, or `None` if it stays as it is written.
    pub home: Option<Home>,
    /// Why no mapping was looked for.
    pub obstacle: Option<Diagnostic>,
    /// What is known of its mapping, if a lattice was searched for.
    pub quality: Option<Quality>,
}

impl Temporary {
    /// The bytes that it declares, with the padding of its struct, or `None` on overflow.
    pub fn declared_bytes(&self, kernel: &Kernel) -> Option<u128> {
        let variable = kernel.variables.get(self.variable.0)?;
        if let Some(overlay) = variable.declaration.as_ref().and_then(|it| it.overlay.as_ref()) {
            return Some(overlay.counted_bytes.into());
        }
        let padding = variable.declaration.as_ref().map_or(0, |declaration| declaration.padding);
        self.declared.checked_mul(variable.ty.bytes().into())?.checked_add(padding.into())
    }
}

/// The new place of a [`Temporary`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Home {
    /// The family of its mapping, or `None` where it lies unfolded in an arena, or in a ring with others.
    pub model: Option<Model>,
    /// Its cells.
    pub mapping: Mapping,
    /// Their number.
    pub cells: i128,
    /// The position of its arena, and its offset there in bytes, if it shares memory.
    pub arena: Option<(usize, i128)>,
    pub(crate) bounds: Vec<Interval>,
}

/// Memory that several temporaries share.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arena {
    /// Its size, a multiple of each member's element size.
    pub bytes: i128,
}

/// An array that can be moved, in the shape that it is to have.
#[derive(Clone)]
struct Piece {
    variable: VariableId,
    element_bytes: i128,
    /// What its address must be a multiple of.
    alignment: i128,
    home: Home,
    /// In bytes, in one memory that holds all pieces.
    address: i128,
}

impl Piece {
    fn bytes(&self) -> i128 {
        self.home.cells.saturating_mul(self.element_bytes)
    }
}

impl Plan {
    /// The least layout that is found. An array that cannot be folded is left as it is, with
    /// the reason.
    pub fn new(kernel: &Kernel, options: &Options) -> Result<Self, Refusal> {
        Self::within(kernel, options, &Budget::default())
    }

    /// As [`Self::new`], at the cost of `budget`.
    pub fn within(kernel: &Kernel, options: &Options, budget: &Budget) -> Result<Self, Refusal> {
        let budget = &budget.for_stage("folding");
        let mut lives = match lives_of(kernel, budget) {
            Err(refusal) if refusal.cause == Cause::Kernel => return Err(refusal),
            other => other.recoverable()?.map_err(|refusal| refusal.diagnostic),
        };
        budget.check()?;
        let mut temporaries = candidates::temporaries(kernel, lives.as_ref(), budget)?;
        let (mut arenas, mut unshared) = (Vec::new(), None);
        if let Ok(lives) = &mut lives {
            let pieces = fold_each(lives, &mut temporaries, options, budget)?;
            let mut placed = pieces.clone();
            if options.share {
                match share(lives, pieces, options, budget).recoverable()? {
                    Ok(shared) => (placed, arenas) = shared,
                    Err(refusal) => unshared = Some(refusal.diagnostic),
                }
            }
            for piece in placed {
                let own = temporaries.iter_mut().find(|own| own.variable == piece.variable);
                let is_gain = |own: &&mut Temporary| {
                    piece.home.arena.is_some() || piece.home.cells.unsigned_abs() < own.declared
                };
                own.filter(is_gain).into_iter().for_each(|own| own.home = Some(piece.home.clone()));
            }
        }
        let bytes = |own: &Temporary, cells: u128| {
            cells.checked_mul(kernel[own.variable].ty.bytes().into())
        };
        let before = temporaries.iter().map(|temporary| temporary.declared_bytes(kernel));
        let after = temporaries.iter().map(|own| match &own.home {
            Some(home) if home.arena.is_some() => Some(0),
            Some(home) => bytes(own, home.cells.unsigned_abs()),
            // A struct inside the kernel is declared anew, member by member.
            None if kernel[own.variable]
                .declaration
                .as_ref()
                .is_some_and(|it| it.site == Site::Inside || it.overlay.is_some()) =>
            {
                bytes(own, own.declared)
            }
            None => own.declared_bytes(kernel),
        });
        let after =
            after.chain(arenas.iter().map(|arena: &Arena| Some(arena.bytes.unsigned_abs())));
        let (bytes_before, bytes_after) = (total(before)?, total(after)?);
        budget.check()?;
        let plan = Self {
            temporaries,
            arenas,
            unshared,
            bytes_before,
            bytes_after,
            addressing: options.addressing,
        };
        if lives.is_ok_and(|lives| lives.is_short) {
            plan.confirm(kernel, budget)?;
        }
        Ok(plan)
    }

    /// Runs `kernel` on the layout, which owes nothing to the conflicts that it was proved on.
    fn confirm(&self, kernel: &Kernel, budget: &Budget) -> Result<(), Refusal> {
        match highwater_replay::check_layout_within(kernel, &self.placements(kernel), budget)? {
            Some(loss) => {
                Err(Refusal::internal(format!("a layout fails its check: {loss}"), loss.span))
            }
            None => Ok(()),
        }
    }

    /// The temporaries that move, in one memory, as `highwater_replay::check_layout` takes them.
    pub fn placements(&self, kernel: &Kernel) -> Vec<Placement> {
        let (mut end, mut starts) = (0_i128, Vec::new());
        let mut allocate = |bytes: i128| {
            let start = end;
            end = end.saturating_add(bytes);
            start
        };
        starts.extend(self.arenas.iter().map(|arena| allocate(arena.bytes)));
        let place = |own: &Temporary| {
            let home = own.home.as_ref()?;
            let address = match home.arena {
                Some((arena, offset)) => starts.get(arena)? + offset,
                None => allocate(home.cells.saturating_mul(kernel[own.variable].ty.bytes().into())),
            };
            Some(Placement::new(own.variable, home.mapping.clone(), address))
        };
        self.temporaries.iter().filter_map(place).collect()
    }
}

/// What the temporaries of `kernel` declare, as in [`Plan::bytes_before`].
pub fn declared_bytes(kernel: &Kernel) -> Result<u128, Refusal> {
    declared_bytes_within(kernel, &Budget::default())
}

/// As [`declared_bytes`], at the cost of `budget`.
pub fn declared_bytes_within(kernel: &Kernel, budget: &Budget) -> Result<u128, Refusal> {
    let lives = lives_of(kernel, budget).recoverable()?.map_err(|refusal| refusal.diagnostic);
    let temporaries = candidates::temporaries(kernel, lives.as_ref(), budget)?;
    total(temporaries.iter().map(|temporary| temporary.declared_bytes(kernel)))
}

/// The lives of the arrays that may be temporaries.
fn lives_of<'k>(kernel: &'k Kernel, budget: &Budget) -> Result<Lives<'k>, Refusal> {
    let mut arrays = crate::survey::arrays(kernel);
    arrays.retain(|&array| !kernel[array].visible_after && !kernel[array].streamed);
    Lives::new(kernel, arrays, budget)
}

fn total(mut parts: impl Iterator<Item = Option<u128>>) -> Result<u128, Refusal> {
    let sum = parts.try_fold(0_u128, |sum, part| sum.checked_add(part?));
    Ok(sum.ok_or(highwater_math::Error::Overflow)?)
}

/// The best mapping of each array that has no obstacle.
fn fold_each(
    lives: &mut Lives<'_>,
    temporaries: &mut [Temporary],
    options: &Options,
    budget: &Budget,
) -> Result<Vec<Piece>, Refusal> {
    let kernel = lives.kernel;
    let is_open = |temporary: &&mut Temporary| {
        temporary.obstacle.is_none() && !kernel[temporary.variable].extents.is_empty()
    };
    let open: Vec<_> = temporaries.iter_mut().filter(is_open).collect();
    let arrays: Vec<_> = open.iter().map(|temporary| temporary.variable).collect();
    let models = match options.model {
        Some(model) => vec![model],
        None => vec![Model::Troncon, Model::LefebvreFeautrier, Model::DeGreef, Model::Lattice],
    };
    // The peaks only let a search for a lattice end sooner, and replay has its own.
    let mut storage = None;
    if models.contains(&Model::Lattice) && !arrays.is_empty() && lives.replayed.is_none() {
        storage =
            candidates::peaks(kernel, &arrays, &lives.patience(budget).for_search()).optional()?;
    }
    let powers_of_two = options.addressing == Addressing::PowersOfTwo;
    let search = Search { at_least: 1, work: options.work, powers_of_two };
    let surveys = Surveyor { storage: storage.as_ref(), models: &models, search }
        .each(lives, &arrays, budget)?;
    let piece = |(temporary, survey): (&mut Temporary, ArraySurvey)| {
        let foldings =
            survey.foldings.map_err(|obstacle| temporary.obstacle = Some(obstacle)).ok()?;
        temporary.quality = foldings.quality;
        let Folding { model, mapping, cells } = foldings.best()?.clone();
        let mut home =
            Home { model: Some(model), mapping, cells, arena: None, bounds: survey.bounds };
        if cells.unsigned_abs() > temporary.declared {
            home = home.unfolded();
        }
        let element_bytes = kernel[temporary.variable].ty.bytes().into();
        let asked = kernel[temporary.variable].attributes.alignment.unwrap_or(1);
        let alignment = i128::from(asked).max(element_bytes);
        Some(Piece { variable: temporary.variable, element_bytes, alignment, home, address: 0 })
    };
    Ok(open.into_iter().zip(surveys).filter_map(piece).collect())
}

impl Home {
    fn unfolded(&self) -> Self {
        let mapping = crate::models::unfolded(&self.bounds);
        let cells = mapping.cells().unwrap_or(i128::MAX);
        Self { model: None, mapping, cells, arena: None, bounds: self.bounds.clone() }
    }
}

/// Gives arenas to the pieces that gain by them.
fn share(
    lives: &mut Lives<'_>,
    pieces: Vec<Piece>,
    options: &Options,
    budget: &Budget,
) -> Result<(Vec<Piece>, Vec<Arena>), Refusal> {
    let kernel = lives.kernel;
    let classes = candidates::classes(kernel, lives);
    let mut by_class: BTreeMap<_, Vec<_>> = BTreeMap::new();
    pieces.into_iter().for_each(|it| by_class.entry(&classes[it.variable.0]).or_default().push(it));
    let (mut all, mut arenas) = (by_class.remove(&None).unwrap_or_default(), Vec::new());
    for sharing in by_class.into_values() {
        let (mut shared, mut more) = with_rivalry(lives, &sharing, budget, |rivalry| {
            let (shared, more) = packing::least_layout(kernel, rivalry, sharing.clone(), options)?;
            rivalry.prove(&shared).map(|()| (shared, more))
        })?;
        shared.iter_mut().flat_map(|it| &mut it.home.arena).for_each(|it| it.0 += arenas.len());
        all.append(&mut shared);
        arenas.append(&mut more);
    }
    Ok((all, arenas))
}
