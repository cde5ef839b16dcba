//! What is tried of each rewriting command.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use highwater_mapping::{Addressing, Model, Options};
use highwater_model::{Fallback, Kernel, Refusal};
use highwater_polyhedral::Context;
use highwater_testkit::{Scrutiny, Source, check_interleavings, random_step};
use highwater_tile::Tiler;
use highwater_transform::{Algorithm, Program, Sizes, Step, owned_bytes};

/// Interleavings keep a whole trace, so only this many operations are replayed in them.
const MAX_INTERLEAVED: i128 = 300_000;

#[derive(Clone, Copy, ValueEnum)]
pub enum Command {
    /// Every model, and one other kind of addressing, under the sanitizers.
    Contract,
    /// Up to three random legal steps.
    Transform,
    /// The search, with its result contracted.
    Explore,
    /// One algorithm, contracted or not, on two threads and in random interleavings.
    Parallelize,
    /// Ragged tiles under the sanitizers, with early and late transfers that are counted.
    Tile,
}

#[derive(Default)]
pub struct Tally {
    pub compared: usize,
    pub refusals: Vec<Refusal>,
}

impl Tally {
    fn accept<T>(&mut self, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.refusals.push(refusal)).ok()
    }

    /// Compares each of `versions` that differs from the original and from the others.
    fn compare(
        &mut self,
        source: &Source,
        versions: Vec<Result<Kernel, Refusal>>,
        scrutiny: Scrutiny,
    ) -> Result<Vec<Kernel>> {
        let mut seen = vec![source.kernel.clone()];
        for version in versions {
            if let Some(version) = self.accept(version).filter(|own| !seen.contains(own)) {
                self.compared += 1;
                source.compare(&version, scrutiny)?;
                seen.push(version);
            }
        }
        Ok(seen)
    }
}

fn contracted(kernel: &Kernel, options: &Options) -> Result<Kernel, Refusal> {
    let mut contraction = highwater::contract::Options::default();
    contraction.folding = *options;
    let outcome = highwater::contract(&kernel.clone().into(), &contraction, &Default::default())?;
    Ok(outcome.result.rewrite.kernel)
}

fn unstreamed(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    kernel.variables.iter_mut().for_each(|variable| variable.streamed = false);
    kernel
}

impl Command {
    pub fn check(self, source: &Source, seed: u64, tally: &mut Tally) -> Result<()> {
        let (kernel, choice) = (&source.kernel, seed as usize / 4 + seed as usize);
        match self {
            Self::Contract => {
                let mut all = [Options::default(); 6];
                all.iter_mut()
                    .zip(Model::ALL)
                    .for_each(|(options, model)| options.model = Some(model));
                all[5].addressing = [Addressing::PowersOfTwo, Addressing::Counters][choice % 2];
                tally.compare(
                    source,
                    all.iter().map(|options| contracted(kernel, options)).collect(),
                    Scrutiny::Sanitized,
                )?;
            }
            Self::Transform => {
                let result = random_steps(kernel, seed)
                    .and_then(|steps| highwater_transform::transform(kernel, &steps));
                tally.compare(source, vec![result], Scrutiny::Outputs)?;
            }
            Self::Explore => {
                let Some(found) = tally.accept(highwater_transform::explore(
                    kernel,
                    Default::default(),
                    &mut |_, _| {},
                )) else {
                    return Ok(());
                };
                ensure!(
                    found.owned_bytes <= owned_bytes(kernel)?,
                    "the result owns more than the kernel"
                );
                tally.compare(
                    source,
                    vec![contracted(&found.kernel, &Options::default())],
                    Scrutiny::Outputs,
                )?;
            }
            Self::Parallelize => {
                let Some(found) = tally.accept(highwater_transform::parallelize(
                    &unstreamed(kernel),
                    Algorithm::ALL[choice % 4],
                )) else {
                    return Ok(());
                };
                let folded = contracted(&found.kernel, &Options::default());
                let view = highwater_model::affine::AffineKernel::new(kernel)?;
                let is_short =
                    highwater_polyhedral::count_steps(&view)?.evaluate(&[])? <= MAX_INTERLEAVED;
                for version in tally
                    .compare(source, vec![Ok(found.kernel), folded], Scrutiny::Threads)?
                    .iter()
                    .filter(|_| is_short)
                {
                    check_interleavings(version, 2)?;
                }
            }
            Self::Tile => {
                let Some((tiled, totals)) =
                    tally.accept(tiled(&unstreamed(kernel), choice % 2 == 1))
                else {
                    return Ok(());
                };
                tally.compared += 1;
                source.check_transfers(
                    &tiled,
                    &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
                    totals,
                )?;
            }
        }
        Ok(())
    }
}

fn random_steps(kernel: &Kernel, seed: u64) -> Result<Vec<Step>, Refusal> {
    let (context, mut random) = (Context::new()?, fastrand::Rng::with_seed(seed));
    let mut program = Program::new(&context, kernel, Sizes::Values)?;
    let (loops, statements, mut steps) =
        (program.loops()?.len(), program.statements().len(), Vec::new());
    for _ in 0..12 {
        let step = Step::parse_all(&random_step(&mut random, loops, statements))?;
        if steps.len() <= seed as usize % 3 && program.apply(&step[0]).optional()?.is_some() {
            steps.extend(step);
        }
    }
    Ok(steps)
}

fn tiled(kernel: &Kernel, double_buffer: bool) -> Result<(Kernel, [u128; 2]), Refusal> {
    let (context, sizes, mut options) =
        (Context::new()?, [7, 9, 11], highwater_tile::Options::default());
    (options.dimensions, options.double_buffer) = (Some(sizes.len()), double_buffer);
    let tiler = Tiler::new(&context, kernel, &options)?;
    let buffers = tiler.tiling(&sizes)?.buffers;
    Ok((
        tiler.rewrite(&sizes)?,
        [buffers.iter().map(|own| own.loads).sum(), buffers.iter().map(|own| own.stores).sum()],
    ))
}
