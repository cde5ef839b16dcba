//! The sections of a report.

use std::fmt::Write;

use highwater_model::{Diagnostic, Moment, Precision, Refusal, Role, Sample, Span, VariableId};
use highwater_polyhedral::Picture;
use highwater_reorder::Step;
use highwater_search::{Exploration, Stop};
use maud::{Markup, html};
use serde_json::json;

use super::Study;
use super::listing::{line_key, listing};
use crate::figures::bounded;
use crate::map;
use crate::plot::{Timeline, printable};
use crate::quote::Sources;
use crate::units::{bytes, counted, grouped};

/// What one variable declares, has live, and is given by `contract`, in bytes.
type Sizes = [Option<u128>; 3];

fn span_of(moment: &Moment) -> Option<Span> {
    if let Moment::After { span, .. } = moment { Some(*span) } else { None }
}

fn size(count: Option<u128>) -> String {
    count.map_or("?".to_owned(), bytes)
}

impl Study {
    pub(super) fn article(&self) -> Markup {
        let storage = &self.answer.storage;
        let reasons =
            self.kernel.variables.iter().zip(&storage.variables).filter_map(|(variable, live)| {
                match &live.precision {
                    Precision::UpperBound(reason) => Some((&variable.name, reason)),
                    Precision::Exact => None,
                }
            });
        html! {
            article {
                h2 { code { (self.kernel.name) } " in " (self.file()) }
                p.headline {
                    @if !storage.is_exact() { "At most " }
                    b { (counted(storage.bytes.value, "byte")) } " and " b { (counted(storage.elements.value, "element")) }
                    " are live at the peak" @if storage.is_exact() { ", exactly." } @else { "." }
                }
                ul.notes {
                    @for warning in &self.warnings { li { "Warning: " (self.located(warning)) } }
                    @for (name, reason) in reasons { li { code { (name) } " is an upper bound: " (self.located(reason)) } }
                }
                h3 { "Live storage over time" }
                @if let Some(timeline) = self.answer.timeline(&self.kernel) { (self.trace(&timeline)) }
                @if let Some(refusal) = &self.missing_trace { (self.missing(refusal)) }
                h3 { "Declared, live and allocated" }
                (self.variables())
                (self.section("Live cells at each array's peak", &self.pictures, |all| self.gallery(all)))
                (self.section("Mappings", &self.mappings, |all| self.foldings(all)))
                (self.section("What another order would save", &self.exploration, |found| self.savings(found)))
            }
        }
    }

    fn located(&self, diagnostic: &Diagnostic) -> String {
        let place = Sources::new(&self.kernel.files)
            .location(diagnostic.span)
            .map(|place| format!(" ({place})"));
        printable(&format!("{}{}.", diagnostic.message, place.unwrap_or_default()))
    }

    fn missing(&self, refusal: &Refusal) -> Markup {
        html! { p.hint { "Not shown: " (self.located(&refusal.diagnostic)) } }
    }

    fn section<T>(
        &self,
        title: &str,
        part: &Result<T, Refusal>,
        show: impl FnOnce(&T) -> Markup,
    ) -> Markup {
        html! { h3 { (title) } (part.as_ref().map_or_else(|refusal| self.missing(refusal), show)) }
    }

    fn trace(&self, timeline: &Timeline<'_>) -> Markup {
        let (series, samples) = (timeline.series(), &timeline.trace.samples);
        // Counts can pass what a script's numbers hold, so they are text.
        let row = |(at, sample): (usize, &Sample)| {
            let iteration = if let Moment::After { iteration, .. } = &sample.moment {
                iteration.to_string()
            } else {
                String::new()
            };
            let counts = [timeline.total_bytes(sample)]
                .into_iter()
                .chain(series.iter().map(|curve| curve.values[at]));
            json!([
                sample.operations.to_string(),
                span_of(&sample.moment).map(line_key),
                iteration,
                counts.map(|count| count.to_string()).collect::<Vec<_>>()
            ])
        };
        let names: Vec<_> =
            ["in all"].into_iter().chain(series.iter().map(|curve| curve.name.as_str())).collect();
        let peak =
            samples.iter().enumerate().rev().max_by_key(|(_, sample)| timeline.total_bytes(sample));
        let data = json!({ "names": names, "peak": peak.map(|peak| peak.0), "samples": samples.iter().enumerate().map(row).collect::<Vec<_>>() });
        html! {
            div.trace data-trace=(data.to_string()) {
                (timeline.picture())
                p.hint {
                    (counted(samples.len() as u128, "sample")) ", with every peak among them. Point at one to see its line. "
                    "Drag over the chart, or click a line, to zoom. " button type="button" { "Show all" }
                }
                p.readout {}
                (listing(&self.kernel, peak.and_then(|peak| span_of(&peak.1.moment))))
            }
        }
    }

    fn live_variables(&self) -> impl Iterator<Item = VariableId> {
        self.kernel.each_variable().filter(|(_, variable)| !variable.constant).map(|(id, _)| id)
    }

    fn sizes(&self, id: VariableId) -> Sizes {
        let mut temporaries =
            self.contraction.iter().flat_map(|contraction| &contraction.temporaries);
        let allocated = temporaries.find(|entry| entry.variable == id).map(|entry| entry.cells);
        let counts = [
            self.kernel.declared_elements(id),
            Some(self.answer.storage.variables[id.0].peak),
            allocated,
        ];
        counts.map(|count| count?.checked_mul(self.kernel[id].ty.bytes().into()))
    }

    fn live_bytes(&self, id: VariableId) -> String {
        bounded(size(self.sizes(id)[1]), &self.answer.storage.variables[id.0].precision)
    }

    fn variables(&self) -> Markup {
        let storage = &self.answer.storage;
        let top =
            self.live_variables().flat_map(|id| self.sizes(id)).flatten().max().unwrap_or(0).max(1);
        let constants = self
            .kernel
            .each_variable()
            .filter(|(id, _)| storage.variables[id.0].role == Role::Constant);
        let constants: u128 = constants.filter_map(|(id, _)| self.sizes(id)[0]).sum();
        html! {
            table {
                tr { th { "variable" } th { "role" } th.figure.declared { "declared" } th.figure.live { "live" } th.figure.allocated { "allocated" } th {} }
                @for id in self.live_variables() {
                    @let sizes = self.sizes(id);
                    tr {
                        td { code { (self.kernel[id].name) } }
                        td { (storage.variables[id.0].role.name()) }
                        td.figure { (size(sizes[0])) }
                        td.figure { (self.live_bytes(id)) }
                        td.figure { (sizes[2].map_or("–".to_owned(), bytes)) }
                        td.bars {
                            @for (count, class) in sizes.iter().zip(["declared", "live", "allocated"]) {
                                @if let Some(count) = count { div class=(class) style=(format!("width: {:.2}%", *count as f64 / top as f64 * 100.0)) {} }
                            }
                        }
                    }
                }
            }
            @match &self.contraction {
                Ok(contraction) => p {
                    code { "highwater contract" } " takes the kernel's own temporaries from " b { (bytes(contraction.bytes_before)) } " to " b { (bytes(contraction.bytes_after)) }
                    ", once they are folded and share memory. The caller's arrays exist anyway."
                },
                Err(refusal) => (self.missing(refusal)),
            }
            @if constants > 0 { p { "Constant tables take " (bytes(constants)) " of read-only memory, which is not in the peak." } }
        }
    }

    fn gallery(&self, pictures: &[(VariableId, Picture)]) -> Markup {
        html! {
            @if pictures.is_empty() { p.hint { "No array has two dimensions." } }
            div.gallery {
                @for (id, picture) in pictures {
                    @let ([rows, columns], block) = (picture.extents.map(|extent| grouped(extent.unsigned_abs())), picture.block);
                    @let live = &self.answer.storage.variables[id.0];
                    figure {
                        svg viewBox={ "0 0 " (picture.pixels[0].len()) " " (picture.pixels.len()) } preserveAspectRatio="none" role="img" shape-rendering="crispEdges" { path d=(runs(picture)) {} }
                        figcaption {
                            code { (self.kernel[*id].name) } ": " (bounded(grouped(live.peak), &live.precision)) " of " (rows) " × " (columns)
                            @if block != [1, 1] { br; span.hint { "dark if any of " (block[0]) " × " (block[1]) " is live" } }
                        }
                    }
                }
            }
        }
    }

    fn savings(&self, found: &Exploration) -> Markup {
        let steps: Vec<_> = found.steps.iter().map(Step::to_string).collect();
        html! {
            @if found.stop == Stop::NothingToSave {
                p { "The kernel owns no array. " code { "--temp" } " and " code { "--stream" } " name those that the caller need not keep." }
            } @else if steps.is_empty() {
                p { "None of the " (counted(found.tried as u128, "order")) " that " code { "highwater explore" } " tried needs less memory." }
            } @else {
                p {
                    code { "highwater explore --contract" } " brings the temporaries "
                    @if let Ok(contraction) = &self.contraction { "from " b { (bytes(contraction.bytes_after)) } " " }
                    "to " b { (bytes(found.owned_bytes)) } ", by these steps:"
                }
                p { code { (steps.join("; ")) } }
            }
            @if !matches!(found.stop, Stop::NothingToSave | Stop::NoBetterStep) { p.hint { "The search stopped early; " code { "explore --work" } " lets it go on." } }
        }
    }

    fn foldings(&self, arrays: &[map::Array]) -> Markup {
        html! {
            @if arrays.is_empty() { p.hint { "The kernel has no array to map." } }
            @for array in arrays {
                details open[arrays.len() <= 3] {
                    summary {
                        code { (array.name) }
                        @if let Some(best) = array.best { ": " (counted(array.models[best].cells.unsigned_abs(), "cell")) " under " (best) }
                    }
                    @match &array.obstacle {
                        None => table {
                            tr { th { "model" } th.figure { "cells" } th { "cell of element [i0][i1]..." } }
                            @for (model, mapping) in array.each_mapping() {
                                tr { td { (model) } td.figure { (grouped(mapping.cells.unsigned_abs())) } td { code { (mapping.index) } } }
                            }
                        },
                        Some(obstacle) => p.hint { "No mapping: " (self.located(obstacle)) },
                    }
                }
            }
        }
    }
}

/// A path with a rectangle for each run of live pixels.
fn runs(picture: &Picture) -> String {
    let mut path = String::new();
    for (y, row) in picture.pixels.iter().enumerate() {
        let mut x = 0;
        for run in row.chunk_by(|a, b| a == b) {
            if run[0] {
                let _ = write!(path, "M{x} {y}h{0}v1h-{0}z", run.len());
            }
            x += run.len();
        }
    }
    path
}

/// Both kernels' figures, with variables matched by name.
pub(super) fn comparison(first: &Study, second: &Study) -> Markup {
    let (both, in_bytes) = ([first, second], |count: u128| (count, bytes(count)));
    let mut names: Vec<&str> = Vec::new();
    for name in both
        .iter()
        .flat_map(|study| study.live_variables().map(|id| study.kernel[id].name.as_str()))
    {
        names.extend((!names.contains(&name)).then_some(name));
    }
    let row = |title: Markup, cell: &dyn Fn(&Study) -> Option<(u128, String)>| {
        let [old, new] = both.map(cell);
        let change =
            old.as_ref().zip(new.as_ref()).map(|(&(old, _), &(new, _))| match new.cmp(&old) {
                std::cmp::Ordering::Less => format!("−{}", bytes(old - new)),
                std::cmp::Ordering::Equal => "none".to_owned(),
                std::cmp::Ordering::Greater => format!("+{}", bytes(new - old)),
            });
        html! { tr { td { (title) } @for text in [old.map(|(_, text)| text), new.map(|(_, text)| text), change] { td.figure { (text.as_deref().unwrap_or("–")) } } } }
    };
    html! {
        h2 { "Side by side" }
        table.comparison {
            tr { th {} th.figure { (first.file()) } th.figure { (second.file()) } th.figure { "change" } }
            (row(html! { b { "live at the peak" } }, &|study| {
                let peak = &study.answer.storage.bytes;
                Some((peak.value, bounded(bytes(peak.value), &peak.precision)))
            }))
            (row(html! { b { "temporaries as declared" } }, &|study| Some(in_bytes(study.contraction.as_ref().ok()?.bytes_before))))
            (row(html! { b { "temporaries once folded" } }, &|study| Some(in_bytes(study.contraction.as_ref().ok()?.bytes_after))))
            (row(html! { b { "temporaries once reordered too" } }, &|study| Some(in_bytes(study.exploration.as_ref().ok()?.owned_bytes))))
            @for name in names {
                (row(html! { "live in " code { (name) } }, &|study| {
                    let id = study.live_variables().find(|&id| study.kernel[id].name == name)?;
                    Some((study.sizes(id)[1]?, study.live_bytes(id)))
                }))
            }
        }
    }
}
