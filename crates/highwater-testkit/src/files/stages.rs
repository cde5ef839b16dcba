//! The kernel's statements: a chain of stages from `in`, through temporaries, to `out`.

use super::arrays::{Array, INT, Kind};
use super::draft::{Draft, Function, block};
use super::nests::Nest;
use super::values::{Reach, Value};

/// No margin grows past this, so that element 6 of each dimension always has a value.
const WIDEST_MARGIN: usize = 4;

/// How often each stage is there, in a hundred files.
const STAGES: [usize; 4] = [85, 55, 30, 15];

impl Draft {
    /// The statements that compute `output`.
    pub fn stages(&mut self, output: &Array) -> Vec<String> {
        let history = self.history();
        let (mut lines, mut latest) = (Vec::new(), self.arrays[0].clone());
        let mut is_drained = false;
        for (stage, percent) in STAGES.into_iter().enumerate() {
            self.dice.scope = format!("stage{stage}.");
            if !self.dice.chance("present", percent) {
                continue;
            }
            let is_first = self.arrays.len() == 1;
            let restarts = !is_first && self.dice.chance("restart", 40);
            if restarts {
                self.dice.scope = format!("drain{stage}.");
                lines.extend(self.stage(&[latest], &mut output.clone(), is_drained, true));
                (latest, is_drained) = (self.arrays[0].clone(), true);
                self.dice.scope = format!("stage{stage}.");
            }
            let mut sources = vec![latest];
            if is_first {
                sources.extend(history.clone());
            } else if !restarts && self.dice.chance("second-source", 25) {
                sources.push(self.arrays[self.arrays.len() - 2].clone());
            }
            let mut target = self.temporary(stage);
            lines.extend(self.stage(&sources, &mut target, false, false));
            self.arrays.push(target.clone());
            if !self.is_in_team() && self.dice.chance("total", 15) {
                self.dice.scope = format!("total{stage}.");
                lines.extend(self.total(stage, &target));
            }
            latest = target;
        }
        self.dice.scope = "last.".into();
        lines.extend(self.last_stage(&latest, output, is_drained));
        if let Some(mut history) = history {
            self.dice.scope = "history.".into();
            lines.extend(self.stage(&[latest], &mut history, false, false));
        }
        self.dice.scope.clear();
        lines
    }

    /// An array that carries values from one run of the stages to the next.
    fn history(&mut self) -> Option<Array> {
        let places = ["", "static", "automatic"];
        let (place, shape) = (self.dice.vary("history", 12, &places), self.shape());
        let zero = if self.extents.len() > 1 { "{{0}}" } else { "{0}" };
        let declaration = match place {
            "" => return None,
            "automatic" if !self.is_in_team() => format!("int past{shape} = {zero};"),
            _ => format!("static int past{shape};"),
        };
        self.function.declare("past", declaration);
        Some(Array::new("past", INT))
    }

    /// The stage that ends in `output`. It may hold a temporary that folds as it is written.
    fn last_stage(&mut self, source: &Array, output: &Array, adds: bool) -> Vec<String> {
        if !self.dice.chance("fused", 45) {
            return self.stage(std::slice::from_ref(source), &mut output.clone(), adds, false);
        }
        let mut delay = self.temporary(STAGES.len());
        let mut nest = self.assignment(std::slice::from_ref(source), &mut delay, false);
        self.dice.scope = "fused.".into();
        let distance = self.dice.pick("delay", &[0, 1, 2]);
        let value =
            self.expression(std::slice::from_ref(&delay), Reach { distance, is_causal: true });
        let first = nest.margin + distance;
        let guard = match self.extents.len() {
            _ if distance == 0 => String::new(),
            1 => format!("if (i >= {first}) "),
            _ => format!("if (i >= {first} && j >= {first}) "),
        };
        let (cell, operator) = (self.cell(output), if adds { "+=" } else { "=" });
        nest.body.push(format!("{guard}{cell} {operator} {};", value.stored(output.element.kind)));
        nest.is_ordered |= distance > 0;
        self.arrays.push(delay);
        self.nest(nest)
    }

    /// Writes `target` from `sources`, or adds to it, and sets its margin.
    fn stage(
        &mut self,
        sources: &[Array],
        target: &mut Array,
        adds: bool,
        may_overlap: bool,
    ) -> Vec<String> {
        let write = |draft: &mut Self, sources: &[Array], target: &mut Array| {
            let nest = draft.assignment(sources, target, adds);
            draft.nest(Nest { may_overlap, ..nest })
        };
        match self.dice.vary("place", 22, &["kernel", "helper", "helper", "pointers"]) {
            "helper" if sources.len() == 1 => {
                let names = [["from", "to"], ["out", "in"], ["u", "t"]];
                let [from, to] = self.dice.pick("parameters", &names);
                let inner = Array { path: from.into(), ..sources[0].clone() };
                let mut written = Array { path: to.into(), ..target.clone() };
                let name = self.helper("void", &[inner.clone(), written.clone()], |draft| {
                    write(draft, &[inner], &mut written)
                });
                target.margin = written.margin;
                vec![format!("{name}({}, {});", sources[0].path, target.path)]
            }
            "pointers" if self.extents.len() == 1 && !self.is_in_team() && !adds => {
                self.pointer_walk(&sources[0], target)
            }
            _ => write(self, sources, target),
        }
    }

    /// Defines a function of `arrays` whose statements `body` gives, and returns its name.
    fn helper(
        &mut self,
        result: &str,
        arrays: &[Array],
        body: impl FnOnce(&mut Self) -> Vec<String>,
    ) -> String {
        let inner = Function {
            names: arrays.iter().map(|array| array.path.clone()).collect(),
            bounds: self.extents.iter().map(|(text, _)| text.clone()).collect(),
            is_helper: true,
            ..Function::default()
        };
        let outer = std::mem::replace(&mut self.function, inner);
        let statements = body(self);
        let inner = std::mem::replace(&mut self.function, outer);
        let declare = |array: &Array| {
            format!("{}{} {}{}", array.qualifier, array.element.name, array.path, self.shape())
        };
        let parameters: Vec<_> = arrays.iter().map(declare).collect();
        let name = self.dice.scope.replace('.', "_") + "helper";
        let head = format!("static {result} {name}({})", parameters.join(", "));
        self.need(&block(&head, [inner.declarations, statements].concat()).join("\n"));
        name
    }

    fn pointer_walk(&mut self, source: &Array, target: &mut Array) -> Vec<String> {
        target.margin = source.margin;
        let (margin, bound) = (source.margin, self.function.bounds[0].clone());
        let pointer = |array: &Array, name: &str| {
            format!(
                "{}{} *{name} = {} + {margin};",
                array.qualifier, array.element.name, array.path
            )
        };
        let value = Value::element(source, "*p++".into()).join("+", Value::integer("1"));
        let lines = vec![
            pointer(source, "p"),
            pointer(target, "q"),
            format!("int left = {bound} - {};", 2 * margin),
            format!("while (left--) *q++ = {};", value.stored(target.element.kind)),
        ];
        block("", lines)
    }

    /// The body of a nest that writes `target`.
    fn assignment(&mut self, sources: &[Array], target: &mut Array, adds: bool) -> Nest {
        let margin = sources.iter().map(|source| source.margin).max().unwrap_or(0);
        let distance = self.dice.vary("distance", 45, &[0, 1, 1, 2]).min(WIDEST_MARGIN - margin);
        let mut nest = Nest { margin: margin + distance, ..Nest::default() };
        target.margin = nest.margin;
        let (cell, kind) = (self.cell(target), target.element.kind);
        let mut value = match self.dice.vary("kind", 35, &["plain", "held", "held", "window"]) {
            "held" => {
                let value = self.expression(sources, Reach { distance, is_causal: false });
                let name = self.scalar(&mut nest, value.stored(Kind::Signed));
                Value::integer(format!("({name} > 9 ? {name} - 9 : {name} / 2)"))
            }
            "window" if distance > 0 => self.window(&mut nest, &sources[0]),
            _ => self.expression(sources, Reach { distance, is_causal: false }),
        };
        if self.dice.chance("noise", 3) {
            (value, nest.is_ordered) = (value.join("+", self.noise()), true);
        }
        if !adds && self.dice.chance("recurrence", 12) {
            let earlier = Value::element(target, cell.replacen("[i]", "[i - 1]", 1)).whole();
            let earlier = format!("(i > {} ? {} / 2 : 0)", nest.margin, earlier.text);
            (value, nest.is_ordered) = (value.join("+", Value::integer(earlier)), true);
        }
        nest.body.push(format!("{cell} {} {};", if adds { "+=" } else { "=" }, value.stored(kind)));
        nest
    }

    /// Sets an integer to `value` at the start of the body, and returns its name.
    fn scalar(&mut self, nest: &mut Nest, value: String) -> &'static str {
        let homes = ["block", "function", "parameter", "global"];
        let home = if self.is_in_team() { "block" } else { self.dice.pick("home", &homes) };
        let (name, is_seen) = match home {
            "block" => {
                nest.body.push(format!("int v = {value};"));
                return "v";
            }
            "parameter" if !self.function.is_helper => {
                self.add_parameter("last", "int last", "99");
                self.results.push("last".into());
                ("last", true)
            }
            "global" => {
                self.need("int recent;");
                self.shown.push("digest += recent;".into());
                ("recent", true)
            }
            _ => {
                self.function.declare("held", "int held = 0;".into());
                let is_seen = !self.function.is_helper && self.dice.chance("returned", 40);
                self.results.extend(is_seen.then(|| "held".into()));
                ("held", is_seen)
            }
        };
        nest.body.push(format!("{name} = {value};"));
        nest.clauses.push((if is_seen { "lastprivate(" } else { "private(" }, name.into()));
        name
    }

    /// A weighted sum of three neighbours, in a loop of its own.
    fn window(&mut self, nest: &mut Nest, source: &Array) -> Value {
        let cell = self.cell(source).replacen("[i]", "[i + tap - 1]", 1);
        let (name, value) = (self.scalar(nest, "0".into()), Value::element(source, cell).whole());
        let has_table = self.dice.chance("table", 50);
        if has_table {
            self.function.declare("taps", "static const int taps[3] = {1, -2, 3};".into());
        }
        let weight = if has_table { "taps[tap]" } else { "(tap + 1)" };
        let sum = format!("for (tap = 0; tap < 3; tap++) {name} += {weight} * {};", value.text);
        nest.body.extend(block("", vec!["int tap;".into(), sum]));
        self.elaborate(Value::integer(format!("({name} / 8)")))
    }

    /// Adds up `source`, for later stages to use.
    fn total(&mut self, stage: usize, source: &Array) -> Vec<String> {
        let name = ["s", "sum", "s_2", "total"][stage];
        self.function.declare(name, format!("int {name} = 1;"));
        let add_up = |draft: &mut Self, source: &Array, name: &str| {
            let value = Value::element(source, draft.cell(source)).whole();
            let (body, clause) =
                (format!("{name} += {};", value.text), ("reduction(+:", name.into()));
            draft.nest(Nest {
                margin: source.margin,
                body: vec![body],
                clauses: vec![clause],
                ..Nest::default()
            })
        };
        let lines = if self.dice.chance("helper", 50) {
            let inner = Array { path: "from".into(), ..source.clone() };
            let helper = self.helper("int", std::slice::from_ref(&inner), |draft| {
                draft.function.declare("s", "int s = 0;".into());
                [add_up(draft, &inner, "s"), vec!["return s;".into()]].concat()
            });
            vec![format!("{name} += {helper}({});", source.path)]
        } else {
            add_up(self, source, name)
        };
        self.function.scalars.push(Value::integer(format!("({name} % 101)")));
        self.results.extend((!self.dice.chance("unreturned", 30)).then(|| name.into()));
        lines
    }
}
