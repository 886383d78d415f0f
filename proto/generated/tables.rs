pub(crate) static DATA_TYPE: EnumType = EnumType { name: "DataType", values: &[("DT_INVALID", 0), ("DT_FLOAT", 1), ("DT_DOUBLE", 2), ("DT_INT32", 3), ("DT_UINT8", 4), ("DT_INT16", 5), ("DT_INT8", 6), ("DT_STRING", 7), ("DT_COMPLEX64", 8), ("DT_INT64", 9), ("DT_BOOL", 10), ("DT_QINT8", 11), ("DT_QUINT8", 12), ("DT_QINT32", 13), ("DT_BFLOAT16", 14), ("DT_QINT16", 15), ("DT_QUINT16", 16), ("DT_UINT16", 17), ("DT_COMPLEX128", 18), ("DT_HALF", 19), ("DT_RESOURCE", 20), ("DT_VARIANT", 21), ("DT_UINT32", 22), ("DT_UINT64", 23), ("DT_FLOAT8_E5M2", 24), ("DT_FLOAT8_E4M3FN", 25), ("DT_FLOAT8_E4M3FNUZ", 26), ("DT_FLOAT8_E4M3B11FNUZ", 27), ("DT_FLOAT8_E5M2FNUZ", 28), ("DT_INT4", 29), ("DT_UINT4", 30), ("DT_INT2", 31), ("DT_UINT2", 32), ("DT_FLOAT4_E2M1FN", 33), ("DT_FLOAT_REF", 101), ("DT_DOUBLE_REF", 102), ("DT_INT32_REF", 103), ("DT_UINT8_REF", 104), ("DT_INT16_REF", 105), ("DT_INT8_REF", 106), ("DT_STRING_REF", 107), ("DT_COMPLEX64_REF", 108), ("DT_INT64_REF", 109), ("DT_BOOL_REF", 110), ("DT_QINT8_REF", 111), ("DT_QUINT8_REF", 112), ("DT_QINT32_REF", 113), ("DT_BFLOAT16_REF", 114), ("DT_QINT16_REF", 115), ("DT_QUINT16_REF", 116), ("DT_UINT16_REF", 117), ("DT_COMPLEX128_REF", 118), ("DT_HALF_REF", 119), ("DT_RESOURCE_REF", 120), ("DT_VARIANT_REF", 121), ("DT_UINT32_REF", 122), ("DT_UINT64_REF", 123), ("DT_FLOAT8_E5M2_REF", 124), ("DT_FLOAT8_E4M3FN_REF", 125), ("DT_FLOAT8_E4M3FNUZ_REF", 126), ("DT_FLOAT8_E4M3B11FNUZ_REF", 127), ("DT_FLOAT8_E5M2FNUZ_REF", 128), ("DT_INT4_REF", 129), ("DT_UINT4_REF", 130), ("DT_INT2_REF", 131), ("DT_UINT2_REF", 132), ("DT_FLOAT4_E2M1FN_REF", 133)] };
impl Described for proto::TensorShapeProto { const TYPE: &MessageType = &TENSOR_SHAPE_PROTO; }
/// The fields of `TensorShapeProto`.
pub static TENSOR_SHAPE_PROTO: MessageType = MessageType {
name: "TensorShapeProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "dim", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO_DIM), repeated: true, oneof: None },
FieldType { name: "unknown_rank", number: 3, kind: FieldKind::Bool, repeated: false, oneof: None },
] };
impl Described for proto::tensor_shape_proto::Dim { const TYPE: &MessageType = &TENSOR_SHAPE_PROTO_DIM; }
/// The fields of `Dim`.
pub static TENSOR_SHAPE_PROTO_DIM: MessageType = MessageType {
name: "Dim", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "size", number: 1, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::TensorProto { const TYPE: &MessageType = &TENSOR_PROTO; }
/// The fields of `TensorProto`.
pub static TENSOR_PROTO: MessageType = MessageType {
name: "TensorProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "dtype", number: 1, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "tensor_shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
FieldType { name: "version_number", number: 3, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "tensor_content", number: 4, kind: FieldKind::Bytes, repeated: false, oneof: None },
FieldType { name: "float_val", number: 5, kind: FieldKind::Float, repeated: true, oneof: None },
FieldType { name: "double_val", number: 6, kind: FieldKind::Double, repeated: true, oneof: None },
FieldType { name: "int_val", number: 7, kind: FieldKind::Int32, repeated: true, oneof: None },
FieldType { name: "string_val", number: 8, kind: FieldKind::Bytes, repeated: true, oneof: None },
FieldType { name: "scomplex_val", number: 9, kind: FieldKind::Float, repeated: true, oneof: None },
FieldType { name: "int64_val", number: 10, kind: FieldKind::Int64, repeated: true, oneof: None },
FieldType { name: "bool_val", number: 11, kind: FieldKind::Bool, repeated: true, oneof: None },
FieldType { name: "dcomplex_val", number: 12, kind: FieldKind::Double, repeated: true, oneof: None },
FieldType { name: "half_val", number: 13, kind: FieldKind::Int32, repeated: true, oneof: None },
FieldType { name: "resource_handle_val", number: 14, kind: FieldKind::Message(&RESOURCE_HANDLE_PROTO), repeated: true, oneof: None },
FieldType { name: "variant_val", number: 15, kind: FieldKind::Message(&VARIANT_TENSOR_DATA_PROTO), repeated: true, oneof: None },
FieldType { name: "uint32_val", number: 16, kind: FieldKind::Uint32, repeated: true, oneof: None },
FieldType { name: "uint64_val", number: 17, kind: FieldKind::Uint64, repeated: true, oneof: None },
FieldType { name: "float8_val", number: 18, kind: FieldKind::Bytes, repeated: false, oneof: None },
] };
impl Described for proto::VariantTensorDataProto { const TYPE: &MessageType = &VARIANT_TENSOR_DATA_PROTO; }
/// The fields of `VariantTensorDataProto`.
pub static VARIANT_TENSOR_DATA_PROTO: MessageType = MessageType {
name: "VariantTensorDataProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "type_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "metadata", number: 2, kind: FieldKind::Bytes, repeated: false, oneof: None },
FieldType { name: "tensors", number: 3, kind: FieldKind::Message(&TENSOR_PROTO), repeated: true, oneof: None },
] };
impl Described for proto::ResourceHandleProto { const TYPE: &MessageType = &RESOURCE_HANDLE_PROTO; }
/// The fields of `ResourceHandleProto`.
pub static RESOURCE_HANDLE_PROTO: MessageType = MessageType {
name: "ResourceHandleProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "device", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "container", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "name", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "hash_code", number: 4, kind: FieldKind::Uint64, repeated: false, oneof: None },
FieldType { name: "maybe_type_name", number: 5, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "dtypes_and_shapes", number: 6, kind: FieldKind::Message(&RESOURCE_HANDLE_PROTO_DTYPE_AND_SHAPE), repeated: true, oneof: None },
] };
impl Described for proto::resource_handle_proto::DtypeAndShape { const TYPE: &MessageType = &RESOURCE_HANDLE_PROTO_DTYPE_AND_SHAPE; }
/// The fields of `DtypeAndShape`.
pub static RESOURCE_HANDLE_PROTO_DTYPE_AND_SHAPE: MessageType = MessageType {
name: "DtypeAndShape", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "dtype", number: 1, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
] };
impl Described for proto::TensorSliceProto { const TYPE: &MessageType = &TENSOR_SLICE_PROTO; }
/// The fields of `TensorSliceProto`.
pub static TENSOR_SLICE_PROTO: MessageType = MessageType {
name: "TensorSliceProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "extent", number: 1, kind: FieldKind::Message(&TENSOR_SLICE_PROTO_EXTENT), repeated: true, oneof: None },
] };
impl Described for proto::tensor_slice_proto::Extent { const TYPE: &MessageType = &TENSOR_SLICE_PROTO_EXTENT; }
/// The fields of `Extent`.
pub static TENSOR_SLICE_PROTO_EXTENT: MessageType = MessageType {
name: "Extent", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "start", number: 1, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "length", number: 2, kind: FieldKind::Int64, repeated: false, oneof: Some(0) },
] };
pub(crate) static FULL_TYPE_ID: EnumType = EnumType { name: "FullTypeId", values: &[("TFT_UNSET", 0), ("TFT_VAR", 1), ("TFT_ANY", 2), ("TFT_PRODUCT", 3), ("TFT_NAMED", 4), ("TFT_FOR_EACH", 20), ("TFT_CALLABLE", 100), ("TFT_TENSOR", 1000), ("TFT_ARRAY", 1001), ("TFT_OPTIONAL", 1002), ("TFT_LITERAL", 1003), ("TFT_ENCODED", 1004), ("TFT_SHAPE_TENSOR", 1005), ("TFT_BOOL", 200), ("TFT_UINT8", 201), ("TFT_UINT16", 202), ("TFT_UINT32", 203), ("TFT_UINT64", 204), ("TFT_INT8", 205), ("TFT_INT16", 206), ("TFT_INT32", 207), ("TFT_INT64", 208), ("TFT_HALF", 209), ("TFT_FLOAT", 210), ("TFT_DOUBLE", 211), ("TFT_BFLOAT16", 215), ("TFT_COMPLEX64", 212), ("TFT_COMPLEX128", 213), ("TFT_STRING", 214), ("TFT_DATASET", 10102), ("TFT_RAGGED", 10103), ("TFT_ITERATOR", 10104), ("TFT_MUTEX_LOCK", 10202), ("TFT_LEGACY_VARIANT", 10203)] };
impl Described for proto::AttrValue { const TYPE: &MessageType = &ATTR_VALUE; }
/// The fields of `AttrValue`.
pub static ATTR_VALUE: MessageType = MessageType {
name: "AttrValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "list", number: 1, kind: FieldKind::Message(&ATTR_VALUE_LIST_VALUE), repeated: false, oneof: Some(0) },
FieldType { name: "s", number: 2, kind: FieldKind::Bytes, repeated: false, oneof: Some(0) },
FieldType { name: "i", number: 3, kind: FieldKind::Int64, repeated: false, oneof: Some(0) },
FieldType { name: "f", number: 4, kind: FieldKind::Float, repeated: false, oneof: Some(0) },
FieldType { name: "b", number: 5, kind: FieldKind::Bool, repeated: false, oneof: Some(0) },
FieldType { name: "type", number: 6, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: Some(0) },
FieldType { name: "shape", number: 7, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "tensor", number: 8, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "placeholder", number: 9, kind: FieldKind::String, repeated: false, oneof: Some(0) },
FieldType { name: "func", number: 10, kind: FieldKind::Message(&NAME_ATTR_LIST), repeated: false, oneof: Some(0) },
] };
impl Described for proto::attr_value::ListValue { const TYPE: &MessageType = &ATTR_VALUE_LIST_VALUE; }
/// The fields of `ListValue`.
pub static ATTR_VALUE_LIST_VALUE: MessageType = MessageType {
name: "ListValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "s", number: 2, kind: FieldKind::Bytes, repeated: true, oneof: None },
FieldType { name: "i", number: 3, kind: FieldKind::Int64, repeated: true, oneof: None },
FieldType { name: "f", number: 4, kind: FieldKind::Float, repeated: true, oneof: None },
FieldType { name: "b", number: 5, kind: FieldKind::Bool, repeated: true, oneof: None },
FieldType { name: "type", number: 6, kind: FieldKind::Enum(&DATA_TYPE), repeated: true, oneof: None },
FieldType { name: "shape", number: 7, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: true, oneof: None },
FieldType { name: "tensor", number: 8, kind: FieldKind::Message(&TENSOR_PROTO), repeated: true, oneof: None },
FieldType { name: "func", number: 9, kind: FieldKind::Message(&NAME_ATTR_LIST), repeated: true, oneof: None },
] };
impl Described for proto::NameAttrList { const TYPE: &MessageType = &NAME_ATTR_LIST; }
/// The fields of `NameAttrList`.
pub static NAME_ATTR_LIST: MessageType = MessageType {
name: "NameAttrList", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "attr", number: 2, kind: FieldKind::Message(&NAME_ATTR_LIST_ATTR_ENTRY), repeated: true, oneof: None },
] };
/// The fields of `AttrEntry`.
pub static NAME_ATTR_LIST_ATTR_ENTRY: MessageType = MessageType {
name: "AttrEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&ATTR_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::FullTypeDef { const TYPE: &MessageType = &FULL_TYPE_DEF; }
/// The fields of `FullTypeDef`.
pub static FULL_TYPE_DEF: MessageType = MessageType {
name: "FullTypeDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "type_id", number: 1, kind: FieldKind::Enum(&FULL_TYPE_ID), repeated: false, oneof: None },
FieldType { name: "args", number: 2, kind: FieldKind::Message(&FULL_TYPE_DEF), repeated: true, oneof: None },
FieldType { name: "s", number: 3, kind: FieldKind::String, repeated: false, oneof: Some(0) },
FieldType { name: "i", number: 4, kind: FieldKind::Int64, repeated: false, oneof: Some(0) },
] };
impl Described for proto::OpDef { const TYPE: &MessageType = &OP_DEF; }
/// The fields of `OpDef`.
pub static OP_DEF: MessageType = MessageType {
name: "OpDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "input_arg", number: 2, kind: FieldKind::Message(&OP_DEF_ARG_DEF), repeated: true, oneof: None },
FieldType { name: "output_arg", number: 3, kind: FieldKind::Message(&OP_DEF_ARG_DEF), repeated: true, oneof: None },
FieldType { name: "attr", number: 4, kind: FieldKind::Message(&OP_DEF_ATTR_DEF), repeated: true, oneof: None },
FieldType { name: "summary", number: 5, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "description", number: 6, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "deprecation", number: 8, kind: FieldKind::Message(&OP_DEPRECATION), repeated: false, oneof: None },
FieldType { name: "is_aggregate", number: 16, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "is_stateful", number: 17, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "is_commutative", number: 18, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "allows_uninitialized_input", number: 19, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "control_output", number: 20, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "is_distributed_communication", number: 21, kind: FieldKind::Bool, repeated: false, oneof: None },
] };
impl Described for proto::op_def::ArgDef { const TYPE: &MessageType = &OP_DEF_ARG_DEF; }
/// The fields of `ArgDef`.
pub static OP_DEF_ARG_DEF: MessageType = MessageType {
name: "ArgDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "description", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "type", number: 3, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "type_attr", number: 4, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "number_attr", number: 5, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "type_list_attr", number: 6, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "handle_data", number: 7, kind: FieldKind::Message(&RESOURCE_HANDLE_PROTO_DTYPE_AND_SHAPE), repeated: true, oneof: None },
FieldType { name: "is_ref", number: 16, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "experimental_full_type", number: 17, kind: FieldKind::Message(&FULL_TYPE_DEF), repeated: false, oneof: None },
] };
impl Described for proto::op_def::AttrDef { const TYPE: &MessageType = &OP_DEF_ATTR_DEF; }
/// The fields of `AttrDef`.
pub static OP_DEF_ATTR_DEF: MessageType = MessageType {
name: "AttrDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "type", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "default_value", number: 3, kind: FieldKind::Message(&ATTR_VALUE), repeated: false, oneof: None },
FieldType { name: "description", number: 4, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "has_minimum", number: 5, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "minimum", number: 6, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "allowed_values", number: 7, kind: FieldKind::Message(&ATTR_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::OpDeprecation { const TYPE: &MessageType = &OP_DEPRECATION; }
/// The fields of `OpDeprecation`.
pub static OP_DEPRECATION: MessageType = MessageType {
name: "OpDeprecation", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "version", number: 1, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "explanation", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::OpList { const TYPE: &MessageType = &OP_LIST; }
/// The fields of `OpList`.
pub static OP_LIST: MessageType = MessageType {
name: "OpList", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "op", number: 1, kind: FieldKind::Message(&OP_DEF), repeated: true, oneof: None },
] };
impl Described for proto::NodeDef { const TYPE: &MessageType = &NODE_DEF; }
/// The fields of `NodeDef`.
pub static NODE_DEF: MessageType = MessageType {
name: "NodeDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "op", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "input", number: 3, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "device", number: 4, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "attr", number: 5, kind: FieldKind::Message(&NODE_DEF_ATTR_ENTRY), repeated: true, oneof: None },
FieldType { name: "experimental_debug_info", number: 6, kind: FieldKind::Message(&NODE_DEF_EXPERIMENTAL_DEBUG_INFO), repeated: false, oneof: None },
FieldType { name: "experimental_type", number: 7, kind: FieldKind::Message(&FULL_TYPE_DEF), repeated: false, oneof: None },
] };
impl Described for proto::node_def::ExperimentalDebugInfo { const TYPE: &MessageType = &NODE_DEF_EXPERIMENTAL_DEBUG_INFO; }
/// The fields of `ExperimentalDebugInfo`.
pub static NODE_DEF_EXPERIMENTAL_DEBUG_INFO: MessageType = MessageType {
name: "ExperimentalDebugInfo", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "original_node_names", number: 1, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "original_func_names", number: 2, kind: FieldKind::String, repeated: true, oneof: None },
] };
/// The fields of `AttrEntry`.
pub static NODE_DEF_ATTR_ENTRY: MessageType = MessageType {
name: "AttrEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&ATTR_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::VersionDef { const TYPE: &MessageType = &VERSION_DEF; }
/// The fields of `VersionDef`.
pub static VERSION_DEF: MessageType = MessageType {
name: "VersionDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "producer", number: 1, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "min_consumer", number: 2, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "bad_consumers", number: 3, kind: FieldKind::Int32, repeated: true, oneof: None },
] };
impl Described for proto::FunctionDefLibrary { const TYPE: &MessageType = &FUNCTION_DEF_LIBRARY; }
/// The fields of `FunctionDefLibrary`.
pub static FUNCTION_DEF_LIBRARY: MessageType = MessageType {
name: "FunctionDefLibrary", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "function", number: 1, kind: FieldKind::Message(&FUNCTION_DEF), repeated: true, oneof: None },
FieldType { name: "gradient", number: 2, kind: FieldKind::Message(&GRADIENT_DEF), repeated: true, oneof: None },
FieldType { name: "registered_gradients", number: 3, kind: FieldKind::Message(&REGISTERED_GRADIENT), repeated: true, oneof: None },
] };
impl Described for proto::FunctionDef { const TYPE: &MessageType = &FUNCTION_DEF; }
/// The fields of `FunctionDef`.
pub static FUNCTION_DEF: MessageType = MessageType {
name: "FunctionDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "signature", number: 1, kind: FieldKind::Message(&OP_DEF), repeated: false, oneof: None },
FieldType { name: "node_def", number: 3, kind: FieldKind::Message(&NODE_DEF), repeated: true, oneof: None },
FieldType { name: "ret", number: 4, kind: FieldKind::Message(&FUNCTION_DEF_RET_ENTRY), repeated: true, oneof: None },
FieldType { name: "attr", number: 5, kind: FieldKind::Message(&FUNCTION_DEF_ATTR_ENTRY), repeated: true, oneof: None },
FieldType { name: "control_ret", number: 6, kind: FieldKind::Message(&FUNCTION_DEF_CONTROL_RET_ENTRY), repeated: true, oneof: None },
FieldType { name: "arg_attr", number: 7, kind: FieldKind::Message(&FUNCTION_DEF_ARG_ATTR_ENTRY), repeated: true, oneof: None },
FieldType { name: "resource_arg_unique_id", number: 8, kind: FieldKind::Message(&FUNCTION_DEF_RESOURCE_ARG_UNIQUE_ID_ENTRY), repeated: true, oneof: None },
] };
impl Described for proto::function_def::ArgAttrs { const TYPE: &MessageType = &FUNCTION_DEF_ARG_ATTRS; }
/// The fields of `ArgAttrs`.
pub static FUNCTION_DEF_ARG_ATTRS: MessageType = MessageType {
name: "ArgAttrs", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "attr", number: 1, kind: FieldKind::Message(&FUNCTION_DEF_ARG_ATTRS_ATTR_ENTRY), repeated: true, oneof: None },
] };
/// The fields of `AttrEntry`.
pub static FUNCTION_DEF_ARG_ATTRS_ATTR_ENTRY: MessageType = MessageType {
name: "AttrEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&ATTR_VALUE), repeated: false, oneof: None },
] };
/// The fields of `RetEntry`.
pub static FUNCTION_DEF_RET_ENTRY: MessageType = MessageType {
name: "RetEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
/// The fields of `AttrEntry`.
pub static FUNCTION_DEF_ATTR_ENTRY: MessageType = MessageType {
name: "AttrEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&ATTR_VALUE), repeated: false, oneof: None },
] };
/// The fields of `ControlRetEntry`.
pub static FUNCTION_DEF_CONTROL_RET_ENTRY: MessageType = MessageType {
name: "ControlRetEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
/// The fields of `ArgAttrEntry`.
pub static FUNCTION_DEF_ARG_ATTR_ENTRY: MessageType = MessageType {
name: "ArgAttrEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::Uint32, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&FUNCTION_DEF_ARG_ATTRS), repeated: false, oneof: None },
] };
/// The fields of `ResourceArgUniqueIdEntry`.
pub static FUNCTION_DEF_RESOURCE_ARG_UNIQUE_ID_ENTRY: MessageType = MessageType {
name: "ResourceArgUniqueIdEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::Uint32, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Uint32, repeated: false, oneof: None },
] };
impl Described for proto::GradientDef { const TYPE: &MessageType = &GRADIENT_DEF; }
/// The fields of `GradientDef`.
pub static GRADIENT_DEF: MessageType = MessageType {
name: "GradientDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "function_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "gradient_func", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::RegisteredGradient { const TYPE: &MessageType = &REGISTERED_GRADIENT; }
/// The fields of `RegisteredGradient`.
pub static REGISTERED_GRADIENT: MessageType = MessageType {
name: "RegisteredGradient", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "gradient_func", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "registered_op_type", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::GraphDef { const TYPE: &MessageType = &GRAPH_DEF; }
/// The fields of `GraphDef`.
pub static GRAPH_DEF: MessageType = MessageType {
name: "GraphDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "node", number: 1, kind: FieldKind::Message(&NODE_DEF), repeated: true, oneof: None },
FieldType { name: "library", number: 2, kind: FieldKind::Message(&FUNCTION_DEF_LIBRARY), repeated: false, oneof: None },
FieldType { name: "version", number: 3, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "versions", number: 4, kind: FieldKind::Message(&VERSION_DEF), repeated: false, oneof: None },
FieldType { name: "debug_info", number: 5, kind: FieldKind::Message(&GRAPH_DEBUG_INFO), repeated: false, oneof: None },
] };
impl Described for proto::GraphDebugInfo { const TYPE: &MessageType = &GRAPH_DEBUG_INFO; }
/// The fields of `GraphDebugInfo`.
pub static GRAPH_DEBUG_INFO: MessageType = MessageType {
name: "GraphDebugInfo", is_map_entry: false, checks_utf8: false, fields: &[
FieldType { name: "files", number: 1, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "traces", number: 2, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_TRACES_ENTRY), repeated: true, oneof: None },
FieldType { name: "frames_by_id", number: 4, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_FRAMES_BY_ID_ENTRY), repeated: true, oneof: None },
FieldType { name: "name_to_trace_id", number: 5, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_NAME_TO_TRACE_ID_ENTRY), repeated: true, oneof: None },
FieldType { name: "traces_by_id", number: 6, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_TRACES_BY_ID_ENTRY), repeated: true, oneof: None },
] };
impl Described for proto::graph_debug_info::FileLineCol { const TYPE: &MessageType = &GRAPH_DEBUG_INFO_FILE_LINE_COL; }
/// The fields of `FileLineCol`.
pub static GRAPH_DEBUG_INFO_FILE_LINE_COL: MessageType = MessageType {
name: "FileLineCol", is_map_entry: false, checks_utf8: false, fields: &[
FieldType { name: "file_index", number: 1, kind: FieldKind::Int32, repeated: false, oneof: Some(0) },
FieldType { name: "line", number: 2, kind: FieldKind::Int32, repeated: false, oneof: Some(1) },
FieldType { name: "col", number: 3, kind: FieldKind::Int32, repeated: false, oneof: Some(2) },
FieldType { name: "func", number: 4, kind: FieldKind::String, repeated: false, oneof: Some(3) },
FieldType { name: "code", number: 5, kind: FieldKind::String, repeated: false, oneof: Some(4) },
] };
impl Described for proto::graph_debug_info::StackTrace { const TYPE: &MessageType = &GRAPH_DEBUG_INFO_STACK_TRACE; }
/// The fields of `StackTrace`.
pub static GRAPH_DEBUG_INFO_STACK_TRACE: MessageType = MessageType {
name: "StackTrace", is_map_entry: false, checks_utf8: false, fields: &[
FieldType { name: "file_line_cols", number: 1, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_FILE_LINE_COL), repeated: true, oneof: None },
FieldType { name: "frame_id", number: 2, kind: FieldKind::Fixed64, repeated: true, oneof: None },
] };
/// The fields of `TracesEntry`.
pub static GRAPH_DEBUG_INFO_TRACES_ENTRY: MessageType = MessageType {
name: "TracesEntry", is_map_entry: true, checks_utf8: false, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_STACK_TRACE), repeated: false, oneof: None },
] };
/// The fields of `FramesByIdEntry`.
pub static GRAPH_DEBUG_INFO_FRAMES_BY_ID_ENTRY: MessageType = MessageType {
name: "FramesByIdEntry", is_map_entry: true, checks_utf8: false, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::Fixed64, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_FILE_LINE_COL), repeated: false, oneof: None },
] };
/// The fields of `NameToTraceIdEntry`.
pub static GRAPH_DEBUG_INFO_NAME_TO_TRACE_ID_ENTRY: MessageType = MessageType {
name: "NameToTraceIdEntry", is_map_entry: true, checks_utf8: false, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Fixed64, repeated: false, oneof: None },
] };
/// The fields of `TracesByIdEntry`.
pub static GRAPH_DEBUG_INFO_TRACES_BY_ID_ENTRY: MessageType = MessageType {
name: "TracesByIdEntry", is_map_entry: true, checks_utf8: false, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::Fixed64, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&GRAPH_DEBUG_INFO_STACK_TRACE), repeated: false, oneof: None },
] };
pub(crate) static VARIABLE_SYNCHRONIZATION: EnumType = EnumType { name: "VariableSynchronization", values: &[("VARIABLE_SYNCHRONIZATION_AUTO", 0), ("VARIABLE_SYNCHRONIZATION_NONE", 1), ("VARIABLE_SYNCHRONIZATION_ON_WRITE", 2), ("VARIABLE_SYNCHRONIZATION_ON_READ", 3)] };
pub(crate) static VARIABLE_AGGREGATION: EnumType = EnumType { name: "VariableAggregation", values: &[("VARIABLE_AGGREGATION_NONE", 0), ("VARIABLE_AGGREGATION_SUM", 1), ("VARIABLE_AGGREGATION_MEAN", 2), ("VARIABLE_AGGREGATION_ONLY_FIRST_REPLICA", 3)] };
impl Described for proto::StructuredValue { const TYPE: &MessageType = &STRUCTURED_VALUE; }
/// The fields of `StructuredValue`.
pub static STRUCTURED_VALUE: MessageType = MessageType {
name: "StructuredValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "none_value", number: 1, kind: FieldKind::Message(&NONE_VALUE), repeated: false, oneof: Some(0) },
FieldType { name: "float64_value", number: 11, kind: FieldKind::Double, repeated: false, oneof: Some(0) },
FieldType { name: "int64_value", number: 12, kind: FieldKind::Sint64, repeated: false, oneof: Some(0) },
FieldType { name: "string_value", number: 13, kind: FieldKind::String, repeated: false, oneof: Some(0) },
FieldType { name: "bool_value", number: 14, kind: FieldKind::Bool, repeated: false, oneof: Some(0) },
FieldType { name: "tensor_shape_value", number: 31, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "tensor_dtype_value", number: 32, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: Some(0) },
FieldType { name: "tensor_spec_value", number: 33, kind: FieldKind::Message(&TENSOR_SPEC_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "type_spec_value", number: 34, kind: FieldKind::Message(&TYPE_SPEC_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "bounded_tensor_spec_value", number: 35, kind: FieldKind::Message(&BOUNDED_TENSOR_SPEC_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "list_value", number: 51, kind: FieldKind::Message(&LIST_VALUE), repeated: false, oneof: Some(0) },
FieldType { name: "tuple_value", number: 52, kind: FieldKind::Message(&TUPLE_VALUE), repeated: false, oneof: Some(0) },
FieldType { name: "dict_value", number: 53, kind: FieldKind::Message(&DICT_VALUE), repeated: false, oneof: Some(0) },
FieldType { name: "named_tuple_value", number: 54, kind: FieldKind::Message(&NAMED_TUPLE_VALUE), repeated: false, oneof: Some(0) },
FieldType { name: "tensor_value", number: 55, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: Some(0) },
FieldType { name: "numpy_value", number: 56, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: Some(0) },
] };
impl Described for proto::NoneValue { const TYPE: &MessageType = &NONE_VALUE; }
/// The fields of `NoneValue`.
pub static NONE_VALUE: MessageType = MessageType {
name: "NoneValue", is_map_entry: false, checks_utf8: true, fields: &[
] };
impl Described for proto::ListValue { const TYPE: &MessageType = &LIST_VALUE; }
/// The fields of `ListValue`.
pub static LIST_VALUE: MessageType = MessageType {
name: "ListValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "values", number: 1, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: true, oneof: None },
] };
impl Described for proto::TupleValue { const TYPE: &MessageType = &TUPLE_VALUE; }
/// The fields of `TupleValue`.
pub static TUPLE_VALUE: MessageType = MessageType {
name: "TupleValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "values", number: 1, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: true, oneof: None },
] };
impl Described for proto::DictValue { const TYPE: &MessageType = &DICT_VALUE; }
/// The fields of `DictValue`.
pub static DICT_VALUE: MessageType = MessageType {
name: "DictValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "fields", number: 1, kind: FieldKind::Message(&DICT_VALUE_FIELDS_ENTRY), repeated: true, oneof: None },
] };
/// The fields of `FieldsEntry`.
pub static DICT_VALUE_FIELDS_ENTRY: MessageType = MessageType {
name: "FieldsEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::PairValue { const TYPE: &MessageType = &PAIR_VALUE; }
/// The fields of `PairValue`.
pub static PAIR_VALUE: MessageType = MessageType {
name: "PairValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::NamedTupleValue { const TYPE: &MessageType = &NAMED_TUPLE_VALUE; }
/// The fields of `NamedTupleValue`.
pub static NAMED_TUPLE_VALUE: MessageType = MessageType {
name: "NamedTupleValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "values", number: 2, kind: FieldKind::Message(&PAIR_VALUE), repeated: true, oneof: None },
] };
impl Described for proto::TensorSpecProto { const TYPE: &MessageType = &TENSOR_SPEC_PROTO; }
/// The fields of `TensorSpecProto`.
pub static TENSOR_SPEC_PROTO: MessageType = MessageType {
name: "TensorSpecProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
FieldType { name: "dtype", number: 3, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
] };
impl Described for proto::BoundedTensorSpecProto { const TYPE: &MessageType = &BOUNDED_TENSOR_SPEC_PROTO; }
/// The fields of `BoundedTensorSpecProto`.
pub static BOUNDED_TENSOR_SPEC_PROTO: MessageType = MessageType {
name: "BoundedTensorSpecProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
FieldType { name: "dtype", number: 3, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "minimum", number: 4, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: None },
FieldType { name: "maximum", number: 5, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: None },
] };
impl Described for proto::TypeSpecProto { const TYPE: &MessageType = &TYPE_SPEC_PROTO; }
/// The fields of `TypeSpecProto`.
pub static TYPE_SPEC_PROTO: MessageType = MessageType {
name: "TypeSpecProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "type_spec_class", number: 1, kind: FieldKind::Enum(&TYPE_SPEC_PROTO_TYPE_SPEC_CLASS), repeated: false, oneof: None },
FieldType { name: "type_state", number: 2, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
FieldType { name: "type_spec_class_name", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "num_flat_components", number: 4, kind: FieldKind::Int32, repeated: false, oneof: None },
] };
pub(crate) static TYPE_SPEC_PROTO_TYPE_SPEC_CLASS: EnumType = EnumType { name: "TypeSpecClass", values: &[("UNKNOWN", 0), ("SPARSE_TENSOR_SPEC", 1), ("INDEXED_SLICES_SPEC", 2), ("RAGGED_TENSOR_SPEC", 3), ("TENSOR_ARRAY_SPEC", 4), ("DATA_DATASET_SPEC", 5), ("DATA_ITERATOR_SPEC", 6), ("OPTIONAL_SPEC", 7), ("PER_REPLICA_SPEC", 8), ("VARIABLE_SPEC", 9), ("ROW_PARTITION_SPEC", 10), ("REGISTERED_TYPE_SPEC", 12), ("EXTENSION_TYPE_SPEC", 13)] };
impl Described for proto::TrackableObjectGraph { const TYPE: &MessageType = &TRACKABLE_OBJECT_GRAPH; }
/// The fields of `TrackableObjectGraph`.
pub static TRACKABLE_OBJECT_GRAPH: MessageType = MessageType {
name: "TrackableObjectGraph", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "nodes", number: 1, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT), repeated: true, oneof: None },
] };
impl Described for proto::trackable_object_graph::TrackableObject { const TYPE: &MessageType = &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT; }
/// The fields of `TrackableObject`.
pub static TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT: MessageType = MessageType {
name: "TrackableObject", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "children", number: 1, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_OBJECT_REFERENCE), repeated: true, oneof: None },
FieldType { name: "attributes", number: 2, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SERIALIZED_TENSOR), repeated: true, oneof: None },
FieldType { name: "slot_variables", number: 3, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SLOT_VARIABLE_REFERENCE), repeated: true, oneof: None },
FieldType { name: "registered_saver", number: 4, kind: FieldKind::Message(&REGISTERED_SAVER), repeated: false, oneof: None },
FieldType { name: "has_checkpoint_values", number: 5, kind: FieldKind::Message(&BOOL_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::trackable_object_graph::trackable_object::ObjectReference { const TYPE: &MessageType = &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_OBJECT_REFERENCE; }
/// The fields of `ObjectReference`.
pub static TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_OBJECT_REFERENCE: MessageType = MessageType {
name: "ObjectReference", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "node_id", number: 1, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "local_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::trackable_object_graph::trackable_object::SerializedTensor { const TYPE: &MessageType = &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SERIALIZED_TENSOR; }
/// The fields of `SerializedTensor`.
pub static TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SERIALIZED_TENSOR: MessageType = MessageType {
name: "SerializedTensor", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "full_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "checkpoint_key", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::trackable_object_graph::trackable_object::SlotVariableReference { const TYPE: &MessageType = &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SLOT_VARIABLE_REFERENCE; }
/// The fields of `SlotVariableReference`.
pub static TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SLOT_VARIABLE_REFERENCE: MessageType = MessageType {
name: "SlotVariableReference", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "original_variable_node_id", number: 1, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "slot_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "slot_variable_node_id", number: 3, kind: FieldKind::Int32, repeated: false, oneof: None },
] };
impl Described for proto::RegisteredSaver { const TYPE: &MessageType = &REGISTERED_SAVER; }
/// The fields of `RegisteredSaver`.
pub static REGISTERED_SAVER: MessageType = MessageType {
name: "RegisteredSaver", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "object_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::SavedObjectGraph { const TYPE: &MessageType = &SAVED_OBJECT_GRAPH; }
/// The fields of `SavedObjectGraph`.
pub static SAVED_OBJECT_GRAPH: MessageType = MessageType {
name: "SavedObjectGraph", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "nodes", number: 1, kind: FieldKind::Message(&SAVED_OBJECT), repeated: true, oneof: None },
FieldType { name: "concrete_functions", number: 2, kind: FieldKind::Message(&SAVED_OBJECT_GRAPH_CONCRETE_FUNCTIONS_ENTRY), repeated: true, oneof: None },
] };
/// The fields of `ConcreteFunctionsEntry`.
pub static SAVED_OBJECT_GRAPH_CONCRETE_FUNCTIONS_ENTRY: MessageType = MessageType {
name: "ConcreteFunctionsEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&SAVED_CONCRETE_FUNCTION), repeated: false, oneof: None },
] };
impl Described for proto::SavedObject { const TYPE: &MessageType = &SAVED_OBJECT; }
/// The fields of `SavedObject`.
pub static SAVED_OBJECT: MessageType = MessageType {
name: "SavedObject", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "children", number: 1, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_OBJECT_REFERENCE), repeated: true, oneof: None },
FieldType { name: "slot_variables", number: 3, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SLOT_VARIABLE_REFERENCE), repeated: true, oneof: None },
FieldType { name: "user_object", number: 4, kind: FieldKind::Message(&SAVED_USER_OBJECT), repeated: false, oneof: Some(0) },
FieldType { name: "asset", number: 5, kind: FieldKind::Message(&SAVED_ASSET), repeated: false, oneof: Some(0) },
FieldType { name: "function", number: 6, kind: FieldKind::Message(&SAVED_FUNCTION), repeated: false, oneof: Some(0) },
FieldType { name: "variable", number: 7, kind: FieldKind::Message(&SAVED_VARIABLE), repeated: false, oneof: Some(0) },
FieldType { name: "bare_concrete_function", number: 8, kind: FieldKind::Message(&SAVED_BARE_CONCRETE_FUNCTION), repeated: false, oneof: Some(0) },
FieldType { name: "constant", number: 9, kind: FieldKind::Message(&SAVED_CONSTANT), repeated: false, oneof: Some(0) },
FieldType { name: "resource", number: 10, kind: FieldKind::Message(&SAVED_RESOURCE), repeated: false, oneof: Some(0) },
FieldType { name: "captured_tensor", number: 12, kind: FieldKind::Message(&CAPTURED_TENSOR), repeated: false, oneof: Some(0) },
FieldType { name: "saveable_objects", number: 11, kind: FieldKind::Message(&SAVED_OBJECT_SAVEABLE_OBJECTS_ENTRY), repeated: true, oneof: None },
FieldType { name: "registered_name", number: 13, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "serialized_user_proto", number: 14, kind: FieldKind::Message(&ANY), repeated: false, oneof: None },
FieldType { name: "dependencies", number: 15, kind: FieldKind::Message(&TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_OBJECT_REFERENCE), repeated: true, oneof: None },
FieldType { name: "registered_saver", number: 16, kind: FieldKind::String, repeated: false, oneof: None },
] };
/// The fields of `SaveableObjectsEntry`.
pub static SAVED_OBJECT_SAVEABLE_OBJECTS_ENTRY: MessageType = MessageType {
name: "SaveableObjectsEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&SAVEABLE_OBJECT), repeated: false, oneof: None },
] };
impl Described for proto::SavedUserObject { const TYPE: &MessageType = &SAVED_USER_OBJECT; }
/// The fields of `SavedUserObject`.
pub static SAVED_USER_OBJECT: MessageType = MessageType {
name: "SavedUserObject", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "identifier", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "version", number: 2, kind: FieldKind::Message(&VERSION_DEF), repeated: false, oneof: None },
FieldType { name: "metadata", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::SavedAsset { const TYPE: &MessageType = &SAVED_ASSET; }
/// The fields of `SavedAsset`.
pub static SAVED_ASSET: MessageType = MessageType {
name: "SavedAsset", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "asset_file_def_index", number: 1, kind: FieldKind::Int32, repeated: false, oneof: None },
] };
impl Described for proto::SavedFunction { const TYPE: &MessageType = &SAVED_FUNCTION; }
/// The fields of `SavedFunction`.
pub static SAVED_FUNCTION: MessageType = MessageType {
name: "SavedFunction", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "concrete_functions", number: 1, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "function_spec", number: 2, kind: FieldKind::Message(&FUNCTION_SPEC), repeated: false, oneof: None },
] };
impl Described for proto::CapturedTensor { const TYPE: &MessageType = &CAPTURED_TENSOR; }
/// The fields of `CapturedTensor`.
pub static CAPTURED_TENSOR: MessageType = MessageType {
name: "CapturedTensor", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "concrete_function", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::SavedConcreteFunction { const TYPE: &MessageType = &SAVED_CONCRETE_FUNCTION; }
/// The fields of `SavedConcreteFunction`.
pub static SAVED_CONCRETE_FUNCTION: MessageType = MessageType {
name: "SavedConcreteFunction", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "bound_inputs", number: 2, kind: FieldKind::Int32, repeated: true, oneof: None },
FieldType { name: "canonicalized_input_signature", number: 3, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
FieldType { name: "output_signature", number: 4, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
] };
impl Described for proto::SavedBareConcreteFunction { const TYPE: &MessageType = &SAVED_BARE_CONCRETE_FUNCTION; }
/// The fields of `SavedBareConcreteFunction`.
pub static SAVED_BARE_CONCRETE_FUNCTION: MessageType = MessageType {
name: "SavedBareConcreteFunction", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "concrete_function_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "argument_keywords", number: 2, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "allowed_positional_arguments", number: 3, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "function_spec", number: 4, kind: FieldKind::Message(&FUNCTION_SPEC), repeated: false, oneof: None },
] };
impl Described for proto::SavedConstant { const TYPE: &MessageType = &SAVED_CONSTANT; }
/// The fields of `SavedConstant`.
pub static SAVED_CONSTANT: MessageType = MessageType {
name: "SavedConstant", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "operation", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::SavedVariable { const TYPE: &MessageType = &SAVED_VARIABLE; }
/// The fields of `SavedVariable`.
pub static SAVED_VARIABLE: MessageType = MessageType {
name: "SavedVariable", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "dtype", number: 1, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
FieldType { name: "trainable", number: 3, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "synchronization", number: 4, kind: FieldKind::Enum(&VARIABLE_SYNCHRONIZATION), repeated: false, oneof: None },
FieldType { name: "aggregation", number: 5, kind: FieldKind::Enum(&VARIABLE_AGGREGATION), repeated: false, oneof: None },
FieldType { name: "name", number: 6, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "device", number: 7, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "experimental_distributed_variable_components", number: 8, kind: FieldKind::Message(&SAVED_VARIABLE), repeated: true, oneof: None },
] };
impl Described for proto::FunctionSpec { const TYPE: &MessageType = &FUNCTION_SPEC; }
/// The fields of `FunctionSpec`.
pub static FUNCTION_SPEC: MessageType = MessageType {
name: "FunctionSpec", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "fullargspec", number: 1, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
FieldType { name: "is_method", number: 2, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "input_signature", number: 5, kind: FieldKind::Message(&STRUCTURED_VALUE), repeated: false, oneof: None },
FieldType { name: "jit_compile", number: 6, kind: FieldKind::Enum(&FUNCTION_SPEC_JIT_COMPILE), repeated: false, oneof: None },
] };
pub(crate) static FUNCTION_SPEC_JIT_COMPILE: EnumType = EnumType { name: "JitCompile", values: &[("DEFAULT", 0), ("ON", 1), ("OFF", 2)] };
impl Described for proto::SavedResource { const TYPE: &MessageType = &SAVED_RESOURCE; }
/// The fields of `SavedResource`.
pub static SAVED_RESOURCE: MessageType = MessageType {
name: "SavedResource", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "device", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::SaveableObject { const TYPE: &MessageType = &SAVEABLE_OBJECT; }
/// The fields of `SaveableObject`.
pub static SAVEABLE_OBJECT: MessageType = MessageType {
name: "SaveableObject", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "save_function", number: 2, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "restore_function", number: 3, kind: FieldKind::Int32, repeated: false, oneof: None },
] };
impl Described for proto::VariableDef { const TYPE: &MessageType = &VARIABLE_DEF; }
/// The fields of `VariableDef`.
pub static VARIABLE_DEF: MessageType = MessageType {
name: "VariableDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "variable_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "initializer_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "snapshot_name", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "save_slice_info_def", number: 4, kind: FieldKind::Message(&SAVE_SLICE_INFO_DEF), repeated: false, oneof: None },
FieldType { name: "is_resource", number: 5, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "initial_value_name", number: 6, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "trainable", number: 7, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "synchronization", number: 8, kind: FieldKind::Enum(&VARIABLE_SYNCHRONIZATION), repeated: false, oneof: None },
FieldType { name: "aggregation", number: 9, kind: FieldKind::Enum(&VARIABLE_AGGREGATION), repeated: false, oneof: None },
] };
impl Described for proto::SaveSliceInfoDef { const TYPE: &MessageType = &SAVE_SLICE_INFO_DEF; }
/// The fields of `SaveSliceInfoDef`.
pub static SAVE_SLICE_INFO_DEF: MessageType = MessageType {
name: "SaveSliceInfoDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "full_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "full_shape", number: 2, kind: FieldKind::Int64, repeated: true, oneof: None },
FieldType { name: "var_offset", number: 3, kind: FieldKind::Int64, repeated: true, oneof: None },
FieldType { name: "var_shape", number: 4, kind: FieldKind::Int64, repeated: true, oneof: None },
] };
impl Described for proto::Any { const TYPE: &MessageType = &ANY; }
/// The fields of `Any`.
pub static ANY: MessageType = MessageType {
name: "Any", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "type_url", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Bytes, repeated: false, oneof: None },
] };
impl Described for proto::BoolValue { const TYPE: &MessageType = &BOOL_VALUE; }
/// The fields of `BoolValue`.
pub static BOOL_VALUE: MessageType = MessageType {
name: "BoolValue", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "value", number: 1, kind: FieldKind::Bool, repeated: false, oneof: None },
] };
impl Described for proto::SaverDef { const TYPE: &MessageType = &SAVER_DEF; }
/// The fields of `SaverDef`.
pub static SAVER_DEF: MessageType = MessageType {
name: "SaverDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "filename_tensor_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "save_tensor_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "restore_op_name", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "max_to_keep", number: 4, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "sharded", number: 5, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "keep_checkpoint_every_n_hours", number: 6, kind: FieldKind::Float, repeated: false, oneof: None },
FieldType { name: "version", number: 7, kind: FieldKind::Enum(&SAVER_DEF_CHECKPOINT_FORMAT_VERSION), repeated: false, oneof: None },
] };
pub(crate) static SAVER_DEF_CHECKPOINT_FORMAT_VERSION: EnumType = EnumType { name: "CheckpointFormatVersion", values: &[("LEGACY", 0), ("V1", 1), ("V2", 2)] };
impl Described for proto::MetaGraphDef { const TYPE: &MessageType = &META_GRAPH_DEF; }
/// The fields of `MetaGraphDef`.
pub static META_GRAPH_DEF: MessageType = MessageType {
name: "MetaGraphDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "meta_info_def", number: 1, kind: FieldKind::Message(&META_GRAPH_DEF_META_INFO_DEF), repeated: false, oneof: None },
FieldType { name: "graph_def", number: 2, kind: FieldKind::Message(&GRAPH_DEF), repeated: false, oneof: None },
FieldType { name: "saver_def", number: 3, kind: FieldKind::Message(&SAVER_DEF), repeated: false, oneof: None },
FieldType { name: "collection_def", number: 4, kind: FieldKind::Message(&META_GRAPH_DEF_COLLECTION_DEF_ENTRY), repeated: true, oneof: None },
FieldType { name: "signature_def", number: 5, kind: FieldKind::Message(&META_GRAPH_DEF_SIGNATURE_DEF_ENTRY), repeated: true, oneof: None },
FieldType { name: "asset_file_def", number: 6, kind: FieldKind::Message(&ASSET_FILE_DEF), repeated: true, oneof: None },
FieldType { name: "object_graph_def", number: 7, kind: FieldKind::Message(&SAVED_OBJECT_GRAPH), repeated: false, oneof: None },
] };
impl Described for proto::meta_graph_def::MetaInfoDef { const TYPE: &MessageType = &META_GRAPH_DEF_META_INFO_DEF; }
/// The fields of `MetaInfoDef`.
pub static META_GRAPH_DEF_META_INFO_DEF: MessageType = MessageType {
name: "MetaInfoDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "meta_graph_version", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "stripped_op_list", number: 2, kind: FieldKind::Message(&OP_LIST), repeated: false, oneof: None },
FieldType { name: "any_info", number: 3, kind: FieldKind::Message(&ANY), repeated: false, oneof: None },
FieldType { name: "tags", number: 4, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "tensorflow_version", number: 5, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "tensorflow_git_version", number: 6, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "stripped_default_attrs", number: 7, kind: FieldKind::Bool, repeated: false, oneof: None },
FieldType { name: "function_aliases", number: 8, kind: FieldKind::Message(&META_GRAPH_DEF_META_INFO_DEF_FUNCTION_ALIASES_ENTRY), repeated: true, oneof: None },
] };
/// The fields of `FunctionAliasesEntry`.
pub static META_GRAPH_DEF_META_INFO_DEF_FUNCTION_ALIASES_ENTRY: MessageType = MessageType {
name: "FunctionAliasesEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
/// The fields of `CollectionDefEntry`.
pub static META_GRAPH_DEF_COLLECTION_DEF_ENTRY: MessageType = MessageType {
name: "CollectionDefEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&COLLECTION_DEF), repeated: false, oneof: None },
] };
/// The fields of `SignatureDefEntry`.
pub static META_GRAPH_DEF_SIGNATURE_DEF_ENTRY: MessageType = MessageType {
name: "SignatureDefEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&SIGNATURE_DEF), repeated: false, oneof: None },
] };
impl Described for proto::CollectionDef { const TYPE: &MessageType = &COLLECTION_DEF; }
/// The fields of `CollectionDef`.
pub static COLLECTION_DEF: MessageType = MessageType {
name: "CollectionDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "node_list", number: 1, kind: FieldKind::Message(&COLLECTION_DEF_NODE_LIST), repeated: false, oneof: Some(0) },
FieldType { name: "bytes_list", number: 2, kind: FieldKind::Message(&COLLECTION_DEF_BYTES_LIST), repeated: false, oneof: Some(0) },
FieldType { name: "int64_list", number: 3, kind: FieldKind::Message(&COLLECTION_DEF_INT64_LIST), repeated: false, oneof: Some(0) },
FieldType { name: "float_list", number: 4, kind: FieldKind::Message(&COLLECTION_DEF_FLOAT_LIST), repeated: false, oneof: Some(0) },
FieldType { name: "any_list", number: 5, kind: FieldKind::Message(&COLLECTION_DEF_ANY_LIST), repeated: false, oneof: Some(0) },
] };
impl Described for proto::collection_def::NodeList { const TYPE: &MessageType = &COLLECTION_DEF_NODE_LIST; }
/// The fields of `NodeList`.
pub static COLLECTION_DEF_NODE_LIST: MessageType = MessageType {
name: "NodeList", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "value", number: 1, kind: FieldKind::String, repeated: true, oneof: None },
] };
impl Described for proto::collection_def::BytesList { const TYPE: &MessageType = &COLLECTION_DEF_BYTES_LIST; }
/// The fields of `BytesList`.
pub static COLLECTION_DEF_BYTES_LIST: MessageType = MessageType {
name: "BytesList", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "value", number: 1, kind: FieldKind::Bytes, repeated: true, oneof: None },
] };
impl Described for proto::collection_def::Int64List { const TYPE: &MessageType = &COLLECTION_DEF_INT64_LIST; }
/// The fields of `Int64List`.
pub static COLLECTION_DEF_INT64_LIST: MessageType = MessageType {
name: "Int64List", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "value", number: 1, kind: FieldKind::Int64, repeated: true, oneof: None },
] };
impl Described for proto::collection_def::FloatList { const TYPE: &MessageType = &COLLECTION_DEF_FLOAT_LIST; }
/// The fields of `FloatList`.
pub static COLLECTION_DEF_FLOAT_LIST: MessageType = MessageType {
name: "FloatList", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "value", number: 1, kind: FieldKind::Float, repeated: true, oneof: None },
] };
impl Described for proto::collection_def::AnyList { const TYPE: &MessageType = &COLLECTION_DEF_ANY_LIST; }
/// The fields of `AnyList`.
pub static COLLECTION_DEF_ANY_LIST: MessageType = MessageType {
name: "AnyList", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "value", number: 1, kind: FieldKind::Message(&ANY), repeated: true, oneof: None },
] };
impl Described for proto::TensorInfo { const TYPE: &MessageType = &TENSOR_INFO; }
/// The fields of `TensorInfo`.
pub static TENSOR_INFO: MessageType = MessageType {
name: "TensorInfo", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: Some(0) },
FieldType { name: "coo_sparse", number: 4, kind: FieldKind::Message(&TENSOR_INFO_COO_SPARSE), repeated: false, oneof: Some(0) },
FieldType { name: "composite_tensor", number: 5, kind: FieldKind::Message(&TENSOR_INFO_COMPOSITE_TENSOR), repeated: false, oneof: Some(0) },
FieldType { name: "dtype", number: 2, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "tensor_shape", number: 3, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
] };
impl Described for proto::tensor_info::CooSparse { const TYPE: &MessageType = &TENSOR_INFO_COO_SPARSE; }
/// The fields of `CooSparse`.
pub static TENSOR_INFO_COO_SPARSE: MessageType = MessageType {
name: "CooSparse", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "values_tensor_name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "indices_tensor_name", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "dense_shape_tensor_name", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::tensor_info::CompositeTensor { const TYPE: &MessageType = &TENSOR_INFO_COMPOSITE_TENSOR; }
/// The fields of `CompositeTensor`.
pub static TENSOR_INFO_COMPOSITE_TENSOR: MessageType = MessageType {
name: "CompositeTensor", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "type_spec", number: 1, kind: FieldKind::Message(&TYPE_SPEC_PROTO), repeated: false, oneof: None },
FieldType { name: "components", number: 2, kind: FieldKind::Message(&TENSOR_INFO), repeated: true, oneof: None },
] };
impl Described for proto::SignatureDef { const TYPE: &MessageType = &SIGNATURE_DEF; }
/// The fields of `SignatureDef`.
pub static SIGNATURE_DEF: MessageType = MessageType {
name: "SignatureDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "inputs", number: 1, kind: FieldKind::Message(&SIGNATURE_DEF_INPUTS_ENTRY), repeated: true, oneof: None },
FieldType { name: "outputs", number: 2, kind: FieldKind::Message(&SIGNATURE_DEF_OUTPUTS_ENTRY), repeated: true, oneof: None },
FieldType { name: "method_name", number: 3, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "defaults", number: 4, kind: FieldKind::Message(&SIGNATURE_DEF_DEFAULTS_ENTRY), repeated: true, oneof: None },
] };
/// The fields of `InputsEntry`.
pub static SIGNATURE_DEF_INPUTS_ENTRY: MessageType = MessageType {
name: "InputsEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&TENSOR_INFO), repeated: false, oneof: None },
] };
/// The fields of `OutputsEntry`.
pub static SIGNATURE_DEF_OUTPUTS_ENTRY: MessageType = MessageType {
name: "OutputsEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&TENSOR_INFO), repeated: false, oneof: None },
] };
/// The fields of `DefaultsEntry`.
pub static SIGNATURE_DEF_DEFAULTS_ENTRY: MessageType = MessageType {
name: "DefaultsEntry", is_map_entry: true, checks_utf8: true, fields: &[
FieldType { name: "key", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "value", number: 2, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: None },
] };
impl Described for proto::AssetFileDef { const TYPE: &MessageType = &ASSET_FILE_DEF; }
/// The fields of `AssetFileDef`.
pub static ASSET_FILE_DEF: MessageType = MessageType {
name: "AssetFileDef", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "tensor_info", number: 1, kind: FieldKind::Message(&TENSOR_INFO), repeated: false, oneof: None },
FieldType { name: "filename", number: 2, kind: FieldKind::String, repeated: false, oneof: None },
] };
impl Described for proto::SavedModel { const TYPE: &MessageType = &SAVED_MODEL; }
/// The fields of `SavedModel`.
pub static SAVED_MODEL: MessageType = MessageType {
name: "SavedModel", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "saved_model_schema_version", number: 1, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "meta_graphs", number: 2, kind: FieldKind::Message(&META_GRAPH_DEF), repeated: true, oneof: None },
] };
impl Described for proto::BundleHeaderProto { const TYPE: &MessageType = &BUNDLE_HEADER_PROTO; }
/// The fields of `BundleHeaderProto`.
pub static BUNDLE_HEADER_PROTO: MessageType = MessageType {
name: "BundleHeaderProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "num_shards", number: 1, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "endianness", number: 2, kind: FieldKind::Enum(&BUNDLE_HEADER_PROTO_ENDIANNESS), repeated: false, oneof: None },
FieldType { name: "version", number: 3, kind: FieldKind::Message(&VERSION_DEF), repeated: false, oneof: None },
] };
pub(crate) static BUNDLE_HEADER_PROTO_ENDIANNESS: EnumType = EnumType { name: "Endianness", values: &[("LITTLE", 0), ("BIG", 1)] };
impl Described for proto::BundleEntryProto { const TYPE: &MessageType = &BUNDLE_ENTRY_PROTO; }
/// The fields of `BundleEntryProto`.
pub static BUNDLE_ENTRY_PROTO: MessageType = MessageType {
name: "BundleEntryProto", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "dtype", number: 1, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
FieldType { name: "shard_id", number: 3, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "offset", number: 4, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "size", number: 5, kind: FieldKind::Int64, repeated: false, oneof: None },
FieldType { name: "crc32c", number: 6, kind: FieldKind::Fixed32, repeated: false, oneof: None },
FieldType { name: "slices", number: 7, kind: FieldKind::Message(&TENSOR_SLICE_PROTO), repeated: true, oneof: None },
] };
impl Described for proto::SavedSliceMeta { const TYPE: &MessageType = &SAVED_SLICE_META; }
/// The fields of `SavedSliceMeta`.
pub static SAVED_SLICE_META: MessageType = MessageType {
name: "SavedSliceMeta", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "shape", number: 2, kind: FieldKind::Message(&TENSOR_SHAPE_PROTO), repeated: false, oneof: None },
FieldType { name: "type", number: 3, kind: FieldKind::Enum(&DATA_TYPE), repeated: false, oneof: None },
FieldType { name: "slice", number: 4, kind: FieldKind::Message(&TENSOR_SLICE_PROTO), repeated: true, oneof: None },
] };
impl Described for proto::SavedTensorSliceMeta { const TYPE: &MessageType = &SAVED_TENSOR_SLICE_META; }
/// The fields of `SavedTensorSliceMeta`.
pub static SAVED_TENSOR_SLICE_META: MessageType = MessageType {
name: "SavedTensorSliceMeta", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "tensor", number: 1, kind: FieldKind::Message(&SAVED_SLICE_META), repeated: true, oneof: None },
FieldType { name: "versions", number: 2, kind: FieldKind::Message(&VERSION_DEF), repeated: false, oneof: None },
] };
impl Described for proto::SavedSlice { const TYPE: &MessageType = &SAVED_SLICE; }
/// The fields of `SavedSlice`.
pub static SAVED_SLICE: MessageType = MessageType {
name: "SavedSlice", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "slice", number: 2, kind: FieldKind::Message(&TENSOR_SLICE_PROTO), repeated: false, oneof: None },
FieldType { name: "data", number: 3, kind: FieldKind::Message(&TENSOR_PROTO), repeated: false, oneof: None },
] };
impl Described for proto::SavedTensorSlices { const TYPE: &MessageType = &SAVED_TENSOR_SLICES; }
/// The fields of `SavedTensorSlices`.
pub static SAVED_TENSOR_SLICES: MessageType = MessageType {
name: "SavedTensorSlices", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "meta", number: 1, kind: FieldKind::Message(&SAVED_TENSOR_SLICE_META), repeated: false, oneof: None },
FieldType { name: "data", number: 2, kind: FieldKind::Message(&SAVED_SLICE), repeated: false, oneof: None },
] };
impl Described for proto::CheckpointState { const TYPE: &MessageType = &CHECKPOINT_STATE; }
/// The fields of `CheckpointState`.
pub static CHECKPOINT_STATE: MessageType = MessageType {
name: "CheckpointState", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "model_checkpoint_path", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "all_model_checkpoint_paths", number: 2, kind: FieldKind::String, repeated: true, oneof: None },
FieldType { name: "all_model_checkpoint_timestamps", number: 3, kind: FieldKind::Double, repeated: true, oneof: None },
FieldType { name: "last_preserved_timestamp", number: 4, kind: FieldKind::Double, repeated: false, oneof: None },
] };
impl Described for proto::OpRegistry { const TYPE: &MessageType = &OP_REGISTRY; }
/// The fields of `OpRegistry`.
pub static OP_REGISTRY: MessageType = MessageType {
name: "OpRegistry", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "releases", number: 1, kind: FieldKind::Message(&OP_REGISTRY_RELEASE), repeated: true, oneof: None },
FieldType { name: "ops", number: 2, kind: FieldKind::Message(&OP_REGISTRY_HISTORY), repeated: true, oneof: None },
] };
impl Described for proto::op_registry::Release { const TYPE: &MessageType = &OP_REGISTRY_RELEASE; }
/// The fields of `Release`.
pub static OP_REGISTRY_RELEASE: MessageType = MessageType {
name: "Release", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "version", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "graph_def_version", number: 2, kind: FieldKind::Int32, repeated: false, oneof: None },
FieldType { name: "last_dtype", number: 3, kind: FieldKind::Int32, repeated: false, oneof: None },
] };
impl Described for proto::op_registry::Revision { const TYPE: &MessageType = &OP_REGISTRY_REVISION; }
/// The fields of `Revision`.
pub static OP_REGISTRY_REVISION: MessageType = MessageType {
name: "Revision", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "since", number: 1, kind: FieldKind::Uint32, repeated: false, oneof: None },
FieldType { name: "op_def", number: 2, kind: FieldKind::Bytes, repeated: false, oneof: None },
] };
impl Described for proto::op_registry::History { const TYPE: &MessageType = &OP_REGISTRY_HISTORY; }
/// The fields of `History`.
pub static OP_REGISTRY_HISTORY: MessageType = MessageType {
name: "History", is_map_entry: false, checks_utf8: true, fields: &[
FieldType { name: "name", number: 1, kind: FieldKind::String, repeated: false, oneof: None },
FieldType { name: "revisions", number: 2, kind: FieldKind::Message(&OP_REGISTRY_REVISION), repeated: true, oneof: None },
] };
pub(super) static BY_FULL_NAME: &[(&str, &MessageType)] = &[("tensorflow.TensorShapeProto", &TENSOR_SHAPE_PROTO),
("tensorflow.TensorShapeProto.Dim", &TENSOR_SHAPE_PROTO_DIM),
("tensorflow.TensorProto", &TENSOR_PROTO),
("tensorflow.VariantTensorDataProto", &VARIANT_TENSOR_DATA_PROTO),
("tensorflow.ResourceHandleProto", &RESOURCE_HANDLE_PROTO),
("tensorflow.ResourceHandleProto.DtypeAndShape", &RESOURCE_HANDLE_PROTO_DTYPE_AND_SHAPE),
("tensorflow.TensorSliceProto", &TENSOR_SLICE_PROTO),
("tensorflow.TensorSliceProto.Extent", &TENSOR_SLICE_PROTO_EXTENT),
("tensorflow.AttrValue", &ATTR_VALUE),
("tensorflow.AttrValue.ListValue", &ATTR_VALUE_LIST_VALUE),
("tensorflow.NameAttrList", &NAME_ATTR_LIST),
("tensorflow.FullTypeDef", &FULL_TYPE_DEF),
("tensorflow.OpDef", &OP_DEF),
("tensorflow.OpDef.ArgDef", &OP_DEF_ARG_DEF),
("tensorflow.OpDef.AttrDef", &OP_DEF_ATTR_DEF),
("tensorflow.OpDeprecation", &OP_DEPRECATION),
("tensorflow.OpList", &OP_LIST),
("tensorflow.NodeDef", &NODE_DEF),
("tensorflow.NodeDef.ExperimentalDebugInfo", &NODE_DEF_EXPERIMENTAL_DEBUG_INFO),
("tensorflow.VersionDef", &VERSION_DEF),
("tensorflow.FunctionDefLibrary", &FUNCTION_DEF_LIBRARY),
("tensorflow.FunctionDef", &FUNCTION_DEF),
("tensorflow.FunctionDef.ArgAttrs", &FUNCTION_DEF_ARG_ATTRS),
("tensorflow.GradientDef", &GRADIENT_DEF),
("tensorflow.RegisteredGradient", &REGISTERED_GRADIENT),
("tensorflow.GraphDef", &GRAPH_DEF),
("tensorflow.GraphDebugInfo", &GRAPH_DEBUG_INFO),
("tensorflow.GraphDebugInfo.FileLineCol", &GRAPH_DEBUG_INFO_FILE_LINE_COL),
("tensorflow.GraphDebugInfo.StackTrace", &GRAPH_DEBUG_INFO_STACK_TRACE),
("tensorflow.StructuredValue", &STRUCTURED_VALUE),
("tensorflow.NoneValue", &NONE_VALUE),
("tensorflow.ListValue", &LIST_VALUE),
("tensorflow.TupleValue", &TUPLE_VALUE),
("tensorflow.DictValue", &DICT_VALUE),
("tensorflow.PairValue", &PAIR_VALUE),
("tensorflow.NamedTupleValue", &NAMED_TUPLE_VALUE),
("tensorflow.TensorSpecProto", &TENSOR_SPEC_PROTO),
("tensorflow.BoundedTensorSpecProto", &BOUNDED_TENSOR_SPEC_PROTO),
("tensorflow.TypeSpecProto", &TYPE_SPEC_PROTO),
("tensorflow.TrackableObjectGraph", &TRACKABLE_OBJECT_GRAPH),
("tensorflow.TrackableObjectGraph.TrackableObject", &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT),
("tensorflow.TrackableObjectGraph.TrackableObject.ObjectReference", &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_OBJECT_REFERENCE),
("tensorflow.TrackableObjectGraph.TrackableObject.SerializedTensor", &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SERIALIZED_TENSOR),
("tensorflow.TrackableObjectGraph.TrackableObject.SlotVariableReference", &TRACKABLE_OBJECT_GRAPH_TRACKABLE_OBJECT_SLOT_VARIABLE_REFERENCE),
("tensorflow.RegisteredSaver", &REGISTERED_SAVER),
("tensorflow.SavedObjectGraph", &SAVED_OBJECT_GRAPH),
("tensorflow.SavedObject", &SAVED_OBJECT),
("tensorflow.SavedUserObject", &SAVED_USER_OBJECT),
("tensorflow.SavedAsset", &SAVED_ASSET),
("tensorflow.SavedFunction", &SAVED_FUNCTION),
("tensorflow.CapturedTensor", &CAPTURED_TENSOR),
("tensorflow.SavedConcreteFunction", &SAVED_CONCRETE_FUNCTION),
("tensorflow.SavedBareConcreteFunction", &SAVED_BARE_CONCRETE_FUNCTION),
("tensorflow.SavedConstant", &SAVED_CONSTANT),
("tensorflow.SavedVariable", &SAVED_VARIABLE),
("tensorflow.FunctionSpec", &FUNCTION_SPEC),
("tensorflow.SavedResource", &SAVED_RESOURCE),
("tensorflow.SaveableObject", &SAVEABLE_OBJECT),
("tensorflow.VariableDef", &VARIABLE_DEF),
("tensorflow.SaveSliceInfoDef", &SAVE_SLICE_INFO_DEF),
("google.protobuf.Any", &ANY),
("google.protobuf.BoolValue", &BOOL_VALUE),
("tensorflow.SaverDef", &SAVER_DEF),
("tensorflow.MetaGraphDef", &META_GRAPH_DEF),
("tensorflow.MetaGraphDef.MetaInfoDef", &META_GRAPH_DEF_META_INFO_DEF),
("tensorflow.CollectionDef", &COLLECTION_DEF),
("tensorflow.CollectionDef.NodeList", &COLLECTION_DEF_NODE_LIST),
("tensorflow.CollectionDef.BytesList", &COLLECTION_DEF_BYTES_LIST),
("tensorflow.CollectionDef.Int64List", &COLLECTION_DEF_INT64_LIST),
("tensorflow.CollectionDef.FloatList", &COLLECTION_DEF_FLOAT_LIST),
("tensorflow.CollectionDef.AnyList", &COLLECTION_DEF_ANY_LIST),
("tensorflow.TensorInfo", &TENSOR_INFO),
("tensorflow.TensorInfo.CooSparse", &TENSOR_INFO_COO_SPARSE),
("tensorflow.TensorInfo.CompositeTensor", &TENSOR_INFO_COMPOSITE_TENSOR),
("tensorflow.SignatureDef", &SIGNATURE_DEF),
("tensorflow.AssetFileDef", &ASSET_FILE_DEF),
("tensorflow.SavedModel", &SAVED_MODEL),
("tensorflow.BundleHeaderProto", &BUNDLE_HEADER_PROTO),
("tensorflow.BundleEntryProto", &BUNDLE_ENTRY_PROTO),
("tensorflow.SavedSliceMeta", &SAVED_SLICE_META),
("tensorflow.SavedTensorSliceMeta", &SAVED_TENSOR_SLICE_META),
("tensorflow.SavedSlice", &SAVED_SLICE),
("tensorflow.SavedTensorSlices", &SAVED_TENSOR_SLICES),
("tensorflow.CheckpointState", &CHECKPOINT_STATE),
("tensorflow.OpRegistry", &OP_REGISTRY),
("tensorflow.OpRegistry.Release", &OP_REGISTRY_RELEASE),
("tensorflow.OpRegistry.Revision", &OP_REGISTRY_REVISION),
("tensorflow.OpRegistry.History", &OP_REGISTRY_HISTORY),
];
