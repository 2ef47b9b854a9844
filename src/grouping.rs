//! Grouping that keeps the order, so that what is printed never depends on a hash.

use indexmap::IndexMap;

/// The values of each key, with the keys in the order in which they first come.
pub fn grouped<K: Eq + std::hash::Hash, V>(
    pairs: impl Iterator<Item = (K, V)>,
) -> IndexMap<K, Vec<V>> {
    let mut groups = IndexMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

/// The first few, and how many more there are.
pub fn abridged(names: impl Iterator<Item = String>) -> String {
    let mut names = names.fuse();
    let named = Vec::from_iter(names.by_ref().take(3)).join(", ");
    match names.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
