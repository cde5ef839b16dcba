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
    /// High-level synthesis: line memories, windows of registers, and a pixel a cycle.
    Hardware,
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

/// How much each stage of a group does in its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grain {
    /// A row.
    Rows,
    /// One column of a row. Rings are then shorter by most of a row, and their subscripts cost more.
    Pixels,
    /// A row of a strip, in which the last stage has so many columns. The halos are computed again.
    Strips(usize),
    /// A pixel, in one pipelined nest.
    Cycles,
}

/// Stages that run together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fusion {
    /// Counted from 1.
    pub stages: RangeInclusive<usize>,
    /// What each does in its turn.
    pub grain: Grain,
}

impl Fusion {
    /// `stages`, which take turns by rows, or else `by_pixel`.
    pub fn new(stages: RangeInclusive<usize>, by_pixel: bool) -> Self {
        Self { stages, grain: if by_pixel { Grain::Pixels } else { Grain::Rows } }
    }
}

/// Which stages run together, and what is computed again. As text it is
/// `rows 2 of 1-4 by 8, 5-6 by pixel, 7-9 with merge open unroll for cpu recompute a b`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// What the code is for.
    pub goal: Goal,
    /// How the stages are made.
    pub preparation: Preparation,
    /// The arrays whose stages are computed wherever they are read, and so are no stages.
    pub recomputed: Vec<String>,
    /// Which dimension of the greatest temporary, counted from its last as 1, has the rows.
    pub dimension: usize,
    /// Whether each stage is a process of a dataflow region, for hardware. It then has no `groups`.
    pub is_dataflow: bool,
    /// Each of the other stages runs alone.
    pub groups: Vec<Fusion>,
}

impl Schedule {
    /// The schedule in which each stage runs alone.
    pub fn plain(goal: Goal) -> Self {
        let (preparation, recomputed, groups) = Default::default();
        Self { goal, preparation, recomputed, dimension: 1, is_dataflow: false, groups }
    }

    /// Whether `text` is meant as a schedule.
    pub fn starts(text: &str) -> bool {
        text.split_whitespace().next() == Some("rows")
    }

    /// Whether it may compute a value more than once.
    pub fn recomputes(&self) -> bool {
        !self.recomputed.is_empty()
            || self.groups.iter().any(|it| matches!(it.grain, Grain::Strips(_)))
    }

    /// All of so many stages, by their positions, in groups.
    pub(crate) fn partition(&self, count: usize) -> Result<Vec<(Range<usize>, Grain)>, Refusal> {
        let (mut all, mut next) = (Vec::new(), 0);
        let alone = |at: usize| (at..at + 1, Grain::Rows);
        for Fusion { stages, grain } in &self.groups {
            let (first, last) = (*stages.start(), *stages.end());
            if first <= next || last < first || last > count {
                let message = format!("`{first}-{last}` is no run of the stages that are left");
                return Err(unfit(message, Span::default())
                    .with_help(format!("give runs of the stages 1 to {count}, in order")));
            }
            all.extend((next..first - 1).map(alone));
            all.push((first - 1..last, *grain));
            next = last;
        }
        all.extend((next..count).map(alone));
        Ok(all)
    }
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.stages.start(), self.stages.end())?;
        match self.grain {
            Grain::Rows => Ok(()),
            Grain::Pixels => f.write_str(" by pixel"),
            Grain::Cycles => f.write_str(" by cycle"),
            Grain::Strips(width) => write!(f, " by {width}"),
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups: Vec<_> = self.groups.iter().map(Fusion::to_string).collect();
        let groups = if groups.is_empty() { "none".to_owned() } else { groups.join(", ") };
        write!(f, "rows {} of {groups}", self.dimension)?;
        let Preparation { unrolls, opens, merges } = self.preparation;
        let words = [
            (unrolls || opens || merges, "with"),
            (merges, "merge"),
            (opens, "open"),
            (unrolls, "unroll"),
            (self.goal == Goal::Processor, "for cpu"),
            (self.goal == Goal::Hardware, "for hls"),
            (self.is_dataflow, "dataflow"),
            (!self.recomputed.is_empty(), "recompute"),
        ];
        let words = words.into_iter().filter(|(applies, _)| *applies).map(|(_, word)| word);
        words
            .chain(self.recomputed.iter().map(String::as_str))
            .try_for_each(|word| write!(f, " {word}"))
    }
}

impl FromStr for Schedule {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let malformed = |word: &str| {
            let what = if word.is_empty() {
                "a schedule of rows ends too soon".to_owned()
            } else {
                format!("`{word}` has no meaning here in a schedule of rows")
            };
            unfit(what, Span::default())
                .with_help("write it as `rows 2 of 1-4 by 8, 7-9 with merge for cpu recompute a b`, and as the only step")
        };
        let number =
            |word: &str| word.parse().ok().filter(|&it| it > 0).ok_or_else(|| malformed(word));
        let mut words =
            text.split([' ', ',', '\n', '\r', '\t']).filter(|word| !word.is_empty()).skip(1);
        let mut schedule = Self::plain(Goal::LeastMemory);
        schedule.dimension = number(words.next().unwrap_or_default())?;
        while let Some(word) = words.next() {
            match word {
                "of" | "none" | "with" | "for" => {}
                "merge" => schedule.preparation.merges = true,
                "open" => schedule.preparation.opens = true,
                "unroll" => schedule.preparation.unrolls = true,
                "cpu" => schedule.goal = Goal::Processor,
                "hls" => schedule.goal = Goal::Hardware,
                "dataflow" => (schedule.goal, schedule.is_dataflow) = (Goal::Hardware, true),
                "recompute" => schedule.recomputed.extend(words.by_ref().map(str::to_owned)),
                "by" => {
                    let group = schedule.groups.last_mut().ok_or_else(|| malformed(word))?;
                    group.grain = match words.next().unwrap_or_default() {
                        "pixel" => Grain::Pixels,
                        "cycle" => Grain::Cycles,
                        width => Grain::Strips(number(width)?),
                    };
                }
                _ => {
                    let ends = word.split_once('-');
                    let ends = ends
                        .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
                    schedule.groups.push(Fusion {
                        stages: ends.ok_or_else(|| malformed(word))?,
                        grain: Grain::Rows,
                    });
                }
            }
        }
        Ok(schedule)
    }
}
