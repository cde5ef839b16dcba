//! Finds the data that a kernel is given and gives back, and the C that fills and shows it.

use std::collections::{BTreeMap, BTreeSet};

use highwater_model::{Cause, ExprKind, Kernel, Refusal, Scope, Site, Variable, VariableId};

use crate::effort::Effort;
use crate::function::Function;
use crate::outline::{self, Item, Token};
use crate::ports::{Port, Ports, Walk, kind_of, reach_structs, without_cast};
use crate::{Settings, Version, banked, constants, ranges, stubs};

/// How many elements a pointer gets if only code outside the kernel's region tells its length.
const SPARE_ELEMENTS: u128 = 1 << 12;

/// The most bytes of inputs and outputs in one call.
const MOST_BYTES: u128 = 1 << 31;

/// Each step gives its C, and adds the ports that it fills or shows.
pub struct Survey<'a, 's> {
    kernel: &'a Kernel,
    items: &'s [Vec<Item<'a>>; 2],
    old: &'s Function<'s>,
    pub extents: Vec<Vec<u128>>,
    limits: BTreeMap<usize, u64>,
    pub is_assigned: Vec<bool>,
    pub ports: Ports,
    /// The globals that are filled, and that the new version keeps behind macros.
    pub moved: Vec<VariableId>,
}

fn extents(kernel: &Kernel, reached: &[u128]) -> Result<Vec<Vec<u128>>, Refusal> {
    let of = |(id, variable): (VariableId, &Variable)| {
        let known = variable
            .extents
            .iter()
            .map(|extent| u128::try_from(extent.as_ref()?.constant(kernel)?).ok());
        let row = known.clone().skip(1).flatten().fold(1, u128::saturating_mul);
        let open = reached.get(id.0).unwrap_or(&0).div_ceil(row.max(1));
        let extents: Vec<_> = known.map(|extent| extent.unwrap_or(open)).collect();
        let bytes = extents.iter().copied().fold(variable.ty.bytes().into(), u128::saturating_mul);
        let message =
            || format!("`{}` is larger than the limit of 2 GiB for a comparison", variable.name);
        (bytes <= MOST_BYTES).then_some(extents).ok_or_else(|| {
            Refusal::new(Cause::Limit, message(), variable.span)
                .with_help("compare at smaller sizes")
        })
    };
    kernel.each_variable().map(of).collect()
}

fn assigned(kernel: &Kernel) -> Vec<bool> {
    let mut is_assigned = vec![false; kernel.variables.len()];
    for statement in &kernel.body {
        statement.walk_expressions(&mut |part| {
            if let ExprKind::Assign { target, .. } | ExprKind::Increment { target, .. } = &part.kind
            {
                is_assigned[target.variable.0] = true;
            }
        });
    }
    is_assigned
}

/// `p`, for the size that says whether it is null.
fn tested_pointer(size: &str) -> Option<&str> {
    size.strip_prefix('(')?.strip_suffix(" != 0)")
}

fn path(variable: &Variable) -> &[String] {
    variable.declaration.as_ref().map_or(&[], |declaration| &declaration.path)
}

fn root(variable: &Variable) -> &str {
    Walk::root(path(variable)).unwrap_or_default()
}

/// The declarations of the object `name` among `items`, each with its extents as they are written.
fn declarations_of<'i, 'a: 'i>(
    items: impl IntoIterator<Item = &'i Item<'a>>,
    name: &str,
) -> Vec<(&'i Item<'a>, Vec<&'a [u8]>)> {
    let named = items
        .into_iter()
        .filter(|item| item.body.is_none() && item.tokens.iter().any(|token| token.is(name)));
    let shape = |item: &'i Item<'a>| {
        let declarator =
            item.declarators().into_iter().find(|declarator| declarator.name == name)?;
        Some((item, declarator.shape.iter().map(|token| token.text).collect()))
    };
    named.filter_map(shape).collect()
}

fn is_definition(item: &Item<'_>) -> bool {
    !item.says("extern") || item.tokens.iter().any(|token| token.is("="))
}

impl<'a, 's> Survey<'a, 's> {
    pub fn new(
        kernel: &'a Kernel,
        items: &'s [Vec<Item<'a>>; 2],
        old: &'s Function<'s>,
        reached: &[u128],
    ) -> Result<Self, Refusal> {
        let extents = extents(kernel, reached)?;
        let (limits, is_assigned) = (ranges::limits(kernel, &extents), assigned(kernel));
        Ok(Self {
            kernel,
            items,
            old,
            extents,
            limits,
            is_assigned,
            ports: Ports::default(),
            moved: Vec::new(),
        })
    }

    fn is_whole(&self) -> bool {
        self.kernel.surroundings.function_start == self.kernel.span.start
    }

    /// Whether `text` is a pointer that is given as null, or is reached through one.
    fn is_null(&self, text: &str) -> bool {
        let nulls = self.kernel.sizes.iter().filter(|size| size.value == Some(0));
        let mut rests =
            nulls.filter_map(|size| without_cast(text).strip_prefix(tested_pointer(&size.name)?));
        rests.any(|rest| rest.is_empty() || rest.starts_with("->"))
    }

    fn walk(&mut self, id: VariableId, is_filled: bool, is_compared: bool) -> Walk {
        let (variable, extents) = (&self.kernel[id], self.extents[id.0].clone());
        let texts = extents.iter().map(u128::to_string).collect();
        let port = self.ports.add(Port {
            name: variable.name.clone(),
            is_filled,
            is_compared,
            is_written: is_compared && self.is_assigned[id.0],
            bounds: self.limits.get(&id.0).map(|&most| (0, most)),
            extents,
        });
        Walk {
            port,
            kind: Some(kind_of(variable.ty)),
            path: path(variable).to_vec(),
            extents: texts,
        }
    }

    /// Storage for the globals that are only declared, and their names.
    pub fn missing_data(&self, items: &[&Item<'_>]) -> (String, BTreeSet<&'a str>) {
        let kernel = self.kernel;
        let mut sizes = BTreeMap::new();
        let outer = kernel.sizes.iter().filter(|size| !size.compile_time);
        for name in outer.filter_map(|size| Walk::root(std::slice::from_ref(&size.name))) {
            sizes.insert(name, format!("sizeof {name}"));
        }
        for (id, variable) in
            kernel.each_variable().filter(|(_, variable)| variable.scope == Scope::Global)
        {
            let name = root(variable);
            sizes.insert(
                name,
                match self.extents[id.0].first().filter(|_| path(variable)[0] == name) {
                    Some(extent) => format!("{extent} * sizeof {name}[0] + sizeof(void *)"),
                    None => format!("sizeof {name}"),
                },
            );
        }
        sizes.retain(|name, _| {
            let found = declarations_of(items.iter().copied(), name);
            !found.is_empty() && !found.iter().any(|(item, _)| is_definition(item))
        });
        (
            sizes.iter().map(|(name, bytes)| stubs::storage(name, bytes)).collect(),
            sizes.into_keys().collect(),
        )
    }

    /// Sets the sizes that are members of structs, or globals, and notes them as outputs.
    pub fn sizes(&mut self) -> String {
        let kernel = self.kernel;
        let in_sight = kernel.sizes.iter().filter(|size| {
            let name = Walk::root(std::slice::from_ref(&size.name)).unwrap_or_default();
            let is_parameter =
                kernel.surroundings.parameters.iter().any(|parameter| parameter.name == name);
            let is_local = size.span.file == kernel.span.file
                && size.span.start >= kernel.surroundings.function_start
                && !size.name.contains(['.', '>']);
            !size.compile_time && if is_parameter { size.name != name } else { !is_local }
        });
        let numbers = in_sight.filter(|size| {
            // A set-up function gives the globals their values itself.
            let root = Walk::root(std::slice::from_ref(&size.name)).unwrap_or_default();
            let is_parameter = kernel.surroundings.parameters.iter().any(|it| it.name == root);
            tested_pointer(&size.name).is_none()
                && (is_parameter || kernel.surroundings.set_up.is_empty())
        });
        let mut text = String::new();
        for (size, value) in numbers.filter_map(|size| Some((size, size.value?))) {
            let name = &size.name;
            let port =
                self.ports.add(Port { name: name.clone(), is_compared: true, ..Port::default() });
            let walk = Walk {
                port,
                kind: Some(kind_of(size.ty)),
                path: vec![name.clone()],
                extents: Vec::new(),
            };
            text += &format!(
                "  {}HIGHWATER_SET({name}, {value});\n{}",
                reach_structs(name, 0),
                walk.text("prepare", None)
            );
        }
        text
    }

    /// Gives memory to the pointers that the kernel only tests, and takes not to be null.
    pub fn tested_pointers(&self) -> String {
        let given = self.kernel.sizes.iter().filter(|size| size.value == Some(1));
        let reach =
            |name| format!("  {}HIGHWATER_REACH({name}, 1 << 16, 1);\n", reach_structs(name, 0));
        given.filter_map(|size| tested_pointer(&size.name)).map(reach).collect()
    }

    /// Whether the new version may have done away with the global `variable`, or reshaped it.
    fn is_private_and_changed(&self, variable: &Variable) -> bool {
        let [old, new] = [0, 1].map(|side| declarations_of(&self.items[side], root(variable)));
        let is_kept = old.iter().any(|(_, shape)| new.iter().any(|(_, other)| shape == other));
        !old.is_empty()
            && !is_kept
            && (!variable.visible_after || old.iter().any(|(item, _)| item.says("static")))
    }

    /// Whether the new version has a macro for the elements of `variable`, and no longer defines it.
    fn is_moved(&self, variable: &Variable) -> bool {
        let element = banked::element_macro(variable);
        let has_macro = |items: &[Item<'_>]| {
            items.iter().any(|it| it.tokens[0].directive().starts_with(&["define", &element]))
        };
        let [old, new] = self.items;
        let is_defined =
            declarations_of(new, &variable.name).iter().any(|(item, _)| is_definition(item));
        // Code that names an array which is only declared here still converts it.
        let is_used = new
            .iter()
            .filter(|it| it.body.is_some())
            .any(|it| it.tokens.iter().any(|token| token.is(&variable.name)));
        let was_defined = declarations_of(old, &variable.name).iter().any(|it| is_definition(it.0));
        has_macro(new) && !has_macro(old) && !is_defined && (was_defined || !is_used)
    }

    /// Fills the parameters and the globals of the model, and notes those that are outputs.
    pub fn variables(&mut self, undefined: &BTreeSet<&str>) -> String {
        let mut text = String::new();
        for (id, variable) in self.kernel.each_variable() {
            let is_fixed = variable.constant || variable.values.is_some();
            let is_given = match variable.scope {
                Scope::Parameter => !is_fixed,
                // A private static shows in the outputs of later calls, and another file's has no name here.
                _ if variable.is_private
                    || self.kernel.surroundings.imports.iter().any(|it| it.0 == root(variable)) =>
                {
                    false
                }
                Scope::Global if !is_fixed && self.is_moved(variable) => {
                    self.moved.push(id);
                    true
                }
                Scope::Global if undefined.contains(root(variable)) => true,
                Scope::Global => !is_fixed && !self.is_private_and_changed(variable),
                _ => false,
            };
            if !is_given || path(variable).first().is_none_or(|start| self.is_null(start)) {
                continue;
            }
            let is_copy = variable.scope == Scope::Parameter
                && variable.extents.is_empty()
                && !variable.name.contains('>');
            let walk = self.walk(id, true, variable.visible_after && !is_copy);
            // Code around a region may use more of what a pointer reaches than the region does.
            if let ([name, _, ..], [None, ..], false) =
                (path(variable), &variable.extents[..], self.is_whole())
                && name == root(variable)
            {
                let rows = self.extents[id.0][0]
                    + SPARE_ELEMENTS / self.extents[id.0][1..].iter().product::<u128>().max(1)
                    + 1;
                text += &format!("  HIGHWATER_REACH({name}, {rows} * sizeof {name}[0], 2);\n");
            }
            text += &walk.text("prepare", Some(1));
        }
        text
    }

    /// The records and the arguments with which the driver calls, and code that gives values to the
    /// parameters that the model does not hold.
    pub fn parameters(&mut self) -> (String, Vec<String>, String) {
        let kernel = self.kernel;
        let (mut records, mut arguments, mut text) = (String::new(), Vec::new(), String::new());
        for parameter in &kernel.surroundings.parameters {
            let name = &parameter.name;
            let value =
                kernel.sizes.iter().find(|size| size.name == *name).and_then(|size| size.value);
            records.extend(
                parameter.record.iter().map(|declaration| format!("  {declaration} = {{0}};\n")),
            );
            arguments.push(if parameter.record.is_some() {
                name.clone()
            } else {
                value.unwrap_or(0).to_string()
            });
            let is_modelled = kernel
                .variables
                .iter()
                .any(|variable| variable.scope == Scope::Parameter && root(variable) == name);
            if value.is_none() && !is_modelled && !self.is_null(name) && parameter.record.is_none()
            {
                text += &self.spare_parameter(name);
            }
        }
        (records, arguments, text)
    }

    /// A parameter that only the code around a region uses, or none. Its values are small, since it
    /// may be a subscript there.
    fn spare_parameter(&mut self, name: &str) -> String {
        let written = self
            .old
            .parameters()
            .into_iter()
            .find(|tokens| tokens.iter().any(|token| token.is(name)))
            .unwrap_or_default();
        let is_number = |word: &str| {
            ["char", "short", "int", "long", "unsigned", "float", "double"].contains(&word)
                || word.ends_with("_t") && word.contains("int")
                || self
                    .kernel
                    .variables
                    .iter()
                    .any(|variable| variable.type_name.as_deref() == Some(word))
        };
        let stars = written
            .iter()
            .take_while(|token| !token.is(name))
            .filter(|token| token.is("*"))
            .count();
        let brackets = written.iter().filter(|token| token.is("[")).count();
        let is_array = written.iter().filter_map(|token| token.name()).any(is_number)
            && stars <= 1
            && stars + brackets > 0;
        let port =
            Port { name: name.into(), is_filled: true, bounds: Some((1, 3)), ..Port::default() };
        if !is_array {
            let port = self.ports.add(port);
            return format!(
                "  if (HIGHWATER_KIND({name}) == HIGHWATER_POINTER) highwater_reach(\"{name}\", (void *)&{name}, 1 << 20, 1);\n  \
                 highwater_fill({port}, HIGHWATER_KIND({name}), (void *)&{name}, sizeof {name}, 1, 0);\n"
            );
        }
        let outermost = written.iter().position(|token| token.is("[")).filter(|_| stars == 0);
        let outermost =
            outermost.and_then(|open| written.get(open + 1..outline::closing(written, open)));
        let is_extent = |token: &&Token<'_>| {
            !["static", "const", "restrict", "__restrict"].iter().any(|word| token.is(word))
        };
        let outermost = outline::spelled(
            &outermost.unwrap_or_default().iter().filter(is_extent).copied().collect::<Vec<_>>(),
        );
        let outermost = if outermost.is_empty() {
            SPARE_ELEMENTS.to_string()
        } else {
            format!("({outermost})")
        };
        let port = self.ports.add(Port { is_compared: true, extents: vec![1], ..port });
        spare_walk(port, name, outermost, stars + brackets).text("prepare", Some(1))
    }

    /// Notes as outputs the numbers and arrays that both files export, and the model does not hold.
    pub fn other_globals(&mut self) -> String {
        let (kernel, items) = (self.kernel, self.items);
        let is_data = |item: &&Item<'_>| {
            let is_excluded = [
                "static", "extern", "typedef", "const", "struct", "union", "enum", "class", "using",
            ]
            .iter()
            .any(|word| item.says(word));
            item.body.is_none() && !item.is_conditional && !is_excluded && item.tokens.len() > 2
        };
        let mut text = String::new();
        for declarator in items[0].iter().filter(is_data).flat_map(Item::declarators) {
            let (name, shape) = (declarator.name, declarator.shape);
            let is_known = kernel.variables.iter().any(|variable| root(variable) == name)
                || kernel.surroundings.parameters.iter().any(|parameter| parameter.name == name);
            let kept = declarations_of(items[1].iter().filter(is_data), name);
            let is_kept = kept
                .iter()
                .any(|(_, other)| other.iter().copied().eq(shape.iter().map(|token| token.text)));
            if is_kept
                && !is_known
                && !declarator.is_pointer
                && !shape.iter().any(|token| token.is("("))
            {
                let rank = shape.iter().filter(|token| token.is("[")).count();
                let port = self.ports.add(Port {
                    name: name.into(),
                    is_compared: true,
                    extents: vec![1; rank.min(1)],
                    ..Port::default()
                });
                text += &spare_walk(port, name, format!("sizeof {name} / sizeof {name}[0]"), rank)
                    .text("prepare", None);
            }
        }
        text
    }

    /// Code that sets the locals around the region as it starts, and shows them as it ends.
    pub fn hooks(&mut self) -> Option<[String; 2]> {
        let kernel = self.kernel;
        self.old.region().filter(|_| !self.is_whole())?;
        let [new] = &Function::named(&self.items[1], &kernel.name)[..] else { return None };
        let region = new.region()?;
        let is_kept = |name: &str| new.mentions(name, |at| at < region.start);
        let [mut opening, mut closing] = [String::new(), String::new()];
        for (id, variable) in kernel.each_variable() {
            let is_outer = match (
                variable.scope,
                variable.declaration.as_ref().map(|declaration| &declaration.site),
            ) {
                (Scope::Local, Some(Site::Shared | Site::Exclusive { .. })) => {
                    variable.visible_after || variable.set_before
                }
                (Scope::Static, Some(Site::Shared)) => variable.visible_after,
                _ => false,
            };
            if is_outer
                && !variable.constant
                && variable.values.is_none()
                && is_kept(root(variable))
            {
                // A scalar that the code before has set may steer the code after.
                let is_filled = !variable.set_before || !variable.extents.is_empty();
                let is_compared = variable.visible_after && self.is_assigned[id.0];
                let walk = self.walk(id, is_filled, is_compared);
                opening.extend(is_filled.then(|| walk.text("fill", None)));
                closing.extend(is_compared.then(|| walk.text("record", None)));
            }
        }
        for control in kernel
            .controls
            .iter()
            .filter(|control| control.visible_after && control.declared_outside)
        {
            let port = self.ports.add(Port { name: control.name.clone(), ..Port::default() });
            let walk = Walk {
                port,
                kind: Some(kind_of(control.ty)),
                path: vec![control.name.clone()],
                extents: Vec::new(),
            };
            closing.extend(is_kept(&control.name).then(|| walk.text("record", None)));
        }
        Some([opening, closing].map(|text| format!("\n{text}")))
    }

    /// Shows what the function returns.
    pub fn results(&mut self) -> String {
        let kernel = self.kernel;
        let mut text = String::new();
        for (id, _) in
            kernel.each_variable().filter(|(_, variable)| variable.name.starts_with("return."))
        {
            let mut walk = self.walk(id, false, self.is_assigned[id.0]);
            let members = walk
                .path
                .first()
                .and_then(|first| first.strip_prefix("return"))
                .filter(|_| self.is_assigned[id.0]);
            if let Some(members) = members {
                walk.path[0] = format!("highwater_result{members}");
                text += &walk.text("record", None);
            }
        }
        // Only under its own name does `main` return 0 where it says nothing.
        if kernel.name != "main" {
            let result = kernel.surroundings.result.as_ref();
            let is_written = result.is_some() && !self.ports.has_written();
            let port =
                self.ports.add(Port { name: "the result".into(), is_written, ..Port::default() });
            let walk = Walk {
                port,
                kind: result.map(|result| kind_of(result.ty)),
                path: vec!["highwater_result".into()],
                extents: Vec::new(),
            };
            let is_void = self.old.returns_nothing();
            text.extend((!is_void).then(|| walk.text("record", None)));
        }
        text
    }

    pub fn plan(
        &self,
        [old, new]: [Version<'_>; 2],
        settings: Settings,
        is_parallel: bool,
    ) -> String {
        let kernel = self.kernel;
        let Effort { trials, seconds } = Effort::new(kernel, self.ports.elements());
        let bytes = |(id, variable): (VariableId, &Variable)| {
            self.extents[id.0].iter().product::<u128>() * u128::from(variable.ty.bytes())
        };
        let is_owned = |(_, variable): &(_, &Variable)| {
            variable.scope != Scope::Parameter || !variable.visible_after
        };
        let owned: u128 = kernel.each_variable().filter(is_owned).map(bytes).sum();
        let usual = if is_parallel { (8 << 10) + owned } else { 1 << 10 };
        let allowance = settings.stack_allowance.map_or(usual, u128::from).min(1 << 40);
        let stack = (2 * owned + allowance.min(1 << 30) + (256 << 20)).next_multiple_of(1 << 20);
        let constants = constants::compared(kernel, old.text, new.text);
        let listed: String = constants.iter().map(|value| format!("{value:e}, ")).collect();
        format!(
            "
static const struct highwater_port highwater_ports[] = {{\n{}  {{\"\", 0, 0, 0, {{0}}}}\n}};
static const double highwater_constants[] = {{{listed}0}};
HIGHWATER_EXPORT const struct highwater_plan *highwater_get_plan(void);
const struct highwater_plan *highwater_get_plan(void) {{
  static const struct highwater_plan highwater_all = {{
      highwater_ports, {}, highwater_constants, {}, {}, {seconds}, {}, HIGHWATER_SANITIZED, {stack}, {allowance}}};
  return &highwater_all;
}}
",
            self.ports.entries(),
            self.ports.len(),
            constants.len(),
            settings.trials.unwrap_or(trials).min(1 << 20),
            u8::from(self.is_whole()),
        )
    }
}

/// The elements of an array of `rank` dimensions, whose inner extents only the compiler knows.
fn spare_walk(port: usize, name: &str, outermost: String, rank: usize) -> Walk {
    let inner = (1..rank)
        .map(|depth| format!("sizeof {name}{0} / sizeof {name}{0}[0]", "[0]".repeat(depth)));
    let extents =
        std::iter::once(outermost).chain(inner).map(|extent| format!("(highwater_int)({extent})"));
    let path = std::iter::once(name.to_owned()).chain(std::iter::repeat_n(String::new(), rank));
    Walk { port, kind: None, path: path.collect(), extents: extents.take(rank).collect() }
}
