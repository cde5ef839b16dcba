//! Applies the options that name parts of the kernel, and checks that each names something.

use highwater_model::{Diagnostic, Span};

use crate::Options;
use crate::control::Classes;
use crate::lower::Lowered;

/// Whether `flag` names the variable, or the struct that it is part of.
fn names(flag: &str, variable: &str) -> bool {
    variable
        .strip_prefix(flag)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.') || rest.starts_with("->"))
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
    let mut refuse = |message: String, help: String| {
        errors.push(Diagnostic::new(message, Span::default()).with_help(help))
    };
    for (flag, given) in [("--temp", &options.temporaries), ("--stream", &options.streams)] {
        for name in given {
            let mut is_known = object_names.contains(name);
            for variable in
                kernel.variables.iter_mut().filter(|variable| names(name, &variable.name))
            {
                variable.visible_after &= flag != "--temp";
                variable.streamed |= flag == "--stream";
                is_known = true;
            }
            if !is_known {
                let message = format!("`{flag} {name}` names no variable of `{}`", kernel.name);
                refuse(
                    message,
                    listed("variables", kernel.variables.iter().map(|variable| &variable.name)),
                );
            }
        }
    }
    let run_time = || kernel.sizes.iter().filter(|size| !size.compile_time).map(|size| &size.name);
    for (name, value) in &options.params {
        if name.ends_with("[]") && !(1..1 << 62).contains(value) {
            refuse(
                format!("`--param {name}={value}` is no length"),
                "give the number of elements".to_owned(),
            );
        } else if !(classes.named.contains(name)
            || used_params.contains(name)
            || lowered.integer_names.contains(name))
        {
            let help = match kernel.sizes.iter().find(|size| size.name == *name) {
                Some(size) if size.compile_time => format!(
                    "`{name}` is fixed when the file is compiled: if it is a macro, set it with `-D {name}={value}`"
                ),
                Some(_) => format!("`{name}` is a constant: change it in the file"),
                None if name.ends_with("[]") => {
                    "`--param 'p[]=N'` gives the length of what a pointer `p` reaches".to_owned()
                }
                None => listed("run-time sizes", run_time()),
            };
            refuse(
                format!(
                    "`--param {name}` names no integer or pointer that `{}` is given",
                    kernel.name
                ),
                help,
            );
        }
    }
    for name in
        options.symbolic.iter().filter(|name| kernel.sizes.iter().all(|size| size.name != **name))
    {
        refuse(
            format!("`--symbolic {name}` names no size of `{}`", kernel.name),
            listed("sizes", kernel.sizes.iter().map(|size| &size.name)),
        );
    }
}
