//! The ops that only TensorFlow.js has.

use std::sync::Arc;

use crate::proto::OpDef;
use crate::schema::parse_op_file;

/// The ops that the converter writes and that TensorFlow lacks.
pub(super) fn definitions() -> Vec<Arc<OpDef>> {
    let specs = "
        op Prelu
          input x: T
          input alpha: T
          output y: T
          attr T: type = DT_FLOAT
        op FusedDepthwiseConv2dNative
          input input: T
          input filter: T
          input args: num_args * T
          output output: T
          attr T: type = DT_FLOAT
          attr num_args: int >= 0 = 0
          attr strides: list(int)
          attr padding: {'SAME', 'VALID', 'EXPLICIT'}
          attr explicit_paddings: list(int) = []
          attr data_format: {'NHWC', 'NCHW'} = 'NHWC'
          attr dilations: list(int) = [1, 1, 1, 1]
          attr fused_ops: list(string) = []
          attr epsilon: float = 0.0001
          attr leakyrelu_alpha: float = 0.2";
    parse_op_file(specs.as_bytes()).into_iter().flatten().map(Arc::new).collect()
}
