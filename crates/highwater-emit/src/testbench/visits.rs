//! Code that sets a kernel's inputs and marks its outputs.

use highwater_model::{Kernel, Scope, Variable, VariableId};

use super::kind_of;
use crate::names::is_declared_outside;

pub struct Visits<'a> {
    pub kernel: &'a Kernel,
    pub reached: &'a [u128],
    /// Integer inputs are below this.
    pub limit: u128,
}

/// Gives memory to each pointer that `text` follows by `->`.
fn reach_structs(text: &str) -> String {
    let pointers = text.match_indices("->").map(|(end, _)| &text[..end]);
    pointers.map(|pointer| format!("HIGHWATER_REACH({pointer}, sizeof *{pointer}); ")).collect()
}

/// `p` for `((float *)p)`, which is how a `void *` is reached. Any other text stays as it is.
fn without_cast(text: &str) -> &str {
    let cast = text.strip_prefix("((").and_then(|rest| rest.strip_suffix(')')?.split_once(" *)"));
    cast.map_or(text, |(_, pointer)| pointer)
}

impl Visits<'_> {
    /// Sets the sizes that are members of structs, or globals.
    pub fn sizes(&self) -> String {
        let mut text = String::new();
        for size in self.kernel.sizes.iter().filter(|size| !size.compile_time) {
            let is_in_sight = size.name.contains(['.', '>'])
                || size.span.file != 0
                || size.span.start < self.kernel.surroundings.function_start;
            if let (true, Some(value)) = (is_in_sight, size.value) {
                text += &format!(
                    "{}HIGHWATER_SET({}, {value});\n",
                    reach_structs(&size.name),
                    size.name
                );
            }
        }
        text
    }

    /// Fills the variables whose scope is `chosen`, and marks those that are outputs.
    pub fn prepare(&self, chosen: impl Fn(Scope) -> bool) -> String {
        let is_data = |own: &Variable| {
            let is_argument = own.scope == Scope::Parameter
                && own.extents.is_empty()
                && !own.name.contains(['.', '>']);
            is_declared_outside(own) && !own.constant && own.values.is_none() && !is_argument
        };
        let variables = self.kernel.each_variable();
        let variables = variables.filter(|(_, own)| chosen(own.scope) && is_data(own));
        variables.filter_map(|(id, _)| self.visit(id)).collect()
    }

    fn visit(&self, id: VariableId) -> Option<String> {
        let variable = &self.kernel[id];
        let mut parts = variable.declaration.as_ref()?.path.iter();
        let mut element = parts.next()?.clone();
        let mut text = reach_structs(&element);
        let known = |dimension: usize| {
            u128::try_from(variable.extents[dimension].as_ref()?.constant(self.kernel)?).ok()
        };
        let row: u128 = (1..variable.extents.len()).filter_map(known).product();
        for (dimension, after) in parts.enumerate() {
            let extent = known(dimension)
                .unwrap_or_else(|| self.reached.get(id.0).unwrap_or(&0).div_ceil(row.max(1)));
            let index = format!("highwater_{dimension}");
            let pointer = without_cast(&element);
            text += &format!(
                "HIGHWATER_REACH({pointer}, {extent} * sizeof *{element});\nfor (long long {index} = 0; {index} < {extent}; {index}++) {{ "
            );
            element += &format!("[{index}]{after}");
        }
        let (kind, limit) = (kind_of(variable.ty), self.limit);
        let name = if variable.visible_after { format!("{:?}", variable.name) } else { "0".into() };
        text += &format!(
            "highwater_prepare({name}, (void *)&{element}, sizeof {element}, {kind}, {limit});"
        );
        Some(text + &" }".repeat(variable.extents.len()) + "\n")
    }

    /// Records the control scalars that the code after the kernel can see.
    pub fn controls(&self) -> String {
        let visible = self.kernel.controls.iter().filter(|control| control.visible_after);
        visible
            .map(|control| &control.name)
            .map(|name| {
                format!("highwater_record({name:?}, &{name}, sizeof {name}, HIGHWATER_INTEGER);\n")
            })
            .collect()
    }
}
