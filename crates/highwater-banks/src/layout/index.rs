//! A placement as a C expression.

use highwater_model::Axis;

use super::Placement;

impl Placement {
    /// How many elements lie between address 0 and an element, as C in `i0`, `i1`, ...
    pub fn index(&self) -> String {
        self.index_in(|dimension| format!("i{dimension}"))
    }

    pub(crate) fn index_in(&self, subscript: fn(usize) -> String) -> String {
        let size = self.element_bytes;
        let coordinates: Vec<_> =
            self.axes.iter().map(|(axis, _)| self.coordinate(axis, subscript)).collect();
        let strides = self.axes.iter().map(|(_, stride)| stride / size);
        let mut terms: Vec<_> = coordinates.iter().cloned().zip(strides).collect();
        if let Some(gap) = self.gap {
            let inner = |axis: usize| self.axes[axis + 1..gap.axes].iter().map(|own| own.0.modulus);
            let counted =
                (0..gap.axes).map(|axis| (coordinates[axis].clone(), inner(axis).product()));
            let gaps = format!("({} / {})", operand(counted.collect(), gap.phase), gap.every);
            terms.push((gaps, gap.bytes / size));
        }
        for cut in &self.cuts {
            terms.push((format!("({} / {})", coordinates[cut.axis], cut.every), cut.bytes / size));
        }
        sum(terms, self.address / size)
    }

    fn coordinate(&self, axis: &Axis, subscript: fn(usize) -> String) -> String {
        let terms =
            axis.coefficients.iter().enumerate().map(|(at, &factor)| (subscript(at), factor));
        let form = operand(terms.filter(|term| term.1 != 0).collect(), axis.offset);
        if self.wraps(axis) { format!("({form} % {})", axis.modulus) } else { form }
    }
}

/// A sum in brackets, unless it is one of its terms.
fn operand(terms: Vec<(String, i128)>, constant: i128) -> String {
    match &terms[..] {
        [(only, 1)] if constant == 0 => only.clone(),
        _ => format!("({})", sum(terms, constant)),
    }
}

fn sum(terms: Vec<(String, i128)>, constant: i128) -> String {
    let product = |(term, factor): (String, i128)| match factor.abs() {
        1 => (term, factor),
        magnitude => (format!("{term} * {magnitude}"), factor),
    };
    let constant = (constant != 0).then(|| (constant.abs().to_string(), constant));
    terms.into_iter().map(product).chain(constant).fold(String::new(), |text, (term, sign)| {
        let signs = if text.is_empty() { ["", "-"] } else { [" + ", " - "] };
        text + signs[usize::from(sign < 0)] + &term
    })
}
