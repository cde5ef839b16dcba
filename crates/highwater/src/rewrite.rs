//! The last step of every command that rewrites: from the new kernel to C.

use highwater_emit::Original;
use highwater_model::{Budget, Cause, Diagnostic, Kernel, Refusal, Span};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Error;
use crate::advice::Advice;
use crate::contract::{Contraction, Folded, Folding, with_line_buffers};
use crate::figures::Figures;
use crate::source::Input;
use crate::threads::both;

/// Which texts to make of a rewritten kernel. The default is none, which gives only figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The whole C file, with its kernel rewritten.
    pub c: bool,
    /// A program that makes the checks of [`compare()`](crate::compare()) on both versions.
    pub testbench: bool,
}

/// A machine for which a little memory is traded for code that suits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Any processor: rings of whole rows, and inner loops as plain as they were.
    Cpu,
    /// High-level synthesis: line memories, windows of registers, and a pixel a cycle.
    Hls,
}

impl From<Target> for highwater_stages::Goal {
    fn from(target: Target) -> Self {
        match target {
            Target::Cpu => Self::Processor,
            Target::Hls => Self::Hardware,
        }
    }
}

/// A rewritten kernel. Its keys in JSON stand beside the command's.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rewrite {
    /// Its model.
    #[serde(skip)]
    pub kernel: Kernel,
    /// See [`Output::c`]. It has the encoding of the user's file.
    #[serde(skip)]
    pub c: Option<Vec<u8>>,
    /// See [`Output::testbench`].
    #[serde(skip)]
    pub testbench: Option<Vec<u8>>,
    /// The memory of the C, if a text is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint: Option<Footprints>,
}

/// The data of the kernel in the two files.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Footprints {
    /// In the user's file.
    pub before: Footprint,
    /// In the new one.
    pub after: Footprint,
}

/// The data that a kernel declares or names, without constants and what its caller passes in.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Footprint {
    /// In static memory.
    pub static_bytes: u128,
    /// On each thread's stack. It is null if it depends on a size with no value.
    pub stack_bytes: Option<u128>,
}

impl From<highwater_emit::Footprint> for Footprint {
    fn from(footprint: highwater_emit::Footprint) -> Self {
        Self { static_bytes: footprint.static_bytes, stack_bytes: footprint.stack_bytes }
    }
}

impl Output {
    pub(crate) fn is_wanted(self) -> bool {
        self.c || self.testbench
    }
}

impl Rewrite {
    /// Every rewriting command ends here. What the user should know goes to the warnings of `input`.
    pub(crate) fn new(
        input: &mut Input,
        rewritten: Kernel,
        output: Output,
    ) -> Result<Self, Refusal> {
        Self::finished_by(input, rewritten, output, Ok)
    }

    /// The same for a rewrite that changes the printed file further.
    pub(crate) fn finished_by(
        input: &mut Input,
        mut rewritten: Kernel,
        output: Output,
        finish: impl FnOnce(Vec<u8>) -> Result<Vec<u8>, Refusal>,
    ) -> Result<Self, Refusal> {
        let kernel = input.unbuffered.as_ref().unwrap_or(&input.kernel);
        if !output.is_wanted() {
            return Ok(Self { kernel: rewritten, c: None, testbench: None, footprint: None });
        }
        let source = source_text(kernel)?;
        let original = Original { source: &source, kernel };
        let (text, before, after) = if *kernel == rewritten {
            let unchanged = highwater_emit::Footprint::as_written(kernel);
            (source.clone(), unchanged, unchanged)
        } else {
            if rewritten.sizes.iter().all(|size| size.pinned) {
                rewritten.make_subscripts_plain();
            }
            let new = highwater_emit::rewrite(original, &rewritten)?;
            input.warnings.extend(new.warnings);
            (finish(new.text)?, new.before, new.after)
        };
        let testbench =
            |reached: Vec<u128>| highwater_emit::testbench_for(original, &text, &reached);
        let testbench = output.testbench.then(|| testbench(highwater_replay::reach(kernel)?));
        Ok(Self {
            c: output.c.then(|| in_including_file(kernel, text)).transpose()?,
            testbench: testbench.transpose()?,
            footprint: Some(Footprints { before: before.into(), after: after.into() }),
            kernel: rewritten,
        })
    }
}

/// The file that was given, with `text` in the place of the `#include` if the kernel lies in that.
fn in_including_file(kernel: &Kernel, text: Vec<u8>) -> Result<Vec<u8>, Refusal> {
    let Some(directive) = kernel.surroundings.included_at else { return Ok(text) };
    let path = &kernel.files[directive.file as usize];
    let mut whole = std::fs::read(path).map_err(|error| Error::unreadable(path, error))?;
    let range = directive.start as usize..directive.end as usize;
    whole.get(range.clone()).ok_or_else(|| Error::unreadable(path, "it has changed"))?;
    whole.splice(
        range,
        text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).trim_ascii_end().iter().copied(),
    );
    Ok(whole)
}

/// The bytes of the file that `kernel` was read from.
pub(crate) fn source_text(kernel: &Kernel) -> Result<Vec<u8>, Refusal> {
    let message = "C can be written only for a kernel that was read from C";
    let path = kernel.files.first();
    let path = path.ok_or_else(|| Refusal::new(Cause::Unsupported, message, Span::default()))?;
    Ok(std::fs::read(path).map_err(|error| Error::unreadable(path, error))?)
}

/// What to do with a kernel whose loops have a new order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finishing {
    /// How to fold its temporaries, if at all. Streams get their buffers in any case.
    pub contract: Option<Folding>,
    /// The texts to make.
    pub output: Output,
}

/// A kernel whose loops have a new order.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reordered {
    /// What the order as written needs.
    pub before: Figures,
    /// What the new order needs.
    pub after: Figures,
    /// What was assumed of the roles, and what could be.
    #[serde(flatten)]
    pub advice: Advice,
    /// The layout of its temporaries, if they are folded.
    #[serde(flatten)]
    pub contraction: Option<Contraction>,
    /// The result.
    #[serde(flatten)]
    pub rewrite: Rewrite,
}

/// The owned bytes of the two orders, where a search has found them already.
#[derive(Clone, Copy, Default)]
pub(crate) struct OwnedBytes {
    pub before: Option<u128>,
    pub after: Option<u128>,
}

impl Reordered {
    /// Measures both orders, and takes `reordered` through streams, folding and [`Rewrite`].
    pub(crate) fn new(
        input: &mut Input,
        reordered: &Kernel,
        known: OwnedBytes,
        finishing: &Finishing,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let kernel = &input.kernel;
        let finish = |half: &Budget| {
            let Some(folding) = &finishing.contract else {
                let after = Figures::of(reordered, known.after, half)?;
                return Ok((after, with_line_buffers(reordered, half)?, None));
            };
            let mut folded = Folded::new(reordered, folding, half)?;
            // The user starts from what the file declares, which renaming or copying has changed.
            folded.contraction.bytes_before =
                highwater_mapping::declared_bytes_within(kernel, half)?;
            let least = (*folding == Folding::default()).then_some(folded.contraction.bytes_after);
            let after = Figures::of(reordered, least.or(known.after), half)?;
            Ok::<_, Refusal>((after, folded.kernel, Some((folded.contraction, folded.warnings))))
        };
        let measure =
            |half: &Budget| (kernel != reordered).then(|| Figures::of(kernel, known.before, half));
        let (before, finished) = both(budget, measure, finish);
        let (before, (after, emitted, folded)) = (before.transpose()?, finished?);
        let (contraction, warnings) = folded.unzip();
        // Where C is written, each pragma that is dropped has a warning from the printer.
        input
            .warnings
            .extend(lost_mark(kernel, reordered).filter(|_| !finishing.output.is_wanted()));
        input.warnings.extend(warnings.into_iter().flatten());
        let (advice, rewrite) =
            (Advice::new(kernel, budget)?, Rewrite::new(input, emitted, finishing.output)?);
        Ok(Self {
            advice,
            before: before.unwrap_or_else(|| after.clone()),
            after,
            contraction,
            rewrite,
        })
    }
}

fn lost_mark(kernel: &Kernel, reordered: &Kernel) -> Option<Diagnostic> {
    let mark =
        kernel.first_parallel_mark().filter(|_| reordered.first_parallel_mark().is_none())?;
    Some(Diagnostic::new(
        "this loop is not parallel in the new order, so its pragma is dropped",
        mark,
    ))
}
