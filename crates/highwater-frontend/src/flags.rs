//! Applies the options that name parts of the kernel, and checks that each names something.

use globset::Glob;
use highwater_model::{Diagnostic, Setting, Span};

use crate::Options;
use crate::control::Classes;
use crate::lower::Lowered;

/// A test of whether `flag` names a variable, or the struct that it is part of.
fn matcher(flag: &str) -> impl Fn(&str) -> bool {
    let pattern = flag.contains(['*', '?']).then(|| Glob::new(flag).ok()).flatten();
    let pattern = pattern.map(|pattern| pattern.compile_matcher());
    move |variable| {
        let ends = variable.match_indices(['.', '-']).map(|(at, _)| at).chain([variable.len()]);
        let mut names = ends.map(|end| &variable[..end]);
        names.any(|name| name == flag || pattern.as_ref().is_some_and(|it| it.is_match(name)))
    }
}

fn listed<'n>(kind: &str, names: impl Iterator<Item = &'n String>) -> String {
    const MAX_LISTED: usize = 30;
    let names: Vec<_> = names.take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    if names.is_empty() {
        format!("it has no {kind}")
    } else {
        format!("its {kind} are {}", names.join(", "))
    }
}

pub fn apply(lowered: &mut Lowered, classes: &Classes, options: &Options) {
    let Lowered { kernel, errors, object_names, used_params, .. } = lowered;
    let mut refuse = |message: String, help: String, setting: Option<Setting>| {
        let mut fault = Diagnostic::new(message, Span::default()).with_help(help);
        fault.setting = setting;
        errors.push(fault);
    };
    let roles = [
        (Setting::Temporaries, &options.temporaries),
        (Setting::Streams, &options.streams),
        (Setting::Kept, &options.kept),
    ];
    for (setting, given) in roles {
        for name in given {
            let (mut is_known, is_named) = (object_names.contains(name), matcher(name));
            for variable in kernel.variables.iter_mut().filter(|it| is_named(&it.name)) {
                variable.visible_after &= setting != Setting::Temporaries;
                variable.streamed |= setting == Setting::Streams;
                variable.is_private &= setting == Setting::Temporaries;
                is_known = true;
            }
            if !is_known {
                refuse(
                    format!("`{name}` names no variable of `{}`", kernel.name),
                    listed("variables", kernel.variables.iter().map(|variable| &variable.name)),
                    Some(setting.clone()),
                );
            }
        }
    }
    let run_time = || kernel.sizes.iter().filter(|size| !size.compile_time).map(|size| &size.name);
    let parameter = |text: String| Some(Setting::Parameter(text.into()));
    for (name, value) in &options.params {
        if name.ends_with("[]") && !(1..1 << 62).contains(value) {
            let help = "give the number of elements".to_owned();
            refuse(format!("{value} is no length"), help, parameter(format!("{name}=N")));
        } else if !(classes.named.contains(name)
            || used_params.contains(name)
            || lowered.integer_names.contains(name))
        {
            let (help, setting) = match kernel.sizes.iter().find(|size| size.name == *name) {
                Some(size) if size.compile_time => (
                    format!(
                        "`{name}` is fixed when the file is compiled: if it is a macro, set it with `-D {name}={value}`"
                    ),
                    None,
                ),
                Some(_) => (format!("`{name}` is a constant: change it in the file"), None),
                None if name.ends_with("[]") => (
                    "only what a pointer reaches takes a length".to_owned(),
                    parameter("p[]=N".into()),
                ),
                None => (listed("run-time sizes", run_time()), parameter("NAME=VALUE".into())),
            };
            let message =
                format!("`{name}` names no integer or pointer that `{}` is given", kernel.name);
            refuse(message, help, setting);
        }
    }
    for name in
        options.symbolic.iter().filter(|name| kernel.sizes.iter().all(|size| size.name != **name))
    {
        refuse(
            format!("`{name}` names no size of `{}`", kernel.name),
            listed("sizes", kernel.sizes.iter().map(|size| &size.name)),
            Some(Setting::Symbolic),
        );
    }
}
