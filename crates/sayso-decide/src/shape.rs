//! What of an input a model gets to see.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::Error;

type Step = Arc<dyn Fn(Value) -> Result<Value, Error> + Send + Sync>;

/// Steps that turn an input into a model's state, in order. All but [`map`](Self::map) act on an object's own keys.
#[derive(Clone, Default)]
#[must_use]
pub struct Shape(Vec<Step>);

impl Shape {
    /// The input as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps only these keys.
    pub fn pick<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Self {
        let keys = owned(keys);
        self.edit(move |fields| fields.retain(|key, _| keys.contains(key)))
    }

    /// Drops these keys.
    pub fn omit<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Self {
        let keys = owned(keys);
        self.edit(move |fields| fields.retain(|key, _| !keys.contains(key)))
    }

    /// Moves a value, if there is one, to another key.
    pub fn rename(self, from: impl Into<String>, to: impl Into<String>) -> Self {
        let (from, to) = (from.into(), to.into());
        self.edit(move |fields| drop(fields.shift_remove(&from).map(|value| fields.insert(to.clone(), value))))
    }

    /// Sets a key, over any value that it has.
    pub fn add(self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        let (key, value) = (key.into(), value.into());
        self.edit(move |fields| drop(fields.insert(key.clone(), value.clone())))
    }

    /// Sets these keys to `[redacted]`, even where absent, so that the model cannot tell.
    pub fn redact<'a>(self, keys: impl IntoIterator<Item = &'a str>) -> Self {
        keys.into_iter().fold(self, |shape, key| shape.add(key, "[redacted]"))
    }

    /// Keeps `most` characters of a longer string, from its two ends, and says how many were left out between.
    pub fn truncate(self, key: impl Into<String>, most: usize) -> Self {
        let key = key.into();
        self.edit(move |fields| {
            if let Some(Value::String(text)) = fields.get_mut(&key)
                && let omitted @ 1.. = text.chars().count().saturating_sub(most)
            {
                let mut chars = text.chars();
                let start: String = chars.by_ref().take(most.div_ceil(2)).collect();
                *text = format!("{start}[...{omitted} omitted...]{}", chars.skip(omitted).collect::<String>());
            }
        })
    }

    /// Any other change.
    pub fn map(mut self, change: impl Fn(Value) -> Value + Send + Sync + 'static) -> Self {
        self.0.push(Arc::new(move |value| Ok(change(value))));
        self
    }

    /// The state that `input` becomes.
    pub fn apply(&self, input: Value) -> Result<Value, Error> {
        self.0.iter().try_fold(input, |value, step| step(value))
    }

    fn edit(mut self, change: impl Fn(&mut Map<String, Value>) + Send + Sync + 'static) -> Self {
        self.0.push(Arc::new(move |mut value| {
            change(value.as_object_mut().ok_or_else(|| Error::Setup("only an object has keys to shape".into()))?);
            Ok(value)
        }));
        self
    }
}

fn owned<'a>(keys: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    keys.into_iter().map(Into::into).collect()
}
