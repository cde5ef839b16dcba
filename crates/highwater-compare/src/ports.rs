//! The things that get values or are looked at, and the C that visits their elements.

use highwater_model::Type;

#[derive(Clone, Default)]
pub struct Port {
    pub name: String,
    pub is_filled: bool,
    pub is_compared: bool,
    /// Whether the kernel writes it, so that it should vary.
    pub is_written: bool,
    /// The least and the greatest value that it may be given.
    pub bounds: Option<(u64, u64)>,
    pub extents: Vec<u128>,
}

#[derive(Default)]
pub struct Ports {
    all: Vec<Port>,
}

impl Ports {
    /// Returns its number in the driver.
    pub fn add(&mut self, port: Port) -> usize {
        self.all.push(port);
        self.all.len() - 1
    }

    pub fn elements(&self) -> f64 {
        let sizes = self
            .all
            .iter()
            .map(|port| port.extents.iter().map(|&extent| extent as f64).product::<f64>());
        sizes.sum()
    }

    pub fn has_written(&self) -> bool {
        self.all.iter().any(|port| port.is_written)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// The entries of an array of `struct highwater_port`.
    pub fn entries(&self) -> String {
        let entry = |port: &Port| {
            let uses = u8::from(port.is_filled)
                + 2 * u8::from(port.is_compared)
                + 4 * u8::from(port.is_written);
            let (least, most) = port.bounds.unwrap_or((1, 0));
            let rows: String = match &port.extents[..] {
                [] => "-1, ".into(),
                [_, rows @ ..] => rows.iter().take(7).map(|extent| format!("{extent}, ")).collect(),
            };
            format!(
                "  {{{}, {uses}, {least}, {most}, {{{rows}0}}}},\n",
                quoted(port.name.as_bytes())
            )
        };
        self.all.iter().map(entry).collect()
    }
}

/// A string literal of C.
pub fn quoted(text: &[u8]) -> String {
    let escaped = text.iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// The driver's name for the kind of number that `ty` is.
pub fn kind_of(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "HIGHWATER_TRUTH",
        Type::Int { signed: true, .. } => "HIGHWATER_SIGNED",
        Type::Int { signed: false, .. } => "HIGHWATER_UNSIGNED",
        Type::Float { .. } => "HIGHWATER_REAL",
        _ => "HIGHWATER_COMPLEX",
    }
}

/// Gives memory to each pointer that `text` follows by `->`, from the offset `from` on.
pub fn reach_structs(text: &str, from: usize) -> String {
    let pointers =
        text.match_indices("->").filter(|(end, _)| *end >= from).map(|(end, _)| &text[..end]);
    pointers.map(|pointer| format!("HIGHWATER_REACH({pointer}, sizeof *{pointer}, 1); ")).collect()
}

/// `p` for `((float *)p)`, which is how a `void *` is reached. Any other text stays as it is.
pub fn without_cast(text: &str) -> &str {
    let cast = text.strip_prefix("((").and_then(|rest| rest.strip_suffix(')')?.rsplit_once(')'));
    cast.map_or(text, |(_, pointer)| pointer)
}

/// The elements of one port, in C.
pub struct Walk {
    pub port: usize,
    /// The driver's kind, or `None` to leave that to the compiler.
    pub kind: Option<&'static str>,
    /// The text before each subscript and after the last.
    pub path: Vec<String>,
    pub extents: Vec<String>,
}

impl Walk {
    /// The name at the start of the path.
    pub fn root(path: &[String]) -> Option<&str> {
        let text = without_cast(path.first()?);
        crate::outline::tokens(text.as_bytes()).into_iter().find_map(|token| token.name())
    }

    /// Calls `action` of the driver on each row. With `reach`, null pointers on the way get memory,
    /// whose other bytes are compared as closely as that says.
    pub fn text(&self, action: &str, reach: Option<u8>) -> String {
        let mut element = self.path.first().cloned().unwrap_or_default();
        let (mut text, mut followed, mut row) = (String::from("  "), 0, "1, 0".to_owned());
        let mut loops = 0;
        for (dimension, (after, extent)) in self.path.iter().skip(1).zip(&self.extents).enumerate()
        {
            if let Some(closely) = reach {
                let pointer = without_cast(&element);
                text += &reach_structs(pointer, followed);
                text += &format!(
                    "HIGHWATER_REACH({pointer}, {extent} * sizeof {element}[0], {closely}); "
                );
            }
            followed = element.len();
            let is_row = dimension + 1 == self.extents.len() && !after.contains("->");
            if is_row {
                row = format!("{extent}, sizeof {element}[0]");
                element += &format!("[0]{after}");
            } else {
                let index = format!("highwater_{dimension}");
                text += &format!(
                    "{{ highwater_int {index}; for ({index} = 0; {index} < {extent}; {index}++) {{ "
                );
                element += &format!("[{index}]{after}");
                loops += 1;
            }
        }
        text.extend(reach.map(|_| reach_structs(&element, followed)));
        let kind = self.kind.map_or(format!("HIGHWATER_KIND({element})"), str::to_owned);
        let port = self.port;
        text + &format!(
            "highwater_{action}({port}, {kind}, (void *)&{element}, sizeof {element}, {row});"
        ) + &" } }".repeat(loops)
            + "\n"
    }
}
