//! Where NumPy's arrays and scalars meet compiled code. All of the crate's `unsafe` is here.

#![allow(unsafe_code, reason = "this is where arrays cross into Python")]

use std::ffi::{c_int, c_long};
use std::ptr;
use std::sync::Arc;

use numpy::npyffi::{self, NPY_ARRAY_C_CONTIGUOUS, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use smallvec::SmallVec;
use terna::kernel::{
    Allocation, ArrayType, DType, Exception, Kernel, Layout, MAX_DIMENSIONS, Output, OutputArray,
    Owner, RawArguments, Scalar, ScalarType, Tuner, Tuning,
};

/// The supported dtypes, in the order of NumPy's type numbers.
const DTYPES: [DType; 13] = {
    use DType::*;
    let (long, unsigned_long) = if size_of::<c_long>() == 8 { (I64, U64) } else { (I32, U32) };
    [Bool, I8, U8, I16, U16, I32, U32, long, unsigned_long, I64, U64, F32, F64]
};

/// NumPy's classes. Values are recognised by the address of their class, which is quickest.
pub struct Classes {
    ndarray: Py<PyAny>,
    memmap: Py<PyAny>,
    /// The class of the scalars of each of the [`DTYPES`].
    scalars: Vec<Py<PyAny>>,
    /// The dtype object for each [`DType`].
    descrs: Vec<Py<PyArrayDescr>>,
}

/// A NumPy scalar, as `arrayscalars.h` lays it out.
#[repr(C)]
struct ScalarObject<T>(ffi::PyObject, T);

impl Classes {
    #[inline]
    pub fn get(py: Python<'_>) -> PyResult<&Classes> {
        static CLASSES: PyOnceLock<Classes> = PyOnceLock::new();
        CLASSES.get_or_try_init(py, || {
            let numpy = py.import("numpy")?;
            let descr = |name: &str| PyArrayDescr::new(py, name);
            let scalar = |code: &str| Ok(descr(code)?.typeobj().into_any().unbind());
            Ok(Classes {
                ndarray: numpy.getattr("ndarray")?.unbind(),
                memmap: numpy.getattr("memmap")?.unbind(),
                scalars: "? b B h H i I l L q Q f d"
                    .split(' ')
                    .map(scalar)
                    .collect::<PyResult<_>>()?,
                descrs: (DType::ALL.iter().map(|dtype| Ok(descr(dtype.name())?.unbind())))
                    .collect::<PyResult<_>>()?,
            })
        })
    }

    /// NumPy's object for a dtype.
    pub fn descr<'py>(&self, py: Python<'py>, dtype: DType) -> &Bound<'py, PyArrayDescr> {
        self.descrs[dtype as usize].bind(py)
    }

    /// The value of a NumPy scalar of a supported type.
    #[inline]
    pub fn read_scalar(&self, value: &Bound<'_, PyAny>) -> Option<Scalar> {
        let class = value.get_type_ptr().cast();
        let dtype = DTYPES[self.scalars.iter().rposition(|known| known.as_ptr() == class)?];
        let object = value.as_ptr();
        // SAFETY: the class says that the object holds a number of this size.
        let bits = unsafe {
            match dtype.size() {
                1 => (*object.cast::<ScalarObject<u8>>()).1.into(),
                2 => (*object.cast::<ScalarObject<u16>>()).1.into(),
                4 => (*object.cast::<ScalarObject<u32>>()).1.into(),
                _ => (*object.cast::<ScalarObject<u64>>()).1,
            }
        };
        Some(Scalar::from_bits(ScalarType::NumPy(dtype), bits))
    }

    /// A new NumPy scalar.
    pub fn make_scalar<'py>(
        &self,
        py: Python<'py>,
        dtype: DType,
        bits: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (descr, mut bits) = (self.descr(py, dtype).as_dtype_ptr(), bits.to_le());
        // SAFETY: NumPy copies at most eight bytes, borrows `descr`, and returns a new reference.
        unsafe {
            let (data, base) = ((&raw mut bits).cast(), ptr::null_mut());
            Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Scalar(py, data, descr, base))
        }
    }

    /// The array and its type, if `value` is one whose elements mean just what its memory holds.
    ///
    /// Of the subclasses, that is known only of `memmap`. A masked array is a counterexample.
    #[inline(always)]
    pub fn read_array<'a, 'py>(
        &self,
        value: &'a Bound<'py, PyAny>,
    ) -> Option<(&'a Bound<'py, PyUntypedArray>, ArrayType)> {
        let class = value.get_type_ptr().cast();
        if class != self.ndarray.as_ptr() && class != self.memmap.as_ptr() {
            return None;
        }
        // SAFETY: the class says that this is an array, and an array always has a dtype.
        let (array, descr) = unsafe {
            let array = value.cast_unchecked::<PyUntypedArray>();
            (array, &(*fields(array).descr).fields)
        };
        let (dtype, flags) = (supported(descr)?, fields(array).flags);
        let (ndim, is_writable) = (array.ndim(), flags & NPY_ARRAY_WRITEABLE != 0);
        let layout = if ndim == 1 && flags & NPY_ARRAY_C_CONTIGUOUS != 0 {
            Layout::C
        } else {
            Layout::of(dtype, array.shape(), array.strides())
        };
        let is_vast = ArrayType::is_vast_shape(array.shape());
        let ty = ArrayType { dtype, ndim: ndim as u8, layout, is_writable, is_vast };
        (1..=MAX_DIMENSIONS).contains(&ndim).then_some((array, ty))
    }
}

#[inline]
fn fields<'a>(array: &'a Bound<'_, PyUntypedArray>) -> &'a npyffi::PyArrayObject_fields {
    // SAFETY: the pointer is to a live array. Callers run no Python code while they read it.
    unsafe { &(*array.as_array_ptr()).fields }
}

#[inline]
fn supported(descr: &npyffi::PyArray_Descr_fields) -> Option<DType> {
    let foreign_order = if cfg!(target_endian = "little") { b'>' } else { b'<' };
    DTYPES.get(descr.type_num as usize).copied().filter(|_| descr.byteorder as u8 != foreign_order)
}

/// The dtype, if it is one that kernels support, in this machine's byte order.
pub fn dtype_of(descr: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    // SAFETY: the pointer is to a live dtype.
    supported(unsafe { &(*descr.as_dtype_ptr()).fields })
}

/// The address of a dictionary's item, or null. Unlike `get_item`, it takes no reference.
#[inline]
pub fn address_of_item(dictionary: &Bound<'_, PyDict>, name: &Py<PyString>) -> *mut ffi::PyObject {
    // SAFETY: both objects are alive and of the right types.
    let item = unsafe { ffi::PyDict_GetItemWithError(dictionary.as_ptr(), name.as_ptr()) };
    if item.is_null() && PyErr::occurred(dictionary.py()) {
        PyErr::take(dictionary.py());
    }
    item
}

/// The values for one call of compiled code, which keeps their arrays alive.
pub struct Frame<'py> {
    pub classes: &'py Classes,
    raw: RawArguments,
    arrays: SmallVec<[Bound<'py, PyUntypedArray>; 8]>,
}

impl<'py> Frame<'py> {
    #[inline]
    pub fn new(classes: &'py Classes) -> Frame<'py> {
        Frame { classes, raw: RawArguments::new(), arrays: SmallVec::new() }
    }

    /// Adds a number, and gives its type.
    #[inline]
    pub fn push_scalar(&mut self, scalar: Scalar) -> ScalarType {
        self.raw.scalar(scalar.bits());
        scalar.ty()
    }

    /// Adds `value` if it is a supported array, and gives its type.
    #[inline(always)]
    pub fn push_array(&mut self, value: &Bound<'py, PyAny>) -> Option<ArrayType> {
        let (array, ty) = self.classes.read_array(value)?;
        self.raw.array(fields(array).data.cast(), array.shape(), array.strides());
        self.arrays.push(array.clone());
        Some(ty)
    }

    /// As [`Frame::push_array`], for a global array.
    pub fn push_global(&mut self, value: &Bound<'py, PyAny>) -> Option<ArrayType> {
        let length = self.classes.read_array(value)?.0.shape()[0];
        Some(self.push_array(value)?.as_global(length))
    }

    /// Runs a kernel that was compiled for the types which the `push` methods gave.
    #[inline(always)]
    pub fn run(
        &mut self,
        py: Python<'py>,
        kernel: &Kernel,
        nogil: bool,
    ) -> Result<Output, Exception> {
        let arguments = &mut self.raw;
        let mut call = move || {
            // SAFETY: the dispatcher picks the kernel by the types that were read together with
            // these addresses, shapes and strides. The frame's references keep the memory alive
            // and make `ndarray.resize` refuse. Threads that share an array race as they do in
            // NumPy's own loops.
            unsafe { kernel.call_raw(arguments) }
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
                (fields(input).data.cast(), input.clone().into_any())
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
                self.classes.descr(py, dtype).clone().into_dtype_ptr(),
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
