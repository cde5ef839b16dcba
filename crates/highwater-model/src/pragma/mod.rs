//! Pragmas as clauses whose operands are variables, and so follow every renaming.
//!
//! OpenMP and OpenACC directives are read after their specifications, and `HLS` ones after the
//! Vitis guide (UG1399). Of the rest, a few are known as hints or as claims that a loop's
//! iterations are independent. Any other may be such a claim.

mod holds;
mod parse;

use std::borrow::Cow;
use std::fmt;

pub use holds::Hold;
use serde::{Deserialize, Serialize};

use crate::{ControlId, Expr, Kernel, Span, Statement, StatementKind, VariableId};

/// A parsed pragma.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pragma {
    /// Whose it is.
    pub family: Family,
    /// Its parts in order, from the first word on. A bare word is a clause too.
    pub clauses: Vec<Clause>,
    /// The statement that the user wrote it before, if it is about that.
    pub subject: Span,
    /// Whether what it is about is gone: a function that has been inlined, or a loop.
    pub is_stale: bool,
    /// The variables that it copies for each thread or task without naming them.
    pub copied: Vec<VariableId>,
}

/// The tool that a [`Pragma`] speaks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Family {
    /// `omp`
    OpenMp,
    /// `acc`
    OpenAcc,
    /// `HLS`, in any case.
    Hls,
    /// Anything else.
    Other,
}

/// `name`, `name(operands)` or `name=operand`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Clause {
    /// In lower case.
    pub name: String,
    /// The text before its operands: `reduction(+:`.
    pub opening: String,
    /// Its list of objects, each as a name and what follows that: `a`, `a[0:n]`.
    pub items: Vec<Vec<Word>>,
    /// The text after the list, which is all of an expression.
    pub closing: Vec<Word>,
}

/// A piece of a [`Clause`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Word {
    /// As it is written, with macros expanded.
    pub text: String,
    /// What it stands for.
    pub meaning: Meaning,
}

/// What a [`Word`] stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Meaning {
    /// Itself.
    Text,
    /// A name that is nothing of the kernel's, or has not been looked up.
    Name,
    /// The value of a scalar.
    Value(Expr),
    /// A declared object.
    Object {
        /// What is left of it in the model.
        parts: Vec<Operand>,
        /// Whether the text around the kernel declares it, so that its name can stay.
        is_outer: bool,
        /// Whether it is a pointer, so that `parts` only say how far it has moved.
        is_pointer: bool,
    },
    /// Something that has no name in the model, such as a part of an array.
    Lost,
}

/// A part of an object that a [`Pragma`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operand {
    /// Data.
    Variable(VariableId),
    /// A control scalar.
    Control(ControlId),
}

/// First words of pragmas that stand before a loop, and only tune the code for it.
const LOOP_HINTS: &str = "unroll nounroll unroll_and_jam nounroll_and_jam novector nofusion ii \
    loop_count must_iterate prob_iterate loop_coalesce max_concurrency hls_unroll \
    hls_pipeline_init_interval";

/// First words of pragmas that say nothing of loops or of memory.
const INERT: &str = "stdc message region endregion mark pack once warning push_macro pop_macro \
    diag_suppress diag_default diag_warning diag_push diag_pop float_control fp_contract comment";

/// The directives of the Vitis guide.
const HLS_DIRECTIVES: &str = "aggregate alias allocation array_map array_partition array_reshape \
    array_stencil bind_op bind_storage cache data_pack dataflow dependence disaggregate \
    expression_balance function_instantiate inline interface latency loop_flatten loop_merge \
    loop_tripcount occurrence performance pipeline protocol reset resource stable stream top unroll";

/// Clauses that tune how a directive runs, and can be left out.
const TUNING_CLAUSES: &str = "num_threads if schedule dist_schedule proc_bind simdlen grainsize \
    num_tasks priority final num_teams thread_limit aligned nontemporal num_gangs num_workers \
    vector_length";

/// Clauses that give each thread a copy of what they list.
const COPYING_CLAUSES: [&str; 4] = ["private", "firstprivate", "lastprivate", "linear"];

fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

impl Pragma {
    /// The name of the clause at `position`, or nothing.
    fn word(&self, position: usize) -> &str {
        self.clauses.get(position).map_or("", |clause| &clause.name)
    }

    /// The word after the family's: `parallel`, `pipeline`.
    pub fn directive(&self) -> &str {
        self.word(usize::from(self.family != Family::Other))
    }

    /// The first clause that is called `name`.
    pub fn clause(&self, name: &str) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.name == name)
    }

    /// Whether it is an OpenMP or OpenACC directive.
    pub fn is_for_threads(&self) -> bool {
        matches!(self.family, Family::OpenMp | Family::OpenAcc)
    }

    /// Whether it is an OpenMP or OpenACC directive with one of `words`.
    pub fn has(&self, words: &[&str]) -> bool {
        self.is_for_threads() && self.clauses.iter().any(|it| words.contains(&it.name.as_str()))
    }

    /// Whether it is an OpenMP or OpenACC directive that is a statement by itself.
    pub fn stands_alone(&self) -> bool {
        const ALONE: &str = "barrier flush taskwait taskyield threadprivate declare cancel \
            cancellation scan depobj requires allocate error nothing interop update wait cache \
            enter exit init shutdown set routine";
        self.is_for_threads() && is_listed(ALONE, self.directive())
            || self.directive() == "target" && self.has(&["update", "enter", "exit"])
            || self.directive() == "ordered" && self.has(&["depend", "doacross"])
    }

    /// Whether it lets the iterations of the next loop overlap.
    pub fn frees_a_loop(&self) -> bool {
        if self.is_for_threads() {
            return self.has(&["for", "simd", "distribute", "taskloop", "loop"])
                && !self.stands_alone()
                && self.directive() != "ordered";
        }
        let claims = ["ivdep", "simd", "concurrent", "independent", "independent_loop"];
        self.family == Family::Other
            && self.clauses.iter().any(|clause| {
                claims.contains(&clause.name.as_str()) || clause.has_word("assume_safety")
            })
    }

    /// Whether it governs the next statement, which must then stay one.
    pub fn takes_a_statement(&self) -> bool {
        !self.is_stale && (self.is_for_threads() && !self.stands_alone() || self.frees_a_loop())
    }

    /// Whether it must stand just before a loop.
    pub fn takes_a_loop(&self) -> bool {
        let is_hint = match (self.word(0), self.word(1)) {
            ("gcc", "unroll" | "novector") | ("clang", "loop") | ("omp", "unroll" | "tile") => true,
            ("vector", kind) => is_listed("always aligned unaligned", kind),
            (first, _) => is_listed(LOOP_HINTS, first),
        };
        !self.is_stale && (is_hint || self.frees_a_loop())
    }

    /// Whether it is about the statement after it, and not about the list that it is in.
    pub fn precedes_its_subject(&self) -> bool {
        self.takes_a_statement() || self.takes_a_loop()
    }

    /// Whether it starts threads or tasks, or gives work to those of a caller.
    pub fn shares_out_work(&self) -> bool {
        const SHARING: [&str; 11] = [
            "parallel",
            "teams",
            "kernels",
            "for",
            "sections",
            "single",
            "task",
            "taskloop",
            "distribute",
            "target",
            "master",
        ];
        self.has(&SHARING) || self.has(&["masked", "barrier", "taskwait"])
    }

    /// Whether the code after its statement may start before that has ended.
    pub fn never_waits(&self) -> bool {
        self.has(&["nowait", "task", "nogroup", "async"])
    }

    /// Whether it lets the statements of its list overlap.
    pub fn is_dataflow(&self) -> bool {
        self.family == Family::Hls && self.directive() == "dataflow"
    }

    /// Whether it sets the rules of floating-point arithmetic, and so must open its block.
    pub fn sets_arithmetic(&self) -> bool {
        matches!(
            (self.word(0), self.word(1)),
            ("stdc" | "float_control" | "fp_contract", _) | ("clang", "fp")
        )
    }

    /// Whether its meaning is not known, so that it may claim that iterations are independent.
    pub fn is_unknown(&self) -> bool {
        match self.family {
            Family::OpenMp | Family::OpenAcc => false,
            Family::Hls => !is_listed(HLS_DIRECTIVES, self.directive()),
            Family::Other => {
                let is_inert = is_listed(INERT, self.word(0))
                    || matches!(self.word(0), "gcc" | "clang" | "") && self.word(1) != "loop";
                !is_inert && !self.is_stale && !self.takes_a_loop()
            }
        }
    }

    /// Whether it may claim something of the dependences in the loop that holds it.
    pub fn speaks_of_dependences(&self) -> bool {
        self.family == Family::Hls && self.directive() == "dependence" || self.is_unknown()
    }

    /// How many nested loops it is about.
    pub fn collapsed_loops(&self) -> usize {
        let count = |clause: &Clause| usize::try_from(clause.number()?).ok();
        self.clause("collapse").map_or(1, |clause| count(clause).unwrap_or(usize::MAX))
    }

    /// Every word that is, or may be, an operand.
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.clauses.iter().flat_map(Clause::words)
    }

    /// As [`Self::words`], to change them.
    pub fn words_mut(&mut self) -> impl Iterator<Item = &mut Word> {
        self.clauses.iter_mut().flat_map(|it| it.items.iter_mut().flatten().chain(&mut it.closing))
    }

    /// The scalars whose values it uses.
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        self.words().filter_map(Word::value)
    }

    /// Puts what `change` gives in the place of each part of an object that it names or copies.
    pub fn replace_operands(&mut self, mut change: impl FnMut(Operand) -> Vec<Operand>) {
        for word in self.words_mut() {
            if let Meaning::Object { parts, .. } = &mut word.meaning {
                *parts = parts.iter().flat_map(|&part| change(part)).collect();
            }
        }
        let copied = self.copied.iter().flat_map(|&id| change(Operand::Variable(id)));
        self.copied = copied.filter_map(Operand::variable).collect();
    }

    /// The variables in the clauses that are called one of `names`.
    pub fn variables_in(&self, names: &[&str]) -> Vec<VariableId> {
        let chosen = self.clauses.iter().filter(|clause| names.contains(&clause.name.as_str()));
        chosen.flat_map(Clause::variables).collect()
    }

    /// The variables of which it gives each thread a copy.
    pub fn private_variables(&self) -> Vec<VariableId> {
        [self.variables_in(&COPYING_CLAUSES), self.copied.clone()].concat()
    }

    /// The statement that says this.
    pub fn into_statement(self, span: Span) -> Statement {
        let mut statement = Statement::new(StatementKind::Pragma(self.to_string()), span);
        statement.pragma = Some(Box::new(self));
        statement
    }

    /// Takes each name in a list for the variables that `kernel` spells so.
    fn bind_by_spelling(&mut self, kernel: &Kernel) {
        let items = self.clauses.iter_mut().flat_map(|clause| &mut clause.items);
        for word in items.filter_map(|item| item.first_mut()) {
            let named = kernel.each_variable().filter(|(_, variable)| {
                let path = variable.declaration.as_ref().and_then(|it| it.path.first());
                path.unwrap_or(&variable.name).split(['.', '-']).next() == Some(&word.text)
            });
            let parts: Vec<_> = named.map(|(id, _)| Operand::Variable(id)).collect();
            if !parts.is_empty() {
                word.meaning = Meaning::Object { parts, is_outer: false, is_pointer: false };
            }
        }
    }
}

impl Clause {
    /// `name(names)`, where each name is only text.
    pub fn listing(name: &str, names: impl IntoIterator<Item = String>) -> Self {
        let items = names.into_iter().map(|name| vec![Word::new(name, Meaning::Name)]).collect();
        let closing = vec![Word::new(")", Meaning::Text)];
        Self { name: name.to_owned(), opening: format!("{name}("), items, closing }
    }

    /// Its operands and the text between them.
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.items.iter().flatten().chain(&self.closing)
    }

    /// Whether `text` is one of its words, in any case.
    pub fn has_word(&self, text: &str) -> bool {
        let is_it = |word: &str| word.eq_ignore_ascii_case(text);
        self.to_string().split(|it: char| !it.is_alphanumeric() && it != '_').any(is_it)
    }

    /// Its operand, if that is a decimal number.
    pub fn number(&self) -> Option<i128> {
        let text: String = self.words().map(|word| word.text.as_str()).collect();
        text.trim_matches(['(', ')', ' ']).parse().ok()
    }

    /// The variables that it names, as objects.
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.words().flat_map(Word::parts).filter_map(|part| part.variable())
    }

    /// Whether it only tunes how its directive runs, and can be left out.
    pub fn is_tuning(&self) -> bool {
        is_listed(TUNING_CLAUSES, &self.name)
    }

    /// Whether it gives each thread a copy of what it lists.
    pub fn makes_copies(&self) -> bool {
        COPYING_CLAUSES.contains(&self.name.as_str())
    }

    /// Whether a pointer in its list stands for itself, and not for what it points at.
    pub fn is_about_sharing(&self) -> bool {
        self.makes_copies() || is_listed("shared copyin copyprivate uniform", &self.name)
    }
}

impl Word {
    /// A word.
    pub fn new(text: impl Into<String>, meaning: Meaning) -> Self {
        Self { text: text.into(), meaning }
    }

    /// The parts of the object that it names.
    pub fn parts(&self) -> &[Operand] {
        if let Meaning::Object { parts, .. } = &self.meaning { parts } else { &[] }
    }

    /// The value that it stands for.
    pub fn value(&self) -> Option<&Expr> {
        if let Meaning::Value(value) = &self.meaning { Some(value) } else { None }
    }
}

impl Operand {
    /// The variable, if it is one.
    pub fn variable(self) -> Option<VariableId> {
        if let Self::Variable(id) = self { Some(id) } else { None }
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |words: &[Word]| words.iter().map(|word| word.text.as_str()).collect::<String>();
        let items: Vec<_> = self.items.iter().map(|item| text(item)).collect();
        write!(f, "{}{}{}", self.opening, items.join(", "), text(&self.closing))
    }
}

/// The text after `#pragma`.
impl fmt::Display for Pragma {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clauses: Vec<_> = self.clauses.iter().map(Clause::to_string).collect();
        f.write_str(&clauses.join(" "))
    }
}

impl Kernel {
    /// What `statement` says, if it is a pragma. In one that was made from its text alone, a name
    /// stands for the variables that are spelt so.
    pub fn pragma<'s>(&self, statement: &'s Statement) -> Option<Cow<'s, Pragma>> {
        let StatementKind::Pragma(text) = &statement.kind else { return None };
        Some(statement.pragma.as_deref().map_or_else(
            || {
                let mut pragma = Pragma::parse(text);
                pragma.bind_by_spelling(self);
                Cow::Owned(pragma)
            },
            Cow::Borrowed,
        ))
    }

    /// Every pragma, in source order, with where the user wrote it.
    pub fn pragmas(&self) -> Vec<(Cow<'_, Pragma>, Span)> {
        let mut all = Vec::new();
        self.walk(|statement| all.extend(self.pragma(statement).map(|it| (it, statement.span))));
        all
    }
}
