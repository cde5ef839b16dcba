//! Expressions, and the helpers and macros that they use. Each has a bound, so none overflows.

use super::arrays::{Array, Kind};
use super::draft::{Dialect, Draft};

/// No element is greater in magnitude.
const MOST: u64 = 70_000;

pub const ITERATORS: [&str; 2] = ["i", "j"];

#[derive(Clone)]
pub struct Value {
    /// It can be an operand of any binary operator.
    pub text: String,
    bound: u64,
    is_real: bool,
}

impl Value {
    pub fn integer(text: impl Into<String>) -> Self {
        Self { text: text.into(), bound: MOST, is_real: false }
    }

    /// The element of `array` that `text` names.
    pub fn element(array: &Array, text: String) -> Self {
        let cast = if array.element.kind == Kind::Unsigned { "(int)" } else { "" };
        Self {
            text: format!("{cast}{text}"),
            bound: MOST,
            is_real: array.element.kind == Kind::Real,
        }
    }

    pub fn whole(self) -> Self {
        let cast = if self.is_real { "(int)" } else { "" };
        Self { text: format!("{cast}{}", self.text), is_real: false, ..self }
    }

    pub fn join(self, operator: &str, other: Self) -> Self {
        Self {
            text: format!("({} {operator} {})", self.text, other.text),
            bound: self.bound + other.bound,
            is_real: self.is_real || other.is_real,
        }
    }

    /// What may be assigned to a variable of `kind`.
    pub fn stored(self, kind: Kind) -> String {
        let value = if kind == Kind::Real { self } else { self.whole() };
        match (value.bound > MOST, value.is_real) {
            (false, _) => value.text,
            (true, false) => format!("{} % 30011", value.text),
            (true, true) => format!("{} / {}", value.text, value.bound.div_ceil(MOST)),
        }
    }
}

/// Which elements a statement may read, from where it stands.
#[derive(Clone, Copy)]
pub struct Reach {
    pub distance: usize,
    /// Whether only those that an ascending nest has already passed.
    pub is_causal: bool,
}

/// A function of an integer `@`, which at most multiplies it by 9, and what it needs.
const FUNCTIONS: [(&str, &[&str]); 15] = [
    ("@", &[]),
    ("(@ * 3)", &[]),
    ("(@ >> 1)", &[]),
    ("(@ < 0 ? 0 : @)", &[]),
    ("CLAMP(@)", &["#define CLAMP(a) ((a) < -99 ? -99 : (a) > 255 ? 255 : (a))"]),
    (
        "clip(@)",
        &[
            "static int clip(int s) { if (s < -128) return -128; if (s > 127) return 127; return s; }",
        ],
    ),
    ("amplify(@)", &[GAIN, "static int amplify(int a) { return a * gain; }"]),
    (
        "louder(@)",
        &[
            GAIN,
            "static int amplify(int a) { return a * gain; }",
            "static int louder(int gain) { return amplify(gain) - gain; }",
        ],
    ),
    ("weigh(@, i % 4)", &[WEIGHTS, "static int weigh(int a, int i) { return a * w[i]; }"]),
    ("low(@)", &["static unsigned char low(signed char a) { return a / 2; }"]),
    ("halve(@)", &["static int halve(int i) { int t = i & 1; i -= t; i /= 2; return i + 5 * t; }"]),
    ("lift(@)", &["enum { bias = 4 };", "static int lift(int a) { return a + bias; }"]),
    (
        "narrow(@)",
        &[
            "typedef signed char level;",
            "static int narrow(int a) { return (level)a + (int)sizeof(level); }",
        ],
    ),
    (
        "stretch(@)",
        &[
            "#define STEP 2\nstatic int stretch(int a) { return a * STEP; }\n#undef STEP\n#define STEP 5",
        ],
    ),
    (
        "swapped(@)",
        &[
            "static void order(int *a, int *b) { if (*a > *b) { int t = *a; *a = *b; *b = t; } }",
            "static int swapped(int a) { int b = 40; order(&a, &b); return b - 2 * a; }",
        ],
    ),
];

/// Stands for the definition of `gain`, which the file chooses.
const GAIN: &str = "gain";

const WEIGHTS: &str = "static const int w[4] = {1, -2, 3, 2};";

impl Draft {
    /// Gives the kernel variables with the names of the globals that its helpers may use.
    pub fn shadow_globals(&mut self) {
        for name in ["gain", "w", "bias", "level"] {
            match self.dice.vary(&format!("shadow-{name}"), 18, &["", "parameter", "local"]) {
                "parameter" => self.add_parameter(name, &format!("int {name}"), "call - 7"),
                "local" => self.function.declare(name, format!("int {name} = 6;")),
                _ => continue,
            }
            self.function.scalars.push(Value::integer(name));
        }
    }

    fn define_gain(&mut self) {
        let scope = std::mem::take(&mut self.dice.scope);
        let thread_local = format!("static {} ", self.thread_local().unwrap_or_default());
        let storage = self.dice.pick("gain", &["", "static ", &thread_local]);
        self.dice.scope = scope;
        self.need(&format!("{storage}int gain = 3;"));
        self.setup.extend(self.setup.is_empty().then(|| "gain = call + 4;".into()));
    }

    /// The element of `array` that the iterators name.
    pub fn cell(&self, array: &Array) -> String {
        let subscripts = ITERATORS[..self.extents.len()].iter().map(|name| format!("[{name}]"));
        format!("{}{}", array.path, subscripts.collect::<String>())
    }

    fn read(&mut self, choice: &str, array: &Array, reach: Reach) -> Value {
        let mut text = array.path.clone();
        for (iterator, bound) in ITERATORS.iter().zip(self.function.bounds.clone()) {
            let mut subscripts = vec![iterator.to_string()];
            subscripts
                .extend((1..=reach.distance).map(|distance| format!("{iterator} - {distance}")));
            if !reach.is_causal {
                subscripts.extend(
                    (1..=reach.distance).map(|distance| format!("{iterator} + {distance}")),
                );
                subscripts.push(format!("{bound} - 1 - {iterator}"));
            }
            let percent = if reach.distance > 0 { 65 } else { 25 };
            text += &format!(
                "[{}]",
                self.dice.vary(&format!("{choice}-{iterator}"), percent, &subscripts)
            );
        }
        Value::element(array, text)
    }

    /// An expression that reads each of `sources`.
    pub fn expression(&mut self, sources: &[Array], reach: Reach) -> Value {
        let mut value = self.read("first", &sources[0], reach);
        if reach.distance > 0 && self.dice.chance("neighbour", 80) {
            value = value.join("-", self.read("neighbour", &sources[0], reach));
        }
        for source in &sources[1..] {
            value = value.join("+", self.read("other", source, reach));
        }
        self.elaborate(value)
    }

    /// `value`, through a function and with a scalar.
    pub fn elaborate(&mut self, mut value: Value) -> Value {
        let (form, definitions) = self.dice.vary("function", 60, &FUNCTIONS);
        for &definition in definitions {
            match definition {
                GAIN => self.define_gain(),
                _ if self.dialect != Dialect::C89 && definition.starts_with("static int clip") => {
                    self.need(&definition.replacen("static", "static inline", 1));
                }
                _ => self.need(definition),
            }
        }
        if form != "@" {
            let Value { text, bound, .. } = value.whole();
            value = Value { text: form.replace('@', &text), bound: 9 * bound, is_real: false };
        } else if self.dice.chance("fraction", 25) {
            value = Value { text: format!("({} * 0.3f)", value.text), is_real: true, ..value };
        }
        let mut scalars = vec![None, Some(Value::integer("(int)i"))];
        scalars
            .extend(self.function.scalars.iter().cloned().flat_map(|scalar| vec![Some(scalar); 3]));
        match self.dice.vary("scalar", 50, &scalars) {
            Some(scalar) => value.join("+", scalar),
            None => value,
        }
    }

    /// A call whose result depends on the calls before it, which `main` may make too.
    pub fn noise(&mut self) -> Value {
        self.need("static int noise(void) { static unsigned s = 1; s = s * 69069u + 5; return s >> 20 & 255; }");
        self.need("static int dither(int a) { return a + noise(); }");
        if self.dice.chance("shared-noise", 30) {
            self.need("int other(int a) { return dither(a); }");
            self.shown.push("digest += other(1);".into());
        }
        Value::integer("dither(2)")
    }
}
