//! The memory that is simulated: its banks, their power modes, and a cache.

use highwater_model::{Cause, Refusal, Setting, Span};

const MAX_BANKS: u32 = 65_536;
const MAX_BANK_BYTES: u64 = 1 << 40;
const MAX_MODES: usize = 16;
const MAX_WAKE_CYCLES: u64 = 10_000_000;
const MAX_CACHE_LINES: u64 = 1 << 22;
const MAX_WAYS: u32 = 64;
const MAX_ENERGY_NJ: f64 = 1e12;

/// Equal banks at consecutive addresses from 0. The default is 8 banks of 8 MiB of RDRAM.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Memory {
    /// How many banks there are.
    pub banks: u32,
    /// The bytes in each, or `None` for the least power of two at which the arrays fit.
    pub bank_bytes: Option<u64>,
    /// The first is the active mode, in which a bank serves an access.
    pub modes: Vec<Mode>,
    /// The size of bank for which the modes' energies hold, or `None` if that is the actual size.
    pub reference_bytes: Option<u64>,
    /// What every energy is multiplied by each time the size of a bank doubles.
    pub growth: f64,
    /// When a sleeping bank starts to wake.
    pub waking: Waking,
    /// A cache in front of the banks.
    pub cache: Option<Cache>,
    /// How the strategies that do not search put virtual banks into physical ones.
    pub folding: Folding,
}

/// A folding function: the physical bank of each virtual one.
///
/// As text it is `cheaper`, `shared`, `apart`, or a grid such as `2,4` or `*,8`, where `*` stands for 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Folding {
    /// Whichever of the next two costs less energy.
    #[default]
    Cheaper,
    /// One function for all arrays, onto as few banks as hold them, so that virtual banks of one
    /// number lie together.
    Shared,
    /// One array after another.
    Apart,
    /// One function for all arrays, onto a grid with so many banks along each of their leading axes.
    Grid(Vec<u32>),
}

impl std::str::FromStr for Folding {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let count = |part: &str| match part.trim() {
            "*" => Some(1),
            digits => digits.parse().ok().filter(|&count| count > 0),
        };
        match text {
            "cheaper" => Ok(Self::Cheaper),
            "shared" => Ok(Self::Shared),
            "apart" => Ok(Self::Apart),
            _ => text.split([',', 'x']).map(count).collect::<Option<_>>().map(Self::Grid).ok_or_else(|| {
                let message = format!("`{text}` is no folding: write `cheaper`, `shared`, `apart`, or a grid such as `2,4` or `*,8`");
                Refusal::new(Cause::Kernel, message, Span::default())
            }),
        }
    }
}

/// A power mode of a bank.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mode {
    /// Its name in reports.
    pub name: String,
    /// What one cycle in it costs.
    pub energy_nj: f64,
    /// The cycles from it back to the active mode, which are spent at the active energy.
    pub wake_cycles: u64,
}

/// When a sleeping bank starts to wake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Waking {
    /// In time for its next access, so that nothing stalls.
    #[default]
    Early,
    /// At its next access, which stalls until it is awake.
    OnDemand,
}

/// A set-associative, write-back, write-allocate cache that evicts the least recently used line.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cache {
    /// Its capacity.
    pub bytes: u64,
    /// The lines in a set.
    pub ways: u32,
    /// The size of a line, a power of two.
    pub line_bytes: u32,
    /// What one look-up costs.
    pub energy_nj: f64,
}

impl Mode {
    /// A mode.
    pub fn new(name: impl Into<String>, energy_nj: f64, wake_cycles: u64) -> Self {
        Self { name: name.into(), energy_nj, wake_cycles }
    }
}

impl Cache {
    /// Two ways, lines of 32 bytes, and 0.1 nJ for a look-up.
    pub fn new(bytes: u64) -> Self {
        Self { bytes, ways: 2, line_bytes: 32, energy_nj: 0.1 }
    }

    /// The same cache with a capacity of `bytes`. A look-up's energy grows with the square root of
    /// the capacity, as the lengths of the word and bit lines do.
    #[must_use]
    pub fn resized(self, bytes: u64) -> Self {
        let energy_nj = self.energy_nj * (bytes as f64 / self.bytes.max(1) as f64).sqrt();
        Self { bytes, energy_nj, ..self }
    }

    /// As [`Self::new`], with an energy that suits the size: 0.1 nJ at 4 KiB.
    pub fn of_size(bytes: u64) -> Self {
        Self::new(4 << 10).resized(bytes)
    }

    fn validate(&self) -> Result<(), Refusal> {
        require((1..=MAX_WAYS).contains(&self.ways), || {
            format!("a cache has from 1 to {MAX_WAYS} ways, not {}", self.ways)
        })?;
        require(self.line_bytes.is_power_of_two(), || {
            format!("a cache line of {} bytes is no power of two", self.line_bytes)
        })?;
        let set = u64::from(self.ways) * u64::from(self.line_bytes);
        require(self.bytes > 0 && self.bytes.is_multiple_of(set), || {
            format!("a cache of {} bytes is no whole number of sets of {set} bytes", self.bytes)
        })?;
        require(self.bytes / u64::from(self.line_bytes) <= MAX_CACHE_LINES, || {
            format!("a cache has at most {MAX_CACHE_LINES} lines")
        })?;
        require_energy(self.energy_nj, "the cache")
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            banks: 8,
            bank_bytes: Some(8 << 20),
            modes: vec![
                Mode::new("active", 3.570, 0),
                Mode::new("nap", 0.320, 30),
                Mode::new("power-down", 0.005, 9_000),
            ],
            reference_bytes: Some(8 << 20),
            growth: 1.3,
            waking: Waking::Early,
            cache: None,
            folding: Folding::Cheaper,
        }
    }
}

impl Memory {
    /// The default modes on `banks` banks of `bank_bytes` each.
    pub fn new(banks: u32, bank_bytes: Option<u64>) -> Self {
        Self { banks, bank_bytes, ..Self::default() }
    }

    /// Refuses a memory that makes no sense, or that is past a limit.
    pub fn validate(&self) -> Result<(), Refusal> {
        require((1..=MAX_BANKS).contains(&self.banks), || {
            format!("there must be from 1 to {MAX_BANKS} banks, not {}", self.banks)
        })?;
        for bytes in self.bank_bytes.into_iter().chain(self.reference_bytes) {
            require((1..=MAX_BANK_BYTES).contains(&bytes), || {
                format!("a bank has from 1 byte to 1 TiB, not {bytes} bytes")
            })?;
        }
        require((0.1..=10.0).contains(&self.growth), || {
            format!("the growth of energy must be from 0.1 to 10, not {}", self.growth)
        })?;
        require((1..=MAX_MODES).contains(&self.modes.len()), || {
            format!("there must be from 1 to {MAX_MODES} modes, not {}", self.modes.len())
        })?;
        let active = &self.modes[0];
        require(active.wake_cycles == 0 && active.energy_nj > 0.0, || {
            format!(
                "the first mode, `{}`, is the active one: it costs energy, and takes 0 cycles to wake",
                active.name
            )
        })?;
        for (index, Mode { name, energy_nj, wake_cycles }) in self.modes.iter().enumerate() {
            require_energy(*energy_nj, &format!("the mode `{name}`"))?;
            require(*energy_nj <= active.energy_nj, || {
                format!("the mode `{name}` costs more than the first, which is the active one")
            })?;
            require(*wake_cycles <= MAX_WAKE_CYCLES, || {
                format!("the mode `{name}` takes more than {MAX_WAKE_CYCLES} cycles to wake")
            })?;
            require(self.modes[..index].iter().all(|other| other.name != *name), || {
                format!("two modes are named `{name}`")
            })?;
        }
        if let Folding::Grid(grid) = &self.folding {
            let all = grid.iter().fold(1_u64, |all, &count| all.saturating_mul(count.into()));
            require((1..=self.banks.into()).contains(&all), || {
                format!("a grid of {all} banks does not fit in {}", self.banks)
            })?;
        }
        self.cache.as_ref().map_or(Ok(()), Cache::validate)
    }

    /// The same capacity and energy model in `banks` banks, given the size that one has now.
    #[must_use]
    pub fn divided_into(&self, banks: u32, bank_bytes: u64) -> Self {
        let total = bank_bytes.saturating_mul(self.banks.into());
        Self {
            banks,
            bank_bytes: Some(total.div_ceil(banks.max(1).into())),
            reference_bytes: self.reference_bytes.or(Some(bank_bytes)),
            folding: match &self.folding {
                Folding::Grid(_) => Folding::Shared,
                folding => folding.clone(),
            },
            ..self.clone()
        }
    }
}

/// A valid [`Memory`] whose size is settled, with its energies scaled to that.
#[derive(Clone, Debug)]
pub(crate) struct Banks {
    pub count: u32,
    pub bytes: u64,
    pub modes: Vec<Mode>,
    pub waking: Waking,
    pub cache: Option<Cache>,
    pub folding: Folding,
}

impl Banks {
    /// Refuses a memory that cannot hold `data_bytes`.
    pub fn new(memory: &Memory, data_bytes: u64) -> Result<Self, Refusal> {
        memory.validate()?;
        let fit = data_bytes.div_ceil(memory.banks.into()).next_power_of_two();
        let (count, bytes) = (memory.banks, memory.bank_bytes.unwrap_or(fit.min(MAX_BANK_BYTES)));
        if data_bytes > bytes * u64::from(count) {
            let message = format!(
                "the arrays take {data_bytes} bytes, and {count} banks of {bytes} bytes hold {}",
                bytes * u64::from(count)
            );
            return Err(Refusal::new(Cause::Kernel, message, Span::default())
                .with_help(format!("they fit in banks of {fit} bytes"))
                .about(Setting::FittingBanks));
        }
        let doublings = (bytes as f64 / memory.reference_bytes.unwrap_or(bytes) as f64).log2();
        let mut modes = memory.modes.clone();
        modes.iter_mut().for_each(|mode| mode.energy_nj *= memory.growth.powf(doublings));
        let Memory { waking, cache, .. } = *memory;
        Ok(Self { count, bytes, modes, waking, cache, folding: memory.folding.clone() })
    }

    /// Banks that cost nothing once they are idle for `cycles`. They price a layout by the banks
    /// that one iteration needs, which is what is left of its cost when the loops are tiled to it.
    pub fn ideal(&self, cycles: u64) -> Self {
        let modes = vec![self.modes[0].clone(), Mode::new("off", 0.0, cycles)];
        Self { modes, waking: Waking::Early, cache: None, ..self.clone() }
    }

    pub fn capacity(&self) -> u64 {
        self.bytes * u64::from(self.count)
    }
}

fn require_energy(energy_nj: f64, owner: &str) -> Result<(), Refusal> {
    require((0.0..=MAX_ENERGY_NJ).contains(&energy_nj), || {
        format!("the energy of {owner} must be from 0 to {MAX_ENERGY_NJ:e} nJ, not {energy_nj}")
    })
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::new(Cause::Kernel, fault(), Span::default())) }
}
