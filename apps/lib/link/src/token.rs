//! The secret that a server asks of its clients.

use subtle::ConstantTimeEq;

use crate::ConfigError;

/// The environment variable that holds the [`Token`].
pub const TOKEN_VARIABLE: &str = "NETWORK_TOKEN";

/// A secret that a server and its clients share.
#[derive(Clone)]
pub struct Token(pub String);

impl Token {
    pub(crate) fn from_env() -> Result<Option<Token>, ConfigError> {
        let check = |text: std::ffi::OsString| {
            let text = text.into_string().ok().filter(|text| (16..=256).contains(&text.len()));
            text.map(Token).ok_or(ConfigError::Token)
        };
        std::env::var_os(TOKEN_VARIABLE).filter(|text| !text.is_empty()).map(check).transpose()
    }

    /// Whether a client gave this token. The time taken does not tell how much of it was right.
    pub fn matches(&self, given: Option<&str>) -> bool {
        self.0.as_bytes().ct_eq(given.unwrap_or_default().as_bytes()).into()
    }
}
