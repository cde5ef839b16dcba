//! The files around a kernel, which change with it when its arrays move for good.

use std::path::PathBuf;

use highwater_banks::{File, Linking, Plan, Residence};
use highwater_model::{Diagnostic, Kernel, Refusal, Scope, Setting, Site, Span, VariableId};

use super::Options;
use crate::Source;
use crate::rewrite::{Rewrite, source_text};
use crate::source::Input;

pub(super) struct Program {
    /// The kernel's file first.
    files: Vec<(PathBuf, Vec<u8>)>,
    pub residence: Residence,
}

/// All that is written for a plan.
#[derive(Default)]
pub(super) struct Texts {
    pub rewrite: Option<Rewrite>,
    pub helpers: Vec<(PathBuf, Vec<u8>)>,
    pub linker_script: Option<String>,
}

impl Program {
    /// A program with a file that cannot be read again has no residents.
    pub fn read(source: &Source, kernel: &Kernel, rewrites_helpers: bool) -> Self {
        let helpers = &source.options.helpers;
        let is_helper = |path: &PathBuf| {
            helpers.iter().any(|it| same_file::is_same_file(it, path).unwrap_or(false))
        };
        let paths = kernel
            .files
            .iter()
            .enumerate()
            .filter(|(at, path)| *at == 0 || !is_helper(path) && path.is_file());
        let paths = Vec::from_iter(paths.map(|it| it.1).chain(helpers));
        let files = paths.iter().map(|&path| Some((path.clone(), std::fs::read(path).ok()?)));
        let files = files.collect::<Option<Vec<_>>>().filter(|_| source.c_file().is_some());
        let Some(files) = files else {
            return Self { files: Vec::new(), residence: Residence::default() };
        };

        let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
        let first_helper = files.len() - helpers.len();
        let is_rewritable = |at: usize| at == 0 || at >= first_helper && rewrites_helpers;
        let given = Vec::from_iter(
            (0..files.len()).map(|at| File::new(&names[at], &files[at].1, is_rewritable(at))),
        );
        let mut residence =
            highwater_banks::residents(kernel, &given, source.options.compile_commands.is_none());
        residence.residents.retain(|&id| !source.options.kept.contains(&kernel[id].name));
        Self { files, residence }
    }

    /// Which arrays no unnamed file may use, and why others are converted.
    pub fn warnings(&self, kernel: &Kernel, plan: &Plan) -> Vec<Diagnostic> {
        let matters = plan.with_conversion.energy_nj > plan.unconverted_nj * 1.01;
        let obstacles = self
            .residence
            .obstacles
            .iter()
            .filter(|(id, _)| matters && plan.layout.of(*id).is_some());
        let mut warnings = Vec::from_iter(obstacles.map(|(_, reason)| reason.clone()));
        let external = self.residence.external.iter().filter(|id| plan.residents.contains(id));
        let names = Vec::from_iter(external.map(|&id| format!("`{}`", kernel[id].name)));
        if !names.is_empty() {
            let message = format!(
                "the new layout takes the place of {}, which only the files given here may use",
                names.join(", ")
            );
            let help = "name every file that uses them, or keep them and have them converted";
            warnings.push(
                Diagnostic::new(message, Span::default()).with_help(help).about(Setting::Kept),
            );
        }
        warnings
    }

    pub fn texts(
        &self,
        input: &mut Input,
        plan: &Plan,
        options: &Options,
    ) -> Result<Texts, Refusal> {
        if !options.output.is_wanted() && !options.linker_script {
            return Ok(Texts::default());
        }
        let changed =
            self.residence.other_files.iter().filter(|(id, _)| plan.residents.contains(id));
        let mut changed = Vec::from_iter(changed.map(|(_, file)| *file));
        changed.sort_unstable();
        changed.dedup();
        let mut linking = Linking::default();
        (linking.is_shared, linking.has_section) = (!changed.is_empty(), options.linker_script);
        let rewriting = plan.rewriting(&source_text(&input.kernel)?, linking)?;
        let helper = |file: usize| {
            Ok((self.files[file].0.clone(), rewriting.other_file(&self.files[file].1)?))
        };
        let helpers = changed.into_iter().map(helper).collect::<Result<_, Refusal>>()?;

        let finish = |printed: Vec<u8>| rewriting.finish(&printed);
        let mut rewrite =
            Rewrite::finished_by(input, rewriting.kernel.clone(), options.output, finish)?;
        if let Some(footprint) = &mut rewrite.footprint {
            let gone: u128 =
                plan.residents.iter().map(|&id| bytes_left_behind(&input.kernel, id)).sum();
            footprint.after.static_bytes = footprint.after.static_bytes.saturating_sub(gone);
        }
        Ok(Texts {
            rewrite: Some(rewrite),
            helpers,
            linker_script: options.linker_script.then_some(rewriting.linker_script),
        })
    }
}

/// The bytes of a resident that the printer counts as staying, since other code names it.
fn bytes_left_behind(kernel: &Kernel, id: VariableId) -> u128 {
    let is_shared =
        kernel[id].declaration.as_ref().is_some_and(|it| it.site == Site::Shared && !it.is_private);
    let elements =
        kernel.declared_elements(id).filter(|_| is_shared && kernel[id].scope == Scope::Global);
    elements.unwrap_or(0) * u128::from(kernel[id].ty.bytes())
}
