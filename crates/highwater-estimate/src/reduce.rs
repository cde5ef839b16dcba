//! Turns a variable's accesses into as few and as simple references as its figures allow.

use highwater_math::{Affine, Allowance, Interval, Result, Var};
use highwater_model::Span;
use highwater_model::liveness::Rules;
use highwater_model::skeleton::AccessKind;

use crate::fold;
use crate::reference::Reference;
use crate::shape::Formula;
use crate::translate::Translated;

/// The first access that is not shown to stay within `extents`.
pub(crate) fn stray_access(
    accesses: &[Translated<'_>],
    extents: &[Option<i128>],
    allowance: &mut Allowance,
) -> Option<Span> {
    let mut count_strays = |own: &Translated<'_>| {
        let known = own.subscripts.iter().zip(extents).filter_map(|(index, extent)| {
            let inside = Interval::new(0, extent.as_ref()?.saturating_sub(1));
            Some(Formula::between(index.clone(), inside))
        });
        let outside = Formula::try_join(known, true)?.negated();
        fold::count(&[own.site.event(&own.domain.clone().and(outside))?], allowance)
    };
    let mut unproved = accesses.iter().filter(|own| !own.access.proved_in_bounds);
    unproved.find(|own| count_strays(own) != Ok(0)).map(|own| own.access.span)
}

/// Numbers the elements by address, since a stray subscript may reach into another row.
pub(crate) fn flatten(accesses: &mut [Translated<'_>], extents: &[Option<i128>]) -> Result<()> {
    for own in accesses.iter_mut().filter(|own| own.subscripts.len() > 1) {
        let mut dimensions = own.subscripts.iter().zip(extents);
        let address = dimensions.try_fold(Affine::default(), |address, (index, extent)| {
            index.plus_times(&address, extent.unwrap_or(0))
        })?;
        own.subscripts = vec![address];
    }
    Ok(())
}

/// One reference for each read and write, except that an update of an element is one reference,
/// and so is a series of statements that differ only in their conditions.
pub(crate) fn references(
    accesses: &[Translated<'_>],
    rules: Rules,
    streamed: bool,
) -> Vec<Reference> {
    let continues = |a: &Translated<'_>, b: &Translated<'_>| {
        !streamed
            && a.is_alone
            && b.is_alone
            && a.site.operation + 1 == b.site.operation
            && a.site.loops == b.site.loops
            && a.subscripts == b.subscripts
            && (a.access.kind, a.access.doubt.is_some())
                == (b.access.kind, b.access.doubt.is_some())
    };
    let mut references = Vec::with_capacity(accesses.len());
    for series in accesses.chunk_by(continues) {
        let Translated { access, site, subscripts, .. } = &series[0];
        let domain = match series {
            [only] => only.domain.clone(),
            _ => Formula::any_factored(
                &series.iter().map(|own| own.domain.clone()).collect::<Vec<_>>(),
            ),
        };
        let is_certain = access.doubt.is_none();
        let (site, subscripts) = (site.clone(), subscripts.clone());
        let effect = rules.effect(access.kind, !is_certain);
        let mut reference = Reference { site, domain, subscripts, effect, is_certain };
        match access.kind {
            AccessKind::Unset => continue,
            AccessKind::Write => absorb_read(&mut references, &mut reference),
            AccessKind::Read => {}
        }
        references.push(reference);
    }
    references
}

/// A write whose operation has just read its element takes the old value over. It ends nothing
/// that the read does not need, so no later search has to look for it.
fn absorb_read(earlier: &mut Vec<Reference>, write: &mut Reference) {
    let own_reads =
        earlier.iter().rev().take_while(|read| read.site.operation == write.site.operation);
    let mut own_reads = own_reads.take_while(|read| !read.effect.produces);
    let is_same = |read: &Reference| {
        (&read.subscripts, &read.domain, &read.site.loops)
            == (&write.subscripts, &write.domain, &write.site.loops)
    };
    let found = own_reads.position(|read| read.is_certain && is_same(read));
    if let Some(back) = found.filter(|_| write.is_certain) {
        earlier.remove(earlier.len() - 1 - back);
        (write.effect.uses, write.effect.ends) = (true, false);
    }
}

/// Gives a local that is declared in a loop new elements each time its scope is entered, by adding
/// subscripts in front. Gives `None` if a reference lies outside its declaration's loops.
pub(crate) fn expand(
    references: &[Reference],
    declarations: &[&Translated<'_>],
) -> Option<Vec<Reference>> {
    let depth = declarations.iter().map(|declaration| declaration.site.loops.len()).max()?;
    let expanded = |reference: &Reference| {
        let seen = declarations.partition_point(|it| it.site.sequence < reference.site.sequence);
        let scope = &declarations[seen.checked_sub(1)?].site.loops;
        reference.site.loops.starts_with(scope).then_some(())?;
        let iterator = |level: usize| {
            if level < scope.len() { Affine::var(Var(level)) } else { Affine::default() }
        };
        let front = [Affine::constant(seen as i128)].into_iter().chain((0..depth).map(iterator));
        let subscripts = front.chain(reference.subscripts.iter().cloned()).collect();
        Some(Reference { subscripts, ..reference.clone() })
    };
    references.iter().map(expanded).collect()
}
