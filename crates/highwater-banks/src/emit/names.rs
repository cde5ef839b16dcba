//! New names that nothing in the user's file has.

use std::collections::HashSet;

pub(super) struct Names(HashSet<String>);

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !(letter.is_alphanumeric() || letter == '_'))
        .filter(|word| !word.is_empty())
}

pub(super) fn is_identifier(name: &str) -> bool {
    words(name).next() == Some(name)
}

/// Whether `type_name` is made of keywords, and so means the same anywhere.
pub(super) fn is_built_in(type_name: &str) -> bool {
    const KEYWORDS: [&str; 8] =
        ["char", "short", "int", "long", "signed", "unsigned", "float", "double"];
    words(type_name).all(|word| KEYWORDS.contains(&word))
}

impl Names {
    pub fn new<'a>(taken: impl Iterator<Item = &'a str>) -> Self {
        Self(taken.flat_map(words).map(str::to_owned).collect())
    }

    /// The words of `wanted` as one identifier, with a number if that is taken.
    pub fn claim(&mut self, wanted: &str) -> String {
        let stem = words(wanted).collect::<Vec<_>>().join("_");
        let mut name = stem.clone();
        for number in 2_u64.. {
            if self.0.insert(name.clone()) {
                break;
            }
            name = format!("{stem}_{number}");
        }
        name
    }
}
