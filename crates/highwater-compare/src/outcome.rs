//! What a comparison finds, as the driver words it.

use std::fmt;

/// One of the two versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The one whose model is known.
    Old,
    /// The one that is checked.
    New,
}

impl fmt::Display for Side {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Old { "old" } else { "new" })
    }
}

/// Whether two versions agree.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// They did on all inputs.
    Identical(Agreement),
    /// They did not.
    Different(Difference),
}

/// How much was found identical.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Agreement {
    /// How often each version was called.
    pub calls: u64,
    /// How many values were compared.
    pub values: u64,
    /// Why the comparison may be weaker than it looks.
    pub warnings: Vec<String>,
    /// Which inputs were narrowed.
    pub notes: Vec<String>,
}

/// The first difference.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Difference {
    /// All of it, in a sentence with no full stop.
    pub message: String,
    /// What differs: `out[3][4]`, `the result`, `the stack`, or `the run` if the new version fails.
    pub place: String,
    /// The call in which it does, from 1.
    pub call: Option<u64>,
    /// The old value and the new.
    pub values: Option<[String; 2]>,
    /// What the new version wrote to stderr, if it failed.
    pub errors: String,
}

/// Why two versions cannot be compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program cannot be run, or a temporary file cannot be written.
    #[error("{action}: {source}")]
    System {
        /// What failed.
        action: String,
        /// Why.
        source: std::io::Error,
    },
    /// A version does not compile.
    #[error("the {side} version does not compile:\n{complaints}")]
    Compile {
        /// Which.
        side: Side,
        /// What the compiler said.
        complaints: String,
    },
    /// The driver cannot be built or run here, or the old version has no defined outputs.
    #[error("the versions cannot be compared: {0}")]
    Undecided(String),
}

impl Outcome {
    /// Reads what the driver printed.
    pub(crate) fn parse(printed: &str, errors: &str) -> Result<Self, Error> {
        let lines =
            |label: &'static str| printed.lines().filter_map(move |line| line.strip_prefix(label));
        let numbers =
            |text: &str| text.split(' ').filter_map(|word| word.parse().ok()).collect::<Vec<u64>>();
        if let Some(message) = lines("FAILED: ").next() {
            let place = message.split_once(" differs").map_or("the run", |(place, _)| place).into();
            let call = message
                .split_once(" in call ")
                .and_then(|(_, rest)| rest.split([':', ' ']).next()?.parse().ok());
            let values = message.split_once(": ").and_then(|(_, rest)| rest.split_once(" became "));
            let values = values.map(|(old, new)| [old.into(), new.into()]);
            return Ok(Self::Different(Difference {
                message: message.into(),
                place,
                call,
                values,
                errors: errors.trim().into(),
            }));
        }
        if let Some(&[values, calls]) = lines("ok: ").next().map(numbers).as_deref() {
            let [warnings, notes] =
                ["warning: ", "note: "].map(|label| lines(label).map(String::from).collect());
            return Ok(Self::Identical(Agreement { calls, values, warnings, notes }));
        }
        let reason = lines("cannot compare: ").next().unwrap_or("the driver failed");
        Err(Error::Undecided(format!("{reason}\n{errors}").trim().into()))
    }
}
