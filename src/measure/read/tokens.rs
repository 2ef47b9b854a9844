//! The strings and words of JSON, and of what Python and C print for it.

use serde_json::Value;

/// The longest value without quotes, such as `tensor(0.5, device='cuda:0')`.
const LONGEST_WORD: usize = 200;

/// The length and the text of the string that `rest` starts with.
pub fn string(rest: &str) -> Option<(usize, String)> {
    let (bytes, mut end) = (rest.as_bytes(), 1);
    loop {
        end += memchr::memchr2(bytes[0], b'\\', bytes.get(end..)?)?;
        if bytes[end] != b'\\' {
            break;
        }
        end += 2;
    }
    let inside = &rest[1..end];
    let unescaped = inside.contains('\\').then(|| serde_json::from_str(&rest[..=end]).ok());
    Some((end + 1, unescaped.flatten().unwrap_or_else(|| inside.replace(r"\'", "'"))))
}

/// The value without quotes that `rest` starts with. It may hold anything inside `()` or `<>`.
pub fn word(rest: &str) -> Option<&str> {
    let mut depth = 0usize;
    for (at, byte) in rest.bytes().enumerate().take(LONGEST_WORD) {
        match byte {
            b'(' | b'<' => depth += 1,
            b')' | b'>' => depth = depth.saturating_sub(1),
            b',' | b'}' | b']' | b'{' | b'[' | b'"' | b' ' | b'\t' if depth == 0 => {
                return (at > 0).then(|| &rest[..at]);
            }
            _ => {}
        }
    }
    (rest.len() <= LONGEST_WORD && depth == 0).then_some(rest)
}

/// A number that is not finite is null.
pub fn literal(word: &str) -> Option<Value> {
    match word {
        "true" | "True" => Some(true.into()),
        "false" | "False" => Some(false.into()),
        "null" | "None" => Some(Value::Null),
        _ => word.parse().map(Value::Number).or_else(|_| word.parse::<f64>().map(Value::from)).ok(),
    }
}
