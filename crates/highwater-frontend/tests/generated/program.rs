//! Writes kernels that always end and have no undefined behaviour.

use fastrand::Rng;

pub const HELPERS: &str = "
static int clamp(int v, int low, int high) { if (v < low) return low; return v > high ? high : v; }
static int first_over(int v) { for (int k = 0; k < 6; k++) if (k * k > v) return k; return -1; }
static unsigned *put(unsigned *to, unsigned v) { W(*to++, v); return to; }
static void step(unsigned **at, int by) { if (!by) return; *at += by; }
";

const DECLARATIONS: &str = "int x = 0, y = 1, turn = 0, ring = 1; unsigned u = 2; unsigned char w = 250; \
    short h = -2; unsigned *p = a, *q = b + 3, *r;";
const SCALARS: [&str; 7] = ["x", "y", "turn", "ring", "(int)u", "w", "h"];
const COUNTER_TYPES: [&str; 8] =
    ["int", "int", "int", "unsigned", "long", "unsigned long", "short", "unsigned char"];

struct Writer {
    random: Rng,
    counters: Vec<String>,
    names: usize,
    uses_data: bool,
}

/// A kernel's parameters and body.
pub fn generate(seed: u64) -> String {
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        counters: Vec::new(),
        names: 0,
        uses_data: seed.is_multiple_of(4),
    };
    let (first, body) = (writer.repetition(), writer.block());
    let last = "W(c[x], R(*p) + R(c[y]) + R(c[turn + ring]) + R(c[(int)u]) + R(c[w + h]) + R(*q));";
    // A subscript that depends on data needs an extent.
    let parameters = if writer.uses_data {
        "unsigned *a, unsigned *b, unsigned *c"
    } else {
        "unsigned *a, unsigned b[], unsigned *restrict c"
    };
    let last = if writer.uses_data || !seed.is_multiple_of(3) { "" } else { last };
    format!("({parameters}) {{\n{DECLARATIONS}\n{first}\n{body}\n{last}\n}}\n")
}

impl Writer {
    fn pick<'t>(&mut self, options: &[&'t str]) -> &'t str {
        options[self.random.usize(..options.len())]
    }

    fn small(&mut self) -> i32 {
        self.random.i32(1..6)
    }

    fn atom(&mut self) -> String {
        match self.random.usize(..self.counters.len() * 2 + 3) {
            0 => self.small().to_string(),
            1 | 2 => self.pick(&SCALARS).to_owned(),
            counter => format!("(int){}", self.counters[(counter - 3) / 2]),
        }
    }

    fn index(&mut self) -> String {
        let (left, right, small) = (self.atom(), self.atom(), self.small());
        let index = match self.random.u8(..14) {
            0 | 1 => format!("{left} + {right}"),
            2 => format!("{small} - {left}"),
            3 => format!("{left} {} {small}", self.pick(&["*", "/", "%", "&", ">>"])),
            4 => format!("clamp({left} - {right}, 0, {small})"),
            5 => format!("({left} - {small}u) % 7"),
            6 => format!("{left} < {small} ? {right} : {small}"),
            7 => format!("first_over({left})"),
            _ => left,
        };
        if self.uses_data { format!("({index}) & 15") } else { index }
    }

    fn element(&mut self) -> String {
        let arrays: &[&str] =
            if self.uses_data { &["a", "b", "c"] } else { &["a", "b", "c", "p", "q"] };
        format!("{}[{}]", self.pick(arrays), self.index())
    }

    fn condition(&mut self) -> String {
        let (left, right) = (self.atom(), self.atom());
        match self.random.u8(..8) {
            0..3 if self.uses_data => format!("R({}) % 3 == 0", self.element()),
            0 => format!("{left} & 1"),
            3 => {
                format!("({} {} {})", self.condition(), self.pick(&["&&", "||"]), self.condition())
            }
            _ => format!("{left} {} {right}", self.pick(&["<", ">", "==", "!=", ">="])),
        }
    }

    fn operation(&mut self) -> String {
        let target = self.element();
        match self.random.u8(..if self.uses_data { 3 } else { 8 }) {
            0 => format!("W({target}, 1);"),
            1 | 2 => format!("W({target}, R({}) + R({}));", self.element(), self.element()),
            3 => {
                format!("W(*p{}, R(*{}q));", self.pick(&["++", "--"]), self.pick(&["++", "--", ""]))
            }
            4 => "W(c[x++], R(p[y--]));".to_owned(),
            5 => "W(b[w++], R(*q++));".to_owned(),
            6 => "p = put(p, 7);".to_owned(),
            _ => "W(q[turn], R(c[ring]));".to_owned(),
        }
    }

    fn update(&mut self) -> String {
        let (scalar, small) = (self.pick(&["x", "y", "u", "w", "h"]), self.small());
        match self.random.u8(..if self.uses_data { 8 } else { 13 }) {
            0 | 1 => format!("{scalar} {} {small};", self.pick(&["+=", "-=", "="])),
            2 => format!("{scalar} = ({}) % 64;", self.index()),
            3 => format!("{scalar} = {};", self.atom()),
            4 => self.pick(&["turn ^= 1;", "turn = !turn;", "turn = 1 - turn;"]).to_owned(),
            5 => format!("if (++ring >= {}) ring = 0;", small * 2),
            6 => format!("ring = (ring + {small}) % 7;"),
            7 => "{ int old = x; x = y; y = old; }".to_owned(),
            8 => "r = p; p = q; q = r;".to_owned(),
            9 => format!("p = {} + ({});", self.pick(&["a", "c", "q"]), self.atom()),
            10 => format!("step(&q, ({}) % 3);", self.atom()),
            11 => format!("q = {} ? &b[{small}] : p;", self.condition()),
            _ => format!("p += {small};"),
        }
    }

    fn repetition(&mut self) -> String {
        self.names += 1;
        let (i, ty, step) =
            (format!("i{}", self.names), self.pick(&COUNTER_TYPES), self.random.i32(1..4));
        let count = match self.random.u8(..4) {
            0 => format!("(({}) & 3)", self.atom()),
            _ => self.small().to_string(),
        };
        let (start, head, tail) = match self.random.u8(..11) {
            0 => (count, format!("while ({i}--)"), String::new()),
            1 => (count, format!("while ({i}-- > 0)"), String::new()),
            2 => (format!("{count} + 1"), "do".to_owned(), format!("while (--{i});")),
            3 => ("0".to_owned(), "do".to_owned(), format!("while (({i} += {step}) < {count});")),
            4 => (
                format!("{count} * {step}"),
                format!("for (; {i} != 0; {i} -= {step})"),
                String::new(),
            ),
            5 => ("1".to_owned(), format!("for (; {i} <= {count} * 3; {i} <<= 1)"), String::new()),
            6 => (
                "0".to_owned(),
                format!("for (;; {i}++) if ({i} >= {count}) break; else"),
                String::new(),
            ),
            7 => (
                "0".to_owned(),
                format!("for (; {i} < 5 && {}; ++{i})", self.condition()),
                String::new(),
            ),
            _ => (
                self.random.i32(0..2).to_string(),
                format!("for (; {i} <= {count}; {i} += {step})"),
                String::new(),
            ),
        };
        self.counters.push(i.clone());
        let body = self.block();
        self.counters.pop();
        let after = if self.random.u8(..5) == 0 { format!("y = (int){i};") } else { String::new() };
        format!("{{ {ty} {i} = {start}; {head} {{\n{body}\n}} {tail} {after} }}")
    }

    fn statement(&mut self) -> String {
        let (depth, is_long) = (self.counters.len(), self.names > 5);
        match self.random.u8(..16) {
            0..3 if depth < 3 && !is_long => self.repetition(),
            3 if !is_long => {
                self.names += 1;
                format!(
                    "if ({}) {{ {} }} else {{ {} }}",
                    self.condition(),
                    self.block(),
                    self.statement()
                )
            }
            4 if depth > 0 => format!(
                "if ({}) {};",
                self.condition(),
                self.pick(&["break", "continue", "continue", "break", "return"])
            ),
            5 => format!("if ({}) {{ {} }}", self.condition(), self.update()),
            6 if self.random.bool() => {
                let arms = [self.operation(), self.update(), self.operation()];
                format!(
                    "switch ({}) {{ case 1: {} default: {} break; case 2: {} }}",
                    self.atom(),
                    arms[0],
                    arms[1],
                    arms[2]
                )
            }
            7..11 => self.update(),
            _ => self.operation(),
        }
    }

    fn block(&mut self) -> String {
        let statements: Vec<_> = (0..self.random.u8(1..5)).map(|_| self.statement()).collect();
        statements.join("\n")
    }
}
