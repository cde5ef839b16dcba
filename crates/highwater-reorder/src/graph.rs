//! Strongly connected components.

use std::collections::BTreeSet;

use petgraph::Direction::Incoming;
use petgraph::algo::condensation;
use petgraph::graphmap::DiGraphMap;

/// The components of the graph on `nodes`, so that no edge leads to an earlier one. Where there
/// is a choice, the component with the least node comes first.
pub fn components(nodes: &[usize], edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut graph = DiGraphMap::<usize, ()>::new();
    nodes.iter().for_each(|&node| _ = graph.add_node(node));
    let inside: Vec<_> = edges
        .iter()
        .filter(|&&(from, to)| graph.contains_node(from) && graph.contains_node(to))
        .collect();
    graph.extend(inside.into_iter().copied());
    let mut groups = condensation(graph.into_graph::<u32>(), true);
    groups.node_weights_mut().for_each(|group| group.sort_unstable());

    // Kahn's order, since petgraph's own breaks ties by no rule, and statements should stay as written.
    let mut waiting: Vec<_> = groups
        .node_indices()
        .map(|group| groups.neighbors_directed(group, Incoming).count())
        .collect();
    let mut ready: BTreeSet<_> =
        groups.externals(Incoming).map(|group| (&groups[group], group)).collect();
    let mut order = Vec::new();
    while let Some((members, group)) = ready.pop_first() {
        order.push(members.clone());
        for next in groups.neighbors(group) {
            waiting[next.index()] -= 1;
            ready.extend((waiting[next.index()] == 0).then(|| (&groups[next], next)));
        }
    }
    order
}

#[test]
fn components_follow_the_edges_and_then_the_text() {
    let edges = [(4, 1), (1, 4), (3, 0), (3, 0), (4, 3), (2, 2), (9, 1)];
    assert_eq!(components(&[0, 1, 2, 3, 4], &edges), [vec![1, 4], vec![2], vec![3], vec![0]]);
}
