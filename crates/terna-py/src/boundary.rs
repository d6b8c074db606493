//! Where NumPy's arrays and scalars meet compiled code. All of the crate's `unsafe` is here.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use smallvec::SmallVec;
use terna::kernel::{
    Allocation, ArgumentType, ArrayType, DType, Exception, Kernel, Layout, MAX_DIMENSIONS, Output,
    OutputArray, Owner, RawArguments, Scalar, ScalarType, Tuner, Tuning,
};

/// The dtype, if it is one that kernels support, in this machine's byte order.
pub fn dtype_of(descr: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    // Other packages' dtypes may borrow a built-in kind.
    let is_builtin = descr.num() <= npyffi::NPY_TYPES::NPY_DOUBLE as c_int;
    DType::from_kind(descr.kind().into(), descr.itemsize())
        .filter(|_| is_builtin && descr.is_native_byteorder() != Some(false))
}

/// NumPy's object for a dtype.
pub fn descr_of(py: Python<'_>, dtype: DType) -> Bound<'_, PyArrayDescr> {
    match dtype {
        DType::Bool => numpy::dtype::<bool>(py),
        DType::U8 => numpy::dtype::<u8>(py),
        DType::I8 => numpy::dtype::<i8>(py),
        DType::U16 => numpy::dtype::<u16>(py),
        DType::I16 => numpy::dtype::<i16>(py),
        DType::U32 => numpy::dtype::<u32>(py),
        DType::I32 => numpy::dtype::<i32>(py),
        DType::U64 => numpy::dtype::<u64>(py),
        DType::I64 => numpy::dtype::<i64>(py),
        DType::F32 => numpy::dtype::<f32>(py),
        DType::F64 => numpy::dtype::<f64>(py),
    }
}

/// The value of a NumPy scalar of a supported type.
pub fn read_scalar(value: &Bound<'_, PyAny>) -> Option<Scalar> {
    let py = value.py();
    // SAFETY: NumPy's type objects live as long as the process, and `value` is known to be one of
    // its scalars before it is used as one. A supported dtype fits the eight bytes given.
    unsafe {
        let generic = npyffi::get_type_object(py, NpyTypes::PyGenericArrType_Type);
        if pyo3::ffi::PyObject_TypeCheck(value.as_ptr(), generic) == 0 {
            return None;
        }
        let descr = PY_ARRAY_API.PyArray_DescrFromScalar(py, value.as_ptr());
        let descr = Bound::from_owned_ptr_or_err(py, descr.cast()).ok()?;
        let dtype = dtype_of(descr.cast_unchecked())?;
        let mut bits = 0u64;
        PY_ARRAY_API.PyArray_ScalarAsCtype(py, value.as_ptr(), (&raw mut bits).cast());
        Some(Scalar::from_bits(ScalarType::NumPy(dtype), u64::from_le(bits)))
    }
}

/// A new NumPy scalar.
pub fn make_scalar(py: Python<'_>, dtype: DType, bits: u64) -> PyResult<Bound<'_, PyAny>> {
    let (descr, mut bits) = (descr_of(py, dtype), bits.to_le());
    // SAFETY: NumPy copies at most eight bytes, borrows `descr`, and returns a new reference.
    unsafe {
        let (data, base) = ((&raw mut bits).cast(), ptr::null_mut());
        let scalar = PY_ARRAY_API.PyArray_Scalar(py, data, descr.as_dtype_ptr(), base);
        Bound::from_owned_ptr_or_err(py, scalar)
    }
}

fn data_and_flags(array: &Bound<'_, PyUntypedArray>) -> (*mut u8, c_int) {
    // SAFETY: the pointer is to a live array.
    let fields = unsafe { &(*array.as_array_ptr()).fields };
    (fields.data.cast(), fields.flags)
}

/// The array and its type, if `value` is one whose elements mean just what its memory holds.
///
/// Of the subclasses, that is known only of `memmap`: a masked array is the usual counterexample.
pub fn read_array<'a, 'py>(
    value: &'a Bound<'py, PyAny>,
) -> Option<(&'a Bound<'py, PyUntypedArray>, ArrayType)> {
    static MEMMAP: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let array = value.cast::<PyUntypedArray>().ok()?;
    let is_plain = value.is_exact_instance_of::<PyUntypedArray>()
        || value.get_type().is(MEMMAP.import(value.py(), "numpy", "memmap").ok()?);
    let dtype = dtype_of(&array.dtype())?;
    (is_plain && (1..=MAX_DIMENSIONS).contains(&array.ndim())).then(|| {
        let layout = Layout::of(dtype, array.shape(), array.strides());
        let is_writable = data_and_flags(array).1 & NPY_ARRAY_WRITEABLE != 0;
        (array, ArrayType { dtype, ndim: array.ndim() as u8, layout, is_writable })
    })
}

/// The values for one call of compiled code, which keeps their arrays alive.
pub struct Frame<'py> {
    raw: RawArguments,
    arrays: SmallVec<[Bound<'py, PyUntypedArray>; 8]>,
}

/// Lets the arguments into a closure that runs on this same thread, but without the GIL.
struct Detached<'a>(&'a mut RawArguments);

// SAFETY: it holds numbers and addresses of array data, none of which belongs to Python.
unsafe impl Send for Detached<'_> {}

impl<'py> Frame<'py> {
    pub fn new() -> Frame<'py> {
        Frame { raw: RawArguments::new(), arrays: SmallVec::new() }
    }

    /// Adds a number, and gives its type.
    pub fn push_scalar(&mut self, scalar: Scalar) -> ArgumentType {
        self.raw.scalar(scalar.bits());
        ArgumentType::Scalar(scalar.ty())
    }

    /// Adds `value` if it is a supported array, and gives its type.
    pub fn push_array(&mut self, value: &Bound<'py, PyAny>) -> Option<ArrayType> {
        let (array, ty) = read_array(value)?;
        self.raw.array(data_and_flags(array).0, array.shape(), array.strides());
        self.arrays.push(array.clone());
        Some(ty)
    }

    /// Runs a kernel that was compiled for the types which the `push` methods gave.
    pub fn run(
        &mut self,
        py: Python<'py>,
        kernel: &Kernel,
        nogil: bool,
    ) -> Result<Output, Exception> {
        let arguments = Detached(&mut self.raw);
        let call = move || {
            let arguments = arguments;
            // SAFETY: the dispatcher picks the kernel by the types that were read together with
            // these addresses, shapes and strides. The frame's references keep the memory alive
            // and make `ndarray.resize` refuse. Threads that share an array race as they do in
            // NumPy's own loops.
            unsafe { kernel.call_raw(arguments.0) }
        };
        if nogil { py.detach(call) } else { call() }
    }

    /// Measures a function that is for the types which the `push` methods gave.
    pub fn tune(&self, tuner: &Tuner) -> Result<Tuning, Exception> {
        // SAFETY: as for `run`. The gaps in a view belong to the array that it is a view of.
        unsafe { tuner.tune_raw(&self.raw) }
    }

    /// The array that a kernel returned. An argument that is returned whole keeps its identity.
    pub fn make_array(&self, py: Python<'py>, array: OutputArray) -> PyResult<Bound<'py, PyAny>> {
        let OutputArray { dtype, owner, offset, mut shape, mut strides, is_writable } = array;
        let (data, base) = match owner {
            Owner::Input(number) => {
                let input = &self.arrays[number];
                if offset == 0 && input.shape() == shape && is_same_walk(input, &strides) {
                    return Ok(input.clone().into_any());
                }
                (data_and_flags(input).0, input.clone().into_any())
            }
            Owner::New(allocation) => (
                allocation.as_ptr(),
                Bound::new(py, Memory { _allocation: allocation })?.into_any(),
            ),
        };
        // SAFETY: the kernel describes a view that lies inside the memory at `data`, which `base`
        // keeps alive. NumPy copies the shape and strides, and takes over `descr` and `base`.
        unsafe {
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                npyffi::get_type_object(py, NpyTypes::PyArray_Type),
                descr_of(py, dtype).into_dtype_ptr(),
                shape.len() as c_int,
                shape.as_mut_ptr().cast(),
                strides.as_mut_ptr(),
                data.wrapping_offset(offset).cast(),
                if is_writable { NPY_ARRAY_WRITEABLE } else { 0 },
                ptr::null_mut(),
            );
            let array = Bound::from_owned_ptr_or_err(py, array)?;
            match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base.into_ptr()) {
                0 => Ok(array),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }
}

/// Whether these strides reach the same elements as the array's own.
fn is_same_walk(array: &Bound<'_, PyUntypedArray>, strides: &[isize]) -> bool {
    let mut axes = array.shape().iter().zip(array.strides().iter().zip(strides));
    array.is_empty() || axes.all(|(&length, (own, other))| length == 1 || own == other)
}

/// The base of an array that a kernel allocated.
#[pyclass(frozen, module = "terna._terna")]
struct Memory {
    _allocation: Arc<Allocation>,
}
