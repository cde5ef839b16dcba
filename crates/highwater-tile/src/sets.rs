//! What a tile loads, stores and holds.
//!
//! With sizes that are names, "the tiles at multiples of the sizes" is not affine. But the earlier
//! tiles of a strip cover just the times below the tile's origin, wherever that is. So each set is
//! given for a tile at *any* origin: its points are the sizes, the origin, and an element.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use highwater_math::{Affine, Interval, Var};
use highwater_model::affine::Condition;
use highwater_model::{ExprKind, Fallback, Refusal, VariableId};
use highwater_polyhedral::{Context, Error, Function, Result, Set};
use highwater_reorder::Program;

use crate::bands::{Band, Item, NamedSize, with_outer};
use crate::buffers::product;
use crate::derive::Array;
use crate::differences::Differences;
use crate::listing::{self, Listing, Stay};
use crate::{Options, unsupported, windows};

/// Trying the windows of one array gets one of so many parts of the budget.
const WINDOW_PARTS: usize = 600;

/// Windows are tried at this size, unless the sizes are known.
const TRIAL_SIZE: i128 = 4;

/// The sets of one array in one band, or of one window of it.
pub struct ArraySets<'c> {
    pub variable: VariableId,
    /// Which of the array's windows the sets are of, and the elements that are in it.
    pub window: usize,
    pub members: Condition,
    /// As in its [`Band`].
    pub depth: usize,
    pub outer: usize,
    pub named: Vec<NamedSize>,
    /// The box that holds every element that the band touches.
    pub bounds: Vec<Interval>,
    /// Whether some strip loads anything, and whether some stores. Of listed accesses, both are assumed.
    pub transfers: [bool; 2],
    array: Rc<Array<'c>>,
    window_sets: OnceCell<Rc<Exact<'c>>>,
    /// The accesses one by one, if the sets are tangled and the accesses few.
    pub listing: Option<Rc<Listing>>,
    /// See [`Band::is_steep`].
    pub is_steep: bool,
    /// The sizes that were last asked for, and their moduli.
    pub last_moduli: RefCell<Option<(Vec<i128>, Vec<i128>)>>,
    pub differences: OnceCell<Differences<'c>>,
}

/// The sets themselves, which listed accesses can often do without.
pub struct Exact<'c> {
    pub loads: Remainder<'c>,
    pub stores: Remainder<'c>,
    /// What a whole strip loads and stores. These do not depend on the last size and origin.
    pub strip_transfers: [Set<'c>; 2],
    /// Sets of elements that hold cells at one moment.
    pub residents: Vec<Set<'c>>,
    /// The same with all that the next tile touches in the place of its loads, in fewer pieces.
    pub neighbourhoods: Vec<Set<'c>>,
}

impl<'c> Exact<'c> {
    pub fn moved(&self, is_store: bool) -> &Remainder<'c> {
        if is_store { &self.stores } else { &self.loads }
    }
}

/// An array and one of its windows. All bands share the buffer of one.
pub type Slot = (VariableId, usize);

/// What a tile needs or writes, less what other tiles of its strip transfer in its place.
pub struct Remainder<'c> {
    pub wanted: Set<'c>,
    pub elsewhere: Set<'c>,
}

impl<'c> Remainder<'c> {
    /// The difference of what `view` makes of both. It costs far less once sizes are put in.
    pub fn set(&self, view: impl Fn(&Set<'c>) -> Result<Set<'c>>) -> Result<Set<'c>> {
        view(&self.wanted)?
            .simplified()?
            .subtract(&view(&self.elsewhere)?.simplified()?)?
            .simplified()
    }
}

pub fn variables(indices: impl IntoIterator<Item = usize>) -> Vec<Affine> {
    indices.into_iter().map(|at| Affine::var(Var(at))).collect()
}

/// Which of a strip's tiles a time is in.
#[derive(Clone, Copy)]
pub enum Part {
    Own,
    Earlier,
    Later,
    Any,
}

/// Where `times`, whose variables come after the sizes and the origin, lie in `part` of the strip.
pub fn within(times: &[Affine], first: usize, part: Part) -> Result<Condition> {
    let (depth, mut all) = (times.len(), Condition::TRUE);
    for (at, time) in times.iter().enumerate() {
        let offset = time
            .compose(&|var| Affine::var(Var(first + var.0)))?
            .minus(&Affine::var(Var(depth + at)))?;
        let room = Affine::var(Var(at)).minus(&offset)?.offset(-1)?;
        let [has_started, has_not_ended] = [offset, room].map(Condition::NonNegative);
        all = all.and(Condition::NonNegative(Affine::var(Var(at)).offset(-1)?)).and(match part {
            Part::Earlier if at + 1 == depth => has_started.negated()?,
            Part::Later if at + 1 == depth => has_not_ended.negated()?,
            Part::Any if at + 1 == depth => Condition::TRUE,
            _ => has_started.and(has_not_ended),
        });
    }
    Ok(all)
}

pub fn of_band<'c>(
    program: &Program<'c>,
    band: &Band<'c>,
    scratch: &[VariableId],
    options: &Options,
) -> std::result::Result<Vec<ArraySets<'c>>, Refusal> {
    let mut sizes = Condition::TRUE;
    let known = with_outer(band.outer, options.only_sizes.as_deref().unwrap_or_default());
    for (at, size) in known.into_iter().enumerate().take(band.depth) {
        let excess = Affine::var(Var(at)).offset(-size)?;
        sizes = sizes
            .and(Condition::NonNegative(excess.times(-1)?))
            .and(Condition::NonNegative(excess));
    }
    let (kernel, private) = (program.kernel(), program.private_variables());
    let mut governed = Vec::new();
    for part in program.statements().iter().flat_map(|statement| &statement.body) {
        part.walk(&mut |inner| {
            if let Some(pragma) = kernel.pragma(inner).filter(|pragma| pragma.is_for_threads()) {
                let binding = pragma.clauses.iter().filter(|clause| clause.name != "shared");
                governed.extend(binding.flat_map(|it| it.variables()).chain(pragma.copied.clone()));
            }
        });
    }
    let mut all = Vec::new();
    for (id, variable) in kernel.each_variable().filter(|(id, variable)| {
        band.tiled() > 0 && !variable.extents.is_empty() && !private.contains(id)
    }) {
        // Each access to it is an effect, so it stays where it is.
        if variable.is_volatile() {
            continue;
        }
        let reference =
            |item: &Item<'c>| program.statements()[item.band.statement].reference(Some(id));
        let users: Vec<_> =
            band.items.iter().filter_map(|item| Some((item, reference(item)?))).collect();
        let mut obstacle = program.is_flattened(id).then_some("an access can leave its bounds");
        for part in
            users.iter().flat_map(|(item, _)| &program.statements()[item.band.statement].body)
        {
            part.walk_expressions(&mut |expr| {
                let is_addressed =
                    matches!(&expr.kind, ExprKind::Address { place, .. } if place.variable == id);
                obstacle =
                    obstacle.or(is_addressed.then_some("a function with no body gets its address"));
            });
        }
        let obstacle = obstacle.or(governed.contains(&id).then_some("a directive names it"));
        if let Some(why) = obstacle.filter(|_| !users.is_empty()) {
            return Err(unsupported(
                format!("`{}` cannot have a local buffer: {why}", variable.name),
                variable.span,
            ));
        }
        if !users.is_empty() {
            program.context().renew_work();
            let array = Array {
                context: program.context(),
                depth: band.depth,
                users: users
                    .into_iter()
                    .map(|(item, reference)| (item.clone(), reference.clone()))
                    .collect(),
                rank: variable.extents.len(),
                sizes: sizes.clone(),
                is_scratch: scratch.contains(&id),
                double_buffer: options.double_buffer,
                touched: Default::default(),
                exact: OnceCell::new(),
            };
            let sets = ArraySets::new(id, band, array, !options.processes)?;
            if scratch.contains(&id) && !sets.exact()?.loads.wanted.is_empty()? {
                return Err(Refusal::internal("a sum outlasts its strip", variable.span));
            }
            let windows = windows::divide(program, band, id)?;
            let part = program.context().budget().share(WINDOW_PARTS);
            let divided = program.context().spending(&part, || sets.divided(windows, options));
            all.extend(divided.optional()?.flatten().unwrap_or_else(|| vec![sets]));
        }
    }
    Ok(all)
}

/// The set of the tile that is `tiles` further along the strip.
pub fn shifted<'c>(set: &Set<'c>, depth: usize, tiles: i128) -> Result<Set<'c>> {
    let mut forms = variables(0..set.dimensions());
    forms[2 * depth - 1] = forms[2 * depth - 1].plus_times(&forms[depth - 1], tiles)?;
    set.preimage(&Function::new(set.context(), set.dimensions(), &forms)?)
}

/// The points that come next in their row after one of `set`.
pub fn following<'c>(set: &Set<'c>) -> Result<Set<'c>> {
    let (end, mut before) = (set.dimensions(), variables(0..set.dimensions()));
    before[end - 1] = Affine::var(Var(end - 1)).offset(-1)?;
    set.preimage(&Function::new(set.context(), end, &before)?)
}

/// `set` at some sizes, without those. If `aligned`, tiles are numbered in the place of origins.
pub fn at_sizes<'c>(set: &Set<'c>, sizes: &[i128], aligned: bool) -> Result<Set<'c>> {
    let left = set.dimensions() - sizes.len();
    let mut rest = variables(0..left);
    for (origin, &size) in rest.iter_mut().zip(sizes).filter(|_| aligned) {
        *origin = origin.times(size)?;
    }
    let forms: Vec<_> = sizes.iter().map(|&size| Affine::constant(size)).chain(rest).collect();
    set.preimage(&Function::new(set.context(), left, &forms)?)
}

/// Each point of `set`, whose last `rank` coordinates are an element, and then the difference to
/// an element that `other` has with the same other coordinates.
pub fn differences_between<'c>(set: &Set<'c>, other: &Set<'c>, rank: usize) -> Result<Set<'c>> {
    let (end, mut second) = (set.dimensions(), variables(0..set.dimensions()));
    for (at, index) in second[end - rank..].iter_mut().enumerate() {
        *index = index.plus(&Affine::var(Var(end + at)))?;
    }
    set.widened_to(end + rank)?.intersect(&other.preimage(&Function::new(
        set.context(),
        end + rank,
        &second,
    )?)?)
}

impl<'c> ArraySets<'c> {
    fn new(
        variable: VariableId,
        band: &Band<'c>,
        array: Array<'c>,
        may_list: bool,
    ) -> Result<Self> {
        let is_listed = may_list
            && band.named.is_empty()
            && (listing::are_tangled(&[&array.touched(Part::Own)?])?
                || listing::are_tangled(&[
                    &array.touched(Part::Own)?,
                    &array.touched(Part::Earlier)?,
                ])?);
        let listing = if is_listed {
            Listing::new(&array.users, array.is_scratch)?.map(Rc::new)
        } else {
            None
        };
        let mut transfers = [true; 2];
        if listing.is_none() {
            let exact = array.exact()?;
            transfers = [!exact.loads.wanted.is_empty()?, !exact.stores.wanted.is_empty()?];
        }
        Ok(Self {
            variable,
            window: 0,
            members: Condition::TRUE,
            depth: band.depth,
            outer: band.outer,
            named: band.named.clone(),
            bounds: array.bounds()?,
            transfers,
            array: Rc::new(array),
            window_sets: OnceCell::new(),
            listing,
            is_steep: band.is_steep(),
            last_moduli: RefCell::default(),
            differences: OnceCell::new(),
        })
    }

    pub fn context(&self) -> &'c Context {
        self.array.context
    }

    pub fn is_double_buffered(&self) -> bool {
        self.array.double_buffer
    }

    /// Whether its transfers are sure to be tangled, so that their sets need not be looked at.
    pub fn is_far_from_convex(&self) -> Result<bool> {
        listing::are_tangled(&[&self.array.touched(Part::Own)?])
    }

    /// The sets of this window.
    pub fn exact(&self) -> Result<Rc<Exact<'c>>> {
        let whole = self.array.exact()?;
        if self.members == Condition::TRUE {
            return Ok(whole);
        } else if let Some(known) = self.window_sets.get() {
            return Ok(Rc::clone(known));
        }
        let inside = |set: &Set<'c>| set.restrict(&self.members)?.simplified();
        let each = |sets: &[Set<'c>]| sets.iter().map(inside).collect::<Result<Vec<_>>>();
        let moved = |Remainder { wanted, elsewhere }: &Remainder<'c>| {
            inside(wanted).map(|wanted| Remainder { wanted, elsewhere: elsewhere.clone() })
        };
        let found = Exact {
            loads: moved(&whole.loads)?,
            stores: moved(&whole.stores)?,
            strip_transfers: [
                inside(&whole.strip_transfers[0])?,
                inside(&whole.strip_transfers[1])?,
            ],
            residents: each(&whole.residents)?,
            neighbourhoods: each(&whole.neighbourhoods)?,
        };
        Ok(Rc::clone(self.window_sets.get_or_init(|| found.into())))
    }

    /// The sets of each of `windows`, if those take less than half the cells. A smaller gain is not
    /// worth their cases.
    fn divided(
        &self,
        windows: Vec<Condition>,
        options: &Options,
    ) -> std::result::Result<Option<Vec<Self>>, Refusal> {
        if windows.is_empty() {
            return Ok(None);
        }
        let parts =
            windows.into_iter().enumerate().map(|(window, members)| self.part(window, members));
        let parts = Vec::from_iter(parts);
        let sizes = options.only_sizes.clone().unwrap_or_else(|| vec![TRIAL_SIZE; self.depth]);
        let cells = |sets: &Self| product(&sets.moduli(&sizes)?);
        let apart = parts
            .iter()
            .try_fold(0_u128, |sum, part| cells(part).map(|it| sum.saturating_add(it)))?;
        Ok((apart < cells(self)? / 2).then_some(parts))
    }

    fn part(&self, window: usize, members: Condition) -> Self {
        Self {
            window,
            bounds: self.bounds.clone(),
            named: self.named.clone(),
            array: Rc::clone(&self.array),
            window_sets: OnceCell::new(),
            listing: self.listing.clone(),
            last_moduli: RefCell::default(),
            differences: OnceCell::new(),
            members,
            ..*self
        }
    }

    /// What each strip does with each element, if they are listed. `sizes` has one for each dimension of the band.
    pub fn stays(&self, sizes: &[i128]) -> Result<Option<Vec<Stay<'_>>>> {
        let Some(listing) = &self.listing else { return Ok(None) };
        self.context().budget().spend(listing.work()).map_err(|_| Error::WorkLimit)?;
        listing.stays(sizes, &self.members).map(Some)
    }

    pub fn slot(&self) -> Slot {
        (self.variable, self.window)
    }

    /// See [`Band::sizes`].
    pub fn sizes<T: Clone + From<i128>>(&self, sizes: &[T]) -> Vec<T> {
        with_outer(self.outer, &sizes[..self.depth - self.outer])
    }
}
