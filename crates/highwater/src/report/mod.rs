//! `highwater report`: one HTML page that needs nothing else.

mod listing;
mod sections;

use std::path::PathBuf;

use crate::figures::both;
use clap::Args;
use highwater_mapping::ArraySurvey;
use highwater_model::{Budget, Cause, Diagnostic, Kernel, Refusal, VariableId};
use highwater_polyhedral::{History, Picture};
use highwater_transform::{Exploration, Limits};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use schemars::JsonSchema;
use serde::Serialize;

use crate::analyze::{self, Answer};
use crate::contract::{Contraction, FoldingArguments};
use crate::diagnostics::{self, Failure};
use crate::files::{self, Content};
use crate::input::{Input, KernelArguments};
use crate::output::{self, Format, Named};
use crate::plot::{Timeline, printable};
use crate::{Verdict, explore};

/// The largest arrays are drawn, each with at most this many pixels a side.
const PICTURES: usize = 12;
const PIXELS: usize = 64;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// A second C file to compare it with, read with the same flags.
    other: Option<PathBuf>,
    /// Write the page to this file, and not to stdout.
    #[arg(short, long, value_name = "OUT.html", required_if_eq("format", "json"))]
    output: Option<PathBuf>,
}

/// The result of `report`.
#[derive(Serialize, JsonSchema)]
pub struct Written {
    /// The page.
    output: String,
}

/// All that the page says of one kernel. A part that cannot be had gives its reason.
struct Study {
    kernel: Kernel,
    warnings: Vec<Diagnostic>,
    answer: Answer,
    missing_trace: Option<Refusal>,
    pictures: Result<Vec<(VariableId, Picture)>, Refusal>,
    contraction: Result<Contraction, Refusal>,
    exploration: Result<Exploration, Refusal>,
    mappings: Result<Vec<ArraySurvey>, Refusal>,
}

impl Study {
    fn new(arguments: &KernelArguments, budget: &Budget) -> Result<Self, Failure> {
        let Input { kernel, mut warnings } = arguments.read()?;
        let mut answer = analyze::answer(&kernel, Some(Timeline::FILE_SAMPLES), budget)
            .map_err(|refusal| Failure::refused(&kernel, refusal))?;
        diagnostics::warn(&answer.storage.warnings, &kernel.files);
        warnings.extend(answer.storage.warnings.clone());
        let missing_trace = answer.require_trace(&kernel, budget).err();
        let peaks = kernel.first_parallel_mark().is_none().then_some(&answer.storage);
        let ((mappings, contraction), (exploration, pictures)) = both(
            budget,
            |half| {
                both(
                    half,
                    |part| {
                        highwater_mapping::survey_within(&kernel, peaks, Default::default(), part)
                    },
                    |part| FoldingArguments::default().contract(&kernel, part),
                )
            },
            |half| {
                both(
                    half,
                    |part| explore::search(&kernel, Limits::default().candidates, false, part),
                    |part| missing_trace.clone().map_or_else(|| pictures(&kernel, part), Err),
                )
            },
        );
        let refusals = [
            missing_trace.as_ref(),
            pictures.as_ref().err(),
            contraction.as_ref().err(),
            exploration.as_ref().err(),
            mappings.as_ref().err(),
        ];
        if let Some(fault) =
            refusals.into_iter().flatten().find(|refusal| refusal.cause == Cause::Internal)
        {
            return Err(Failure::refused(&kernel, fault.clone()));
        }
        Ok(Self {
            kernel,
            warnings,
            answer,
            missing_trace,
            pictures,
            contraction,
            exploration,
            mappings,
        })
    }

    fn file(&self) -> String {
        printable(
            &self.kernel.files.first().map(|file| file.display().to_string()).unwrap_or_default(),
        )
    }
}

fn pictures(kernel: &Kernel, budget: &Budget) -> Result<Vec<(VariableId, Picture)>, Refusal> {
    let history = History::within(kernel, budget)?;
    let peak = |id: &VariableId| history.storage().variables[id.0].peak;
    let mut arrays: Vec<_> =
        kernel.each_variable().map(|(id, _)| id).filter(|id| peak(id) > 0).collect();
    arrays.sort_by_key(|id| std::cmp::Reverse(peak(id)));
    let drawn = arrays.into_iter().filter_map(|id| {
        Some(history.picture(id, PIXELS).transpose()?.map(|picture| (id, picture)))
    });
    Ok(drawn.take(PICTURES).collect::<Result<_, _>>()?)
}

fn page(studies: &[Study]) -> Markup {
    let title = studies.iter().map(Study::file).collect::<Vec<_>>().join(" and ");
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
                title { "Memory of " (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Memory of " (title) }
                @if let [first, second] = studies { (sections::comparison(first, second)) }
                @for study in studies { (study.article()) }
                footer { "Made by highwater " (env!("CARGO_PKG_VERSION")) "." }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    }
}

pub fn run(arguments: &Arguments, budget: &Budget) -> Result<Verdict, Failure> {
    let other = arguments.other.as_ref().map(|file| arguments.kernel.for_file(file));
    let studies: Vec<_> = [&arguments.kernel]
        .into_iter()
        .chain(&other)
        .map(|arguments| Study::new(arguments, budget))
        .collect::<Result<_, _>>()?;
    let page = page(&studies).into_string() + "\n";
    let Some(path) = &arguments.output else {
        return output::print(&page).map(|()| Verdict::Done);
    };
    files::stage(path, Content::Illustration, page.into_bytes())?;
    let written = Written { output: path.display().to_string() };
    match arguments.kernel.format {
        Format::Text => output::print(&format!("The report is in {}.\n", written.output))?,
        Format::Json => output::print_json(&Named::new(&studies[0].kernel, written))?,
    }
    Ok(Verdict::Done)
}
