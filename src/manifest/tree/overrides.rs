//! What a manifest's own words take out of a preset, which its user cannot edit.

use super::{Content, Node};

/// The keys that say what a metric or an expect reads.
const SOURCES: [&str; 5] = ["regex", "text", "json", "csv", "formula"];

impl Node {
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
