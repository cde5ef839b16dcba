//! Stand-ins for the user's functions that have no body, which record their arguments.

use std::collections::BTreeMap;

use highwater_model::{Expr, ExprKind, Kernel, Type};

use super::kind_of;

/// Each is weak, so that a real definition takes its place if one is linked.
pub fn stubs(kernel: &Kernel) -> String {
    let mut stubs = BTreeMap::new();
    let mut add = |call: &Expr| {
        if let ExprKind::Call { function, arguments, pure } = &call.kind
            && let Some((_, declared)) =
                kernel.surroundings.externals.iter().find(|(name, _)| **name == **function)
        {
            let promoted =
                |own: &Expr| if own.ty == Type::FLOAT { Type::DOUBLE } else { own.ty.promoted() };
            let further = arguments.iter().skip(declared.len()).map(promoted);
            let types: Vec<_> = declared.iter().copied().chain(further).collect();
            stubs.entry(function.clone()).or_insert_with(|| stub(function, &types, call.ty, *pure));
        }
    };
    kernel.body.iter().for_each(|statement| statement.walk_expressions(&mut add));
    stubs.into_values().collect()
}

fn stub(function: &str, types: &[Type], result: Type, is_pure: bool) -> String {
    let (mut parameters, mut body) = (Vec::new(), String::from("  double highwater_sum = 1;\n"));
    for (position, &argument) in types.iter().enumerate() {
        let name = format!("highwater_{position}");
        let Some(ty) = argument.c_name() else {
            parameters.push(format!("void *{name}"));
            body += &format!("  (void){name};\n");
            continue;
        };
        parameters.push(format!("{ty} {name}"));
        body += &format!("  highwater_sum += {name};\n");
        if !is_pure {
            let (what, kind) = (format!("an argument of {function}"), kind_of(argument));
            body += &format!("  highwater_record({what:?}, &{name}, sizeof {name}, {kind});\n");
        }
    }
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let header =
        format!("{} highwater_stub_{function}({parameters})", result.c_name().unwrap_or("void *"));
    let value = match result {
        Type::Void | Type::Opaque { .. } => "(void)highwater_sum",
        _ if is_pure => "return highwater_sum > 0 && highwater_sum < 100 ? highwater_sum : 1",
        _ => "return (void)highwater_sum, 1 + highwater_random() % 100",
    };
    let ending = if matches!(result, Type::Opaque { .. }) { "  return 0;\n" } else { "" };
    format!(
        "\n__attribute__((weak)) {header} __asm__(HIGHWATER_SYMBOL({function}));\n{header} {{\n{body}  {value};\n{ending}}}\n"
    )
}
