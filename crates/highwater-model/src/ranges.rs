//! Kernels that hold for a range of sizes.

use highwater_math::Interval;
use serde::{Deserialize, Serialize};

use crate::{BinaryOp, Expr, ExprKind, Integer, Kernel, SizeId, Span};

/// The values that a size may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SizeRange {
    /// The least.
    pub least: i128,
    /// The greatest.
    pub most: i128,
    /// The one at which choices are made, and figures given.
    pub typical: i128,
    /// Whether `most` is meant, and is not just what keeps arithmetic from overflow.
    pub has_maximum: bool,
}

impl SizeRange {
    /// A range whose `most` is no [maximum](Self::has_maximum).
    pub fn new(least: i128, most: i128, typical: i128) -> Self {
        Self { least, most, typical, has_maximum: false }
    }

    /// The same as an interval.
    pub fn interval(self) -> Interval {
        Interval::new(self.least, self.most)
    }
}

impl Kernel {
    /// The sizes that have a range.
    pub fn ranges(&self) -> impl Iterator<Item = (SizeId, SizeRange)> {
        self.sizes.iter().enumerate().filter_map(|(at, size)| Some((SizeId(at), size.range?)))
    }

    /// `size` as C, within its range or else within `otherwise`.
    pub fn size_value(&self, size: SizeId, otherwise: Interval) -> Integer {
        let range = self[size].range.map_or(otherwise, SizeRange::interval);
        Integer::new(Expr::new(ExprKind::Size(size), self[size].ty, Span::default()), range)
    }

    /// The same kernel, with each size that has a range at its typical value.
    #[must_use]
    pub fn at_typical_sizes(&self) -> Self {
        let mut instance = self.clone();
        self.ranges().for_each(|(id, range)| instance[id].value = Some(range.typical));
        instance
    }

    /// The test that the sizes are in their ranges and meet the premise, if any has a range.
    pub fn valid_when(&self) -> Option<Expr> {
        let mut tests = Vec::new();
        for (id, SizeRange { least, most, .. }) in self.ranges() {
            let size = self.size_value(id, Interval::default());
            tests.push(size.clone().compare(BinaryOp::GreaterEqual, least.into()));
            let is_bounded = self[id].ty.range().is_none_or(|(_, high)| most < high);
            tests.extend(is_bounded.then(|| size.compare(BinaryOp::LessEqual, most.into())));
        }
        tests.extend(self.premise.iter().map(|it| Integer::new(it.clone(), Interval::new(0, 1))));
        tests
            .into_iter()
            .reduce(|all, next| all.compare(BinaryOp::And, next))
            .map(Integer::into_expr)
    }
}

impl crate::Refusal {
    /// A buffer for `array` would grow with a `size` that is known only at run time.
    pub fn needs_maximum(array: &crate::Variable, size: &crate::Size) -> Self {
        let (name, size) = (&array.name, &size.name);
        let message = format!(
            "the buffer for `{name}` grows with `{size}`, which only the running program knows"
        );
        Self::new(crate::Cause::Kernel, message, array.span)
            .with_help("give its maximum")
            .about(crate::Setting::Parameter(format!("{size}<=N").into()))
    }
}
