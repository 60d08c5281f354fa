//! TOML, edited in place.

use anyhow::Context;
use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{Array, DocumentMut, Item, TableLike};

pub fn parse(text: &str) -> anyhow::Result<Value> {
    toml_edit::de::from_str(text).map_err(|error| {
        let line = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count();
        anyhow::anyhow!("line {}: {}", line + 1, error.message())
    })
}

pub fn rewrite(text: &str, before: &Value, wanted: &Value) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    table(document.as_table_mut(), before, wanted)?;
    Ok(document.to_string())
}

fn table(node: &mut dyn TableLike, before: &Value, wanted: &Value) -> anyhow::Result<()> {
    let gone = before.as_object().into_iter().flat_map(|fields| fields.keys()).filter(|key| wanted.get(key).is_none());
    gone.for_each(|key| drop(node.remove(key)));
    for (key, value) in wanted.as_object().context("a table was expected")? {
        let (old, item) = (before.get(key).unwrap_or(&Value::Null), node.entry(key).or_insert(Item::None));
        let long_list = item.as_array_mut().filter(|own| own.to_string().contains(['\n', '\r']));
        if let (Some(list), Some(old), Some(wanted)) = (long_list, old.as_array(), value.as_array()) {
            array(list, old, wanted)?;
            continue;
        }
        match item.as_table_like_mut() {
            _ if old == value => {}
            Some(inner) if value.is_object() => table(inner, old, value)?,
            _ => {
                let mut own = value.serialize(ValueSerializer::new())?;
                *own.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
                *item = own.into();
            }
        }
    }
    Ok(())
}

/// The items at either end that are still wanted stay, with their comments.
fn array(node: &mut Array, before: &[Value], wanted: &[Value]) -> anyhow::Result<()> {
    let tail = before.iter().rev().zip(wanted.iter().rev()).take_while(|(one, other)| one == other).count();
    let (before, wanted) = (before.iter().take(before.len() - tail), wanted.iter().take(wanted.len() - tail));
    let head = before.clone().zip(wanted.clone()).take_while(|(one, other)| one == other).count();
    before.skip(head).for_each(|_| drop(node.remove(head)));
    for (place, value) in wanted.enumerate().skip(head) {
        node.insert(place, value.serialize(ValueSerializer::new())?);
    }
    Ok(())
}
