//! The classes that pickles from earlier releases name, for results that need no subclass of
//! [`Report`].

use pyo3::prelude::*;

use crate::report::{Report, unpickle_result};

macro_rules! declare_legacy_classes {
    ($($class:ident),*) => {$(
        #[pyclass(frozen, extends = Report, module = "srkit._native")]
        pub struct $class;

        #[pymethods]
        impl $class {
            #[new]
            fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<PyClassInitializer<Self>> {
                unpickle_result(py, |_| Self, |_| srkit::$class::from_bytes(bytes))
            }
        }
    )*};
}

declare_legacy_classes!(Recovery, Reproduction, Runs, Transfer);
