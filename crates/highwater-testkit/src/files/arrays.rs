//! The types of elements, and the ways in which a temporary is declared.

use super::draft::{Dialect, Draft, Threads};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It is promoted to a signed integer.
    Signed,
    Unsigned,
    Real,
}

#[derive(Clone, Copy)]
pub struct Element {
    pub name: &'static str,
    pub kind: Kind,
}

#[derive(Clone)]
pub struct Array {
    /// What comes before its subscripts.
    pub path: String,
    pub element: Element,
    pub qualifier: &'static str,
    /// How many elements at each end of each dimension have no value.
    pub margin: usize,
}

impl Array {
    pub fn new(path: &str, element: Element) -> Self {
        Self { path: path.into(), element, qualifier: "", margin: 0 }
    }
}

pub const INT: Element = Element { name: "int", kind: Kind::Signed };

/// Each with what must come before it.
const ELEMENTS: [(&str, Kind, &str); 15] = [
    ("int", Kind::Signed, ""),
    ("short", Kind::Signed, ""),
    ("char", Kind::Signed, ""),
    ("signed char", Kind::Signed, ""),
    ("unsigned char", Kind::Signed, ""),
    ("unsigned short", Kind::Signed, ""),
    ("unsigned", Kind::Unsigned, ""),
    ("long", Kind::Signed, ""),
    ("float", Kind::Real, ""),
    ("double", Kind::Real, ""),
    ("int8_t", Kind::Signed, "#include <stdint.h>"),
    ("sample", Kind::Signed, "typedef short sample;"),
    ("real", Kind::Real, "typedef float real;"),
    ("DATA", Kind::Signed, "#ifndef DATA\n#define DATA signed char\n#endif"),
    ("long long", Kind::Signed, ""),
];

/// For each stage: a plain name, and some that a rewriter may want or may read something into.
const NAMES: [[&str; 4]; 5] = [
    ["t", "arena", "preallocated", "c0"],
    ["u", "t_2", "ring", "c1"],
    ["x", "t_local", "in_local", "i_2"],
    ["y", "arena_2", "in_buffer", "t_3"],
    ["z", "out_local", "z_2", "i_mod3"],
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Automatic,
    Initialised,
    Aligned,
    Member,
    Typedef,
    Volatile,
    SharedLine,
    LocalStatic,
    FileStatic,
    InSection,
    ThreadLocal,
    /// Another function reads it.
    Watched,
    Exported,
}

impl Draft {
    pub fn element(&mut self, choice: &str) -> Element {
        let count = ELEMENTS.len() - usize::from(self.dialect == Dialect::C89);
        let (name, kind, definition) = self.dice.vary(choice, 55, &ELEMENTS[..count]);
        self.need(definition);
        self.overrides.extend((name == "DATA").then(|| "-DDATA=int".into()));
        Element { name, kind }
    }

    fn storage(&mut self) -> Storage {
        use Storage::*;
        let lasting =
            [FileStatic, LocalStatic, InSection, InSection, ThreadLocal, Watched, Exported];
        if self.threads == Threads::Orphaned {
            return self.dice.pick("storage", &lasting);
        }
        let automatic = [Automatic, Initialised, Aligned, Member, Typedef, Volatile, SharedLine];
        self.dice.vary("storage", 55, &[automatic, lasting].concat())
    }

    /// Declares the array that the kernel's `stage` writes.
    pub fn temporary(&mut self, stage: usize) -> Array {
        let (name, element) = (self.dice.vary("name", 20, &NAMES[stage]), self.element("type"));
        let (storage, shape, ty) = (self.storage(), self.shape(), element.name);
        let (plain, mut array) = (format!("{ty} {name}{shape}"), Array::new(name, element));
        let zero = if self.extents.len() > 1 { "{{0}}" } else { "{0}" };
        let (declaration, is_local) = match storage {
            Storage::Automatic => (format!("{plain};"), true),
            Storage::Initialised => (format!("{plain} = {zero};"), true),
            Storage::Aligned if self.dialect == Dialect::Gnu => {
                (format!("_Alignas(32) {plain};"), true)
            }
            Storage::Aligned => (format!("{plain} __attribute__((aligned(32)));"), true),
            Storage::Member => {
                self.need(&format!("struct frame{stage} {{ char tag; {ty} cells{shape}; }};"));
                array.path += ".cells";
                (format!("struct frame{stage} {name};"), true)
            }
            Storage::Typedef => {
                self.need(&format!("typedef {ty} plane{stage}{shape};"));
                (format!("plane{stage} {name};"), true)
            }
            Storage::Volatile => {
                array.qualifier = "volatile ";
                (format!("volatile {plain};"), true)
            }
            Storage::SharedLine => {
                self.results.push(format!("(int)beside{stage}"));
                (format!("{plain}, beside{stage} = 7;"), true)
            }
            Storage::LocalStatic => (format!("static {plain};"), true),
            Storage::FileStatic | Storage::Watched => (format!("static {plain};"), false),
            Storage::InSection => {
                let section = self.dice.pick("section", &[".fast", ".slow"]);
                (
                    format!("static {plain} __attribute__((section(\"{section}\"), aligned(16)));"),
                    false,
                )
            }
            Storage::ThreadLocal => {
                (format!("static {} {plain};", self.thread_local().unwrap_or_default()), false)
            }
            Storage::Exported => (format!("{plain};"), false),
        };
        if is_local {
            self.function.declare(name, declaration);
        } else {
            self.need(&declaration);
            self.function.names.push(name.into());
        }
        match storage {
            Storage::Watched => {
                let cell = "[6]".repeat(self.extents.len());
                self.need(&format!("int peek{stage}(void) {{ return (int){name}{cell}; }}"));
                self.shown.push(format!("digest += peek{stage}();"));
            }
            Storage::Exported => self.shown.push(format!("show({name}, sizeof {name});")),
            Storage::FileStatic
            | Storage::InSection
            | Storage::ThreadLocal
            | Storage::LocalStatic
                if !self.has_region && !self.dice.chance("unnamed", 20) =>
            {
                self.temporaries.push(name.into());
            }
            _ => {}
        }
        array
    }
}
