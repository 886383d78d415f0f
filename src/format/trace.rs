//! The Python stacks that made a graph's nodes, from its debug info.

use super::{Model, TraceError, fields, folder};
use crate::graph::Node;
use crate::proto::GraphDebugInfo;
use crate::proto::field::node_def;
use crate::proto::graph_debug_info::{FileLineCol, StackTrace};
use crate::proto::node_def::ExperimentalDebugInfo;
use crate::proto::wire::{self, WireError};

/// Parts of paths that mark installed or generated code.
const FRAMEWORK: &[&str] = &[
    "/site-packages/",
    "/dist-packages/",
    "/lib/python",
    "/tensorflow/python/",
    "/tensorflow_core/",
    "/keras/src/",
    "/tf_keras/",
    "/absl/",
    "/__autograph_generated_file",
];

/// One call in a Python stack.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Frame {
    /// The source file, on the machine that made the model.
    pub file: String,
    /// The line in it.
    pub line: i32,
    /// The function; may be empty.
    pub function: String,
    /// The line's text; may be empty.
    pub code: String,
    /// Whether it is the model author's code, rather than TensorFlow's or a library's.
    pub is_user: bool,
}

fn frame(info: &GraphDebugInfo, call: &FileLineCol) -> Frame {
    let file = usize::try_from(call.file_index()).ok().and_then(|index| info.files.get(index));
    let file = file.map_or("<UNKNOWN_FILE_NAME>", String::as_str);
    let path = format!("/{}", file.replace('\\', "/").to_lowercase());
    let is_own_code = file == "<stdin>" || file == "<string>" || file.starts_with("<ipython");
    Frame {
        file: file.into(),
        line: call.line(),
        function: call.func().into(),
        code: call.code().into(),
        is_user: is_own_code || !file.starts_with('<') && !FRAMEWORK.iter().any(|part| path.contains(part)),
    }
}

fn stack<'i>(info: &'i GraphDebugInfo, node: &str, function: &str) -> Option<&'i StackTrace> {
    let find =
        |key: &str| info.traces.get(key).or_else(|| info.traces_by_id.get(info.name_to_trace_id.get(key)?));
    find(&format!("{node}@{function}")).or_else(|| find(node).filter(|_| function.is_empty()))
}

impl Model {
    fn debug_info(&self) -> Result<Option<&GraphDebugInfo>, TraceError> {
        let read = || {
            let (path, bytes) = match (&self.debug_file, self.graph.debug_info()) {
                (Some(path), _) => (path, folder::open_regular(path).map_err(WireError::from)),
                (None, Some(bytes)) => (&self.file, Ok(bytes)),
                (None, None) => return Ok(None),
            };
            let info = bytes.and_then(|bytes| wire::decode(&bytes));
            info.map(Some).map_err(|error| TraceError { path: path.clone(), error })
        };
        self.lazy.debug_info.get_or_init(read).as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// Whether there are stacks for any nodes.
    pub fn has_traces(&self) -> Result<bool, TraceError> {
        Ok(self
            .debug_info()?
            .is_some_and(|info| !info.traces.is_empty() || !info.name_to_trace_id.is_empty()))
    }

    /// The stack that made a node, outermost call first; empty if none is recorded.
    pub fn trace(&self, node: Node) -> Result<Vec<Frame>, TraceError> {
        let Some(info) = self.debug_info()? else { return Ok(Vec::new()) };
        // A node that was inlined or fused names the nodes that it came from.
        let inherited = || {
            let bytes = self.graph.bytes().slice(node.byte_range());
            let origins = fields::merged(&bytes, &[node_def::EXPERIMENTAL_DEBUG_INFO]).ok()??;
            let origins: ExperimentalDebugInfo = wire::decode(&origins).ok()?;
            let functions =
                origins.original_func_names.iter().map(String::as_str).chain(std::iter::repeat(""));
            origins
                .original_node_names
                .iter()
                .zip(functions)
                .find_map(|(node, function)| stack(info, node, function))
        };
        let found = stack(info, node.name(), node.body().name().unwrap_or_default()).or_else(inherited);
        Ok(match found {
            Some(stack) if stack.file_line_cols.is_empty() => {
                stack.frame_id.iter().filter_map(|id| Some(frame(info, info.frames_by_id.get(id)?))).collect()
            }
            Some(stack) => {
                let mut frames: Vec<_> = stack.file_line_cols.iter().map(|call| frame(info, call)).collect();
                // The old layout starts at the innermost call, unless it plainly starts at a module's top.
                if frames[0].function != "<module>" || frames[frames.len() - 1].function == "<module>" {
                    frames.reverse();
                }
                frames
            }
            None => Vec::new(),
        })
    }

    /// The innermost call in the author's own code that led to a node.
    pub fn user_frame(&self, node: Node) -> Option<Frame> {
        self.trace(node).ok()?.into_iter().rfind(|frame| frame.is_user)
    }
}
