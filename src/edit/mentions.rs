//! The places outside a node's own name and inputs where graphs mention nodes and tensors.

use prost::Message;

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
pub(super) static CLASS_ATTR: Layout = Fields(&[(2, &Fields(&[(1, &Fields(&[(2, &Layout::Peer)]))]))]);
/// An attr entry with a string.
pub(super) static STRING_ATTR: Layout = Fields(&[(2, &Fields(&[(2, &Name)]))]);
pub(super) static DEBUG_INFO: Layout = Fields(&[(2, &TRACE_ENTRY), (5, &TRACE_ENTRY)]);
static TRACE_ENTRY: Layout = Fields(&[(1, &Layout::TraceKey)]);

static FIRST_THREE: Layout = Fields(&[(1, &Name), (2, &Name), (3, &Name)]);
static TENSOR_INFO: Layout = Fields(&[(1, &Name), (4, &FIRST_THREE), (5, &Fields(&[(2, &TENSOR_INFO)]))]);
static ALIAS_ENTRY: Layout = Fields(&[(2, &TENSOR_INFO)]);
static ASSET_FILE: Layout = Fields(&[(1, &TENSOR_INFO)]);
static VARIABLE: Layout = Fields(&[(1, &Name), (2, &Name), (3, &Name), (6, &Name)]);
static QUEUE_RUNNER: Layout = Fields(&[(1, &Name), (2, &Name), (3, &Name), (4, &Name)]);
static CONTEXT_VALUES: Layout = Fields(&[(1, &Name), (2, &Fields(&[(1, &Name), (2, &Name)]))]);
static NESTED_CONTEXT: Layout = Fields(&[(1, &COND_CONTEXT), (2, &WHILE_CONTEXT)]);
static COND_CONTEXT: Layout =
    Fields(&[(1, &Name), (2, &Name), (3, &Name), (5, &CONTEXT_VALUES), (6, &NESTED_CONTEXT)]);
static WHILE_CONTEXT: Layout = Fields(&[
    (1, &Name),
    (5, &Name),
    (6, &Name),
    (7, &Name),
    (8, &Name),
    (9, &CONTEXT_VALUES),
    (10, &Name),
    (11, &Name),
    (12, &NESTED_CONTEXT),
]);

/// The fields of a MetaGraphDef other than its graph.
pub(super) fn in_meta_graph(number: u32) -> Option<&'static Layout> {
    static SIGNATURE_ENTRY: Layout = Fields(&[(2, &Fields(&[(1, &ALIAS_ENTRY), (2, &ALIAS_ENTRY)]))]);
    static OBJECT_GRAPH: Layout = Fields(&[(1, &Fields(&[(9, &Fields(&[(1, &Name)]))]))]);
    match number {
        3 => Some(&FIRST_THREE),
        4 => Some(&Layout::Collection),
        5 => Some(&SIGNATURE_ENTRY),
        6 => Some(&ASSET_FILE),
        7 => Some(&OBJECT_GRAPH),
        _ => None,
    }
}

/// The layout of the serialized protos in a collection.
fn in_collection(key: &[u8]) -> Option<&'static Layout> {
    match key {
        b"savers" => Some(&FIRST_THREE),
        b"queue_runners" => Some(&QUEUE_RUNNER),
        b"cond_context" => Some(&COND_CONTEXT),
        b"while_context" => Some(&WHILE_CONTEXT),
        b"global_step" | b"eval_step" | b"local_resources" => Some(&VARIABLE),
        _ => key.ends_with(b"variables").then_some(&VARIABLE),
    }
}

/// Appends the new spelling of a node's name.
pub(crate) type Respell<'a> = dyn Fn(&[u8], &mut Vec<u8>) + 'a;

/// Appends `node`, `node:slot` or `^node` with the node respelt.
#[inline]
pub(super) fn respell_tensor(text: &[u8], respell: &Respell, out: &mut Vec<u8>) {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let (node, slot) = match text[..text.len() - digits].strip_suffix(b":") {
        Some(node) if digits > 0 => text.split_at(node.len()),
        _ => (text, &b""[..]),
    };
    let (caret, node) = node.split_at(usize::from(node.starts_with(b"^")));
    out.extend_from_slice(caret);
    if !node.is_empty() {
        respell(node, out);
    }
    out.extend_from_slice(slot);
}

/// The collection with this key, with each name in it respelt.
pub(crate) fn respelt_collection(key: &str, collection: &CollectionDef, respell: &Respell) -> CollectionDef {
    let (mut entry, mut respelt) = (Vec::new(), Vec::new());
    wire::put_bytes(&mut entry, 1, key.as_bytes());
    wire::put_bytes(&mut entry, 2, &collection.encode_to_vec());
    Layout::Collection.respell(&entry, respell, &mut respelt);
    wire::parse(wire::last_body(&respelt, 2).unwrap_or_default()).unwrap_or_else(|_| collection.clone())
}

impl Layout {
    /// Appends `bytes` with each name in them respelt.
    pub fn respell(&self, bytes: &[u8], respell: &Respell, out: &mut Vec<u8>) {
        self.walk(bytes, respell, out, 0);
    }

    fn walk(&self, bytes: &[u8], respell: &Respell, out: &mut Vec<u8>, depth: usize) {
        let key = || wire::last_body(bytes, 1).unwrap_or_default();
        let each = |out: &mut Vec<u8>, layout_of: &dyn Fn(u32) -> Option<&'static Layout>| {
            each_field(bytes, out, depth, &mut |number, body, out| match layout_of(number) {
                Some(layout) => layout.walk(body, respell, out, depth + 1),
                None => out.extend_from_slice(body),
            });
        };
        match self {
            Name => respell_tensor(bytes, respell, out),
            Self::Peer => match bytes.strip_prefix(b"loc:@") {
                Some(node) => {
                    out.extend_from_slice(b"loc:@");
                    respell(node, out);
                }
                None => out.extend_from_slice(bytes),
            },
            Self::TraceKey => match bytes.strip_suffix(b"@").unwrap_or(bytes) {
                node if node.contains(&b'@') => out.extend_from_slice(bytes),
                node => {
                    respell(node, out);
                    out.extend_from_slice(&bytes[node.len()..]);
                }
            },
            Fields(fields) => each(out, &|number| Some(fields.iter().find(|field| field.0 == number)?.1)),
            Self::Any => {
                let is_asset = key().ends_with(b".AssetFileDef") || key().ends_with(b".AssetFile");
                each(out, &|number| (number == 2 && is_asset).then_some(&ASSET_FILE));
            }
            Self::Collection => each_field(bytes, out, depth, &mut |number, collection, out| match number {
                2 => each_field(collection, out, depth, &mut |kind, list, out| {
                    let item = match kind {
                        1 => Some(&Name),
                        2 => in_collection(key()),
                        5 => Some(&Self::Any),
                        _ => None,
                    };
                    each_field(list, out, depth, &mut |number, body, out| match item {
                        Some(item) if number == 1 => item.walk(body, respell, out, depth + 1),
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
