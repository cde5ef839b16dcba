//! A file while it is written: its dialect, its parts, and the kernel's signature.

use super::arrays::{Array, Element};
use super::dice::Dice;
use super::values::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Gnu,
    C89,
    C99,
    Cpp,
}

/// Where the file's own threads come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    None,
    /// Some loops start a team each.
    Loops,
    /// The kernel starts one team, which shares all loops.
    Team,
    /// The caller starts the team.
    Orphaned,
}

/// The function that statements are being added to.
#[derive(Default)]
pub struct Function {
    pub declarations: Vec<String>,
    /// The variables that are in sight, as a clause would name them.
    pub names: Vec<String>,
    /// The numbers that expressions may read.
    pub scalars: Vec<Value>,
    /// What its loops run up to.
    pub bounds: Vec<String>,
    pub is_helper: bool,
}

impl Function {
    pub fn declare(&mut self, name: &str, declaration: String) {
        if !self.declarations.contains(&declaration) {
            self.declarations.push(declaration);
            self.names.push(name.into());
        }
    }
}

pub struct Draft {
    pub dice: Dice,
    pub dialect: Dialect,
    pub threads: Threads,
    pub has_region: bool,
    /// Whether `main` gives one array as both `in` and `out`.
    pub is_in_place: bool,
    /// The extents of every array, as they are written and as numbers.
    pub extents: Vec<(String, usize)>,
    /// What stands before the kernel.
    pub prelude: Vec<String>,
    pub function: Function,
    /// The kernel's parameters, each with the argument that `main` gives.
    pub parameters: Vec<(String, String)>,
    /// Statements of the kernel before its loops, and after them.
    pub opening: Vec<String>,
    pub closing: Vec<String>,
    /// Integers that the kernel adds up for its result.
    pub results: Vec<String>,
    /// Statements of `main` before each call, and after it.
    pub setup: Vec<String>,
    pub shown: Vec<String>,
    /// The input, and then each array that has been written.
    pub arrays: Vec<Array>,
    /// What `--temp` may name.
    pub temporaries: Vec<String>,
    pub flags: Vec<String>,
    /// Definitions of macros with which the file is as valid as with its own.
    pub overrides: Vec<String>,
}

const SUPPORT: &str = "\
static unsigned state = 1, digest;
static int next(void) { state = state * 1664525u + 1013904223u; return (int)(state >> 16) % 4001 - 2000; }
static void show(const void *start, unsigned bytes) {
  const unsigned char *byte = (const unsigned char *)start;
  while (bytes--) digest = (digest ^ *byte++) * 16777619u;
}";

impl Draft {
    pub fn new(mut dice: Dice) -> Self {
        use Dialect::{C89, C99, Cpp, Gnu};
        let dialect = dice.vary("dialect", 30, &[Gnu, C89, C99, Cpp]);
        let threads = [Threads::None, Threads::Loops, Threads::Loops, Threads::Loops];
        let threads =
            dice.vary("threads", 25, &[&threads[..], &[Threads::Team, Threads::Orphaned]].concat());
        let has_region = threads != Threads::Orphaned && dice.chance("region", 30);
        let is_in_place = threads == Threads::None && dice.chance("in-place", 2);
        let mut draft = Self {
            dice,
            dialect,
            threads,
            has_region,
            is_in_place,
            extents: Vec::new(),
            prelude: Vec::new(),
            function: Function::default(),
            parameters: Vec::new(),
            opening: Vec::new(),
            closing: Vec::new(),
            results: Vec::new(),
            setup: Vec::new(),
            shown: Vec::new(),
            arrays: Vec::new(),
            temporaries: Vec::new(),
            flags: vec!["--function".into(), "k".into()],
            overrides: Vec::new(),
        };
        draft.choose_extents();
        draft
    }

    /// Puts `text` before the kernel, once.
    pub fn need(&mut self, text: &str) {
        if !text.is_empty() && !self.prelude.iter().any(|known| known == text) {
            self.prelude.push(text.into());
        }
    }

    pub fn add_parameter(&mut self, name: &str, declaration: &str, argument: &str) {
        if !self.parameters.iter().any(|(known, _)| known == declaration) {
            self.parameters.push((declaration.into(), argument.into()));
            self.function.names.push(name.into());
        }
    }

    /// Whether every thread of a team runs the kernel's statements.
    pub fn is_in_team(&self) -> bool {
        matches!(self.threads, Threads::Team | Threads::Orphaned)
    }

    /// The keyword for thread-local storage, if the file can use that.
    pub fn thread_local(&self) -> Option<&'static str> {
        let keyword = match self.dialect {
            Dialect::Gnu => Some("_Thread_local"),
            Dialect::Cpp | Dialect::C99 => Some("__thread"),
            Dialect::C89 => None,
        };
        keyword.filter(|_| self.threads == Threads::None)
    }

    /// `[H][W]`.
    pub fn shape(&self) -> String {
        self.extents.iter().map(|(text, _)| format!("[{text}]")).collect()
    }

    fn choose_extents(&mut self) {
        let sizes = match self.dice.chance("two-dimensions", 35) {
            true => vec![
                ("H", self.dice.pick("height", &[12, 19])),
                ("W", self.dice.pick("width", &[13, 32])),
            ],
            false => vec![("N", self.dice.pick("length", &[16, 21, 600, 701]))],
        };
        let form = self.dice.vary("size", 40, &["macro", "number", "enum", "default", "sum"]);
        for (name, size) in sizes {
            self.need(&match form {
                "macro" => format!("#define {name} {size}"),
                "enum" => format!("enum {{ {name} = {size} }};"),
                "default" => format!("#ifndef {name}\n#define {name} {size}\n#endif"),
                "sum" => format!("#define {name} ({} + 3)", size - 3),
                _ => String::new(),
            });
            self.overrides.extend((form == "default").then(|| format!("-D{name}={}", size + 5)));
            self.extents
                .push((if form == "number" { size.to_string() } else { name.into() }, size));
        }
        self.function.bounds = self.extents.iter().map(|(text, _)| text.clone()).collect();
    }

    /// Declares `in` and `out`, and the numbers that the kernel is given. Returns `out`.
    pub fn signature(&mut self) -> Array {
        let is_in_place = self.is_in_place;
        let input = self.element("input-type");
        let output = if is_in_place { input } else { self.element("output-type") };
        let restrict = match self.dialect {
            _ if is_in_place => "*",
            Dialect::Gnu | Dialect::C99 => "*restrict ",
            Dialect::C89 | Dialect::Cpp => "*__restrict ",
        };
        // ISO C does not add `const` to the rows that a pointer reaches.
        let is_iso = matches!(self.dialect, Dialect::C89 | Dialect::C99);
        let constant = if is_iso && self.extents.len() > 1 { "" } else { "const " };
        let pointer = self.dice.vary("pointers", 35, &["", "*", restrict]);
        let declarator = |name: &str| match &self.extents[..] {
            _ if pointer.is_empty() => format!("{name}{}", self.shape()),
            [_, (row, _)] => format!("({pointer}{name})[{row}]"),
            _ => format!("{pointer}{name}"),
        };
        let (first, second) = (declarator("in"), declarator("out"));
        let source = if is_in_place { "given" } else { "taken" };
        self.add_parameter("in", &format!("{constant}{} {first}", input.name), source);
        self.add_parameter("out", &format!("{} {second}", output.name), "given");
        self.arrays.push(Array { qualifier: constant, ..Array::new("in", input) });
        if self.dice.chance("size-parameter", 10) {
            let (text, size) = self.extents[0].clone();
            self.add_parameter("n", "int n", &text);
            self.function.bounds[0] = "n".into();
            self.flags.extend(["--param".into(), format!("n={size}")]);
        }
        if !is_in_place && self.threads == Threads::None && self.dice.chance("stream", 8) {
            self.flags.extend(["--stream".into(), "in".into()]);
        }
        self.shadow_globals();
        Array::new("out", output)
    }

    /// The whole file, with `body` between the kernel's opening and closing statements.
    pub fn text(&mut self, body: Vec<String>, output: Element) -> String {
        let (declarations, arguments): (Vec<_>, Vec<_>) = self.parameters.iter().cloned().unzip();
        let has_result = !self.results.is_empty();
        let linkage = self.dice.vary("linkage", 15, &["", "static ", "__attribute__((noinline)) "]);
        let statements = [
            self.function.declarations.clone(),
            self.opening.clone(),
            body,
            self.closing.clone(),
            Vec::from_iter(has_result.then(|| format!("return {};", self.results.join(" + ")))),
        ];
        let result = if has_result { "int" } else { "void" };
        let head = format!("{linkage}{result} k({})", declarations.join(", "));
        let kernel = block(&head, statements.concat()).join("\n");

        let call = format!("k({})", arguments.join(", "));
        let mut round = Vec::new();
        for (name, element) in [("taken", self.arrays[0].element), ("given", output)] {
            let cell = match &self.extents[..] {
                [_, (row, _)] => format!("{name}[at / {row}][at % {row}]"),
                _ => format!("{name}[at]"),
            };
            let count: Vec<_> =
                self.extents.iter().map(|(text, _)| format!("(int){text}")).collect();
            let (count, ty) = (count.join(" * "), element.name);
            round.push(format!("for (at = 0; at < {count}; at++) {cell} = ({ty})next();"));
        }
        round.append(&mut self.setup);
        round.extend((self.threads == Threads::Orphaned).then(|| "#pragma omp parallel".into()));
        round.push(if has_result { format!("digest += {call};") } else { format!("{call};") });
        round.push("show(taken, sizeof taken); show(given, sizeof given);".into());
        round.append(&mut self.shown);
        round.push("printf(\"%x\\n\", digest);".into());
        let (shape, input) = (self.shape(), self.arrays[0].element.name);
        let main = [
            vec![format!("static {input} taken{shape}; static {} given{shape};", output.name)],
            vec!["int call, at;".into()],
            block("for (call = 0; call < 3; call++)", round),
            vec!["return 0;".into()],
        ];
        let main = block("int main(void)", main.concat()).join("\n");
        let printf = self.prototype("int printf(const char *, ...);");
        format!("{}\n\n{kernel}\n\n{printf}\n{SUPPORT}\n{main}\n", self.prelude.join("\n"))
    }

    /// The declaration of a function of the C library. A header would double the compiler's time.
    pub fn prototype(&self, declaration: &str) -> String {
        match self.dialect {
            Dialect::Cpp => format!("#ifdef __cplusplus\nextern \"C\"\n#endif\n{declaration}"),
            _ => declaration.into(),
        }
    }
}

/// `head { lines }`.
pub fn block(head: &str, lines: Vec<String>) -> Vec<String> {
    let indent = |line: String| if line.starts_with('#') { line } else { format!("  {line}") };
    let open = format!("{head} {{").trim_start().to_owned();
    [open].into_iter().chain(lines.into_iter().map(indent)).chain(["}".into()]).collect()
}
