//! The values that expressions see.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::manifest::Ports;

/// What all the expressions of one attempt may give together.
pub const MOST_BYTES: usize = 32 << 20;

/// The values of names. `env` and `port` are always there.
#[derive(Clone, Default)]
pub struct Scope<'m> {
    values: Arc<HashMap<&'m str, Value>>,
    pub(super) ports: Option<Arc<dyn Ports>>,
    /// What `env` has in place of xrun's own values of these variables.
    pub inherited: &'m [(&'static str, String)],
    /// Those that only `[sweep]` and `[sample]` have.
    pub(super) functions: HashMap<&'static str, minijinja::Value>,
    /// The bytes that expressions have given, here and in the copies of this scope.
    given: Arc<AtomicUsize>,
}

impl<'m> Scope<'m> {
    /// Without `ports`, each has a placeholder.
    pub fn with_ports(ports: Option<Arc<dyn Ports>>) -> Self {
        Self { ports, ..Self::default() }
    }

    pub fn set(&mut self, name: &'m str, value: impl Into<Value>) {
        Arc::make_mut(&mut self.values).insert(name, value.into());
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    pub(super) fn env(&self) -> minijinja::Value {
        static OWN: LazyLock<minijinja::Value> = LazyLock::new(|| env_with(&[]));
        if self.inherited.is_empty() { OWN.clone() } else { env_with(self.inherited) }
    }

    pub(super) fn bytes_left(&self) -> usize {
        MOST_BYTES.saturating_sub(self.given.load(Ordering::Relaxed))
    }

    pub(super) fn spend(&self, bytes: usize) {
        self.given.fetch_add(bytes, Ordering::Relaxed);
    }
}

fn env_with(others: &[(&str, String)]) -> minijinja::Value {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let own = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    let others = others.iter().map(|(name, value)| ((*name).to_owned(), value.clone()));
    minijinja::Value::from_pairs(own.chain(others))
}
