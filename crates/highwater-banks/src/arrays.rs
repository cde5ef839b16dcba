//! The arrays that a kernel touches, and the parts of them that cross its boundary.

use highwater_math::{Error, Interval};
use highwater_model::affine::{Access, AffineKernel};
use highwater_model::skeleton::{AccessKind, DoubtKind};
use highwater_model::{
    Cause, Diagnostic, Kernel, Refusal, Role, Scope, Setting, Site, StatementKind, Variable,
    VariableId,
};
use highwater_polyhedral::{Context, Schedule};

/// All arrays together may take this many bytes, which keeps addresses far from overflow.
const MAX_BYTES: i128 = 1 << 50;

/// The least and the greatest index in each dimension.
pub(crate) type Bounds = Vec<(i128, i128)>;

#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub variable: VariableId,
    /// Behind a pointer, the outermost is as far as the kernel reaches.
    pub extents: Vec<i128>,
    pub element_bytes: i128,
    /// What must be copied to a new layout before the kernel.
    pub incoming: Option<Bounds>,
    /// What must be copied back after it.
    pub outgoing: Option<Bounds>,
    /// Whether data decides one of its subscripts, so that it must stay row-major and in one piece.
    pub is_pinned: bool,
}

impl Array {
    pub fn bytes(&self) -> i128 {
        self.extents.iter().fold(self.element_bytes, |bytes, &extent| bytes.saturating_mul(extent))
    }

    pub fn is_converted(&self) -> bool {
        self.incoming.is_some() || self.outgoing.is_some()
    }
}

/// Whether `variable` is an array of the banks. One that no copy could stand for is left where it
/// is, if a function of its own can reach it there: a device's, a thread's, or scratch in a section.
pub(crate) fn is_banked(variable: &Variable) -> bool {
    let site = variable.declaration.as_ref().map(|declaration| &declaration.site);
    let is_in_reach = variable.scope == Scope::Global
        || matches!(site, Some(Site::Inside | Site::Kept { .. })) && !variable.visible_after;
    !(variable.extents.is_empty() || is_in_reach && reason_to_stay(variable).is_some())
}

/// Why no copy can stand for `variable`.
pub(crate) fn reason_to_stay(variable: &Variable) -> Option<&'static str> {
    let (attributes, is_array) = (&variable.attributes, !variable.extents.is_empty());
    let is_placed = attributes.section.is_some() || attributes.pragma.is_some();
    if variable.is_volatile() {
        Some("is volatile")
    } else if is_array && attributes.is_per_thread() {
        Some("has a copy for each thread")
    } else {
        (is_array && is_placed && !variable.visible_after && !variable.constant)
            .then_some("must stay in its section")
    }
}

/// The touched arrays in the kernel's order. It refuses a kernel whose loops depend on data, or
/// that leaves an array.
pub(crate) fn survey(kernel: &Kernel) -> Result<Vec<Array>, Refusal> {
    let view = AffineKernel::new(&without_tables(kernel))?;
    if let Some(&size) = view.parameters.first() {
        return Err(Refusal::missing_size(&kernel[size]));
    }
    let context = Context::new()?;
    let schedule = Schedule::new(&context, &view)?;
    let mut reached: Vec<[Option<Bounds>; 2]> = vec![[None, None]; kernel.variables.len()];
    let mut is_pinned = vec![false; kernel.variables.len()];
    for operation in schedule.operations() {
        // A declaration is an access with no subscripts.
        let elements = operation.accesses.iter().filter(|access| !access.subscripts.is_empty());
        for access in elements.filter(|access| is_banked(&kernel[access.variable])) {
            refuse_unknown_trace(access)?;
            let bounds = if access.doubt.is_some_and(|doubt| doubt.kind == DoubtKind::Subscript) {
                is_pinned[access.variable.0] = true;
                Some(declared(kernel, access)?)
            } else {
                let runs = operation.runs(access)?;
                let ranges = access.subscripts.iter().map(|index| runs.range(index));
                let Some(ranges) = ranges.collect::<Result<Option<Vec<_>>, _>>()? else { continue };
                inside(kernel, access, &ranges)?
            };
            let Some(bounds) = bounds else { continue };
            let [touched, written] = &mut reached[access.variable.0];
            widen(touched, &bounds);
            if access.kind == AccessKind::Write {
                widen(written, &bounds);
            }
        }
    }
    let estimate = highwater_estimate::analyze(kernel).ok();
    let mut arrays = Vec::new();
    for ((id, variable), [touched, written]) in kernel.each_variable().zip(reached) {
        let Some(touched) = touched else { continue };
        // With no inputs, its peak is the number of elements that it writes.
        let is_overwritten = estimate.as_ref().map(|all| &all.variables[id.0]).is_some_and(|own| {
            own.role == Role::Output && own.precision.is_exact() && own.peak == volume(&touched)
        });
        let extents = extents(kernel, id).zip(&touched);
        arrays.push(Array {
            variable: id,
            extents: extents.map(|(extent, (_, last))| extent.unwrap_or(last + 1)).collect(),
            element_bytes: variable.ty.bytes().max(1).into(),
            incoming: (variable.set_before && !is_overwritten || variable.constant)
                .then_some(touched),
            outgoing: written.filter(|_| variable.visible_after),
            is_pinned: is_pinned[id.0],
        });
    }
    if arrays.iter().map(Array::bytes).fold(0, i128::saturating_add) > MAX_BYTES {
        return Err(Refusal::new(Cause::Limit, "the arrays take more than 1 PiB", kernel.span));
    }
    Ok(arrays)
}

/// A warning for the first `if` on data, since the trace then holds both of its arms.
pub(crate) fn data_branch(kernel: &Kernel) -> Option<Diagnostic> {
    let mut found = None;
    kernel.walk(|statement| match &statement.kind {
        StatementKind::If { condition, .. } if !condition.is_control(kernel) => {
            found.get_or_insert(condition.span);
        }
        _ => {}
    });
    let message = "this condition depends on data, so the energy counts both arms every time";
    found.map(|span| Diagnostic::new(message, span))
}

/// `kernel` with its constant tables as plain arrays, none of whose accesses the view leaves out.
pub(crate) fn without_tables(kernel: &Kernel) -> Kernel {
    let mut plain = kernel.clone();
    plain.variables.iter_mut().for_each(|variable| variable.constant = false);
    plain
}

/// A warning for each array that is pinned.
pub(crate) fn pinning(kernel: &Kernel, arrays: &[Array]) -> Vec<Diagnostic> {
    let warning = |array: &Array| {
        let Variable { name, span, .. } = &kernel[array.variable];
        let message = format!(
            "data decides a subscript of `{name}`, so it stays row-major, and the energy takes those accesses as evenly spread"
        );
        Diagnostic::new(message, *span)
    };
    arrays.iter().filter(|array| array.is_pinned).map(warning).collect()
}

/// All of the array of `access`, any element of which it may reach.
fn declared(kernel: &Kernel, access: &Access) -> Result<Bounds, Refusal> {
    let bounds = extents(kernel, access.variable).map(|extent| Some((0, extent? - 1)));
    bounds.collect::<Option<_>>().ok_or_else(|| {
        let name = &kernel[access.variable].name;
        let message =
            format!("the extent of `{name}` is needed, because a subscript depends on data");
        Refusal::new(Cause::Kernel, message, access.span)
            .with_help("give its length")
            .about(Setting::Parameter(format!("{name}[]=N").into()))
    })
}

pub(crate) fn refuse_unknown_trace(access: &Access) -> Result<(), Refusal> {
    match access.doubt.filter(|it| !matches!(it.kind, DoubtKind::Branch | DoubtKind::Subscript)) {
        None => Ok(()),
        Some(doubt) => {
            let message = format!("the banks that are accessed are unknown: {}", doubt.reason());
            Err(Refusal::new(Cause::Unsupported, message, doubt.span)
                .with_help("put `#pragma scop` around the loops that do not depend on data"))
        }
    }
}

pub(crate) fn extents(kernel: &Kernel, id: VariableId) -> impl Iterator<Item = Option<i128>> {
    kernel[id].extents.iter().map(|extent| extent.as_ref()?.constant(kernel))
}

/// The part of `ranges` within the array. Only an access that may not happen can have another.
fn inside(
    kernel: &Kernel,
    access: &Access,
    ranges: &[Interval],
) -> Result<Option<Bounds>, Refusal> {
    let mut bounds = Vec::new();
    for (&range, extent) in ranges.iter().zip(extents(kernel, access.variable)) {
        let valid = Interval { low: Some(0), high: extent.map(|extent| extent - 1) };
        let (first, last) = range.ends().ok_or(Error::Unbounded)?;
        if !valid.contains(range) && access.doubt.is_none() {
            let name = &kernel[access.variable].name;
            let message = format!("a subscript runs from {first} to {last}, which leaves `{name}`");
            return Err(Refusal::new(Cause::Kernel, message, access.span)
                .with_help("a new layout needs every subscript within its own dimension"));
        }
        bounds.push(range.intersect(valid).ends().filter(|(first, last)| first <= last));
    }
    Ok(bounds.into_iter().collect())
}

fn widen(bounds: &mut Option<Bounds>, more: &Bounds) {
    for (own, more) in bounds.get_or_insert_with(|| more.clone()).iter_mut().zip(more) {
        *own = (own.0.min(more.0), own.1.max(more.1));
    }
}

fn volume(bounds: &Bounds) -> u128 {
    bounds.iter().fold(1, |volume, (first, last)| volume.saturating_mul(last.abs_diff(*first) + 1))
}
