//! The places outside a node's own name and inputs where graphs mention nodes and tensors.

use prost::Message;

use crate::proto::field::{
    any, asset_file_def, attr_value, collection_def, cond_context_def, control_flow_context_def,
    graph_debug_info, map_entry, meta_graph_def, queue_runner_def, saved_constant, saved_object,
    saved_object_graph, saver_def, signature_def, tensor_info, values_def, variable_def, while_context_def,
};
use crate::proto::{CollectionDef, wire};

/// Where the names are in a message, by field number.
pub(super) enum Layout {
    /// The field itself names a node or a tensor.
    Name,
    /// It is `loc:@node`.
    Peer,
    /// It is `node` or `node@`, unless a function follows the `@`.
    TraceKey,
    Fields(&'static [(u32, &'static Layout)]),
    /// An entry of a meta graph's collections, whose key says what its bytes are.
    Collection,
    /// An `Any`, whose type says what its bytes are.
    Any,
}

use Layout::{Fields, Name};

/// An attr entry with a list of `loc:@` strings.
pub(super) static CLASS_ATTR: Layout =
    Fields(&[(map_entry::VALUE, &Fields(&[(attr_value::LIST, &PEER_LIST)]))]);
static PEER_LIST: Layout = Fields(&[(attr_value::list_value::S, &Layout::Peer)]);
/// An attr entry with a string.
pub(super) static STRING_ATTR: Layout = Fields(&[(map_entry::VALUE, &Fields(&[(attr_value::S, &Name)]))]);
pub(super) static DEBUG_INFO: Layout =
    Fields(&[(graph_debug_info::TRACES, &TRACE_ENTRY), (graph_debug_info::NAME_TO_TRACE_ID, &TRACE_ENTRY)]);
static TRACE_ENTRY: Layout = Fields(&[(map_entry::KEY, &Layout::TraceKey)]);

static SAVER: Layout = Fields(&[
    (saver_def::FILENAME_TENSOR_NAME, &Name),
    (saver_def::SAVE_TENSOR_NAME, &Name),
    (saver_def::RESTORE_OP_NAME, &Name),
]);
static SPARSE_TENSOR: Layout = Fields(&[
    (tensor_info::coo_sparse::VALUES_TENSOR_NAME, &Name),
    (tensor_info::coo_sparse::INDICES_TENSOR_NAME, &Name),
    (tensor_info::coo_sparse::DENSE_SHAPE_TENSOR_NAME, &Name),
]);
static TENSOR_INFO: Layout = Fields(&[
    (tensor_info::NAME, &Name),
    (tensor_info::COO_SPARSE, &SPARSE_TENSOR),
    (tensor_info::COMPOSITE_TENSOR, &Fields(&[(tensor_info::composite_tensor::COMPONENTS, &TENSOR_INFO)])),
]);
static ALIAS_ENTRY: Layout = Fields(&[(map_entry::VALUE, &TENSOR_INFO)]);
static SIGNATURE: Layout =
    Fields(&[(signature_def::INPUTS, &ALIAS_ENTRY), (signature_def::OUTPUTS, &ALIAS_ENTRY)]);
static ASSET_FILE: Layout = Fields(&[(asset_file_def::TENSOR_INFO, &TENSOR_INFO)]);
static SAVED_OBJECT: Layout =
    Fields(&[(saved_object::CONSTANT, &Fields(&[(saved_constant::OPERATION, &Name)]))]);
static VARIABLE: Layout = Fields(&[
    (variable_def::VARIABLE_NAME, &Name),
    (variable_def::INITIALIZER_NAME, &Name),
    (variable_def::SNAPSHOT_NAME, &Name),
    (variable_def::INITIAL_VALUE_NAME, &Name),
]);
static QUEUE_RUNNER: Layout = Fields(&[
    (queue_runner_def::QUEUE_NAME, &Name),
    (queue_runner_def::ENQUEUE_OP_NAME, &Name),
    (queue_runner_def::CLOSE_OP_NAME, &Name),
    (queue_runner_def::CANCEL_OP_NAME, &Name),
]);
static CONTEXT_VALUES: Layout = Fields(&[
    (values_def::VALUES, &Name),
    (values_def::EXTERNAL_VALUES, &Fields(&[(map_entry::KEY, &Name), (map_entry::VALUE, &Name)])),
]);
static NESTED_CONTEXT: Layout = Fields(&[
    (control_flow_context_def::COND_CTXT, &COND_CONTEXT),
    (control_flow_context_def::WHILE_CTXT, &WHILE_CONTEXT),
]);
static COND_CONTEXT: Layout = Fields(&[
    (cond_context_def::CONTEXT_NAME, &Name),
    (cond_context_def::PRED_NAME, &Name),
    (cond_context_def::PIVOT_NAME, &Name),
    (cond_context_def::VALUES_DEF, &CONTEXT_VALUES),
    (cond_context_def::NESTED_CONTEXTS, &NESTED_CONTEXT),
]);
static WHILE_CONTEXT: Layout = Fields(&[
    (while_context_def::CONTEXT_NAME, &Name),
    (while_context_def::PIVOT_NAME, &Name),
    (while_context_def::PIVOT_FOR_PRED_NAME, &Name),
    (while_context_def::PIVOT_FOR_BODY_NAME, &Name),
    (while_context_def::LOOP_EXIT_NAMES, &Name),
    (while_context_def::VALUES_DEF, &CONTEXT_VALUES),
    (while_context_def::LOOP_ENTER_NAMES, &Name),
    (while_context_def::MAXIMUM_ITERATIONS_NAME, &Name),
    (while_context_def::NESTED_CONTEXTS, &NESTED_CONTEXT),
]);

/// The fields of a MetaGraphDef other than its graph.
pub(super) fn in_meta_graph(number: u32) -> Option<&'static Layout> {
    static SIGNATURE_ENTRY: Layout = Fields(&[(map_entry::VALUE, &SIGNATURE)]);
    static OBJECT_GRAPH: Layout = Fields(&[(saved_object_graph::NODES, &SAVED_OBJECT)]);
    match number {
        meta_graph_def::SAVER_DEF => Some(&SAVER),
        meta_graph_def::COLLECTION_DEF => Some(&Layout::Collection),
        meta_graph_def::SIGNATURE_DEF => Some(&SIGNATURE_ENTRY),
        meta_graph_def::ASSET_FILE_DEF => Some(&ASSET_FILE),
        meta_graph_def::OBJECT_GRAPH_DEF => Some(&OBJECT_GRAPH),
        _ => None,
    }
}

/// The layout of the serialized protos in a collection.
fn in_collection(key: &[u8]) -> Option<&'static Layout> {
    match key {
        b"savers" => Some(&SAVER),
        b"queue_runners" => Some(&QUEUE_RUNNER),
        b"cond_context" => Some(&COND_CONTEXT),
        b"while_context" => Some(&WHILE_CONTEXT),
        b"global_step" | b"eval_step" | b"local_resources" => Some(&VARIABLE),
        _ => key.ends_with(b"variables").then_some(&VARIABLE),
    }
}

/// Appends the new spelling of a node's name.
pub(crate) type RenameNode<'a> = dyn Fn(&[u8], &mut Vec<u8>) + 'a;

/// Appends `node`, `node:slot` or `^node` with the node renamed.
#[inline]
pub(super) fn rename_tensor(text: &[u8], rename_node: &RenameNode, out: &mut Vec<u8>) {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let (node, slot) = match text[..text.len() - digits].strip_suffix(b":") {
        Some(node) if digits > 0 => text.split_at(node.len()),
        _ => (text, &b""[..]),
    };
    let (caret, node) = node.split_at(usize::from(node.starts_with(b"^")));
    out.extend_from_slice(caret);
    if !node.is_empty() {
        rename_node(node, out);
    }
    out.extend_from_slice(slot);
}

/// The collection with this key, with each name in it renamed.
pub(crate) fn renamed_collection(
    key: &str,
    collection: &CollectionDef,
    rename_node: &RenameNode,
) -> CollectionDef {
    let mut entry = Vec::new();
    let mut renamed = Vec::new();
    wire::put_bytes(&mut entry, map_entry::KEY, key.as_bytes());
    wire::put_bytes(&mut entry, map_entry::VALUE, &collection.encode_to_vec());
    Layout::Collection.rename_all(&entry, rename_node, &mut renamed);
    wire::parse(wire::last_body(&renamed, map_entry::VALUE).unwrap_or_default())
        .unwrap_or_else(|_| collection.clone())
}

impl Layout {
    /// Appends `bytes` with each name in them renamed.
    pub fn rename_all(&self, bytes: &[u8], rename_node: &RenameNode, out: &mut Vec<u8>) {
        self.walk(bytes, rename_node, out, 0);
    }

    fn walk(&self, bytes: &[u8], rename_node: &RenameNode, out: &mut Vec<u8>, depth: usize) {
        let key = || wire::last_body(bytes, map_entry::KEY).unwrap_or_default();
        let each = |out: &mut Vec<u8>, layout_of: &dyn Fn(u32) -> Option<&'static Layout>| {
            each_field(bytes, out, depth, &mut |number, body, out| match layout_of(number) {
                Some(layout) => layout.walk(body, rename_node, out, depth + 1),
                None => out.extend_from_slice(body),
            });
        };
        match self {
            Name => rename_tensor(bytes, rename_node, out),
            Self::Peer => match bytes.strip_prefix(b"loc:@") {
                Some(node) => {
                    out.extend_from_slice(b"loc:@");
                    rename_node(node, out);
                }
                None => out.extend_from_slice(bytes),
            },
            Self::TraceKey => match bytes.strip_suffix(b"@").unwrap_or(bytes) {
                node if node.contains(&b'@') => out.extend_from_slice(bytes),
                node => {
                    rename_node(node, out);
                    out.extend_from_slice(&bytes[node.len()..]);
                }
            },
            Fields(fields) => each(out, &|number| Some(fields.iter().find(|field| field.0 == number)?.1)),
            Self::Any => {
                let url = wire::last_body(bytes, any::TYPE_URL).unwrap_or_default();
                let is_asset = url.ends_with(b".AssetFileDef") || url.ends_with(b".AssetFile");
                each(out, &|number| (number == any::VALUE && is_asset).then_some(&ASSET_FILE));
            }
            Self::Collection => each_field(bytes, out, depth, &mut |number, collection, out| match number {
                map_entry::VALUE => each_field(collection, out, depth, &mut |kind, list, out| {
                    let item = match kind {
                        collection_def::NODE_LIST => Some(&Name),
                        collection_def::BYTES_LIST => in_collection(key()),
                        collection_def::ANY_LIST => Some(&Self::Any),
                        _ => None,
                    };
                    each_field(list, out, depth, &mut |number, body, out| match item {
                        Some(item) if number == collection_def::node_list::VALUE => {
                            item.walk(body, rename_node, out, depth + 1)
                        }
                        _ => out.extend_from_slice(body),
                    });
                }),
                _ => out.extend_from_slice(collection),
            }),
        }
    }
}

type BodyWriter<'a> = dyn FnMut(u32, &[u8], &mut Vec<u8>) + 'a;

/// Appends a message, having `write` give the body of each message or bytes field. Bytes that are
/// not a message, or lie deeper than any parser reads, are passed on.
fn each_field(message: &[u8], out: &mut Vec<u8>, depth: usize, write: &mut BodyWriter) {
    let start = out.len();
    for field in wire::fields(message) {
        match field {
            Ok(field) if field.delimited() == 0 => out.extend_from_slice(field.raw),
            Ok(field) if depth < wire::DEEPEST => {
                let body = wire::open(out, field.number);
                write(field.number, field.body, out);
                wire::close(out, body);
            }
            _ => {
                out.truncate(start);
                return out.extend_from_slice(message);
            }
        }
    }
}
