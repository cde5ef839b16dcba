//! What a pragma says about the order of a kernel's operations.

/// A pragma's words, split where its clauses are.
pub struct Directive<'t> {
    /// The words outside all brackets, in lower case.
    words: Vec<String>,
    /// Each word inside brackets, with the word before those.
    arguments: Vec<(String, &'t str)>,
}

impl<'t> Directive<'t> {
    pub fn new(text: &'t str) -> Self {
        let (mut words, mut arguments, mut depth) = (Vec::<String>::new(), Vec::new(), 0_usize);
        let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
        for piece in text.split_inclusive(is_separator) {
            match piece.trim_end_matches(is_separator) {
                "" => {}
                word if depth == 0 => words.push(word.to_ascii_lowercase()),
                word => arguments.push((words.last().cloned().unwrap_or_default(), word)),
            }
            depth = (depth + usize::from(piece.ends_with('(')))
                .saturating_sub(piece.ends_with(')').into());
        }
        Self { words, arguments }
    }

    fn is(&self, family: &str) -> bool {
        self.words.first().is_some_and(|first| first == family)
    }

    /// Whether it is an OpenMP or OpenACC directive with one of `words`.
    pub fn has(&self, words: &[&str]) -> bool {
        (self.is("omp") || self.is("acc"))
            && self.words.iter().any(|own| words.contains(&own.as_str()))
    }

    /// Whether it lets the iterations of the next loop overlap.
    pub fn frees_a_loop(&self) -> bool {
        self.has(&["for", "simd", "distribute", "taskloop", "loop"])
            || self.words.iter().any(|word| word == "ivdep")
    }

    /// Whether it governs the next statement.
    pub fn takes_a_statement(&self) -> bool {
        (self.is("omp") || self.is("acc") || self.frees_a_loop())
            && !self.has(&["barrier", "flush", "taskwait", "taskyield", "threadprivate", "declare"])
    }

    pub fn is_dataflow(&self) -> bool {
        self.is("hls") && self.words.get(1).is_some_and(|word| word == "dataflow")
    }

    /// The words in the brackets of the clauses that are called one of `clauses`.
    pub fn arguments(&self, clauses: &[&str]) -> Vec<&'t str> {
        let chosen = self.arguments.iter().filter(|(clause, _)| clauses.contains(&clause.as_str()));
        chosen.map(|(_, word)| *word).collect()
    }
}
