//! A C file for a model that has none.

use std::collections::BTreeMap;

use highwater_model::{Expr, ExprKind, Kernel, Refusal, Scope, Type, Variable};

use crate::body::Printer;
use crate::names::{Names, identifier};
use crate::page::Page;
use crate::scopes::Object;

/// `kernel` as a file that needs no header. Sizes with a value are macros, and the others are
/// parameters. A first comment names the flags that give the variables their roles.
pub fn print_kernel(kernel: &Kernel) -> Result<String, Refusal> {
    kernel.validate()?;
    let mut printer = Printer::new(Names::new(kernel, false), Page::new(b"", 0..0));
    let names = &printer.names;
    let mut text = roles(names);
    let mut parameters = Vec::new();
    for size in &kernel.sizes {
        let (name, ty) = (identifier(&size.name), names.type_name(size.ty, None));
        match size.value {
            Some(value) => {
                let value = Expr::new(ExprKind::Int(value), size.ty, size.span);
                text += &format!("#define {name} ({})\n", names.expression(&value));
            }
            None => parameters.push(format!("{ty} {name}")),
        }
    }
    text += &prototypes(names);
    for (id, variable) in kernel.each_variable().filter(|(_, it)| is_outside(it)) {
        let declarator = names.declarator(id);
        let is_fixed = kernel.declared_elements(id).is_some();
        match &variable.values {
            Some(values) if variable.constant => {
                let values: Vec<_> = values.iter().map(i128::to_string).collect();
                text += &format!("const {declarator} = {{{}}};\n", values.join(", "));
            }
            _ if variable.constant => text += &format!("extern const {declarator};\n"),
            _ if variable.scope == Scope::Parameter || !is_fixed => parameters.push(declarator),
            _ => text += &format!("{declarator};\n"),
        }
        printer.declared.insert(Object::Variable(id));
    }
    let result = kernel.surroundings.result.as_ref().map_or(Type::Void, |result| result.ty);
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let (result, name) = (names.type_name(result, None), identifier(&kernel.name));
    text += &format!("\n{result} {name}({parameters}) {{");
    printer.kernel(|_| {})?;
    Ok(format!("{}{}\n}}\n", text.trim_start(), String::from_utf8_lossy(&printer.page.text)))
}

fn is_outside(variable: &Variable) -> bool {
    let is_shared = variable.set_before || variable.visible_after && variable.name != "return";
    variable.arena.is_none() && (variable.scope != Scope::Local || variable.constant || is_shared)
}

fn roles(names: &Names<'_>) -> String {
    let flag = |flag: &str, applies: fn(&Variable) -> bool| {
        let chosen = names.kernel.each_variable().filter(|(_, it)| applies(it));
        let chosen: Vec<_> = chosen.map(|(id, _)| names.paths[id.0][0].as_str()).collect();
        (!chosen.is_empty()).then(|| format!("/* Analyse with {flag} {} */\n", chosen.join(",")))
    };
    let temporaries = flag("--temp", |it| is_outside(it) && !it.visible_after && !it.constant);
    temporaries.into_iter().chain(flag("--stream", |it| it.streamed)).collect()
}

fn prototypes(names: &Names<'_>) -> String {
    let mut prototypes = BTreeMap::new();
    let mut declare = |call: &Expr| {
        let ExprKind::Call { function, arguments, pure } = &call.kind else { return };
        let types = arguments.iter().map(|argument| match argument.kind {
            ExprKind::Address { writable: false, .. } => "const void *",
            _ => names.type_name(argument.ty, None),
        });
        let types = types.collect::<Vec<_>>().join(", ");
        let types = if types.is_empty() { "void" } else { &types };
        let attribute = if *pure { " __attribute__((pure))" } else { "" };
        let line = format!("{} {function}({types}){attribute};\n", names.type_name(call.ty, None));
        prototypes.entry(function.clone()).or_insert(line);
    };
    names.kernel.body.iter().for_each(|statement| statement.walk_expressions(&mut declare));
    prototypes.into_values().collect()
}
