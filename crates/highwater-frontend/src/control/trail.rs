//! A table whose changes can be listed and undone.

use std::collections::BTreeMap;

pub struct Trail<V> {
    values: Vec<V>,
    /// Each change, as its index and the value that it replaced.
    log: Vec<(usize, V)>,
}

impl<V: Clone + Default> Trail<V> {
    pub fn new(values: Vec<V>) -> Self {
        Self { values, log: Vec::new() }
    }

    pub fn get(&self, index: usize) -> V {
        self.values.get(index).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, index: usize, value: V) {
        if index >= self.values.len() {
            self.values.resize(index + 1, V::default());
        }
        self.log.push((index, std::mem::replace(&mut self.values[index], value)));
    }

    pub fn mark(&self) -> usize {
        self.log.len()
    }

    /// Undoes the changes since `mark`. For each index that they touched, returns the values that
    /// they gave it, the last one first.
    pub fn undo(&mut self, mark: usize) -> BTreeMap<usize, Vec<V>> {
        let mut undone: BTreeMap<usize, Vec<V>> = BTreeMap::new();
        for (index, old) in self.log.drain(mark..).rev() {
            undone.entry(index).or_default().push(std::mem::replace(&mut self.values[index], old));
        }
        undone
    }
}
