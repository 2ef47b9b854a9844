//! The kinds of value that settings have, each parsed once.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub trait Quantity: Sized + Clone {
    /// Completes "expected …".
    const EXPECTED: &str;
    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! quantity {
    ($kind:ty, $expected:literal) => {
        quantity!($kind, $expected, |value| Deserialize::deserialize(value).ok());
    };
    ($kind:ty, $expected:literal, $parse:expr) => {
        impl Quantity for $kind {
            const EXPECTED: &str = $expected;
            fn from_value(value: &Value) -> Option<Self> {
                let parse: fn(&Value) -> Option<Self> = $parse;
                parse(value)
            }
        }
    };
}

quantity!(String, "text in quotes");
quantity!(bool, "true or false");
quantity!(f64, "a number", number);
quantity!(usize, "a whole number, 0 or more", whole_number);
quantity!(NonZeroUsize, "a whole number, 1 or more", |value| Self::new(whole_number(value)?));
quantity!(Duration, r#"a duration such as "90s", "10m" or "1h 30m""#, |value| {
    humantime::parse_duration(value.as_str()?).ok().filter(|duration| !duration.is_zero())
});
quantity!(ByteSize, r#"a size such as "500MB" or "4GiB""#, |value| {
    value.as_u64().map(ByteSize).or_else(|| value.as_str()?.parse().ok())
});
quantity!(Tolerance, r#"a percentage such as "5%", or a number that is not negative"#, Self::parse);
quantity!(ExpectedExit, r#"an exit code from 0 to 255, a list of them, or "nonzero""#, Self::parse);
quantity!(Streams, r#""stdout", "stderr" or "both""#);
quantity!(Better, r#""higher" or "lower""#);
quantity!(Take, r#""last", "first", "min", "max", "mean", "median" or "sum""#);
quantity!(Summary, r#""median", "mean", "min" or "max""#);
quantity!(crate::manifest::ContainerEngine, r#""apptainer", "singularity", "podman" or "docker""#);
quantity!(Decimal, r#""." or ",""#);

/// Text counts too: it is what `{{ env.NAME }}` gives.
fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite())
}

fn whole_number(value: &Value) -> Option<usize> {
    number(value).filter(|it| it.fract() == 0.0 && *it >= 0.0).map(|it| it as usize)
}

/// How a metric's samples become one value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Summary {
    Median,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Tolerance {
    #[strum(to_string = "{0}%")]
    Percent(f64),
    #[strum(to_string = "{0}")]
    Absolute(f64),
}

impl Tolerance {
    fn parse(value: &Value) -> Option<Self> {
        let amount = |value: &Value| number(value).filter(|amount| *amount >= 0.0);
        match value.as_str().and_then(|text| text.strip_suffix('%')) {
            Some(percent) => amount(&percent.into()).map(Self::Percent),
            None => amount(value).map(Self::Absolute),
        }
    }

    pub fn allows(self, expected: f64, seen: f64) -> bool {
        let limit = match self {
            Self::Percent(percent) => expected.abs() * (percent / 100.0),
            Self::Absolute(amount) => amount,
        };
        // Without the margin, rounding would put 1.1 more than 0.1 from 1.0.
        let distance = (seen - expected).abs();
        distance.is_finite() && distance <= limit * (1.0 + 1e-9)
    }
}

#[derive(Clone)]
pub enum ExpectedExit {
    OneOf(Vec<u8>),
    Nonzero,
}

impl ExpectedExit {
    fn parse(value: &Value) -> Option<Self> {
        let code = |value: &Value| u8::try_from(whole_number(value)?).ok();
        match value {
            Value::String(word) if word == "nonzero" => Some(Self::Nonzero),
            Value::Array(codes) if !codes.is_empty() => {
                codes.iter().map(code).collect::<Option<_>>().map(Self::OneOf)
            }
            _ => Some(Self::OneOf(vec![code(value)?])),
        }
    }

    pub fn allows(&self, code: i32) -> bool {
        match self {
            Self::OneOf(codes) => codes.iter().any(|allowed| i32::from(*allowed) == code),
            Self::Nonzero => code != 0,
        }
    }
}

impl fmt::Display for ExpectedExit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OneOf(codes) => {
                let codes: Vec<String> = codes.iter().map(u8::to_string).collect();
                write!(f, "exit code {}", codes.join(" or "))
            }
            Self::Nonzero => f.write_str("a nonzero exit code"),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Streams {
    Stdout,
    Stderr,
    Both,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Better {
    Higher,
    Lower,
}

/// How several matches in one attempt become one sample.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Take {
    Last,
    First,
    Min,
    Max,
    Mean,
    Median,
    Sum,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}
