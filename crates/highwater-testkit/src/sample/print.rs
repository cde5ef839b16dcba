//! A sample as C.

use super::tree::{Declaration, ElementType, Home, Index, Node, Reference, Term, Test};
use super::{Sample, iterator_name};

const PRELUDE: [(&str, &str); 3] = [
    ("MIN(", "#define MIN(a, b) ((a) < (b) ? (a) : (b))\n"),
    ("MAX(", "#define MAX(a, b) ((a) > (b) ? (a) : (b))\n"),
    ("use(", "void use(double);\n"),
];

impl Sample {
    /// A whole C file, whose one function is `kernel`. It may call `use`, which it only declares.
    pub fn to_c(&self) -> String {
        let mut body = String::new();
        self.print_body(&self.body, 0, 1, &mut body);
        let declared = |home: Home| {
            self.variables.iter().filter(move |variable| variable.home == home).map(declarator)
        };
        let mut text = String::new();
        for (flag, names) in [("temp", self.temporaries()), ("stream", self.streams())] {
            if !names.is_empty() {
                text += &format!("/* Analyse with --{flag} {} */\n", names.join(","));
            }
        }
        text.extend(PRELUDE.iter().filter(|(mark, _)| body.contains(mark)).map(|(_, line)| *line));
        text.extend(declared(Home::Global).map(|global| global + ";\n"));
        let parameters = declared(Home::Parameter).collect::<Vec<_>>().join(", ");
        let parameters = if parameters.is_empty() { "void" } else { &parameters };
        text += &format!("\nvoid kernel({parameters}) {{\n");
        text.extend(declared(Home::Local).map(|local| format!("  {local};\n")));
        text.trim_start().to_owned() + &body + "}\n"
    }

    fn print_body(&self, nodes: &[Node], depth: usize, level: usize, text: &mut String) {
        let indent = "  ".repeat(level);
        for node in nodes {
            *text += &indent;
            match node {
                Node::Loop { start, end, step, body } => {
                    let (name, start, end) =
                        (iterator_name(depth), self.index(start), self.index(end));
                    let advance = match step {
                        1 => format!("< {end}; {name}++"),
                        -1 => format!("> {end}; {name}--"),
                        2.. => format!("< {end}; {name} += {step}"),
                        _ => format!("> {end}; {name} -= {}", -step),
                    };
                    *text += &format!("for (int {name} = {start}; {name} {advance}) {{\n");
                    self.print_body(body, depth + 1, level + 1, text);
                    *text += &format!("{indent}}}\n");
                }
                Node::If { test, then, otherwise } => {
                    *text += &format!("if ({}) {{\n", self.test(test));
                    self.print_body(then, depth, level + 1, text);
                    if !otherwise.is_empty() {
                        *text += &format!("{indent}}} else {{\n");
                        self.print_body(otherwise, depth, level + 1, text);
                    }
                    *text += &format!("{indent}}}\n");
                }
                Node::Operation { target, compound, operands } => {
                    let sum = self.sum(target.as_ref(), operands, depth);
                    let assign = if *compound { "+=" } else { "=" };
                    *text += &match target {
                        Some(target) => format!("{} {assign} {sum};\n", self.place(target)),
                        None => format!("use({sum});\n"),
                    };
                }
            }
        }
    }

    /// Whether `operand` must be compared and not converted, since its value may not fit.
    pub(super) fn is_compared(&self, target: Option<&Reference>, operand: &Reference) -> bool {
        let is_floating = |place: &Reference| self.variables[place.variable].ty.is_floating();
        target.is_some_and(|target| !is_floating(target)) && is_floating(operand)
    }

    fn sum(&self, target: Option<&Reference>, operands: &[Reference], depth: usize) -> String {
        let term = |operand: &Reference| match self.is_compared(target, operand) {
            true => format!("({} > 1)", self.place(operand)),
            false => self.place(operand),
        };
        let last = depth.checked_sub(1).map_or("1".into(), iterator_name);
        operands.iter().map(term).chain([last]).collect::<Vec<_>>().join(" + ")
    }

    fn place(&self, place: &Reference) -> String {
        let subscripts = place.subscripts.iter().map(|index| format!("[{}]", self.index(index)));
        format!("{}{}", self.variables[place.variable].name, subscripts.collect::<String>())
    }

    fn test(&self, test: &Test) -> String {
        let operand = |inner: &Test| match (test, inner) {
            (Test::And(_), Test::Or(_)) | (Test::Or(_), Test::And(_)) => {
                format!("({})", self.test(inner))
            }
            _ => self.test(inner),
        };
        match test {
            Test::Compare(left, op, right) => {
                format!("{} {} {}", self.index(left), op.symbol(), self.index(right))
            }
            Test::And(both) => format!("{} && {}", operand(&both[0]), operand(&both[1])),
            Test::Or(both) => format!("{} || {}", operand(&both[0]), operand(&both[1])),
            Test::Not(inner) => format!("!({})", self.test(inner)),
            Test::Data(place) => format!("{} > 3", self.place(place)),
        }
    }

    fn index(&self, index: &Index) -> String {
        let mut text = String::new();
        let mut add = |is_negative: bool, magnitude: String| {
            text += match (text.is_empty(), is_negative) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &magnitude;
        };
        for (factor, term) in &index.terms {
            let is_division = !matches!(term, Term::Iterator(_) | Term::Min(..) | Term::Max(..));
            let term = match self.term(term) {
                term if is_division && *factor != 1 => format!("({term})"),
                term => term,
            };
            let scale = factor.abs();
            add(*factor < 0, if scale == 1 { term } else { format!("{scale} * {term}") });
        }
        if index.constant != 0 || index.terms.is_empty() {
            add(index.constant < 0, index.constant.abs().to_string());
        }
        text
    }

    fn term(&self, term: &Term) -> String {
        let dividend = |index: &Index| match self.index(index) {
            text if text.contains(' ') => format!("({text})"),
            text => text,
        };
        match term {
            Term::Iterator(depth) => iterator_name(*depth),
            Term::Quotient(index, divisor) => format!("{} / {divisor}", dividend(index)),
            Term::Remainder(index, divisor) => format!("{} % {divisor}", dividend(index)),
            Term::Min(left, right) => format!("MIN({}, {})", self.index(left), self.index(right)),
            Term::Max(left, right) => format!("MAX({}, {})", self.index(left), self.index(right)),
            Term::Lookup(place, modulus) => format!("{} % {modulus}", self.place(place)),
        }
    }
}

fn declarator(variable: &Declaration) -> String {
    let ty = match variable.ty {
        ElementType::Byte => "unsigned char",
        ElementType::Short => "unsigned short",
        ElementType::Word => "unsigned",
        ElementType::Float => "float",
        ElementType::Double => "double",
    };
    let extents = variable.extents.iter().map(|extent| format!("[{extent}]"));
    format!("{ty} {}{}", variable.name, extents.collect::<String>())
}
