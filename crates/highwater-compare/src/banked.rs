//! Stand-ins for the arrays that a new version has moved into memory banks.

use highwater_model::Variable;

/// The macro that gives an element of `array` in its new place.
pub fn element_macro(array: &Variable) -> String {
    format!("BANKED_{}", array.name)
}

/// C that lets the caller go on naming some arrays as it does for the old version.
#[derive(Clone, Default)]
pub struct StandIns {
    pub declarations: String,
    /// Copies them into the banks.
    pub entry: String,
    /// Copies them back.
    pub exit: String,
}

impl StandIns {
    pub fn add(&mut self, array: &Variable, extents: &[u128]) {
        let (name, element) = (&array.name, element_macro(array));
        let indices = Vec::from_iter((0..extents.len()).map(|at| format!("highwater_{at}")));
        let shape: String = extents.iter().map(|extent| format!("[{extent}]")).collect();
        self.declarations += &format!(
            "  static __typeof__({element}({})) {name}{shape};\n",
            vec!["0"; extents.len()].join(", ")
        );
        let loops = indices
            .iter()
            .zip(extents)
            .map(|(index, extent)| format!("for ({index} = 0; {index} < {extent}; {index}++) "));
        let loops =
            format!("  {{ highwater_int {}; {}", indices.join(", "), loops.collect::<String>());
        let (old, new) = (
            format!("{name}[{}]", indices.join("][")),
            format!("{element}({})", indices.join(", ")),
        );
        self.entry += &format!("{loops}{new} = {old}; }}\n");
        self.exit += &format!("{loops}{old} = {new}; }}\n");
    }
}
