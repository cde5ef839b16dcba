//! The same question, put to barvinok's `iscc`: dataflow, `card` of the live relation, then `ub`.
//!
//! A value is a run of a statement that writes. Inputs are written by statements at the start,
//! and outputs are read by statements at the end.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use highwater_math::{Affine, Atom};
use highwater_model::Kernel;
use highwater_model::affine::{AffineKernel, Condition, Node, Operation};
use highwater_model::skeleton::AccessKind;

const QUESTION: &str = "Flow := (last Write before Read under Schedule)[0];
Last := lexmax (Flow . Schedule);
Live := (Moments >>= (Schedule * (dom Last))) * (Moments << Last);
ub (card Live);
";

/// What the peer answered.
pub struct Answer {
    /// Its whole process.
    pub time: Duration,
    /// The same without its start-up and its reading of the sets.
    pub computing: Duration,
    /// Its bound on the peak, as it prints it.
    pub bound: String,
}

/// Runs `$ISCC`, or else `iscc` from the path, on `kernel`.
pub fn time(kernel: &Kernel) -> Result<Answer> {
    let sets = Script::new(kernel)?.text();
    let quickest = |script: &str| {
        let mut best = run(script)?;
        for _ in (0..4).take_while(|_| best.0 < Duration::from_millis(500)).collect::<Vec<_>>() {
            best = best.min(run(script)?);
        }
        anyhow::Ok(best)
    };
    let ((time, bound), (idle, _)) = (quickest(&format!("{sets}{QUESTION}"))?, quickest(&sets)?);
    Ok(Answer { time, computing: time.saturating_sub(idle), bound })
}

/// The time of one process, and the bound that it prints.
fn run(text: &str) -> Result<(Duration, String)> {
    let mut script = tempfile::NamedTempFile::new()?;
    script.write_all(text.as_bytes())?;
    let program = std::env::var_os("ISCC").map_or("iscc".into(), PathBuf::from);
    let start = Instant::now();
    let output =
        Command::new(&program).stdin(Stdio::from(script.reopen()?)).output().with_context(
            || format!("cannot run {}: install barvinok, or set ISCC", program.display()),
        )?;
    let time = start.elapsed();
    let (printed, errors) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success() && errors.is_empty(), "iscc failed: {errors}");
    let bound = printed.split_once("max(").and_then(|(_, rest)| rest.split_once(')'));
    Ok((time, bound.map_or("0", |(bound, _)| bound).to_owned()))
}

#[derive(Default)]
struct Script {
    reads: Vec<String>,
    writes: Vec<String>,
    /// The statements after which values are counted, each with its time and its domain.
    moments: Vec<(String, Vec<String>, String)>,
    /// The statements that stand for inputs and outputs.
    boundary: Vec<(String, Vec<String>, String)>,
    /// The statements that read outputs, before they are cut down to what is written.
    outputs: Vec<String>,
}

impl Script {
    fn new(kernel: &Kernel) -> Result<Self> {
        let view = AffineKernel::new(kernel)?;
        ensure!(view.doubts.iter().all(Option::is_none), "the kernel depends on data");
        ensure!(view.parameters.is_empty(), "a size has no value");
        let mut script = Self::default();
        script.moments.push(("Start[]".into(), vec!["1".into()], "true".into()));
        for (id, variable) in kernel.each_variable().filter(|(_, variable)| !variable.constant) {
            ensure!(!variable.streamed, "`{}` is streamed", variable.name);
            let (index, element) = (id.0, names(variable.extents.len()));
            let (input, output) =
                (format!("In{index}[{element}]"), format!("Out{index}[{element}]"));
            script.writes.push(format!("{input} -> V{index}[{element}]"));
            script.boundary.push((input, vec!["0".into()], "true".into()));
            if variable.keeps_outputs() {
                script.outputs.push(format!("{output} -> V{index}[{element}]"));
                script.boundary.push((output, vec!["3".into()], "true".into()));
            }
        }
        script.add(kernel, &view.body, &["2".into()], "true", &mut 0)?;
        Ok(script)
    }

    /// `time` alternates positions and iterators.
    fn add(
        &mut self,
        kernel: &Kernel,
        nodes: &[Node],
        time: &[String],
        domain: &str,
        position: &mut usize,
    ) -> Result<()> {
        let depth = time.len() / 2;
        for node in nodes {
            *position += 1;
            let here = [time, &[position.to_string()]].concat();
            match node {
                Node::Loop(inner) => {
                    let time = [here, vec![format!("{}*x{depth}", inner.step.signum())]].concat();
                    let domain = format!("{domain} and {}", condition(&inner.domain));
                    self.add(kernel, &inner.body, &time, &domain, &mut 0)?;
                }
                Node::Guard(guard, body) => {
                    let domain = format!("{domain} and {}", condition(guard));
                    self.add(kernel, body, time, &domain, position)?;
                }
                Node::Operation(operation) => self.operation(kernel, operation, here, domain)?,
                _ => bail!("the view has a node that the peer cannot take"),
            }
        }
        Ok(())
    }

    fn operation(
        &mut self,
        kernel: &Kernel,
        operation: &Operation,
        time: Vec<String>,
        domain: &str,
    ) -> Result<()> {
        let iterators = names(time.len() / 2 - 1);
        let statement = format!("S{}[{iterators}]", self.moments.len());
        let mut is_real = false;
        for (position, access) in operation.accesses.iter().enumerate() {
            let subscripts: Vec<_> = access.subscripts.iter().map(form).collect();
            let (element, guard) = (subscripts.join(", "), condition(&access.guard));
            let reach = format!("-> V{}[{element}] : {domain} and {guard}", access.variable.0);
            match access.kind {
                _ if kernel[access.variable].constant => continue,
                AccessKind::Unset => continue,
                AccessKind::Read => self.reads.push(format!("{statement} {reach}")),
                AccessKind::Write if position + 1 == operation.accesses.len() => {
                    self.writes.push(format!("{statement} {reach}"));
                }
                // A statement holds one value, so a further write needs a statement of its own.
                AccessKind::Write => {
                    let twin = format!("T{}[{iterators}]", self.boundary.len());
                    self.writes.push(format!("{twin} {reach}"));
                    self.boundary.push((twin, time.clone(), domain.to_owned()));
                }
            }
            is_real = true;
        }
        self.moments.extend(is_real.then(|| (statement, time, domain.to_owned())));
        Ok(())
    }

    fn text(&self) -> String {
        let all = self.moments.iter().chain(&self.boundary);
        let width = all.map(|(_, time, _)| time.len()).max().unwrap_or(0);
        let schedule = |statements: &[(String, Vec<String>, String)]| {
            let padded = statements.iter().map(|(statement, time, domain)| {
                let zeros = ", 0".repeat(width - time.len());
                format!("{statement} -> [{}{zeros}] : {domain}", time.join(", "))
            });
            relation(&padded.collect::<Vec<_>>())
        };
        format!(
            "Moments := {};\nSchedule := Moments + {};\nWrite := {};\n\
             Read := {} + ({} ->* (Write (dom Moments + dom {})));\n",
            schedule(&self.moments),
            schedule(&self.boundary),
            relation(&self.writes),
            relation(&self.reads),
            relation(&self.outputs),
            schedule(
                &self
                    .boundary
                    .iter()
                    .filter(|own| own.0.starts_with('T'))
                    .cloned()
                    .collect::<Vec<_>>()
            ),
        )
    }
}

/// An empty pair of braces would be read as a set.
fn relation(parts: &[String]) -> String {
    format!("{{ None[] -> None[] : false; {} }}", parts.join("; "))
}

fn names(count: usize) -> String {
    (0..count).map(|index| format!("x{index}")).collect::<Vec<_>>().join(", ")
}

fn form(form: &Affine) -> String {
    let terms = form.terms().iter().map(|(atom, coefficient)| match atom {
        Atom::Var(var) => format!("{coefficient}*x{} + ", var.0),
        Atom::Floor(floor) => {
            let numerator = self::form(floor.numerator());
            format!("{coefficient}*floor(({numerator})/{}) + ", floor.denominator())
        }
    });
    format!("{}{}", terms.collect::<String>(), form.constant_term())
}

fn condition(holds: &Condition) -> String {
    let joined = |parts: &[Condition], word: &str, neutral: &str| {
        let parts = parts.iter().map(|part| format!(" {word} {}", condition(part)));
        format!("({neutral}{})", parts.collect::<String>())
    };
    match holds {
        Condition::NonNegative(own) => format!("{} >= 0", form(own)),
        Condition::Zero(own) => format!("{} = 0", form(own)),
        Condition::All(parts) => joined(parts, "and", "true"),
        Condition::Any(parts) => joined(parts, "or", "false"),
    }
}
