//! The tensors that tfdbg dumped, each in a file of its own.

use std::path::PathBuf;

use super::{fields, folder};
use crate::catalog::DEBUG_IDENTITY_OP;
use crate::proto::field::{event, summary};
use crate::source::Window;
use crate::tensor::{TensorError, TensorHandle};

/// The file of one dumped tensor.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dump {
    /// When it was written, in microseconds since 1970.
    pub time: u64,
    /// The node that was watched.
    pub node: String,
    /// The output that was watched.
    pub slot: u32,
    /// The debug op whose result this is.
    pub debug_op: String,
    /// The device that the node ran on.
    pub device: String,
    /// The file.
    pub path: PathBuf,
}

impl Dump {
    /// `node:slot`, and then the debug op unless the tensor itself was dumped.
    pub fn name(&self) -> String {
        let Self { node, slot, debug_op, .. } = self;
        if debug_op == DEBUG_IDENTITY_OP {
            format!("{node}:{slot}")
        } else {
            format!("{node}:{slot}:{debug_op}")
        }
    }

    /// Its value.
    pub fn tensor(&self) -> Result<TensorHandle, TensorError> {
        let absent = || TensorError::Absent(format!("{}: the file holds no tensor", self.path.display()));
        let proto = fields::at(
            &folder::open_regular(&self.path)?,
            &[event::SUMMARY, summary::VALUE, summary::value::TENSOR],
        )?
        .ok_or_else(absent)?;
        let mut tensor = TensorHandle::from_serialized(proto.clone())?;
        // Values are always dumped, so a tensor without them must not be read as zeros.
        let header = TensorHandle::serialized_header(&mut Window::new(&proto), 0..proto.len())?;
        if header.len() as u64 == proto.len() && tensor.elements() > 0 {
            let error = TensorError::Absent("it was not initialized when it was dumped".into());
            tensor = TensorHandle::stored(tensor.dtype(), &tensor.shape(), error)?;
        }
        Ok(tensor.on_device(&self.device))
    }
}
