//! The loops around a statement, and their pragmas.

use super::draft::{Dialect, Draft, Threads, block};
use super::values::ITERATORS;

#[derive(Clone, Default)]
pub struct Nest {
    /// How many iterations are left out at each end of each loop.
    pub margin: usize,
    pub body: Vec<String>,
    /// Whether its iterations must run in ascending order.
    pub is_ordered: bool,
    /// The clauses that make its iterations independent, each with its one variable.
    pub clauses: Vec<(&'static str, String)>,
    /// Whether the next nest may start before it ends.
    pub may_overlap: bool,
}

impl Draft {
    pub fn nest(&mut self, mut nest: Nest) -> Vec<String> {
        let is_shared = self.is_in_team() && !nest.is_ordered
            || self.threads == Threads::Loops
                && !nest.is_ordered
                && !self.dice.chance("sequential", 30);
        let is_outside = self.dialect == Dialect::C89 || self.dice.chance("outer-iterators", 20);
        let rank = self.extents.len();
        if is_outside {
            for name in &ITERATORS[..rank] {
                self.function.declare(name, format!("int {name};"));
            }
            nest.clauses.extend((rank > 1).then(|| ("private(", "j".into())));
        }
        let mut lines = nest.body.clone();
        if self.dice.chance("hls", 6) {
            lines.insert(0, "#pragma HLS pipeline II=1".into());
        }
        let hint =
            match is_shared || self.is_in_place || nest.is_ordered || !nest.clauses.is_empty() {
                true => "",
                false => self.dice.vary(
                    "hint",
                    8,
                    &["", "#pragma GCC ivdep", "#pragma omp simd", "#pragma GCC unroll 2"],
                ),
            };
        for depth in (0..rank).rev() {
            let is_canonical = is_shared || !hint.is_empty() || self.is_in_team();
            lines = self.one_loop(depth, &nest, lines, is_outside, is_canonical);
            if depth + 1 == rank && !hint.is_empty() {
                lines.insert(0, hint.into());
            }
        }
        if is_shared {
            let pragma = self.sharing(&nest, &lines);
            lines.insert(0, pragma);
        } else if self.is_in_team() {
            lines.insert(0, "#pragma omp single".into());
        } else if hint.is_empty() && self.dice.chance("label", 10) {
            lines[0] = format!("{}: {}", self.dice.scope.replace('.', "_") + "loop", lines[0]);
        }
        lines
    }

    fn one_loop(
        &mut self,
        depth: usize,
        nest: &Nest,
        mut body: Vec<String>,
        is_outside: bool,
        is_canonical: bool,
    ) -> Vec<String> {
        let (name, bound, margin) =
            (ITERATORS[depth], self.function.bounds[depth].clone(), nest.margin);
        let less =
            |amount: usize| if amount > 0 { format!("{bound} - {amount}") } else { bound.clone() };
        let (end, last) = (less(margin), less(margin + 1));
        let ty = if is_outside {
            ""
        } else {
            self.dice.vary(&format!("{name}-type"), 12, &["int ", "long ", "short "])
        };
        match self.dice.vary(&format!("{name}-form"), 25, &["up", "inclusive", "down", "while"]) {
            "inclusive" => {
                block(&format!("for ({ty}{name} = {margin}; {name} <= {last}; ++{name})"), body)
            }
            "down" if !nest.is_ordered => {
                block(&format!("for ({ty}{name} = {last}; {name} >= {margin}; {name}--)"), body)
            }
            "while" if !is_canonical => {
                body.push(format!("{name}++;"));
                let start = vec![format!("{ty}{name} = {margin};")];
                block("", [start, block(&format!("while ({name} < {end})"), body)].concat())
            }
            _ => block(&format!("for ({ty}{name} = {margin}; {name} < {end}; {name}++)"), body),
        }
    }

    /// The directive that shares the outermost loop of `lines` among threads.
    fn sharing(&mut self, nest: &Nest, lines: &[String]) -> String {
        let spell = |(clause, name): &(&str, String)| format!(" {clause}{name})");
        let mut clauses: String = nest.clauses.iter().map(spell).collect();
        if !clauses.is_empty() && self.dice.chance("macro-clause", 20) {
            let name = self.dice.scope.replace('.', "_").to_uppercase() + "CLAUSES";
            self.need(&format!("#define {name}{clauses}"));
            clauses = format!(" {name}");
        }
        clauses +=
            self.dice.vary("schedule", 25, &["", " schedule(dynamic, 2)", " schedule(static, 1)"]);
        if self.extents.len() > 1 && self.dice.chance("collapse", 20) {
            clauses += " collapse(2)";
        }
        if self.is_in_team() {
            let waiting =
                if nest.may_overlap && self.dice.chance("nowait", 70) { " nowait" } else { "" };
            return format!("#pragma omp for{clauses}{waiting}");
        }
        let text = lines.join("\n");
        let words: Vec<_> =
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
        let is_listed = |name: &&String| {
            words.contains(&name.as_str())
                && !ITERATORS.contains(&name.as_str())
                && nest.clauses.iter().all(|(_, known)| known != *name)
        };
        let used: Vec<_> = self.function.names.iter().filter(is_listed).cloned().collect();
        let copied =
            used.iter().find(|name| ["gain", "bias", "level", "n"].contains(&name.as_str()));
        clauses += &match (self.dice.vary("sharing", 45, &["", "none", "copy", "two"]), copied) {
            ("none", _) => format!(" default(none) shared({})", used.join(", ")),
            ("copy", Some(name)) => format!(" firstprivate({name})"),
            ("two", _) => " num_threads(2)".into(),
            _ => String::new(),
        };
        match self.dice.chance("operator", 8) {
            true if self.dialect != Dialect::C89 => {
                format!("_Pragma(\"omp parallel for{clauses}\")")
            }
            _ => format!("#pragma omp parallel for{clauses}"),
        }
    }
}
