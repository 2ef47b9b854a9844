//! Reading typed values out of the TOML tree.

use indexmap::IndexMap;

use super::{Content, Node};
use crate::manifest::keys::{self, Key, Keys, Kind};
use crate::manifest::value::quantity::Quantity;
use crate::manifest::{Error, Place, Result};

/// The names that the expressions being read may use.
pub type Names = [String];

/// The help for a top-level key that is no table. TOML puts it into the table above it, however
/// many blank lines lie between.
pub fn belongs_at_top(name: &str) -> Option<String> {
    matches!(keys::find(keys::MANIFEST, name)?.kind, Kind::Text | Kind::List(_))
        .then(|| format!("`{name}` belongs at the top of the file, before any [table]"))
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
    pub names: &'a Names,
    keys: Keys,
    table: Option<&'a IndexMap<String, Node>>,
}

impl<'a> Fields<'a> {
    pub fn open(node: &'a Node, names: &'a Names, keys: Keys) -> Result<Self> {
        let table = node.table()?;
        if let Some((key, node)) = table.iter().find(|(key, _)| keys::find(keys, key).is_none()) {
            let error = node.key_place.error(format!("unknown key `{key}`"));
            return Err(match belongs_at_top(key) {
                Some(help) => error.help(help),
                None => error.suggest(key, keys.iter().map(|key| key.name)),
            });
        }
        Ok(Self { place: &node.place, names, keys, table: Some(table) })
    }

    /// The table under `key`, which is empty if it is not written.
    pub fn table(&self, key: &str, keys: Keys) -> Result<Self> {
        let open = |node| Self::open(node, self.names, keys);
        self.node(key).map_or(Ok(Self { keys, table: None, ..*self }), open)
    }

    /// The same table, read as one that has these keys and their defaults.
    pub fn read_as(&self, keys: Keys) -> Self {
        Self { keys, ..*self }
    }

    pub fn node(&self, key: &str) -> Option<&'a Node> {
        debug_assert!(keys::find(self.keys, key).is_some(), "`{key}` is not in keys.rs");
        self.table?.get(key)
    }

    /// The items of a list, of which a single one may be written bare.
    pub fn items(&self, key: &str) -> std::slice::Iter<'a, Node> {
        self.node(key).map_or(&[][..], Node::items).iter()
    }

    /// The entries of a table with keys of the user's choosing.
    pub fn entries(&self, key: &str) -> Result<Vec<(&'a String, &'a Node)>> {
        Ok(self.node(key).map(Node::table).transpose()?.into_iter().flatten().collect())
    }

    pub fn optional<T: FromNode>(&self, key: &str) -> Result<Option<T>> {
        self.node(key).map(|node| T::from_node(node, self.names)).transpose()
    }

    /// The value, or else the key's default. A key that has none is required.
    pub fn get<T: FromNode>(&self, key: &str) -> Result<T> {
        self.optional(key)?.map(Ok).unwrap_or_else(|| {
            let default = keys::find(self.keys, key).and_then(Key::default);
            let default = default.ok_or_else(|| self.missing(key))?;
            T::from_node(&Node::at(self.place, Content::Scalar(default)), self.names)
        })
    }

    pub fn missing(&self, key: &str) -> Error {
        self.place.error(format!("`{key}` is missing"))
    }

    /// For the words of a command line a bare string is refused, as nothing would split it.
    pub fn list<T: FromNode>(&self, key: &str) -> Result<Vec<T>> {
        if let Some(Key { kind: Kind::Arguments, .. }) = keys::find(self.keys, key)
            && let Some(node) = self.node(key).filter(|it| !matches!(it.content, Content::List(_)))
        {
            let help = format!(r#"write one item for each word: {key} = ["a", "b"]"#);
            return Err(node.mismatch("a list").help(help));
        }
        self.items(key).map(|item| T::from_node(item, self.names)).collect()
    }

    pub fn map<T: FromNode>(&self, key: &str) -> Result<IndexMap<String, T>> {
        let entries = self.entries(key)?.into_iter();
        entries.map(|(key, node)| Ok((key.clone(), T::from_node(node, self.names)?))).collect()
    }

    /// Which of several keys that rule each other out is given.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Result<Option<&'k str>> {
        let mut given = keys.iter().filter_map(|key| Some((*key, self.node(key)?)));
        match (given.next(), given.next()) {
            (Some((first, earlier)), Some((second, node))) => node.key_place.refuse(
                format!("`{second}` cannot be used with `{first}` ({})", earlier.key_place),
                "keep one of them",
            ),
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
