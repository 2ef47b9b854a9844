//! What a manifest's own words take out of what it builds on.

use indexmap::IndexMap;

use super::{Content, Node};

/// The keys that say what a metric or an expect reads.
const SOURCES: [&str; 5] = ["regex", "text", "json", "csv", "formula"];

/// The tables that declare params.
const PARAMS: [&[&str]; 3] = [&["params"], &["sweep"], &["sample", "params"]];

impl Node {
    /// A param that `over` declares in one of those tables leaves the others.
    pub(super) fn drop_params_moved_by(&mut self, over: &Node) {
        for new in PARAMS {
            let table = new.iter().try_fold(over, |node, key| node.table().ok()?.get(*key));
            let Some(moved) = table.and_then(|node| node.table().ok()) else { continue };
            for old in PARAMS.into_iter().filter(|old| *old != new) {
                let table =
                    old.iter().try_fold(&mut *self, |node, key| node.table_mut()?.get_mut(*key));
                if let Some(table) = table.and_then(Node::table_mut) {
                    table.retain(|name, _| !moved.contains_key(name));
                }
            }
        }
    }

    fn table_mut(&mut self) -> Option<&mut IndexMap<String, Node>> {
        let Content::Table(table) = &mut self.content else { return None };
        Some(table)
    }

    /// Readies the part of a preset under `key` for `over` to be laid on it.
    pub(super) fn give_way_to(&mut self, key: &str, over: &Node) {
        // Its other keys would not fit a source of another kind, or another tool's output.
        let is_replaced = self
            .source()
            .zip(over.source())
            .is_some_and(|((own, _), (other, _))| own != other || over.place.preset().is_some());
        match (&mut self.content, &over.content) {
            (Content::Table(table), Content::Table(overlay)) => {
                if is_replaced {
                    table.clear();
                } else if overlay.contains_key("from") || overlay.contains_key("files") {
                    table.shift_remove("file");
                }
                // Errors about the table as a whole belong where they can be mended.
                (self.key_place, self.place) = (over.key_place.clone(), over.place.clone());
            }
            (Content::List(entries), Content::List(more)) if key == "expect" => {
                let pattern = |entry: &Node| entry.source().map(|(_, text)| text.to_value());
                entries.retain(|entry| !more.iter().any(|other| pattern(other) == pattern(entry)));
            }
            _ => {}
        }
    }

    fn source(&self) -> Option<(&str, &Node)> {
        let Content::Table(table) = &self.content else { return None };
        SOURCES.iter().find_map(|key| Some((*key, table.get(*key)?)))
    }
}
