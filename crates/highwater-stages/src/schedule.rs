//! A schedule as plain data, and as a line of text.

use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use highwater_model::{Refusal, Span};

use crate::unfit;

/// What the code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// The fewest bytes.
    LeastMemory,
    /// Layers stay functions, and inner loops stay as plain as they were.
    Processor,
}

/// What is done to the outermost statements before they count as stages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preparation {
    /// A loop of a few iterations over other loops is written out.
    pub unrolls: bool,
    /// A sum over a whole tensor gets an array of accumulators, so that it can take a row at a time.
    pub opens: bool,
    /// Stages that pass single elements become one.
    pub merges: bool,
}

impl Preparation {
    /// The plainer come first.
    pub(crate) const ALL: [Self; 8] = {
        let (mut all, mut at) = ([Self { unrolls: false, opens: false, merges: false }; 8], 0);
        while at < 8 {
            all[at] = Self { merges: at & 1 != 0, opens: at & 2 != 0, unrolls: at & 4 != 0 };
            at += 1;
        }
        all
    };
}

/// Which stages run together. As text it is `rows 2 of 1-4, 7-9 with merge open unroll for cpu`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// What the code is for.
    pub goal: Goal,
    /// How the stages are made.
    pub preparation: Preparation,
    /// Which dimension of the greatest temporary, counted from its last as 1, has the rows.
    pub dimension: usize,
    /// The stages, counted from 1, that run together. Each of the others runs alone.
    pub groups: Vec<RangeInclusive<usize>>,
}

impl Schedule {
    /// Whether `text` is meant as a schedule.
    pub fn starts(text: &str) -> bool {
        text.split_whitespace().next() == Some("rows")
    }

    /// All of so many stages, by their positions, in groups.
    pub(crate) fn partition(&self, count: usize) -> Result<Vec<Range<usize>>, Refusal> {
        let (mut all, mut next) = (Vec::new(), 0);
        for group in &self.groups {
            let (first, last) = (*group.start(), *group.end());
            if first <= next || last < first || last > count {
                let message = format!("`{first}-{last}` is no run of the stages that are left");
                return Err(unfit(message, Span::default())
                    .with_help(format!("give runs of the stages 1 to {count}, in order")));
            }
            all.extend((next..first - 1).map(|at| at..at + 1));
            all.push(first - 1..last);
            next = last;
        }
        all.extend((next..count).map(|at| at..at + 1));
        Ok(all)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups: Vec<_> =
            self.groups.iter().map(|it| format!("{}-{}", it.start(), it.end())).collect();
        write!(
            f,
            "rows {} of {}",
            self.dimension,
            if groups.is_empty() { "none".to_owned() } else { groups.join(", ") }
        )?;
        let Preparation { unrolls, opens, merges } = self.preparation;
        let words = [
            (unrolls || opens || merges, " with"),
            (merges, " merge"),
            (opens, " open"),
            (unrolls, " unroll"),
            (self.goal == Goal::Processor, " for cpu"),
        ];
        words
            .into_iter()
            .filter(|(applies, _)| *applies)
            .try_for_each(|(_, word)| f.write_str(word))
    }
}

impl FromStr for Schedule {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let malformed = |word: &str| {
            unfit(format!("`{word}` has no meaning in a schedule of rows"), Span::default())
                .with_help("write it as `rows 2 of 1-4, 7-9 with merge open unroll for cpu`, and as the only step")
        };
        let mut words =
            text.split([' ', ',', '\n', '\r', '\t']).filter(|word| !word.is_empty()).skip(1);
        let number = words.next().unwrap_or_default();
        let dimension =
            number.parse().ok().filter(|&it| it > 0).ok_or_else(|| malformed(number))?;
        let mut schedule = Self {
            goal: Goal::LeastMemory,
            preparation: Preparation::default(),
            dimension,
            groups: Vec::new(),
        };
        for word in words {
            match word {
                "of" | "none" | "with" | "for" => {}
                "merge" => schedule.preparation.merges = true,
                "open" => schedule.preparation.opens = true,
                "unroll" => schedule.preparation.unrolls = true,
                "cpu" => schedule.goal = Goal::Processor,
                _ => {
                    let ends = word
                        .split_once('-')
                        .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
                    schedule.groups.push(ends.ok_or_else(|| malformed(word))?);
                }
            }
        }
        Ok(schedule)
    }
}
