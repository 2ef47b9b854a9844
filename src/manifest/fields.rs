//! Reading typed values out of the TOML tree.

use indexmap::IndexMap;

use super::error::{Place, Result};
use super::node::{Content, Node};
use super::quantity::Quantity;

/// The names that the expressions being read may use.
pub type Names = [String];

/// TOML puts such a key into the table above it, however many blank lines lie between.
pub(super) const TOP_LEVEL: [&str; 6] =
    ["description", "extends", "tags", "exclude", "after", "after_match"];

pub(super) fn belongs_at_top(key: &str) -> String {
    format!("`{key}` belongs at the top of the file, before any [table]")
}

pub trait FromNode: Sized {
    fn from_node(node: &Node, names: &Names) -> Result<Self>;
}

impl<T: Quantity> FromNode for T {
    fn from_node(node: &Node, _: &Names) -> Result<Self> {
        T::from_value(&node.to_value()).ok_or_else(|| node.mismatch(T::EXPECTED))
    }
}

/// A table whose keys are all known.
pub struct Fields<'a> {
    pub place: &'a Place,
    table: &'a IndexMap<String, Node>,
    names: &'a Names,
}

impl<'a> Fields<'a> {
    pub fn open(node: &'a Node, names: &'a Names, keys: &[&str]) -> Result<Self> {
        let table = node.table()?;
        if let Some((key, node)) = table.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            let error = node.key_place.error(format!("unknown key `{key}`"));
            return Err(if TOP_LEVEL.contains(&key.as_str()) {
                error.help(belongs_at_top(key))
            } else {
                error.suggest(key, keys)
            });
        }
        Ok(Self { place: &node.place, table, names })
    }

    pub fn node(&self, key: &str) -> Option<&'a Node> {
        self.table.get(key)
    }

    pub fn optional<T: FromNode>(&self, key: &str) -> Result<Option<T>> {
        self.node(key).map(|node| T::from_node(node, self.names)).transpose()
    }

    pub fn or_default<T: FromNode + Default>(&self, key: &str) -> Result<T> {
        Ok(self.optional(key)?.unwrap_or_default())
    }

    pub fn required<T: FromNode>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| self.place.error(format!("`{key}` is missing")))
    }

    /// A list, of which a single item may be written bare.
    pub fn list<T: FromNode>(&self, key: &str) -> Result<Vec<T>> {
        let items = self.node(key).map_or(&[][..], Node::items);
        items.iter().map(|item| T::from_node(item, self.names)).collect()
    }

    /// The words of a command line. A bare string is refused, as nothing would split it.
    pub fn words<T: FromNode>(&self, key: &str) -> Result<Vec<T>> {
        match self.node(key) {
            Some(node) if !matches!(node.content, Content::List(_)) => Err(node
                .mismatch("a list")
                .help(format!(r#"write one item for each word: {key} = ["a", "b"]"#))),
            _ => self.list(key),
        }
    }

    /// A table with keys of the user's choosing.
    pub fn map<T: FromNode>(&self, key: &str) -> Result<IndexMap<String, T>> {
        let entries = self.node(key).map(Node::table).transpose()?.into_iter().flatten();
        entries.map(|(key, node)| Ok((key.clone(), T::from_node(node, self.names)?))).collect()
    }

    /// Which of several keys that rule each other out is given.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Result<Option<&'k str>> {
        let mut given = keys.iter().filter_map(|key| Some((*key, self.node(key)?)));
        match (given.next(), given.next()) {
            (Some((first, earlier)), Some((second, node))) => Err(node
                .key_place
                .error(format!("`{second}` cannot be used with `{first}` ({})", earlier.key_place))
                .help("keep one of them")),
            (first, _) => Ok(first.map(|(key, _)| key)),
        }
    }
}

/// The text of `node`, which must name one of `choices`.
pub fn reference<S: AsRef<str>>(
    node: &Node,
    kind: &str,
    choices: impl IntoIterator<Item = S> + Clone,
) -> Result<String> {
    let name = String::from_node(node, &[])?;
    if choices.clone().into_iter().any(|choice| choice.as_ref() == name) {
        return Ok(name);
    }
    Err(node.place.error(format!("there is no {kind} `{name}`")).suggest(&name, choices))
}
