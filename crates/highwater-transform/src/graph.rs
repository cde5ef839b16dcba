//! Strongly connected components.

use std::collections::BTreeSet;

/// The components of the graph on `nodes`, so that no edge leads to an earlier one. Where there
/// is a choice, the component with the least node comes first.
pub fn components(nodes: &[usize], edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let all: BTreeSet<_> = nodes.iter().copied().collect();
    let reversed: BTreeSet<_> = edges
        .iter()
        .filter(|(from, to)| all.contains(from) && all.contains(to))
        .map(|&(from, to)| (to, from))
        .collect();
    let ancestors = |node: usize| {
        let (mut seen, mut open) = (BTreeSet::from([node]), vec![node]);
        while let Some(next) = open.pop() {
            open.extend(
                reversed
                    .range((next, 0)..=(next, usize::MAX))
                    .map(|edge| edge.1)
                    .filter(|&from| seen.insert(from)),
            );
        }
        seen
    };
    let mut left: Vec<_> = all.iter().map(|&node| (node, ancestors(node))).collect();
    let mut found = Vec::new();
    // A node whose remaining ancestors all descend from it is in a component that can go next.
    let group_of = |left: &[(usize, BTreeSet<usize>)], (node, above): &(usize, BTreeSet<usize>)| {
        let remaining = left.iter().filter(|other| above.contains(&other.0));
        remaining.map(|other| other.1.contains(node).then_some(other.0)).collect::<Option<Vec<_>>>()
    };
    while let Some(group) = left.iter().find_map(|own| group_of(&left, own)) {
        left.retain(|own| !group.contains(&own.0));
        found.push(group);
    }
    found
}
