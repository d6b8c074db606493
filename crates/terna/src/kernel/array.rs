//! An array that owns its elements.

use smallvec::SmallVec;

use super::{DType, Element, Layout, MAX_DIMENSIONS, Scalar, ScalarType};

/// The elements start at a multiple of this, so that no vector straddles two cache lines.
const ALIGNMENT: usize = 64;

/// An array of any dtype, packed in C's order or Fortran's. It is displayed as NumPy prints it.
///
/// ```
/// use terna::kernel::{Array, DType};
///
/// let squares = Array::from_fn(DType::U16, &[2, 2], |at| (at * at) as u64)?;
/// assert_eq!(squares.to_string(), "[[0 1]\n [4 9]]");
/// assert_eq!(Array::from_npy(&squares.to_npy())?.to_vec(), Some(vec![0_u16, 1, 4, 9]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    order: Layout,
    /// Padding up to `start`, then the elements.
    storage: Vec<u8>,
    start: usize,
}

/// Why there can be no array of some shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShapeError {
    /// It has too few or too many lengths.
    #[error("an array must have 1 to {MAX_DIMENSIONS} dimensions")]
    Dimensions,
    /// It has too many elements.
    #[error("the array is too large for the memory")]
    TooLarge,
    /// It does not have as many elements as were given.
    #[error("the shape does not match the elements")]
    Mismatch,
}

/// The number of elements in an array that can exist.
pub(super) fn element_count(dtype: DType, shape: &[usize]) -> Result<usize, ShapeError> {
    if !(1..=MAX_DIMENSIONS).contains(&shape.len()) {
        return Err(ShapeError::Dimensions);
    }
    let bytes = shape.iter().try_fold(dtype.size() as isize, |bytes, &length| {
        bytes.checked_mul(length.max(1).try_into().ok()?)
    });
    bytes.map(|_| shape.iter().product()).ok_or(ShapeError::TooLarge)
}

/// The strides in bytes of an array without gaps.
pub(super) fn packed_strides(dtype: DType, shape: &[usize], order: Layout) -> SmallVec<[isize; 4]> {
    let faster =
        |axis: usize| if order == Layout::Fortran { &shape[..axis] } else { &shape[axis + 1..] };
    (0..shape.len())
        .map(|axis| (dtype.size() * faster(axis).iter().product::<usize>()) as isize)
        .collect()
}

/// The offset of each element, with the last index varying fastest.
fn offsets<'a>(shape: &'a [usize], strides: &'a [isize]) -> impl Iterator<Item = isize> + 'a {
    (0..shape.iter().product()).map(move |position: usize| {
        let step = |(rest, offset), (length, stride): (&usize, &isize)| {
            (rest / length, offset + (rest % length) as isize * stride)
        };
        shape.iter().zip(strides).rfold((position, 0), step).1
    })
}

impl Array {
    /// An array of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Array, ShapeError> {
        Array::zeros_in(Layout::C, dtype, shape)
    }

    pub(super) fn zeros_in(
        order: Layout,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Array, ShapeError> {
        let bytes = element_count(dtype, shape)? * dtype.size();
        let mut storage = Vec::<u8>::new();
        storage.try_reserve_exact(bytes + ALIGNMENT).map_err(|_| ShapeError::TooLarge)?;
        let start = storage.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        storage.resize(start + bytes, 0);
        let order = if shape.len() == 1 { Layout::C } else { order };
        Ok(Array { dtype, shape: shape.to_vec(), order, storage, start })
    }

    /// An array whose element at each position, in C's order, has the bits that `bits` gives.
    pub fn from_fn(
        dtype: DType,
        shape: &[usize],
        mut bits: impl FnMut(usize) -> u64,
    ) -> Result<Array, ShapeError> {
        let mut array = Array::zeros(dtype, shape)?;
        for (position, element) in array.bytes_mut().chunks_exact_mut(dtype.size()).enumerate() {
            element.copy_from_slice(&bits(position).to_le_bytes()[..dtype.size()]);
        }
        Ok(array)
    }

    /// An array of pseudo-random values: floats in `0..1`, or integers over their whole range.
    pub fn random(dtype: DType, shape: &[usize], seed: u64) -> Result<Array, ShapeError> {
        let mut random = fastrand::Rng::with_seed(seed);
        Array::from_fn(dtype, shape, |_| match dtype {
            DType::F32 => Element::to_bits(random.f32()),
            DType::F64 => random.f64().to_bits(),
            _ => random.u64(..) & dtype.ir().elem.mask(),
        })
    }

    /// A copy of a view. `read` fills the bytes of the element at an offset.
    pub(super) fn gather(
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        read: impl Fn(isize, &mut [u8]),
    ) -> Result<Array, ShapeError> {
        let mut array = Array::zeros(dtype, shape)?;
        if Layout::C.admits(Layout::of(dtype, shape, strides)) {
            read(0, array.bytes_mut());
        } else {
            let elements = array.bytes_mut().chunks_exact_mut(dtype.size());
            offsets(shape, strides)
                .zip(elements)
                .for_each(|(offset, element)| read(offset, element));
        }
        Ok(array)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(super) fn order(&self) -> Layout {
        self.order
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.storage[self.start..]
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..]
    }

    /// The element that starts at this byte.
    pub(super) fn element(&self, offset: isize) -> Scalar {
        let bytes = &self.bytes()[offset as usize..][..self.dtype.size()];
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let bits = if self.dtype == DType::Bool { bits.min(1) } else { bits };
        Scalar::from_bits(ScalarType::NumPy(self.dtype), bits)
    }

    /// The elements, with the last index varying fastest, if they are of type `T`.
    pub fn to_vec<T: Element>(&self) -> Option<Vec<T>> {
        let strides = packed_strides(self.dtype, &self.shape, self.order);
        let elements =
            offsets(&self.shape, &strides).map(|at| T::from_bits(self.element(at).bits()));
        (self.dtype == T::DTYPE).then(|| elements.collect())
    }
}

impl Clone for Array {
    fn clone(&self) -> Array {
        let copy = Array::zeros_in(self.order, self.dtype, &self.shape);
        let mut copy = copy.expect("there is memory for a copy");
        copy.bytes_mut().copy_from_slice(self.bytes());
        copy
    }
}

impl PartialEq for Array {
    /// Whether they hold the same bits in the same way.
    fn eq(&self, other: &Array) -> bool {
        let parts = |it: &Array| (it.dtype, it.order);
        parts(self) == parts(other) && self.shape == other.shape && self.bytes() == other.bytes()
    }
}
