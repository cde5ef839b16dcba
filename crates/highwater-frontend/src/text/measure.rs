//! Asks the compiler for the size of a struct, a union or an enumeration.
//!
//! Padding, packing, bit-fields and short enumerations depend on the target and on flags, so they
//! are not worked out here. The file is cut off after the type's definition, and a faulty
//! declaration is added whose type holds the size: gcc and clang both name that type in their
//! message, in any scope and for any target, without making code.

use std::io::Write;
use std::process::Stdio;

use super::{Kind, Unit};

const PROBE: &str = "highwater_measure";

/// What the compiler makes of a type.
#[derive(Clone, Copy)]
pub struct Measure {
    pub bytes: i128,
    /// For an enumeration.
    pub is_signed: bool,
}

impl Unit<'_> {
    /// Whether there is a compiler to ask.
    pub fn has_compiler(&self) -> bool {
        self.input.compiler.is_some()
    }

    /// The type whose definition starts with the keyword at `token`.
    pub fn measure(&self, token: usize) -> Option<Measure> {
        if let Some((unit, index)) =
            token.checked_sub(self.first_linked).and_then(|at| self.origins.get(at))
        {
            return unit.measure(*index);
        }
        *self.measures.borrow_mut().entry(token).or_insert_with(|| self.ask(&self.probe(token)?))
    }

    /// The brace that opens the definition after the keyword at `token`, and the type's tag.
    fn definition(&self, token: usize) -> Option<(usize, Option<&str>)> {
        let (mut depth, mut tag) = (0_usize, None);
        for (at, next) in self.tokens.iter().enumerate().skip(token + 1) {
            match next.text {
                "(" | "[" => depth += 1,
                ")" | "]" => depth = depth.checked_sub(1)?,
                _ if depth > 0 => {}
                "{" => return Some((at, tag)),
                _ if next.kind != Kind::Word || tag.is_some() => return None,
                word if self.tokens[at + 1].text != "(" => tag = Some(word),
                _ => {}
            }
        }
        None
    }

    /// The semicolon that ends the outermost declaration around the keyword at `token`.
    fn end_of_declaration(&self, token: usize) -> Option<usize> {
        let (mut opens_a_type, mut open_braces) = (None, Vec::new());
        self.tokens.iter().enumerate().position(|(at, next)| {
            match next.text {
                "struct" | "union" | "enum" => opens_a_type = self.definition(at).map(|it| it.0),
                "{" => open_braces.push(opens_a_type == Some(at)),
                "}" => drop(open_braces.pop()),
                _ => {}
            }
            at > token && next.text == ";" && !open_braces.contains(&true)
        })
    }

    fn probe(&self, token: usize) -> Option<String> {
        let output = &self.input.output;
        let offset =
            |at: usize| self.tokens[at].text.as_ptr().addr().checked_sub(output.as_ptr().addr());
        let (brace, tag) = self.definition(token)?;
        let (brace, end) = (offset(brace)?, offset(self.end_of_declaration(token)?)?);
        let new_tag = if tag.is_some() { "" } else { " highwater_type " };
        let ty = format!("{} {}", self.tokens[token].text, tag.unwrap_or(new_tag));
        let sign = if ty.starts_with("enum") { format!("(({ty})-1 < 1)") } else { "0".to_owned() };
        let text = format!(
            "{}{new_tag}{};\nstruct {PROBE} {{ char c; }} (*highwater_probe)[2 * sizeof({ty}) + {sign} + 2] = 0.5;\n",
            output.get(..brace)?,
            output.get(brace..end)?
        );
        // clang would expand the macros a second time.
        let is_macro = |line: &&str| line.starts_with("#define ") || line.starts_with("#undef ");
        Some(text.split_inclusive('\n').filter(|line| !is_macro(line)).collect())
    }

    fn ask(&self, probe: &str) -> Option<Measure> {
        let mut command = self.input.compiler.as_ref()?.command();
        let language = if self.is_cpp { "c++-cpp-output" } else { "cpp-output" };
        command.args(["-fsyntax-only", "-w", "-x", language, "-"]).env("LC_ALL", "C");
        tracing::debug!(?command, "measuring a type");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().ok()?;
        let mut stdin = child.stdin.take()?;
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(probe.as_bytes()));
            child.wait_with_output()
        });
        // After any other error, the compiler may have made up part of the type.
        let complaints = String::from_utf8_lossy(&output.ok()?.stderr).into_owned();
        let first = complaints.lines().find(|line| line.contains("error: "))?;
        let (_, extent) = first.split_once(PROBE)?.1.split_once("(*)[")?;
        let extent: i128 = extent.split(']').next()?.parse().ok()?;
        Some(Measure { bytes: extent / 2 - 1, is_signed: extent % 2 == 1 })
    }
}
