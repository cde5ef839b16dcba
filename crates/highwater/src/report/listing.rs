//! The lines of source that a report shows.

use std::collections::BTreeSet;

use highwater_model::{Kernel, Span};
use maud::{Markup, html};

use crate::plot::printable;

/// The lines that are shown on each side of a statement.
const CONTEXT: u32 = 3;
const CHARACTERS: usize = 240;

/// Names a line, for the page's script.
pub fn line_key(span: Span) -> String {
    format!("{}:{}", span.file, span.line)
}

/// The lines around every statement, file by file. That of `peak` is marked.
pub fn listing(kernel: &Kernel, peak: Option<Span>) -> Markup {
    let mut shown = BTreeSet::new();
    kernel.walk(|statement| {
        let Span { file, line, .. } = statement.span;
        let around = line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
        shown.extend(around.filter(|_| line != 0).map(|line| (file, line)));
    });
    html! {
        div.source {
            @for (path, file) in kernel.files.iter().zip(0..).filter(|&(_, file)| shown.range((file, 0)..(file + 1, 0)).next().is_some()) {
                @let text = String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).replace("\r\n", "\n").replace('\r', "\n");
                div.file { (printable(&path.display().to_string())) }
                @for (text, line) in text.lines().zip(1..).filter(|&(_, line)| shown.contains(&(file, line))) {
                    @let key = line_key(Span { file, line, ..Span::default() });
                    div.line.peak[peak.map(line_key).as_ref() == Some(&key)].apart[!shown.contains(&(file, line - 1))] data-line=(key) {
                        span.number { (line) }
                        (printable(&text.replace('\t', "    ")).chars().take(CHARACTERS).collect::<String>())
                    }
                }
            }
        }
    }
}
