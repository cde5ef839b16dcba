//! Seeded C kernels that are short to run and hard on sets: imperfect nests with triangular, strided
//! and descending loops, guards, and coupled subscripts on two temporaries.

use fastrand::Rng;

const ITERATORS: [char; 3] = ['i', 'j', 'k'];

/// The input, two temporaries and the output, in the order in which they are made.
const ARRAYS: [&str; 4] = ["in", "t", "u", "out"];

/// The C file that `seed` stands for. Its function is `kernel`, which computes `out` from `in`.
pub fn irregular_kernel(seed: u64) -> String {
    // Subscripts are shifted to start at 0, so a first pass finds how far they reach.
    let reach = Writer::new(seed, None).nests().reach;
    let Writer { text, .. } = Writer::new(seed, Some(reach.clone())).nests();
    let extents = |array: usize| reach[array].iter().map(|(low, high)| high - low + 1);
    let declared = |array: usize| {
        extents(array).fold(ARRAYS[array].to_owned(), |name, extent| format!("{name}[{extent}]"))
    };
    let filled = |array: usize| {
        let (mut loops, mut element, mut value) =
            (String::new(), ARRAYS[array].to_owned(), "1".to_owned());
        for (iterator, extent) in ITERATORS.into_iter().zip(extents(array)) {
            loops += &format!("for (int {iterator} = 0; {iterator} < {extent}; {iterator}++) ");
            (element, value) =
                (format!("{element}[{iterator}]"), format!("31 * ({value}) + {iterator}"));
        }
        format!("  {loops}{element} = {value};\n")
    };
    let [input, first, second, output] = [0, 1, 2, 3].map(declared);
    format!(
        "unsigned {input}, {output};\n\nvoid kernel(void) {{\n  unsigned {first}, {second};\n{}{}{text}}}\n",
        filled(1),
        filled(2)
    )
}

/// The least and the greatest subscript of each array in each dimension.
type Reach = [Vec<(i64, i64)>; 4];

struct Writer {
    random: Rng,
    text: String,
    /// The greatest value of each enclosing iterator. None is ever negative.
    greatest: Vec<i64>,
    reach: Reach,
    known: Option<Reach>,
}

impl Writer {
    fn new(seed: u64, known: Option<Reach>) -> Self {
        let mut random = Rng::with_seed(seed);
        let reach =
            ARRAYS.map(|_| vec![(0, 0); [1, 1, 2, 2, 2, 2, 2, 2, 2, 3][random.usize(..10)]]);
        Self { random, text: String::new(), greatest: Vec::new(), reach, known }
    }

    fn nests(mut self) -> Self {
        (1..ARRAYS.len()).for_each(|target| self.write_loop(target));
        self
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.greatest.len() + 1));
    }

    fn write_loop(&mut self, target: usize) {
        let (depth, end) = (self.greatest.len(), self.random.i64(7..15));
        let (name, outer) = (ITERATORS[depth], ITERATORS[depth.saturating_sub(1)]);
        let step = if self.random.usize(..5) == 0 { 3 } else { 1 };
        let first = if depth > 0 && self.random.usize(..4) == 0 { outer } else { '0' };
        let (header, greatest) = match (self.random.usize(..7), self.greatest.last()) {
            (0, _) => (format!("{name} = {}; {name} >= {first}; {name}--", end - 1), end - 1),
            (1 | 2, Some(last)) => {
                (format!("{name} = 0; {name} < {outer} + 2; {name} += {step}"), last + 1)
            }
            _ => (format!("{name} = {first}; {name} < {end}; {name} += {step}"), end - 1),
        };
        self.line(&format!("for (int {header}) {{"));
        self.greatest.push(greatest);
        for _ in 0..self.random.usize(1..=2) {
            if depth == 0 || depth == 1 && self.random.bool() {
                self.write_loop(target);
            } else {
                self.write_statement(target);
            }
        }
        self.greatest.pop();
        self.line("}");
    }

    fn iterator(&mut self) -> usize {
        self.random.usize(..self.greatest.len())
    }

    fn write_statement(&mut self, target: usize) {
        let [a, b] = [(); 2].map(|()| ITERATORS[self.iterator()]);
        let guard = match self.random.usize(..8) {
            0 => format!("if ({a} != {}) ", self.random.i64(2..6)),
            1 => format!("if ({a} < 3 || {b} > 5) "),
            2 => format!("if ({a} % 3 != 1) "),
            3 => format!("if ({a} + {b} >= 6) "),
            _ => String::new(),
        };
        let terms = [3, 5, 7][..self.random.usize(1..=3)].iter().map(|factor| {
            let source = self.random.usize(..=target);
            format!("{factor}u * {}", self.element(source))
        });
        let value = terms.collect::<Vec<_>>().join(" + ");
        let (element, operator) =
            (self.element(target), if self.random.usize(..6) == 0 { "+=" } else { "=" });
        self.line(&format!("{guard}{element} {operator} {value};"));
    }

    fn element(&mut self, array: usize) -> String {
        let mut element = ARRAYS[array].to_owned();
        for dimension in 0..self.reach[array].len() {
            let (constant, mut terms) = (self.random.i64(0..3), String::new());
            let (mut low, mut high) = (constant, constant);
            // An array of three dimensions stays near the size of the others.
            let is_plain = self.reach[array].len() == 3;
            for _ in 0..if is_plain { 1 } else { self.random.usize(1..=2) } {
                let factor = if is_plain { 1 } else { [1, 1, 1, 2, -1][self.random.usize(..5)] };
                let iterator = self.iterator();
                *if factor < 0 { &mut low } else { &mut high } += factor * self.greatest[iterator];
                terms += &format!("{factor} * {} + ", ITERATORS[iterator]);
            }
            let side = &mut self.reach[array][dimension];
            *side = (side.0.min(low), side.1.max(high));
            let shift = self.known.as_ref().map_or(0, |known| -known[array][dimension].0);
            element += &format!("[{terms}{}]", constant + shift);
        }
        element
    }
}
