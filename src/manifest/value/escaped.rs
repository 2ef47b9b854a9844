//! Templates in another language, such as a glob, in which a value must stay text.

use super::expression::Scope;
use super::template::{Piece, Template};
use crate::manifest::Result;

impl Template {
    /// `escape` is given the text so far, and the value that comes next.
    pub fn escaped(&self, scope: &Scope, escape: impl Fn(&str, &str) -> String) -> Result<String> {
        let mut text = String::new();
        for piece in &self.pieces {
            text += &match piece {
                Piece::Text(written) => written.clone(),
                Piece::Expression(it) => escape(&text, &it.as_text(it.evaluate(scope)?)?),
            };
        }
        Ok(text)
    }
}
