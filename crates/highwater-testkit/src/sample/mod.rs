//! A small kernel in a form of its own, which shares no analysis with the product.

mod build;
mod fit;
mod oracle;
mod print;
mod run;
mod shrink;
pub(crate) mod tree;

use tree::{Declaration, Home, Node};

/// A generated kernel. It stays within its arrays, reads nothing unset, and ends soon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    variables: Vec<Declaration>,
    body: Vec<Node>,
}

impl Sample {
    /// The variables that `--temp` must name when the C text is analysed.
    pub fn temporaries(&self) -> Vec<String> {
        self.names(|variable| variable.temporary && variable.home != Home::Local)
    }

    /// The variables that `--stream` must name when the C text is analysed.
    pub fn streams(&self) -> Vec<String> {
        self.names(|variable| variable.streamed)
    }

    fn names(&self, wanted: impl Fn(&Declaration) -> bool) -> Vec<String> {
        let chosen = self.variables.iter().filter(|variable| wanted(variable));
        chosen.map(|variable| variable.name.to_string()).collect()
    }

    /// The variables with their indices, as the model orders them.
    fn in_model_order(&self) -> Vec<(usize, &Declaration)> {
        let mut variables: Vec<_> = self.variables.iter().enumerate().collect();
        variables.sort_by_key(|(_, variable)| variable.home);
        variables
    }
}

/// The name of the iterator of a loop that has `depth` loops around it.
fn iterator_name(depth: usize) -> String {
    ["i", "j", "k", "l", "m"].get(depth).map_or_else(|| format!("i{depth}"), |&name| name.into())
}
