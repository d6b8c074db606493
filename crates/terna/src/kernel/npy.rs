//! NumPy's `.npy` files.

use std::io::{self, ErrorKind};

use npyz::{Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};

use super::array::element_count;
use super::{Array, DType, Layout, ShapeError, Value};

fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.to_string())
}

impl Value {
    /// Reads the array or the number in a `.npy` file of any version, order and endianness.
    pub fn from_npy(mut bytes: &[u8]) -> io::Result<Value> {
        let header = NpyHeader::from_reader(&mut bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => invalid("it ends within its header"),
            _ => invalid(format_args!("it has no valid .npy header: {error}")),
        })?;
        let unsupported = || {
            let (found, known) = (header.dtype().descr(), "bool, an integer, float32 or float64");
            invalid(format_args!("its dtype is {found}, and not {known}"))
        };
        let npyz::DType::Plain(description) = header.dtype() else { return Err(unsupported()) };
        let kind = description.type_char().to_str().chars().next().unwrap_or_default();
        let dtype =
            DType::from_kind(kind, description.size_field() as usize).ok_or_else(unsupported)?;

        let lengths = if header.shape().is_empty() { &[1] } else { header.shape() };
        let shape: Vec<usize> = lengths.iter().map(|&length| length as usize).collect();
        let (expected, found) =
            (element_count(dtype, &shape).map_err(invalid)? * dtype.size(), bytes.len());
        if found < expected {
            return Err(invalid(format_args!(
                "it is cut short, at {found} of {expected} bytes of data"
            )));
        }
        let order = if header.order() == Order::Fortran { Layout::Fortran } else { Layout::C };
        let mut array = Array::zeros_in(order, dtype, &shape).map_err(invalid)?;
        array.bytes_mut().copy_from_slice(&bytes[..expected]);
        if description.endianness() == Endianness::Big {
            array.bytes_mut().chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(if header.shape().is_empty() {
            Value::Scalar(array.element(0))
        } else {
            Value::Array(array)
        })
    }
}

impl Array {
    /// As [`Value::from_npy`], for a file that must hold an array.
    pub fn from_npy(bytes: &[u8]) -> io::Result<Array> {
        match Value::from_npy(bytes)? {
            Value::Array(array) => Ok(array),
            _ => Err(invalid(ShapeError::Dimensions)),
        }
    }

    /// The contents of a `.npy` file that holds the array.
    pub fn to_npy(&self) -> Vec<u8> {
        let (kind, size) = (self.dtype().kind(), self.dtype().size());
        let description = format!("{}{kind}{size}", if size == 1 { '|' } else { '<' });
        let shape: Vec<u64> = self.shape().iter().map(|&length| length as u64).collect();
        let mut bytes = WriteOptions::new_header_only()
            .dtype(npyz::DType::Plain(description.parse().expect("it describes a number")))
            .shape(&shape)
            .order(if self.order() == Layout::Fortran { Order::Fortran } else { Order::C })
            .writer(Vec::new())
            .write_header_only()
            .expect("writing to memory succeeds");
        bytes.extend_from_slice(self.bytes());
        bytes
    }
}
