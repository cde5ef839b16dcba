//! The words of the small text files that describe patterns and recurrences.

use std::io::Read;
use std::path::Path;

use highwater_model::{Budget, Cause, Kernel, Refusal, Span};

use crate::source::Input;
use crate::{Error, Outcome};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Names, numbers and single signs, without the comments that `#` starts.
pub(crate) struct Words<'t> {
    all: Vec<(&'t str, Span)>,
    next: usize,
}

/// The frame of a command that reads such a file. Its outcome has a kernel with only a name.
pub(crate) fn run<T>(
    path: &Path,
    task: impl FnOnce(&mut Words<'_>) -> Result<T, Refusal>,
) -> crate::Result<Outcome<T>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::unreadable(path, error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::unreadable(path, "it is larger than 16 MiB"));
    }
    let mut kernel = Kernel::new(path.file_stem().unwrap_or_default().to_string_lossy());
    kernel.files.push(path.to_owned());
    let result = task(&mut Words::new(&bytes))
        .map_err(|refusal| Error::refused(refusal, kernel.files.clone()))?;
    Ok(Outcome::new(Input::new(kernel, Vec::new()), result, &Budget::default()))
}

impl<'t> Words<'t> {
    fn new(text: &'t [u8]) -> Self {
        let (mut all, mut line) = (Vec::new(), 1);
        let mut start = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        while let rest @ [first, ..] = &text[start..] {
            let length =
                |holds: fn(&u8) -> bool| rest.iter().take_while(|byte| holds(byte)).count();
            let end = start
                + match first {
                    b'#' => length(|byte| *byte != b'\n'),
                    b'0'..=b'9' => length(u8::is_ascii_digit),
                    _ => length(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').max(1),
                };
            let span = Span { file: 0, line, start: start as u32, end: end as u32 };
            let is_word = *first != b'#' && !first.is_ascii_whitespace();
            all.extend(is_word.then(|| (str::from_utf8(&text[start..end]).unwrap_or("?"), span)));
            (start, line) = (end, line + u32::from(*first == b'\n'));
        }
        Self { all, next: 0 }
    }

    /// The next word, which is empty at the end.
    pub fn peek(&self) -> &'t str {
        self.all.get(self.next).map_or("", |it| it.0)
    }

    /// The place of the next word, or at the end that of the last.
    pub fn span(&self) -> Span {
        self.all.get(self.next).or(self.all.last()).map(|it| it.1).unwrap_or_default()
    }

    pub fn skip(&mut self) {
        self.next += 1;
    }

    /// Goes back to the first word.
    pub fn rewind(&mut self) {
        self.next = 0;
    }

    /// Whether the next word is the first of its line.
    pub fn starts_a_line(&self) -> bool {
        self.all.get(self.next.wrapping_sub(1)).is_none_or(|last| last.1.line < self.span().line)
    }

    pub fn takes(&mut self, word: &str) -> bool {
        let is_next = self.peek() == word;
        self.next += usize::from(is_next);
        is_next
    }

    /// The fault of finding the next word in the place of `wanted`.
    pub fn expected(&self, wanted: &str) -> Refusal {
        let found = if self.peek().is_empty() {
            "the end".to_owned()
        } else {
            format!("`{}`", self.peek())
        };
        Refusal::new(
            Cause::Kernel,
            format!("{wanted} is expected here, and not {found}"),
            self.span(),
        )
    }

    pub fn expect(&mut self, word: &str) -> Result<(), Refusal> {
        if self.takes(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn has_name(&self) -> bool {
        self.peek().starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
    }

    pub fn name(&mut self) -> Result<&'t str, Refusal> {
        let name = self.has_name().then(|| self.peek()).ok_or_else(|| self.expected("a name"))?;
        self.skip();
        Ok(name)
    }

    pub fn count(&mut self) -> Result<u64, Refusal> {
        let count = self.peek().parse::<i64>().map_err(|_| self.expected("a number below 2^63"))?;
        self.skip();
        Ok(count.unsigned_abs())
    }

    pub fn integer(&mut self) -> Result<i64, Refusal> {
        let sign = if self.takes("-") { -1 } else { 1 };
        Ok(sign * self.count()? as i64)
    }

    /// A sum such as `i - 2 * j + 1`, as a factor for each of `names`, and a constant.
    pub fn sum(&mut self, names: &[&str]) -> Result<(Vec<i64>, i64), Refusal> {
        let (mut factors, mut constant) = (vec![0_i64; names.len()], 0_i64);
        loop {
            let sign = if self.takes("-") { -1 } else { 1 };
            let factor = if self.has_name() { sign } else { sign * self.count()? as i64 };
            let is_product = self.takes("*") || self.has_name();
            let position = names.iter().position(|&name| name == self.peek());
            let entry = match position.filter(|_| is_product) {
                Some(at) => &mut factors[at],
                None if is_product => {
                    return Err(self.expected(&format!("one of {}", names.join(", "))));
                }
                None => &mut constant,
            };
            *entry = entry.checked_add(factor).ok_or_else(|| self.expected("a smaller sum"))?;
            self.next += usize::from(is_product);
            if !self.takes("+") && self.peek() != "-" {
                return Ok((factors, constant));
            }
        }
    }
}
