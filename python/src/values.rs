//! Python's values as JSON. Those that JSON lacks go through `sayso._values.plain`.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};
use sayso::CallError;
use sayso_effects::{MAX_CALL_BYTES, MAX_NESTING};
use serde::de::DeserializeOwned;
use serde_json::{Map, Number, Value};

static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

/// Counts down as it reads, as a small value that holds itself many times is a vast one.
pub struct Reader(pub usize);

pub fn read<T: DeserializeOwned>(value: &Bound<PyAny>) -> PyResult<T> {
    serde_json::from_value(Reader(MAX_CALL_BYTES).value(value, 1)?).map_err(invalid)
}

pub fn invalid(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

impl Reader {
    fn spend(&mut self, bytes: usize) -> PyResult<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| invalid(CallError::TooLarge))?;
        Ok(())
    }

    pub fn value(&mut self, value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
        self.spend(1)?;
        if let Ok(text) = value.cast::<PyString>() {
            let text = text.to_str()?;
            return self.spend(text.len()).map(|()| text.into());
        }
        Ok(if value.is_none() {
            Value::Null
        } else if let Ok(truth) = value.cast::<PyBool>() {
            truth.is_true().into()
        } else if value.is_instance_of::<PyInt>() {
            let small = value.extract::<i64>().map(Value::from).or_else(|_| value.extract::<u64>().map(Value::from));
            // As a float it would lose digits, and one approval would cover its neighbours.
            small.or_else(|_| value.str().map(|digits| digits.to_string().into()))?
        } else if let Ok(number) = value.cast::<PyFloat>() {
            Number::from_f64(number.value())
                .ok_or_else(|| invalid(format!("{number} is not a number that can be judged")))?
                .into()
        } else if depth > MAX_NESTING {
            return Err(invalid(format!("{}, or holds itself", CallError::TooDeep)));
        } else if let Ok(items) = value.cast_exact::<PyList>() {
            items.iter().map(|item| self.value(&item, depth + 1)).collect::<PyResult<_>>()?
        } else if let Ok(fields) = value.cast_exact::<PyDict>() {
            self.object(fields, depth)?.into()
        } else {
            let plain = PLAIN.import(value.py(), "sayso._values", "plain")?.call1((value,))?;
            let is_settled = plain.is_exact_instance_of::<PyList>() || plain.is_exact_instance_of::<PyDict>();
            self.value(&plain, depth + usize::from(!is_settled))?
        })
    }

    fn object(&mut self, fields: &Bound<PyDict>, depth: usize) -> PyResult<Map<String, Value>> {
        let mut object = Map::new();
        // A copy, as reading a value can run code that changes the dictionary.
        for (key, value) in fields.copy()? {
            let key = match self.value(&key, depth + 1)? {
                Value::Array(_) | Value::Object(_) => {
                    return Err(PyTypeError::new_err("a key must be text or a number"));
                }
                key => sayso_effects::words::plain(&key),
            };
            let place = |error: PyErr| match error.is_instance_of::<PyTypeError>(fields.py()) {
                true => PyTypeError::new_err(format!("in `{key}`: {}", error.value(fields.py()))),
                false => error,
            };
            if object.insert(key.clone(), self.value(&value, depth + 1).map_err(place)?).is_some() {
                return Err(invalid(format!("two keys both read as `{key}`")));
            }
        }
        Ok(object)
    }
}
