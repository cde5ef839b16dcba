//! A value for each element of a variable, in memory that grows with the elements touched.

use std::collections::HashMap;

const PAGE_BITS: u32 = 6;
const PAGE: usize = 1 << PAGE_BITS;

/// Pages below this are found by index, and all others by hashing.
const NEAR_PAGES: usize = 1 << 22;

/// Maps addresses to values, which start as the default.
#[derive(Default)]
pub(crate) struct Table<T> {
    values: Vec<T>,
    /// For each near page, where it ends in `values`, or 0 if it has no values yet.
    near: Vec<usize>,
    far: HashMap<i64, usize>,
}

impl<T: Clone + Default> Table<T> {
    #[inline(always)]
    pub fn at(&mut self, address: i64) -> &mut T {
        let page = address >> PAGE_BITS;
        let end = match self.near.get(page as usize) {
            Some(&end) if end != 0 => end,
            _ => self.find_or_add(page),
        };
        &mut self.values[end - PAGE + (address as usize & (PAGE - 1))]
    }

    #[cold]
    fn find_or_add(&mut self, page: i64) -> usize {
        let end = match usize::try_from(page).ok().filter(|&page| page < NEAR_PAGES) {
            Some(page) => {
                self.near.resize(self.near.len().max(page + 1), 0);
                &mut self.near[page]
            }
            None => self.far.entry(page).or_default(),
        };
        if *end == 0 {
            *end = self.values.len() + PAGE;
            self.values.resize(*end, T::default());
        }
        *end
    }

    /// All values, with defaults for some addresses that were never used.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}
