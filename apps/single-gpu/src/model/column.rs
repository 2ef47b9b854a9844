//! The arrays that a step reads, and what each may hold.

use xrun_data::npy::Kind;
use xrun_engine::Random;

use crate::feed::noise;

/// An argument of `forward`, or the target.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// Of one batch.
    pub shape: Vec<usize>,
    pub kind: Kind,
    pub role: Role,
    /// The largest plain integer, of either sign, with which the model's arithmetic cannot overflow.
    pub limit: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Mask,
    /// Numbers of the rows of a table that has so many.
    Index(usize),
    /// Numbers of classes, or the one that the loss passes over.
    Label {
        classes: usize,
        ignored: i64,
    },
}

/// Elements in PyTorch's order.
pub enum Values {
    Floats(Vec<f32>),
    Integers(Vec<i64>),
}

impl Column {
    /// Values that the model takes, for timing it.
    pub fn generate(&self, random: &mut Random) -> Values {
        let count = self.shape.iter().product();
        // In the masks of torch.nn, a one hides its token.
        let shows_all = u8::from(!self.name.ends_with("key_padding_mask"));
        let bound = match (self.kind, self.role) {
            (Kind::Float, Role::Mask) => return Values::Floats(vec![shows_all.into(); count]),
            (Kind::Float, _) => return Values::Floats(noise(random, count)),
            (_, Role::Mask) => return Values::Integers(vec![shows_all.into(); count]),
            (_, Role::Index(bound) | Role::Label { classes: bound, .. }) => bound,
            (_, Role::Plain) => 2,
        };
        Values::Integers((0..count).map(|_| random.below(bound) as i64).collect())
    }

    /// What is wrong with an array of this kind, and the fix.
    pub fn refuses(&self, found: Kind) -> Option<&'static str> {
        match (self.kind, found, self.role) {
            (Kind::Float, Kind::Integer, role) if role != Role::Mask => Some(
                "holds integers, where floats are needed; scale it as the model expects, and save \
                 array.astype(\"float32\")",
            ),
            (Kind::Integer, Kind::Float, Role::Label { .. }) => Some(
                "holds floats, where class numbers are needed; save array.astype(\"int64\"), or \
                 for a regression pass --loss mse",
            ),
            (Kind::Integer, Kind::Float, _) => {
                Some("holds floats, where integers are needed; save array.astype(\"int64\")")
            }
            (Kind::Bool, Kind::Float, _) => {
                Some("holds floats, where booleans are needed; save array.astype(\"bool\")")
            }
            _ => None,
        }
    }

    /// The place of the first value that the model cannot take, and what is wrong with it.
    pub fn fault(&self, values: &Values) -> Option<(usize, String)> {
        match values {
            Values::Floats(values) => {
                let is_bad = |&value: &f32| {
                    !(value.is_finite() || (self.role == Role::Mask && value == f32::NEG_INFINITY))
                };
                // Without a branch for each element, the usual case is many times faster.
                values.iter().fold(false, |any, value| any | is_bad(value)).then_some(())?;
                let at = values.iter().position(is_bad)?;
                Some((at, format!("holds {} as a float32; drop or fill that sample", values[at])))
            }
            Values::Integers(values) => {
                let (range, what) = match self.role {
                    _ if self.kind == Kind::Bool => (0..=1, "a boolean must be"),
                    Role::Index(rows) => {
                        (0..=rows as i64 - 1, "the model's embedding has the rows")
                    }
                    Role::Label { classes, .. } => (0..=classes as i64 - 1, "the classes are"),
                    Role::Plain | Role::Mask => (
                        -self.limit..=self.limit,
                        "for the model to stay within 32 bits it must be",
                    ),
                };
                let is_ignored =
                    |value| matches!(self.role, Role::Label { ignored, .. } if ignored == value);
                let at = values.iter().position(|&it| !range.contains(&it) && !is_ignored(it))?;
                let fix = match self.role {
                    Role::Label { ignored, .. } => {
                        &format!("count them from 0, and write {ignored} for one to ignore")
                    }
                    Role::Index(_) => "if these are tokens, use the model's own tokenizer",
                    Role::Plain | Role::Mask => "correct or drop that sample",
                };
                let (value, (low, high)) = (values[at], range.into_inner());
                Some((at, format!("holds {value}, but {what} {low} to {high}; {fix}")))
            }
        }
    }
}
