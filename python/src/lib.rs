//! `sayso._native`, which the package's Python classes wrap. Values come in as Python's own, and go out as JSON.

mod gate;
mod journal;
mod policies;
mod values;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(sayso, Error, PyException, "A gate cannot be built, or its state cannot be kept.");

fn error(cause: impl ToString) -> PyErr {
    Error::new_err(cause.to_string())
}

fn json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(error)
}

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::Error;
    #[pymodule_export]
    use super::gate::{Builder, Call, Gate, Verdict};
    #[pymodule_export]
    use super::journal::{Journal, Records};
    #[pymodule_export]
    use super::policies::{Context, Policy};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python, program: PathBuf, arguments: Vec<OsString>) -> u8 {
        py.detach(|| sayso_cli::main(program, arguments))
    }
}
