//! `highwater compare`.

use std::ffi::OsString;

use clap::Args;

use super::Verdict;
use super::input::KernelArguments;
use crate::compare::{Compared, Options};
use crate::units::{self, counted};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    kernel: KernelArguments,
    /// Give the compiler a further argument: a flag such as -O3 or -fsanitize=address, a library, or a C file.
    #[arg(long = "cc-flag", value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<OsString>,
    /// Make so many trials of four calls. By default there are 32, and fewer for a long kernel.
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    trials: Option<u32>,
    /// Let the new version use so much more stack than the old. By default that is 1KiB.
    #[arg(long, value_name = "SIZE", value_parser = units::parse_bytes)]
    stack_allowance: Option<u128>,
}

pub fn run(arguments: &Arguments) -> crate::Result<Verdict> {
    let Arguments { kernel, flags, trials, stack_allowance } = arguments;
    let (new, kernel) = kernel.other_version();
    let new =
        &new.ok_or_else(|| crate::Error::plain("give the new version as a second file".into()))?;
    let mut options = Options { compiler_flags: flags.clone(), ..Options::default() };
    options.settings.trials = *trials;
    options.settings.stack_allowance =
        stack_allowance.map(|bytes| bytes.try_into().unwrap_or(u64::MAX));
    let outcome = kernel.run(|source, budget| crate::compare(source, new, &options, budget))?;
    kernel.print(&outcome, || format!("{}: {}", outcome.kernel.name, text(&outcome)))?;
    Ok(if outcome.identical { Verdict::Done } else { Verdict::Different })
}

fn text(Compared { difference, calls, values, notes, .. }: &Compared) -> String {
    if let Some(difference) = difference {
        return format!("{}\n", difference.message);
    }
    let [values, calls] = [(values, "value"), (calls, "call")]
        .map(|(count, noun)| counted(count.unwrap_or(0).into(), noun));
    let notes: String = notes.iter().map(|note| format!("  {note}\n")).collect();
    format!("identical: {values} over {calls}\n{notes}")
}
