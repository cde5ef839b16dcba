//! The simulator against cases worked out on paper, and against one that takes each access in turn.

use std::collections::BTreeMap;

use highwater_banks::{
    Cache, Layout, Memory, Mode, Simulation, Strategy, Waking, optimize, simulate,
};
use highwater_math::Affine;
use highwater_model::{Expr, ExprKind, Kernel, Statement, StatementKind};
use highwater_testkit::{Family, Source, fixtures, generate};

fn run(text: &str, memory: &Memory) -> Simulation {
    simulate(&Source::from_text(text, &[""; 0]).unwrap().kernel, memory, &|_| {}).unwrap()
}

/// Round figures, and sleep that pays within a few cycles.
fn toy(banks: u32, bank_bytes: Option<u64>) -> Memory {
    let mut memory = Memory::new(banks, bank_bytes);
    memory.modes =
        vec![Mode::new("on", 10.0, 0), Mode::new("nap", 2.0, 2), Mode::new("off", 1.0, 20)];
    memory.reference_bytes = None;
    memory
}

#[test]
fn the_fixtures_cost_what_the_model_says() {
    for (name, kibibytes, cycles, energy_nj) in [
        ("columns", 64, 195_840, 214_860.63),
        ("diagonal", 128, 195_075, 323_809.28),
        ("two_nests", 256, 227_769, 480_455.49),
    ] {
        let source =
            Source::read(&fixtures::path(&format!("papers/bank_{name}.c")), &[""; 0]).unwrap();
        let run =
            simulate(&source.kernel, &Memory::new(8, Some(kibibytes << 10)), &|_| {}).unwrap();
        assert_eq!(run.cycles, cycles);
        assert!((run.energy_nj - energy_nj).abs() < 0.005, "{name}: {}", run.energy_nj);
    }
}

/// Bank 0 at cycle 0, bank 1 at cycles 1 to 8, and bank 0 again.
const EXCURSION: &str = "int A[8], B[8];
    void f(void) { A[0] = 1; for (int i = 0; i < 8; i++) B[i] = i; A[1] = 2; }";

#[test]
fn a_bank_that_wakes_early_stalls_nothing() {
    // Bank 0 naps for 6 of its 8 idle cycles. Bank 1 waits 1 cycle awake, and is off for the last.
    let run = run(EXCURSION, &toy(4, Some(32)));
    assert_eq!((run.cycles, run.stalls), (10, 0));
    assert_eq!([&run.banks[0].cycles, &run.banks[1].cycles], [&[4, 6, 0], &[9, 0, 1]]);
    assert_eq!((run.energy_nj, run.floor_nj), (52.0 + 91.0, 100.0));
    assert_eq!(run.banks[0].idle_gaps[..5], [1, 0, 0, 0, 1]);
}

#[test]
fn a_bank_that_wakes_on_demand_stalls_its_access() {
    // Bank 0 naps for all 8 cycles, and then wakes for 2, during which bank 1 is off too.
    let mut memory = toy(4, Some(32));
    memory.waking = Waking::OnDemand;
    let run = run(EXCURSION, &memory);
    assert_eq!((run.cycles, run.stalls), (12, 2));
    assert_eq!([&run.banks[0].cycles, &run.banks[1].cycles], [&[4, 8, 0], &[9, 0, 3]]);
    assert_eq!(run.energy_nj, 56.0 + 93.0);
}

#[test]
fn a_cache_evicts_the_least_recently_used_line_and_writes_it_back() {
    // One set of two lines, of two elements each. Line 0 is in bank 0, and lines 2 and 3 in bank 1.
    //   cycle 0  read line 0: miss        cycle 3  write line 2 back, since line 0 is more recent
    //   cycle 1  write line 2: miss       cycle 4  write line 3: miss
    //   cycle 2  read line 0: hit         cycle 5  write line 3 back at the end
    let mut cache = Cache::new(16);
    (cache.line_bytes, cache.energy_nj) = (8, 0.5);
    let mut memory = toy(2, Some(16));
    memory.cache = Some(cache);
    let run = run("int A[8]; void f(void) { A[4] = A[0]; A[6] = A[1]; }", &memory);
    let usage = run.cache.unwrap();
    assert_eq!((usage.hits, usage.misses, usage.write_backs, usage.energy_nj), (1, 3, 2, 2.0));
    assert_eq!([&run.banks[0].cycles, &run.banks[1].cycles], [&[1, 0, 5], &[6, 0, 0]]);
    assert_eq!((run.cycles, run.energy_nj), (6, 15.0 + 60.0 + 2.0));
}

#[test]
fn repeated_operands_and_both_arms_count() {
    let text = "int A[4]; void f(void) {
        for (int i = 0; i < 4; i++) A[i] += A[i] * A[i] + (i > 0 ? A[i - 1] : A[3]); }";
    assert_eq!(run(text, &toy(1, None)).cycles, 4 * 6);
}

#[test]
fn what_cannot_be_simulated_is_refused() {
    for (text, reason) in [
        ("int A[99]; void f(void) { A[0] = 1; }", "the arrays take 396 bytes"),
        ("void f(int *A) { A[A[0]] = 1; }", "a subscript depends on data"),
        ("int A[2][2]; void f(void) { A[0][2] = 1; }", "leaves `A`"),
        ("int A[1]; void f(void) { for (long i = 0; i < 1L << 40; i++) A[0]++; }", "takes up to"),
    ] {
        let kernel = Source::from_text(text, &[""; 0]).unwrap().kernel;
        let refusal = simulate(&kernel, &toy(2, Some(64)), &|_| {}).unwrap_err();
        assert!(refusal.to_string().contains(reason), "{refusal}");
    }
}

/// Interprets the program itself, and notes the cycles at which each bank is accessed.
struct Interpreter<'a> {
    kernel: &'a Kernel,
    layout: &'a Layout,
    bank_bytes: i128,
    controls: Vec<i128>,
    now: u64,
    accesses: BTreeMap<i128, Vec<u64>>,
}

impl Interpreter<'_> {
    fn value(&self, expr: &Expr) -> i128 {
        let mut closed = expr.clone();
        closed.rewrite(&mut |part| {
            let ExprKind::Control(id) = part.kind else { return false };
            part.kind = ExprKind::Int(self.controls[id.0]);
            true
        });
        closed.constant(self.kernel).unwrap()
    }

    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            match &statement.kind {
                StatementKind::Operation(expr) => self.expression(expr),
                StatementKind::Set(id, value) => self.controls[id.0] = self.value(value),
                StatementKind::Block(_, body) => self.body(body),
                StatementKind::If { condition, then, otherwise } => {
                    self.body(if self.value(condition) != 0 { then } else { otherwise });
                }
                StatementKind::For(header) => {
                    self.controls[header.iterator.0] = self.value(&header.start);
                    while self.value(&header.condition) != 0 {
                        self.body(&header.body);
                        self.controls[header.iterator.0] += header.step;
                    }
                }
                _ => {}
            }
        }
    }

    fn expression(&mut self, expr: &Expr) {
        if let ExprKind::Assign { op: Some(_), .. } = expr.kind {
            self.touch(expr);
        }
        expr.for_each_operand(|operand| self.expression(operand));
        self.touch(expr);
    }

    fn touch(&mut self, expr: &Expr) {
        let Some(place) = expr.place().filter(|place| !place.subscripts.is_empty()) else { return };
        let element: Vec<_> =
            place.subscripts.iter().map(|at| Affine::constant(self.value(at))).collect();
        let address = self.layout.of(place.variable).map(|own| own.address_of(&element).unwrap());
        let address = address.map_or(0, |own| own.constant_term());
        let address = address.min(i128::from(self.layout.bytes()) - 1).max(0);
        self.accesses.entry(address / self.bank_bytes).or_default().push(self.now);
        self.now += 1;
    }

    fn energy(&self, modes: &[Mode]) -> f64 {
        let active = modes[0].energy_nj;
        let idle = |gap: u64| {
            let possible = modes.iter().filter(|mode| mode.wake_cycles <= gap);
            let cost = |it: &Mode| {
                it.energy_nj * (gap - it.wake_cycles) as f64 + active * it.wake_cycles as f64
            };
            possible.map(cost).fold(f64::MAX, f64::min)
        };
        let bank = |times: &Vec<u64>| {
            let gaps = times.windows(2).map(|pair| pair[1] - pair[0] - 1).chain([times[0]]);
            let rest = self.now - times[times.len() - 1] - 1;
            gaps.map(|gap| idle(gap) + active).sum::<f64>() + modes[2].energy_nj * rest as f64
        };
        self.accesses.values().map(bank).sum()
    }
}

#[test]
fn skipping_iterations_changes_no_figure() {
    let strategies = [Strategy::Locality, Strategy::LayoutOnly, Strategy::Best];
    for seed in 0..45 {
        let sample = generate([Family::Affine, Family::Patterned][seed % 2], seed as u64);
        let memory = toy(3 + seed as u32 % 6, None);
        let plan =
            optimize(&sample.kernel().unwrap(), &memory, strategies[seed % 3], &|_| {}).unwrap();
        let kernel = plan.reordered();
        let mut interpreter = Interpreter {
            kernel,
            layout: &plan.layout,
            bank_bytes: plan.bank_bytes.into(),
            controls: vec![0; kernel.controls.len()],
            now: 0,
            accesses: BTreeMap::new(),
        };
        interpreter.body(&kernel.body);
        let expected = (interpreter.now, interpreter.energy(&memory.modes));
        assert_eq!((plan.after.cycles, plan.after.energy_nj), expected, "{}", sample.to_c());
        assert_eq!(plan.before.cycles, plan.after.cycles, "{}", sample.to_c());

        let [_, timeline] = plan.timelines(7, &|_| {}).unwrap();
        for (bank, usage) in plan.after.banks.iter().enumerate().filter(|(_, it)| it.accesses > 0) {
            let total =
                |mode: usize| timeline.row(bank).iter().map(|column| column[mode]).sum::<u64>();
            assert_eq!(usage.cycles, [0, 1, 2].map(total));
        }
    }
}
