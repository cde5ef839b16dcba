//! Steps as text.

use std::fmt;

use highwater_model::Refusal;

use super::{Step, unfit};

/// Every number in a step is at most this large, so that no new bound overflows.
const MAX_NUMBER: i128 = 1 << 40;

const FORMS: [&str; 22] = [
    "interchange LOOP LOOP",
    "reverse LOOP",
    "skew LOOP LOOP [FACTOR]",
    "unimodular LOOP [[1,1],[0,1]]",
    "shift LOOP|STATEMENT AMOUNT[,AMOUNT]",
    "scale LOOP FACTOR[,FACTOR]",
    "fuse LOOP LOOP [DEPTH]",
    "distribute LOOP [LOOP|STATEMENT]",
    "peel LOOP [COUNT]",
    "sink LOOP|STATEMENT",
    "coalesce LOOP LOOP",
    "strip-mine LOOP SIZE",
    "tile LOOP SIZE[,SIZE]",
    "unroll LOOP [FACTOR]",
    "unroll-and-jam LOOP FACTOR",
    "pipeline LOOP DELAY[,DELAY]",
    "privatize VARIABLE LOOP",
    "expand VARIABLE LOOP",
    "rename VARIABLE",
    "pad VARIABLE AMOUNT[,AMOUNT]",
    "linearize VARIABLE",
    "parallel LOOP",
];

impl Step {
    /// How each step is written.
    pub const FORMS: &[&str] = &FORMS;

    /// Reads steps that are separated by semicolons or line breaks.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Refusal> {
        text.split([';', '\n'])
            .map(str::trim)
            .filter(|step| !step.is_empty())
            .map(Self::parse)
            .collect()
    }

    fn parse(text: &str) -> Result<Self, Refusal> {
        let mut words = text
            .split(|letter: char| letter.is_whitespace() || ",[]()".contains(letter))
            .filter(|word| !word.is_empty());
        let verb = words.next().unwrap_or_default().replace("ise", "ize").replace('_', "-");
        let (mut names, mut numbers) = (Vec::new(), Vec::new());
        for word in words {
            match word.parse::<i128>() {
                Ok(number) if number.unsigned_abs() <= MAX_NUMBER.unsigned_abs() => {
                    numbers.push(number)
                }
                _ => names.push(word.to_owned()),
            }
        }
        Self::from_parts(&verb, &names, &numbers).ok_or_else(|| {
            let form = FORMS.iter().find(|form| form.split(' ').next() == Some(&verb));
            let verbs: Vec<_> = FORMS.iter().filter_map(|form| form.split(' ').next()).collect();
            let help = form.map_or_else(
                || format!("the steps are {}", verbs.join(", ")),
                |form| format!("write it as `{form}`"),
            );
            unfit(&format!("`{text}` is not a step")).with_help(help)
        })
    }

    fn from_parts(verb: &str, names: &[String], numbers: &[i128]) -> Option<Self> {
        let (first, second) = (names.first()?.clone(), names.get(1).cloned());
        let all = numbers.to_vec();
        Some(match (verb, names.len(), numbers) {
            ("interchange", 2, []) => Self::Interchange(first, second?),
            ("reverse", 1, []) => Self::Reverse(first),
            ("skew", 2, [] | [_]) => {
                Self::Skew(first, second?, numbers.first().copied().unwrap_or(1))
            }
            ("unimodular", 1, [_, ..]) => Self::Unimodular(
                first,
                numbers.chunks(numbers.len().isqrt()).map(<[_]>::to_vec).collect(),
            ),
            ("shift", 1, [_, ..]) => Self::Shift(first, all),
            ("scale", 1, [_, ..]) => Self::Scale(first, all),
            ("fuse", 2, []) => Self::Fuse(first, second?, None),
            ("fuse", 2, &[depth]) => Self::Fuse(first, second?, Some(depth.try_into().ok()?)),
            ("distribute", 1 | 2, []) => Self::Distribute(first, second),
            ("peel", 1, [] | [_]) => Self::Peel(first, numbers.first().copied().unwrap_or(1)),
            ("sink", 1, []) => Self::Sink(first),
            ("coalesce", 2, []) => Self::Coalesce(first, second?),
            ("strip-mine" | "stripmine", 1, &[size]) => Self::StripMine(first, size),
            ("tile", count, [_, ..])
                if count == 1 || count == numbers.len() && are_consecutive(names) =>
            {
                Self::Tile(first, all)
            }
            ("unroll", 1, [] | [_]) => Self::Unroll(first, numbers.first().copied()),
            ("unroll-and-jam", 1, &[factor]) => Self::UnrollAndJam(first, factor),
            ("pipeline", 1, [_, ..]) => Self::Pipeline(first, all),
            ("privatize", 2, []) => Self::Privatize(first, second?),
            ("expand", 2, []) => Self::Expand(first, second?),
            ("rename", 1, []) => Self::Rename(first),
            ("pad", 1, [_, ..]) => Self::Pad(first, all),
            ("linearize", 1, []) => Self::Linearize(first),
            ("parallel", 1, []) => Self::Parallel(first),
            _ => return None,
        })
    }
}

/// Whether the names are such as `L2 L3 L4`, which a perfect nest has.
fn are_consecutive(names: &[String]) -> bool {
    let numbers: Option<Vec<u32>> =
        names.iter().map(|name| name.strip_prefix('L')?.parse().ok()).collect();
    numbers.is_some_and(|numbers| {
        numbers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]))
    })
}

fn listed(numbers: &[i128]) -> String {
    numbers.iter().map(i128::to_string).collect::<Vec<_>>().join(",")
}

fn optional(value: Option<impl fmt::Display>) -> String {
    value.map(|value| format!(" {value}")).unwrap_or_default()
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interchange(first, second) => write!(f, "interchange {first} {second}"),
            Self::Reverse(name) => write!(f, "reverse {name}"),
            Self::Skew(first, second, factor) => write!(f, "skew {first} {second} {factor}"),
            Self::Unimodular(name, rows) => {
                write!(
                    f,
                    "unimodular {name} [[{}]]",
                    rows.iter().map(|row| listed(row)).collect::<Vec<_>>().join("],[")
                )
            }
            Self::Shift(name, amounts) => write!(f, "shift {name} {}", listed(amounts)),
            Self::Scale(name, factors) => write!(f, "scale {name} {}", listed(factors)),
            Self::Fuse(first, second, depth) => {
                write!(f, "fuse {first} {second}{}", optional(*depth))
            }
            Self::Distribute(name, before) => {
                write!(f, "distribute {name}{}", optional(before.as_ref()))
            }
            Self::Peel(name, count) => write!(f, "peel {name} {count}"),
            Self::Sink(name) => write!(f, "sink {name}"),
            Self::Coalesce(first, second) => write!(f, "coalesce {first} {second}"),
            Self::StripMine(name, size) => write!(f, "strip-mine {name} {size}"),
            Self::Tile(name, sizes) => write!(f, "tile {name} {}", listed(sizes)),
            Self::Unroll(name, factor) => write!(f, "unroll {name}{}", optional(*factor)),
            Self::UnrollAndJam(name, factor) => write!(f, "unroll-and-jam {name} {factor}"),
            Self::Pipeline(name, delays) => write!(f, "pipeline {name} {}", listed(delays)),
            Self::Privatize(variable, name) => write!(f, "privatize {variable} {name}"),
            Self::Expand(variable, name) => write!(f, "expand {variable} {name}"),
            Self::Rename(variable) => write!(f, "rename {variable}"),
            Self::Pad(variable, amounts) => write!(f, "pad {variable} {}", listed(amounts)),
            Self::Linearize(variable) => write!(f, "linearize {variable}"),
            Self::Parallel(name) => write!(f, "parallel {name}"),
            Self::Schedule(_) => write!(f, "--schedule"),
        }
    }
}
