//! Choices by name. Muting one gives its plainest value and leaves all others as they were, so a
//! file can be shrunk without ever ceasing to be valid C.

use std::collections::BTreeSet;

use fastrand::Rng;

pub struct Dice {
    seed: u64,
    muted: BTreeSet<String>,
    /// What the names of the choices start with.
    pub scope: String,
    /// The choices that did not take their plainest value.
    pub made: Vec<String>,
}

impl Dice {
    pub fn new(seed: u64, muted: BTreeSet<String>) -> Self {
        Self { seed, muted, scope: String::new(), made: Vec::new() }
    }

    fn draw(&mut self, name: &str, value: impl FnOnce(&mut Rng) -> usize) -> usize {
        let name = format!("{}{name}", self.scope);
        let mix = |state: u64, byte: u8| Rng::with_seed(state ^ u64::from(byte)).u64(..);
        let state = name.bytes().fold(Rng::with_seed(self.seed).u64(..), mix);
        let value = if self.muted.contains(&name) { 0 } else { value(&mut Rng::with_seed(state)) };
        if value > 0 && !self.made.contains(&name) {
            self.made.push(name);
        }
        value
    }

    pub fn chance(&mut self, name: &str, percent: usize) -> bool {
        self.draw(name, |random| usize::from(random.usize(..100) < percent)) > 0
    }

    /// Any of `choices`, of which the first is the plainest.
    pub fn pick<T: Clone>(&mut self, name: &str, choices: &[T]) -> T {
        choices[self.draw(name, |random| random.usize(..choices.len()))].clone()
    }

    /// The first of `choices` or, so many times in a hundred, any other.
    pub fn vary<T: Clone>(&mut self, name: &str, percent: usize, choices: &[T]) -> T {
        let value = |random: &mut Rng| match random.usize(..100) < percent && choices.len() > 1 {
            true => random.usize(1..choices.len()),
            false => 0,
        };
        choices[self.draw(name, value)].clone()
    }
}
