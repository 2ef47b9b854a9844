//! The order in which to work out values that use each other.

use std::collections::BTreeSet;

/// Orders `items` so that each comes after those it `uses`, or gives the items that a cycle
/// holds up.
pub fn in_dependency_order<T>(
    items: Vec<T>,
    uses: impl Fn(&T, &T) -> bool,
) -> Result<Vec<T>, Vec<T>> {
    let used_by = |item| (0..items.len()).filter(|other| uses(item, &items[*other])).collect();
    let used = items.iter().map(used_by).collect();
    after_those_used(items, used)
}

/// The same, given the indices of the items that each uses. Of those that are ready, the first
/// goes first.
pub fn after_those_used<T>(items: Vec<T>, used: Vec<Vec<usize>>) -> Result<Vec<T>, Vec<T>> {
    let mut users = vec![Vec::new(); items.len()];
    for (user, used) in used.iter().enumerate() {
        used.iter().for_each(|used| users[*used].push(user));
    }
    let mut missing = Vec::from_iter(used.iter().map(Vec::len));
    let mut ready = BTreeSet::from_iter((0..items.len()).filter(|index| missing[*index] == 0));
    let mut pending = Vec::from_iter(items.into_iter().map(Some));
    let mut ordered = Vec::with_capacity(pending.len());
    while let Some(next) = ready.pop_first() {
        ordered.extend(pending[next].take());
        for &user in &users[next] {
            missing[user] -= 1;
            ready.extend((missing[user] == 0).then_some(user));
        }
    }
    if ordered.len() < pending.len() {
        return Err(pending.into_iter().flatten().collect());
    }
    Ok(ordered)
}
