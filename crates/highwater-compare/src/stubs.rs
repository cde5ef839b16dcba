//! Stand-ins for the functions that have no body, which record their arguments and return inputs.

use std::collections::BTreeMap;

use highwater_model::{Expr, ExprKind, Kernel, Type};

use crate::ports::{Port, Ports, kind_of};

/// What every call of a function passes in one position.
#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Number(Type),
    /// The address of at least `count` elements.
    Elements {
        ty: Type,
        count: u128,
        is_read: bool,
        is_filled: bool,
    },
    Other,
}

impl Argument {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (
                Self::Elements { ty, count, is_read, is_filled },
                Self::Elements { ty: same, count: fewer, is_read: reads, is_filled: fills },
            ) if ty == same => {
                let (is_read, is_filled) = (is_read && reads, is_filled && fills);
                Self::Elements { ty, count: count.min(fewer), is_read, is_filled }
            }
            _ if self == other => self,
            _ => Self::Other,
        }
    }
}

struct Signature {
    arguments: Vec<Argument>,
    /// How many of them its prototype names.
    declared: usize,
    result: Type,
    is_pure: bool,
}

/// Each is weak, so that a real definition takes its place if one is linked. `is_assigned` says
/// which variables the kernel's own statements write.
pub fn stubs(
    kernel: &Kernel,
    extents: &[Vec<u128>],
    is_assigned: &[bool],
    ports: &mut Ports,
) -> String {
    let describe = |argument: &Expr, declared: Option<&Type>| match &argument.kind {
        ExprKind::Address { place, writable } => {
            let (variable, extents) = (&kernel[place.variable], &extents[place.variable.0]);
            let is_packed = variable
                .declaration
                .iter()
                .all(|declaration| declaration.path.iter().skip(1).all(String::is_empty));
            // The elements from the address to the end of the row, or plane, that it starts.
            let varying =
                place.subscripts.iter().rposition(|index| index.constant(kernel) != Some(0));
            let count = extents[varying.map_or(0, |at| at + 1)..].iter().product();
            let is_read = variable.set_before || is_assigned[place.variable.0] || !writable;
            let is_filled = *writable && !variable.constant;
            Argument::Elements {
                ty: variable.ty,
                count: if is_packed { count } else { 1 },
                is_read,
                is_filled,
            }
        }
        _ => {
            let promoted =
                if argument.ty == Type::FLOAT { Type::DOUBLE } else { argument.ty.promoted() };
            let ty = declared.copied().unwrap_or(promoted);
            if ty.c_name().is_some() { Argument::Number(ty) } else { Argument::Other }
        }
    };
    let mut signatures = BTreeMap::new();
    let mut add = |call: &Expr| {
        let ExprKind::Call { function, arguments, pure } = &call.kind else { return };
        let mut externals = kernel.surroundings.externals.iter();
        let Some((_, declared)) = externals.find(|(name, _)| **name == **function) else { return };
        let found: Vec<_> = arguments
            .iter()
            .enumerate()
            .map(|(at, argument)| describe(argument, declared.get(at)))
            .collect();
        let known = signatures.entry(function.clone()).or_insert_with(|| Signature {
            arguments: found.clone(),
            declared: declared.len(),
            result: call.ty,
            is_pure: *pure,
        });
        let both = known.arguments.iter().zip(found).enumerate();
        let both =
            both.take_while(|(at, (known_one, found))| *at < known.declared || *known_one == found);
        known.arguments = both.map(|(_, (known, found))| known.and(found)).collect();
    };
    kernel.body.iter().for_each(|statement| statement.walk_expressions(&mut add));
    signatures.iter().map(|(name, signature)| stub(name, signature, ports)).collect()
}

fn c_name(ty: Type) -> &'static str {
    if ty == Type::Bool { "unsigned char" } else { ty.c_name().unwrap_or("void *") }
}

fn stub(function: &str, signature: &Signature, ports: &mut Ports) -> String {
    let Signature { arguments, result, is_pure, .. } = signature;
    let (mut parameters, mut body, mut key) = (Vec::new(), String::new(), String::from("0"));
    if !is_pure {
        let port = ports.add(Port { name: format!("a call of {function}"), ..Port::default() });
        body += &format!("  highwater_record({port}, HIGHWATER_OTHER, 0, 0, 0, 0);\n");
    }
    for (position, argument) in arguments.iter().enumerate() {
        let (name, what) =
            (format!("highwater_{position}"), format!("argument {} of {function}", position + 1));
        let declared = if let Argument::Number(ty) = argument { c_name(*ty) } else { "void *" };
        parameters.push(format!("{declared} {name}"));
        let mut visit =
            |action: &str, name_of_port: &str, ty: Type, address: &str, extents: Vec<u128>| {
                let (bytes, count) = (ty.bytes(), extents.first().copied().unwrap_or(1));
                let port =
                    ports.add(Port { name: name_of_port.into(), extents, ..Port::default() });
                body += &format!(
                    "  highwater_{action}({port}, {}, {address}, {bytes}, {count}, {bytes});\n",
                    kind_of(ty)
                );
            };
        match *argument {
            Argument::Number(_) if *is_pure => key = format!("({key}) * 3.0 + {name}"),
            Argument::Number(ty) => visit("record", &what, ty, &format!("&{name}"), Vec::new()),
            Argument::Elements { ty, count, is_read, is_filled } if !is_pure => {
                is_read.then(|| visit("record", &format!("({what})"), ty, &name, vec![count]));
                is_filled.then(|| visit("fill", &what, ty, &name, vec![count]));
            }
            _ => body += &format!("  (void){name};\n"),
        }
    }
    let (ty, kind) = (c_name(*result), kind_of(*result));
    if *result != Type::Void {
        body = format!("  {ty} highwater_value = 0;\n{body}");
        if result.c_name().is_some() {
            let port = ports.add(Port { name: format!("{function}()"), ..Port::default() });
            let value = format!("{port}, {kind}, &highwater_value, sizeof highwater_value");
            body += &match is_pure {
                true => format!("  highwater_derive({value}, {key});\n"),
                false => format!("  highwater_fill({value}, 1, 0);\n"),
            };
        }
        body += "  return highwater_value;\n";
    }
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let head = format!("{ty} highwater_stub_{function}({parameters})");
    format!("\n__attribute__((weak)) {head} HIGHWATER_SYMBOL({function});\n{head} {{\n{body}}}\n")
}

/// Zeros under the name of an object that the file declares and does not define.
pub fn storage(name: &str, bytes: &str) -> String {
    let declaration = format!("char highwater_storage_{name}[{bytes}]");
    format!(
        "extern {declaration} HIGHWATER_SYMBOL({name});\n__attribute__((weak, aligned(64))) {declaration} = {{0}};\n"
    )
}

/// A function of unknown type that does nothing, under the name `symbol`.
pub fn idle(symbol: &str) -> String {
    format!(
        "long highwater_idle_{symbol}(void) HIGHWATER_SYMBOL({symbol});\nlong highwater_idle_{symbol}(void) {{ return 0; }}\n"
    )
}
