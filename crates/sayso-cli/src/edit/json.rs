//! JSON, with or without comments, edited in place.

use anyhow::Context;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value, json};

const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

fn tree(text: &str) -> anyhow::Result<CstRootNode> {
    CstRootNode::parse(text, &OPTIONS).map_err(|error| anyhow::anyhow!("{error}"))
}

pub fn parse(text: &str) -> anyhow::Result<Value> {
    Ok(tree(text)?.to_serde_value().unwrap_or(json!({})))
}

pub fn rewrite(text: &str, wanted: &Value) -> anyhow::Result<String> {
    if text.trim().is_empty() {
        return Ok(format!("{wanted:#}\n"));
    }
    let tree = tree(text)?;
    object(&tree.object_value_or_set(), wanted.as_object().context("settings are an object")?);
    Ok(tree.to_string())
}

fn object(node: &CstObject, wanted: &Map<String, Value>) {
    for (key, value) in wanted {
        match (node.get(key), value) {
            (None, _) => drop(node.append(key, input(value))),
            (Some(own), _) if own.to_serde_value().as_ref() == Some(value) => {}
            (Some(own), Value::Object(fields)) => object(&own.object_value_or_set(), fields),
            (Some(own), Value::Array(items)) => array(&own.array_value_or_set(), items),
            (Some(own), _) => own.set_value(input(value)),
        }
    }
    let unwanted =
        node.properties().into_iter().filter(|own| own.decoded_name().is_some_and(|key| !wanted.contains_key(&key)));
    unwanted.for_each(|own| own.remove());
}

/// The items that are still wanted stay as they were written.
fn array(node: &CstArray, wanted: &[Value]) {
    let mut next = 0;
    for item in node.elements() {
        let value = item.to_serde_value();
        match wanted.iter().skip(next).position(|own| Some(own) == value.as_ref()) {
            None => item.remove(),
            Some(gap) => {
                wanted
                    .iter()
                    .enumerate()
                    .skip(next)
                    .take(gap)
                    .for_each(|(place, own)| drop(node.insert(place, input(own))));
                next += gap + 1;
            }
        }
    }
    wanted.iter().skip(next).for_each(|own| drop(node.append(input(own))));
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(own) => CstInputValue::Bool(*own),
        Value::Number(own) => CstInputValue::Number(own.to_string()),
        Value::String(own) => CstInputValue::String(own.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, own)| (key.clone(), input(own))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(seed: &mut fastrand::Rng, depth: u8) -> Value {
        let count = seed.usize(..4);
        match seed.u8(..if depth == 0 { 3 } else { 6 }) {
            0 => json!(seed.u8(..3)),
            1 => json!(seed.choice(["a", "// b", "\"\\\n\u{1}é"])),
            2 => json!(seed.choice([None, Some(true)]).unwrap()),
            3 => (0..count).map(|_| random(seed, depth - 1)).collect(),
            _ => (0..count).map(|_| (format!("k{}", seed.u8(..4)), random(seed, depth - 1))).collect(),
        }
    }

    #[test]
    fn any_settings_can_be_made_into_any_others() {
        let seed = &mut fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let [before, after] = [(); 2].map(|()| json!({"hooks": random(seed, 3), "own": 1.5}));
            for text in [before.to_string(), format!("// mine\n{before:#}\n").replace('\n', "\r\n")] {
                let written = rewrite(&text, &after).unwrap();
                assert_eq!(parse(&written).unwrap(), after, "{text}\n{written}");
                assert_eq!(written.starts_with("// mine"), text.starts_with("// mine"));
            }
        }
    }
}
