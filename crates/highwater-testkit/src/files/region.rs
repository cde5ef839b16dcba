//! What stands around the stages: a team, `#pragma scop`, and code that reaches into the region.

use super::arrays::Array;
use super::draft::{Draft, Threads, block};
use super::values::Value;

impl Draft {
    pub fn surround(&mut self, mut lines: Vec<String>, output: &Array) -> Vec<String> {
        if self.threads == Threads::Team {
            let outer: Vec<_> = ["i", "j"]
                .into_iter()
                .filter(|name| self.function.names.contains(&name.to_string()))
                .collect();
            let clause = if outer.is_empty() {
                String::new()
            } else {
                format!(" private({})", outer.join(", "))
            };
            lines = [vec![format!("#pragma omp parallel{clause}")], block("", lines)].concat();
        }
        if !self.has_region {
            return lines;
        }
        self.dice.scope = "region.".into();
        if self.arrays.len() > 1 && self.dice.chance("alias", 60) {
            let array = self.dice.pick("array", &self.arrays[1..]);
            let alias = self.alias(&array);
            let cell =
                Value::element(&array, alias + &"[6]".repeat(self.extents.len())).whole().text;
            if self.dice.chance("used-inside", 15) {
                let target = "[0]".repeat(self.extents.len());
                lines.push(format!("{}{target} = {cell};", output.path));
            } else {
                self.results.push(cell);
            }
        }
        let is_pointer = self.extents.len() == 1 && self.threads == Threads::None;
        let bumps =
            is_pointer && !self.flags.contains(&"--stream".into()) && self.dice.chance("bump", 4);
        if bumps {
            lines.push("*out++ = 5;".into());
            self.closing.push("*out = 9;".into());
        }
        if self.threads == Threads::None
            && self.function.names.contains(&"i".into())
            && self.dice.chance("iterator", 40)
        {
            self.opening.push("i = -1;".into());
            self.results.push("i".into());
        }
        lines = [vec!["#pragma scop".into()], lines, vec!["#pragma endscop".into()]].concat();
        if !bumps {
            self.function.declare("pass", "int pass = 0;".into());
            lines = match self.dice.vary("again", 35, &["", "for", "goto"]) {
                "for" => block("for (; pass < 2; pass++)", lines),
                "goto" => {
                    [vec!["again:;".into()], lines, vec!["if (++pass < 2) goto again;".into()]]
                        .concat()
                }
                _ => {
                    self.function.declarations.pop();
                    lines
                }
            };
        }
        self.dice.scope.clear();
        lines
    }

    /// Makes another way to `array` before the region, and returns it.
    fn alias(&mut self, array: &Array) -> String {
        let (path, row) = (&array.path, self.extents.get(1).map(|(text, _)| format!("[{text}]")));
        self.need(&format!(
            "typedef {}{} (*cursor){};",
            array.qualifier,
            array.element.name,
            row.unwrap_or_default()
        ));
        let forms =
            ["name", "pointer", "member", "choice", "bytes", "table", "global", "call", "offset"];
        let (declaration, statement, alias) = match self.dice.pick("form", &forms) {
            "pointer" => (format!("cursor alias = {path};"), String::new(), "alias"),
            "member" => (
                "struct { int count; cursor data; } alias;".into(),
                format!("alias.data = {path};"),
                "alias.data",
            ),
            "choice" => (format!("cursor alias = out ? {path} : 0;"), String::new(), "alias"),
            "bytes" => (format!("char *alias = (char *){path};"), String::new(), "((cursor)alias)"),
            "table" => ("cursor alias[2];".into(), format!("alias[1] = {path};"), "alias[1]"),
            "global" => {
                self.need("static cursor kept;\nstatic void keep(cursor start) { kept = start; }");
                (String::new(), format!("keep({path});"), "kept")
            }
            "call" => {
                self.need("static cursor reallocate(cursor start) { return start; }");
                (format!("cursor alias = reallocate({path});"), String::new(), "alias")
            }
            "offset" => (format!("cursor alias = 2 + {path};"), String::new(), "(alias - 2)"),
            _ => return path.clone(),
        };
        self.function.declarations.extend((!declaration.is_empty()).then_some(declaration));
        self.opening.extend((!statement.is_empty()).then_some(statement));
        alias.into()
    }
}
