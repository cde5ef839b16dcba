//! The lines of a file in isl's notation: its definitions, and the comments on its arrays.

use highwater_model::{Expr, Kernel, Refusal, Scope, Span, Type, Variable};

use super::read::{UNIONS, fault};

/// Other names that scripts for iscc give the unions.
const ALIASES: [(&str, &str); 6] = [
    ("Dom", "Domain"),
    ("Reads", "Read"),
    ("Writes", "Write"),
    ("Sched", "Schedule"),
    ("Order", "Schedule"),
    ("Theta", "Schedule"),
];

fn canonical(name: &str) -> &str {
    ALIASES.iter().find(|it| it.0 == name.trim()).map_or(name.trim(), |it| it.1)
}

/// The value of an extent, given its text.
type Extent<'a> = &'a dyn Fn(&str) -> Option<Expr>;

/// Declares the arrays that have a comment, and returns each `Name := value;`.
pub fn definitions(
    kernel: &mut Kernel,
    text: &str,
    extent: Extent<'_>,
) -> Result<Vec<(Span, &'static str, String)>, Refusal> {
    let (mut found, mut offset): (Vec<(Span, &str, String)>, _) = (Vec::new(), 0);
    for (line, whole) in (1..).zip(text.split_inclusive('\n')) {
        let span =
            Span { file: 0, line, start: offset, end: offset + whole.trim_end().len() as u32 };
        offset += whole.len() as u32;
        let (code, comment) = whole
            .trim_start_matches('\u{feff}')
            .split_once('#')
            .unwrap_or((whole.trim_start_matches('\u{feff}'), ""));
        if let Some(array) = comment.trim().strip_prefix("array ") {
            let variable = array_of(array, span, extent).ok_or_else(|| {
                fault("this array cannot be read", span)
                    .with_help("write it as in `# array A double[64][64] temporary`")
            })?;
            kernel.variables.push(variable);
        }
        match (code.split_once(":="), found.last_mut()) {
            (Some((name, value)), _) => {
                let known = UNIONS.into_iter().find(|known| {
                    *known == canonical(name) && found.iter().all(|own| own.1 != *known)
                });
                let help = format!("a model defines each of {} at most once", UNIONS.join(", "));
                found.push((
                    span,
                    known.ok_or_else(|| {
                        fault(format!("`{}` is not expected here", name.trim()), span)
                            .with_help(help)
                    })?,
                    value.into(),
                ));
            }
            (None, Some(last)) => last.2 += &format!(" {code}"),
            (None, None) if code.trim().is_empty() => {}
            (None, None) => {
                return Err(fault("this is not a definition such as `Domain := { ... };`", span));
            }
        }
    }
    for (.., value) in &mut found {
        // Every union counts only within the domain anyway.
        let whole = value.trim().trim_end_matches(';');
        let restricted = whole.rsplit_once('*').filter(|(_, by)| canonical(by) == "Domain");
        *value = restricted.map_or(whole, |it| it.0).trim().to_owned();
    }
    Ok(found)
}

fn array_of(text: &str, span: Span, extent: Extent<'_>) -> Option<Variable> {
    let (name, rest) = text.trim().split_once(' ')?;
    let role = ["temporary", "input", "output", "streamed"]
        .into_iter()
        .find(|role| rest.ends_with(role))
        .unwrap_or_default();
    let mut parts = rest[..rest.len() - role.len()].trim().split('[');
    let type_name = parts.next()?.trim();
    let integers = [8, 16, 32, 64, 128]
        .into_iter()
        .flat_map(|bits| [true, false].map(|signed| Type::Int { bits, signed }));
    let mut known =
        integers.chain([16, 8, 4, 2].map(|bytes| Type::Float { bytes })).chain([Type::Bool]);
    let opaque = || Some(Type::Opaque { bytes: type_name.strip_prefix("opaque")?.parse().ok()? });
    let ty = known.find(|own| own.c_name() == Some(type_name)).or_else(opaque)?;
    let extent = |part: &str| match part.trim().strip_suffix(']')? {
        "" => Some(None),
        text => extent(text).map(Some),
    };
    let scope = if matches!(role, "temporary" | "output") { Scope::Local } else { Scope::Global };
    let mut variable = Variable::new(name, ty, parts.map(extent).collect::<Option<_>>()?, scope);
    (variable.visible_after, variable.streamed, variable.span) =
        (!matches!(role, "temporary" | "input"), role == "streamed", span);
    Some(variable)
}
