//! Generated expressions of `ap_int`, against a direct model of its widths and its wrap-around.

use fastrand::Rng;

use crate::{parsed, probes};

#[derive(Clone)]
struct Number {
    text: String,
    value: i128,
    bits: u32,
    signed: bool,
}

fn type_name(bits: u32, signed: bool) -> String {
    format!("ap_{}int<{bits}>", if signed { "" } else { "u" })
}

fn number(text: String, value: i128, bits: u32, signed: bool) -> Number {
    let low = value.rem_euclid(1 << bits);
    Number {
        text,
        value: if signed && low >> (bits - 1) == 1 { low - (1 << bits) } else { low },
        bits,
        signed,
    }
}

/// No result is wider than 64 bits.
fn expression(random: &mut Rng, variables: &[Number], depth: u32) -> Number {
    if depth == 0 {
        return variables[random.usize(..variables.len())].clone();
    }
    let (a, b) =
        (expression(random, variables, depth - 1), expression(random, variables, depth - 1));
    let signed = a.signed || b.signed;
    let both =
        (a.bits + u32::from(signed && !a.signed)).max(b.bits + u32::from(signed && !b.signed));
    let binary = |op: &str, value, bits, signed| {
        number(format!("({} {op} {})", a.text, b.text), value, bits, signed)
    };
    let (low, by) = (random.u32(..a.bits), random.u32(..10));
    let (high, cast) = (random.u32(low..a.bits), (random.u32(1..14), random.bool()));
    match random.u8(..10) {
        0 => binary("+", a.value + b.value, both + 1, signed),
        1 => binary("-", a.value - b.value, both + 1, true),
        2 => binary("*", a.value * b.value, a.bits + b.bits, signed),
        3 => binary("&", a.value & b.value, both, signed),
        4 => binary("^", a.value ^ b.value, both, signed),
        5 => number(format!("({} << {by})", a.text), a.value << by, a.bits, a.signed),
        6 => number(format!("({} >> {by})", a.text), a.value >> by, a.bits, a.signed),
        7 => number(format!("(~{})", a.text), !a.value, a.bits, a.signed),
        8 => {
            let part = (a.value >> low).rem_euclid(1 << (high - low + 1));
            number(
                format!("{}({}.range({high}, {low}))", type_name(cast.0, cast.1), a.text),
                part,
                cast.0,
                cast.1,
            )
        }
        _ => number(format!("{}({})", type_name(cast.0, cast.1), a.text), a.value, cast.0, cast.1),
    }
}

#[test]
fn widths_and_values_are_those_of_the_model() {
    const OFFSET: i128 = 1 << 58;
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (mut text, mut variables, mut expected) = (String::new(), Vec::new(), Vec::new());
        for name in 0..6 {
            let (start, bits, signed) =
                (random.i128(-9000..9000), random.u32(1..14), random.bool());
            // Constants are folded, and variables are followed through the translation.
            let qualifier = if seed % 2 == 0 { "const" } else { "" };
            text += &format!("{qualifier} {} v{name} = {start};\n", type_name(bits, signed));
            variables.push(number(format!("v{name}"), start, bits, signed));
        }
        for _ in 0..25 {
            let Number { text: operand, value, bits, signed } =
                expression(&mut random, &variables, 2);
            text += &format!(
                "probes[(long long){operand} + {OFFSET}] = 0; probes[width({operand})] = 0;\n"
            );
            expected.extend([(value + OFFSET) as i64, i64::from(2 * bits + u32::from(signed))]);
        }
        let widths = "template <int W> int width(ap_uint<W>) { return 2 * W; }
            template <int W> int width(ap_int<W>) { return 2 * W + 1; }";
        let kernel =
            parsed(&format!("{widths} void top(char *probes) {{\n{text}}}")).unwrap().kernel;
        assert_eq!(probes(&kernel), expected, "{text}");
    }
}

#[test]
fn a_built_in_dividend_is_cut_to_the_divisors_width() {
    for qualifier in ["const", ""] {
        let text = format!(
            "void top(char *probes) {{ {qualifier} ap_uint<3> x = 2;
               probes[100u / x] = 0; probes[(100u / x).length()] = 0; probes[ap_uint<8>(100) / x] = 0; }}"
        );
        assert_eq!(probes(&parsed(&text).unwrap().kernel), [2, 3, 50]);
    }
}
