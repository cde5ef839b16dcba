//! Counts and sizes as people write them.

const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// Reads `4096`, `64KiB` or `8MiB`. `kB` and `KB` are refused, since people mean two things by them.
pub fn parse_bytes(text: &str) -> Result<u128, String> {
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let count = text[..text.len() - unit.len()].parse::<u128>().ok();
    let power = UNITS.iter().position(|known| unit.is_empty() || *known == unit.trim_start());
    count
        .zip(power)
        .and_then(|(count, power)| count.checked_mul(1 << (10 * power)))
        .ok_or_else(|| "write a whole number of bytes, such as 4096, 64KiB or 8MiB".to_owned())
}

/// The same for a size that an address must hold.
pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_bytes(text)?.try_into().map_err(|_| "this size is too large".to_owned())
}

/// `1,234,567`.
pub fn grouped(count: u128) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// `512 B`, `64 KiB` or `1.2 MiB`. A fraction is rounded up, so that the size always suffices.
pub fn bytes(count: u128) -> String {
    let power = (count.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
    let unit = 1_u128 << (10 * power);
    let tenths = (count % unit * 10).div_ceil(unit);
    let whole = grouped(count / unit + tenths / 10);
    match tenths {
        0 => format!("{whole} {}", UNITS[power]),
        _ => format!("{whole}.{} {}", tenths % 10, UNITS[power]),
    }
}

/// `1 element` or `2 elements`.
pub fn counted(count: u128, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_binary_units_only() {
        assert_eq!(parse_bytes("4096"), Ok(4096));
        assert_eq!(parse_bytes("64KiB"), Ok(65_536));
        assert_eq!(parse_bytes("8 MiB"), Ok(8 << 20));
        for bad in ["", "KiB", "64KB", "1.5MiB", "-1", &format!("{}EiB", u128::MAX)] {
            assert!(parse_bytes(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_are_never_rounded_down() {
        let shown = [0, 1023, 1024, 1025, 2047, 3 << 20].map(bytes);
        assert_eq!(shown, ["0 B", "1,023 B", "1 KiB", "1.1 KiB", "2.0 KiB", "3 MiB"]);
    }
}
