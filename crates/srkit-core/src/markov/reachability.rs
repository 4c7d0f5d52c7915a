//! Reachability and connected components.

use super::Sparse;
use crate::Result;

impl Sparse {
    /// Returns a state that has no path to a state that satisfies `is_terminal`, if there is one.
    pub(crate) fn find_trapped_state(&self, is_terminal: impl Fn(usize) -> bool) -> Option<usize> {
        self.compute_reachability(is_terminal).iter().position(|&has_path| !has_path)
    }

    /// Returns for each state whether it has a path to a state that satisfies `is_terminal`.
    pub(crate) fn compute_reachability(&self, is_terminal: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut has_path: Vec<bool> = (0..self.size()).map(is_terminal).collect();
        self.transposed().search_breadth_first(
            (0..self.size()).filter(|&state| has_path[state]).collect(),
            &mut has_path,
        );
        has_path
    }

    /// Returns the connected components, each sorted. Every edge must have its reverse.
    pub(crate) fn find_connected_components(&self) -> Vec<Vec<usize>> {
        let (mut is_visited, mut components) = (vec![false; self.size()], Vec::new());
        for root in 0..self.size() {
            if !std::mem::replace(&mut is_visited[root], true) {
                components
                    .push_mut(self.search_breadth_first(vec![root], &mut is_visited))
                    .sort_unstable();
            }
        }
        components
    }

    /// Returns the subgraph induced by the sorted `states`, which are renumbered from 0.
    pub(crate) fn induce_subgraph(&self, states: &[usize]) -> Result<Self> {
        let iter_retained_edges = |(from, &state): (u32, &usize)| {
            self.row(state).filter_map(move |(to, weight)| {
                Some((from, states.binary_search(&to).ok()? as u32, weight))
            })
        };
        Self::from_edges(states.len(), (0..).zip(states).flat_map(iter_retained_edges).collect())
    }

    /// Extends `queue` by breadth-first search with every reachable state that is not flagged in
    /// `is_visited`, and returns it.
    fn search_breadth_first(&self, mut queue: Vec<usize>, is_visited: &mut [bool]) -> Vec<usize> {
        let mut head_index = 0;
        while let Some(&state) = queue.get(head_index) {
            let targets = self.targets(state).iter().map(|&to| to as usize);
            queue.extend(targets.filter(|&to| !std::mem::replace(&mut is_visited[to], true)));
            head_index += 1;
        }
        queue
    }
}
