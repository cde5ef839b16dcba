//! Breaks a long line of code at its loosest operators.

/// A line is broken if it is longer than this.
const WIDTH: usize = 120;

/// A part of a line always gets this much room, however far it is indented.
const LEAST_ROOM: usize = 50;

/// The parts of `text`, which starts at `column`, and whose further lines start at `indent`.
pub fn parts(mut text: &[u8], mut column: usize, indent: usize) -> Vec<&[u8]> {
    let is_code = !text.iter().any(|byte| b"\"'#\n\\".contains(byte))
        && !text.windows(2).any(|it| it == b"/*" || it == b"//");
    let (mut parts, mut depth) = (Vec::new(), 0_i64);
    while is_code
        && let room = WIDTH.saturating_sub(column).max(LEAST_ROOM)
        && text.len() > room
    {
        let mut level = depth;
        let candidates = text.iter().enumerate().filter_map(|(at, byte)| {
            level += i64::from(b"([".contains(byte)) - i64::from(b")]".contains(byte));
            Some((at, level, binding(text, at)?))
        });
        let candidates: Vec<_> = candidates.filter(|it| it.0 >= room / 3).collect();
        let fitting = candidates
            .iter()
            .filter(|it| it.0 <= room)
            .min_by_key(|(at, level, binding)| (level, binding, std::cmp::Reverse(at)));
        let Some(&(at, level, _)) = fitting.or(candidates.first()) else { break };
        parts.push(&text[..at]);
        (text, column, depth) = (&text[at + 1..], indent, level);
    }
    parts.push(text);
    parts
}

/// How tightly the text on both sides of the space at `at` binds, if a line may end there.
fn binding(text: &[u8], at: usize) -> Option<usize> {
    const OPERATORS: [&[&str]; 8] = [
        &["="],
        &["?", ":"],
        &["||"],
        &["&&"],
        &["|", "^", "&"],
        &["<", ">", "<=", ">=", "==", "!=", "<<", ">>"],
        &["+", "-"],
        &["*", "/", "%"],
    ];
    (text[at] == b' ' && at > 0).then_some(())?;
    let next = text[at + 1..].split(|&byte| byte == b' ').next()?;
    let operator = OPERATORS.iter().position(|all| all.iter().any(|it| it.as_bytes() == next));
    if b",;".contains(&text[at - 1]) { Some(0) } else { operator.map(|it| it + 1) }
}
