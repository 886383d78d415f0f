pub mod tensor_shape_proto {
pub const DIM: u32 = 2;
pub const UNKNOWN_RANK: u32 = 3;
pub mod dim {
pub const SIZE: u32 = 1;
pub const NAME: u32 = 2;
}
}
pub mod tensor_proto {
pub const DTYPE: u32 = 1;
pub const TENSOR_SHAPE: u32 = 2;
pub const VERSION_NUMBER: u32 = 3;
pub const TENSOR_CONTENT: u32 = 4;
pub const FLOAT_VAL: u32 = 5;
pub const DOUBLE_VAL: u32 = 6;
pub const INT_VAL: u32 = 7;
pub const STRING_VAL: u32 = 8;
pub const SCOMPLEX_VAL: u32 = 9;
pub const INT64_VAL: u32 = 10;
pub const BOOL_VAL: u32 = 11;
pub const DCOMPLEX_VAL: u32 = 12;
pub const HALF_VAL: u32 = 13;
pub const RESOURCE_HANDLE_VAL: u32 = 14;
pub const VARIANT_VAL: u32 = 15;
pub const UINT32_VAL: u32 = 16;
pub const UINT64_VAL: u32 = 17;
pub const FLOAT8_VAL: u32 = 18;
}
pub mod variant_tensor_data_proto {
pub const TYPE_NAME: u32 = 1;
pub const METADATA: u32 = 2;
pub const TENSORS: u32 = 3;
}
pub mod resource_handle_proto {
pub const DEVICE: u32 = 1;
pub const CONTAINER: u32 = 2;
pub const NAME: u32 = 3;
pub const HASH_CODE: u32 = 4;
pub const MAYBE_TYPE_NAME: u32 = 5;
pub const DTYPES_AND_SHAPES: u32 = 6;
pub mod dtype_and_shape {
pub const DTYPE: u32 = 1;
pub const SHAPE: u32 = 2;
}
}
pub mod tensor_slice_proto {
pub const EXTENT: u32 = 1;
pub mod extent {
pub const START: u32 = 1;
pub const LENGTH: u32 = 2;
}
}
pub mod attr_value {
pub const LIST: u32 = 1;
pub const S: u32 = 2;
pub const I: u32 = 3;
pub const F: u32 = 4;
pub const B: u32 = 5;
pub const TYPE: u32 = 6;
pub const SHAPE: u32 = 7;
pub const TENSOR: u32 = 8;
pub const PLACEHOLDER: u32 = 9;
pub const FUNC: u32 = 10;
pub mod list_value {
pub const S: u32 = 2;
pub const I: u32 = 3;
pub const F: u32 = 4;
pub const B: u32 = 5;
pub const TYPE: u32 = 6;
pub const SHAPE: u32 = 7;
pub const TENSOR: u32 = 8;
pub const FUNC: u32 = 9;
}
}
pub mod name_attr_list {
pub const NAME: u32 = 1;
pub const ATTR: u32 = 2;
pub mod attr_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod full_type_def {
pub const TYPE_ID: u32 = 1;
pub const ARGS: u32 = 2;
pub const S: u32 = 3;
pub const I: u32 = 4;
}
pub mod op_def {
pub const NAME: u32 = 1;
pub const INPUT_ARG: u32 = 2;
pub const OUTPUT_ARG: u32 = 3;
pub const ATTR: u32 = 4;
pub const SUMMARY: u32 = 5;
pub const DESCRIPTION: u32 = 6;
pub const DEPRECATION: u32 = 8;
pub const IS_AGGREGATE: u32 = 16;
pub const IS_STATEFUL: u32 = 17;
pub const IS_COMMUTATIVE: u32 = 18;
pub const ALLOWS_UNINITIALIZED_INPUT: u32 = 19;
pub const CONTROL_OUTPUT: u32 = 20;
pub const IS_DISTRIBUTED_COMMUNICATION: u32 = 21;
pub mod arg_def {
pub const NAME: u32 = 1;
pub const DESCRIPTION: u32 = 2;
pub const TYPE: u32 = 3;
pub const TYPE_ATTR: u32 = 4;
pub const NUMBER_ATTR: u32 = 5;
pub const TYPE_LIST_ATTR: u32 = 6;
pub const HANDLE_DATA: u32 = 7;
pub const IS_REF: u32 = 16;
pub const EXPERIMENTAL_FULL_TYPE: u32 = 17;
}
pub mod attr_def {
pub const NAME: u32 = 1;
pub const TYPE: u32 = 2;
pub const DEFAULT_VALUE: u32 = 3;
pub const DESCRIPTION: u32 = 4;
pub const HAS_MINIMUM: u32 = 5;
pub const MINIMUM: u32 = 6;
pub const ALLOWED_VALUES: u32 = 7;
}
}
pub mod op_deprecation {
pub const VERSION: u32 = 1;
pub const EXPLANATION: u32 = 2;
}
pub mod op_list {
pub const OP: u32 = 1;
}
pub mod node_def {
pub const NAME: u32 = 1;
pub const OP: u32 = 2;
pub const INPUT: u32 = 3;
pub const DEVICE: u32 = 4;
pub const ATTR: u32 = 5;
pub const EXPERIMENTAL_DEBUG_INFO: u32 = 6;
pub const EXPERIMENTAL_TYPE: u32 = 7;
pub mod experimental_debug_info {
pub const ORIGINAL_NODE_NAMES: u32 = 1;
pub const ORIGINAL_FUNC_NAMES: u32 = 2;
}
pub mod attr_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod version_def {
pub const PRODUCER: u32 = 1;
pub const MIN_CONSUMER: u32 = 2;
pub const BAD_CONSUMERS: u32 = 3;
}
pub mod function_def_library {
pub const FUNCTION: u32 = 1;
pub const GRADIENT: u32 = 2;
pub const REGISTERED_GRADIENTS: u32 = 3;
}
pub mod function_def {
pub const SIGNATURE: u32 = 1;
pub const NODE_DEF: u32 = 3;
pub const RET: u32 = 4;
pub const ATTR: u32 = 5;
pub const CONTROL_RET: u32 = 6;
pub const ARG_ATTR: u32 = 7;
pub const RESOURCE_ARG_UNIQUE_ID: u32 = 8;
pub mod arg_attrs {
pub const ATTR: u32 = 1;
pub mod attr_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod ret_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod attr_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod control_ret_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod arg_attr_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod resource_arg_unique_id_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod gradient_def {
pub const FUNCTION_NAME: u32 = 1;
pub const GRADIENT_FUNC: u32 = 2;
}
pub mod registered_gradient {
pub const GRADIENT_FUNC: u32 = 1;
pub const REGISTERED_OP_TYPE: u32 = 2;
}
pub mod graph_def {
pub const NODE: u32 = 1;
pub const LIBRARY: u32 = 2;
pub const VERSION: u32 = 3;
pub const VERSIONS: u32 = 4;
pub const DEBUG_INFO: u32 = 5;
}
pub mod graph_debug_info {
pub const FILES: u32 = 1;
pub const TRACES: u32 = 2;
pub const FRAMES_BY_ID: u32 = 4;
pub const NAME_TO_TRACE_ID: u32 = 5;
pub const TRACES_BY_ID: u32 = 6;
pub mod file_line_col {
pub const FILE_INDEX: u32 = 1;
pub const LINE: u32 = 2;
pub const COL: u32 = 3;
pub const FUNC: u32 = 4;
pub const CODE: u32 = 5;
}
pub mod stack_trace {
pub const FILE_LINE_COLS: u32 = 1;
pub const FRAME_ID: u32 = 2;
}
pub mod traces_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod frames_by_id_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod name_to_trace_id_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod traces_by_id_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod structured_value {
pub const NONE_VALUE: u32 = 1;
pub const FLOAT64_VALUE: u32 = 11;
pub const INT64_VALUE: u32 = 12;
pub const STRING_VALUE: u32 = 13;
pub const BOOL_VALUE: u32 = 14;
pub const TENSOR_SHAPE_VALUE: u32 = 31;
pub const TENSOR_DTYPE_VALUE: u32 = 32;
pub const TENSOR_SPEC_VALUE: u32 = 33;
pub const TYPE_SPEC_VALUE: u32 = 34;
pub const BOUNDED_TENSOR_SPEC_VALUE: u32 = 35;
pub const LIST_VALUE: u32 = 51;
pub const TUPLE_VALUE: u32 = 52;
pub const DICT_VALUE: u32 = 53;
pub const NAMED_TUPLE_VALUE: u32 = 54;
pub const TENSOR_VALUE: u32 = 55;
pub const NUMPY_VALUE: u32 = 56;
}
pub mod none_value {
}
pub mod list_value {
pub const VALUES: u32 = 1;
}
pub mod tuple_value {
pub const VALUES: u32 = 1;
}
pub mod dict_value {
pub const FIELDS: u32 = 1;
pub mod fields_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod pair_value {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod named_tuple_value {
pub const NAME: u32 = 1;
pub const VALUES: u32 = 2;
}
pub mod tensor_spec_proto {
pub const NAME: u32 = 1;
pub const SHAPE: u32 = 2;
pub const DTYPE: u32 = 3;
}
pub mod bounded_tensor_spec_proto {
pub const NAME: u32 = 1;
pub const SHAPE: u32 = 2;
pub const DTYPE: u32 = 3;
pub const MINIMUM: u32 = 4;
pub const MAXIMUM: u32 = 5;
}
pub mod type_spec_proto {
pub const TYPE_SPEC_CLASS: u32 = 1;
pub const TYPE_STATE: u32 = 2;
pub const TYPE_SPEC_CLASS_NAME: u32 = 3;
pub const NUM_FLAT_COMPONENTS: u32 = 4;
}
pub mod trackable_object_graph {
pub const NODES: u32 = 1;
pub mod trackable_object {
pub const CHILDREN: u32 = 1;
pub const ATTRIBUTES: u32 = 2;
pub const SLOT_VARIABLES: u32 = 3;
pub const REGISTERED_SAVER: u32 = 4;
pub const HAS_CHECKPOINT_VALUES: u32 = 5;
pub mod object_reference {
pub const NODE_ID: u32 = 1;
pub const LOCAL_NAME: u32 = 2;
}
pub mod serialized_tensor {
pub const NAME: u32 = 1;
pub const FULL_NAME: u32 = 2;
pub const CHECKPOINT_KEY: u32 = 3;
}
pub mod slot_variable_reference {
pub const ORIGINAL_VARIABLE_NODE_ID: u32 = 1;
pub const SLOT_NAME: u32 = 2;
pub const SLOT_VARIABLE_NODE_ID: u32 = 3;
}
}
}
pub mod registered_saver {
pub const NAME: u32 = 1;
pub const OBJECT_NAME: u32 = 2;
}
pub mod saved_object_graph {
pub const NODES: u32 = 1;
pub const CONCRETE_FUNCTIONS: u32 = 2;
pub mod concrete_functions_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod saved_object {
pub const CHILDREN: u32 = 1;
pub const SLOT_VARIABLES: u32 = 3;
pub const USER_OBJECT: u32 = 4;
pub const ASSET: u32 = 5;
pub const FUNCTION: u32 = 6;
pub const VARIABLE: u32 = 7;
pub const BARE_CONCRETE_FUNCTION: u32 = 8;
pub const CONSTANT: u32 = 9;
pub const RESOURCE: u32 = 10;
pub const CAPTURED_TENSOR: u32 = 12;
pub const SAVEABLE_OBJECTS: u32 = 11;
pub const REGISTERED_NAME: u32 = 13;
pub const SERIALIZED_USER_PROTO: u32 = 14;
pub const DEPENDENCIES: u32 = 15;
pub const REGISTERED_SAVER: u32 = 16;
pub mod saveable_objects_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod saved_user_object {
pub const IDENTIFIER: u32 = 1;
pub const VERSION: u32 = 2;
pub const METADATA: u32 = 3;
}
pub mod saved_asset {
pub const ASSET_FILE_DEF_INDEX: u32 = 1;
}
pub mod saved_function {
pub const CONCRETE_FUNCTIONS: u32 = 1;
pub const FUNCTION_SPEC: u32 = 2;
}
pub mod captured_tensor {
pub const NAME: u32 = 1;
pub const CONCRETE_FUNCTION: u32 = 2;
}
pub mod saved_concrete_function {
pub const BOUND_INPUTS: u32 = 2;
pub const CANONICALIZED_INPUT_SIGNATURE: u32 = 3;
pub const OUTPUT_SIGNATURE: u32 = 4;
}
pub mod saved_bare_concrete_function {
pub const CONCRETE_FUNCTION_NAME: u32 = 1;
pub const ARGUMENT_KEYWORDS: u32 = 2;
pub const ALLOWED_POSITIONAL_ARGUMENTS: u32 = 3;
pub const FUNCTION_SPEC: u32 = 4;
}
pub mod saved_constant {
pub const OPERATION: u32 = 1;
}
pub mod saved_variable {
pub const DTYPE: u32 = 1;
pub const SHAPE: u32 = 2;
pub const TRAINABLE: u32 = 3;
pub const SYNCHRONIZATION: u32 = 4;
pub const AGGREGATION: u32 = 5;
pub const NAME: u32 = 6;
pub const DEVICE: u32 = 7;
pub const EXPERIMENTAL_DISTRIBUTED_VARIABLE_COMPONENTS: u32 = 8;
}
pub mod function_spec {
pub const FULLARGSPEC: u32 = 1;
pub const IS_METHOD: u32 = 2;
pub const INPUT_SIGNATURE: u32 = 5;
pub const JIT_COMPILE: u32 = 6;
}
pub mod saved_resource {
pub const DEVICE: u32 = 1;
}
pub mod saveable_object {
pub const SAVE_FUNCTION: u32 = 2;
pub const RESTORE_FUNCTION: u32 = 3;
}
pub mod variable_def {
pub const VARIABLE_NAME: u32 = 1;
pub const INITIALIZER_NAME: u32 = 2;
pub const SNAPSHOT_NAME: u32 = 3;
pub const SAVE_SLICE_INFO_DEF: u32 = 4;
pub const IS_RESOURCE: u32 = 5;
pub const INITIAL_VALUE_NAME: u32 = 6;
pub const TRAINABLE: u32 = 7;
pub const SYNCHRONIZATION: u32 = 8;
pub const AGGREGATION: u32 = 9;
}
pub mod save_slice_info_def {
pub const FULL_NAME: u32 = 1;
pub const FULL_SHAPE: u32 = 2;
pub const VAR_OFFSET: u32 = 3;
pub const VAR_SHAPE: u32 = 4;
}
pub mod any {
pub const TYPE_URL: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod bool_value {
pub const VALUE: u32 = 1;
}
pub mod saver_def {
pub const FILENAME_TENSOR_NAME: u32 = 1;
pub const SAVE_TENSOR_NAME: u32 = 2;
pub const RESTORE_OP_NAME: u32 = 3;
pub const MAX_TO_KEEP: u32 = 4;
pub const SHARDED: u32 = 5;
pub const KEEP_CHECKPOINT_EVERY_N_HOURS: u32 = 6;
pub const VERSION: u32 = 7;
}
pub mod meta_graph_def {
pub const META_INFO_DEF: u32 = 1;
pub const GRAPH_DEF: u32 = 2;
pub const SAVER_DEF: u32 = 3;
pub const COLLECTION_DEF: u32 = 4;
pub const SIGNATURE_DEF: u32 = 5;
pub const ASSET_FILE_DEF: u32 = 6;
pub const OBJECT_GRAPH_DEF: u32 = 7;
pub mod meta_info_def {
pub const META_GRAPH_VERSION: u32 = 1;
pub const STRIPPED_OP_LIST: u32 = 2;
pub const ANY_INFO: u32 = 3;
pub const TAGS: u32 = 4;
pub const TENSORFLOW_VERSION: u32 = 5;
pub const TENSORFLOW_GIT_VERSION: u32 = 6;
pub const STRIPPED_DEFAULT_ATTRS: u32 = 7;
pub const FUNCTION_ALIASES: u32 = 8;
pub mod function_aliases_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod collection_def_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod signature_def_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod collection_def {
pub const NODE_LIST: u32 = 1;
pub const BYTES_LIST: u32 = 2;
pub const INT64_LIST: u32 = 3;
pub const FLOAT_LIST: u32 = 4;
pub const ANY_LIST: u32 = 5;
pub mod node_list {
pub const VALUE: u32 = 1;
}
pub mod bytes_list {
pub const VALUE: u32 = 1;
}
pub mod int64_list {
pub const VALUE: u32 = 1;
}
pub mod float_list {
pub const VALUE: u32 = 1;
}
pub mod any_list {
pub const VALUE: u32 = 1;
}
}
pub mod tensor_info {
pub const NAME: u32 = 1;
pub const COO_SPARSE: u32 = 4;
pub const COMPOSITE_TENSOR: u32 = 5;
pub const DTYPE: u32 = 2;
pub const TENSOR_SHAPE: u32 = 3;
pub mod coo_sparse {
pub const VALUES_TENSOR_NAME: u32 = 1;
pub const INDICES_TENSOR_NAME: u32 = 2;
pub const DENSE_SHAPE_TENSOR_NAME: u32 = 3;
}
pub mod composite_tensor {
pub const TYPE_SPEC: u32 = 1;
pub const COMPONENTS: u32 = 2;
}
}
pub mod signature_def {
pub const INPUTS: u32 = 1;
pub const OUTPUTS: u32 = 2;
pub const METHOD_NAME: u32 = 3;
pub const DEFAULTS: u32 = 4;
pub mod inputs_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod outputs_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
pub mod defaults_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod asset_file_def {
pub const TENSOR_INFO: u32 = 1;
pub const FILENAME: u32 = 2;
}
pub mod saved_model {
pub const SAVED_MODEL_SCHEMA_VERSION: u32 = 1;
pub const META_GRAPHS: u32 = 2;
}
pub mod bundle_header_proto {
pub const NUM_SHARDS: u32 = 1;
pub const ENDIANNESS: u32 = 2;
pub const VERSION: u32 = 3;
}
pub mod bundle_entry_proto {
pub const DTYPE: u32 = 1;
pub const SHAPE: u32 = 2;
pub const SHARD_ID: u32 = 3;
pub const OFFSET: u32 = 4;
pub const SIZE: u32 = 5;
pub const CRC32C: u32 = 6;
pub const SLICES: u32 = 7;
}
pub mod saved_slice_meta {
pub const NAME: u32 = 1;
pub const SHAPE: u32 = 2;
pub const TYPE: u32 = 3;
pub const SLICE: u32 = 4;
}
pub mod saved_tensor_slice_meta {
pub const TENSOR: u32 = 1;
pub const VERSIONS: u32 = 2;
}
pub mod saved_slice {
pub const NAME: u32 = 1;
pub const SLICE: u32 = 2;
pub const DATA: u32 = 3;
}
pub mod saved_tensor_slices {
pub const META: u32 = 1;
pub const DATA: u32 = 2;
}
pub mod checkpoint_state {
pub const MODEL_CHECKPOINT_PATH: u32 = 1;
pub const ALL_MODEL_CHECKPOINT_PATHS: u32 = 2;
pub const ALL_MODEL_CHECKPOINT_TIMESTAMPS: u32 = 3;
pub const LAST_PRESERVED_TIMESTAMP: u32 = 4;
}
pub mod op_registry {
pub const RELEASES: u32 = 1;
pub const OPS: u32 = 2;
pub mod release {
pub const VERSION: u32 = 1;
pub const GRAPH_DEF_VERSION: u32 = 2;
pub const LAST_DTYPE: u32 = 3;
}
pub mod revision {
pub const SINCE: u32 = 1;
pub const OP_DEF: u32 = 2;
}
pub mod history {
pub const NAME: u32 = 1;
pub const REVISIONS: u32 = 2;
}
}
pub mod event {
pub const WALL_TIME: u32 = 1;
pub const GRAPH_DEF: u32 = 4;
pub const SUMMARY: u32 = 5;
pub const TAGGED_RUN_METADATA: u32 = 8;
pub const META_GRAPH_DEF: u32 = 9;
}
pub mod summary {
pub const VALUE: u32 = 1;
pub mod value {
pub const TAG: u32 = 1;
pub const TENSOR: u32 = 8;
pub const METADATA: u32 = 9;
}
}
pub mod summary_metadata {
pub const PLUGIN_DATA: u32 = 1;
pub mod plugin_data {
pub const PLUGIN_NAME: u32 = 1;
}
}
pub mod tagged_run_metadata {
pub const TAG: u32 = 1;
pub const RUN_METADATA: u32 = 2;
}
pub mod run_metadata {
pub const PARTITION_GRAPHS: u32 = 3;
pub const FUNCTION_GRAPHS: u32 = 4;
pub mod function_graphs {
pub const PARTITION_GRAPHS: u32 = 1;
pub const PRE_OPTIMIZATION_GRAPH: u32 = 2;
pub const POST_OPTIMIZATION_GRAPH: u32 = 3;
}
}
pub mod queue_runner_def {
pub const QUEUE_NAME: u32 = 1;
pub const ENQUEUE_OP_NAME: u32 = 2;
pub const CLOSE_OP_NAME: u32 = 3;
pub const CANCEL_OP_NAME: u32 = 4;
}
pub mod values_def {
pub const VALUES: u32 = 1;
pub const EXTERNAL_VALUES: u32 = 2;
pub mod external_values_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod control_flow_context_def {
pub const COND_CTXT: u32 = 1;
pub const WHILE_CTXT: u32 = 2;
}
pub mod cond_context_def {
pub const CONTEXT_NAME: u32 = 1;
pub const PRED_NAME: u32 = 2;
pub const PIVOT_NAME: u32 = 3;
pub const VALUES_DEF: u32 = 5;
pub const NESTED_CONTEXTS: u32 = 6;
}
pub mod while_context_def {
pub const CONTEXT_NAME: u32 = 1;
pub const PIVOT_NAME: u32 = 5;
pub const PIVOT_FOR_PRED_NAME: u32 = 6;
pub const PIVOT_FOR_BODY_NAME: u32 = 7;
pub const LOOP_EXIT_NAMES: u32 = 8;
pub const VALUES_DEF: u32 = 9;
pub const LOOP_ENTER_NAMES: u32 = 10;
pub const MAXIMUM_ITERATIONS_NAME: u32 = 11;
pub const NESTED_CONTEXTS: u32 = 12;
}
pub mod example {
pub const FEATURES: u32 = 1;
}
pub mod sequence_example {
pub const CONTEXT: u32 = 1;
pub const FEATURE_LISTS: u32 = 2;
}
pub mod features {
pub const FEATURE: u32 = 1;
pub mod feature_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod feature_lists {
pub const FEATURE_LIST: u32 = 1;
pub mod feature_list_entry {
pub const KEY: u32 = 1;
pub const VALUE: u32 = 2;
}
}
pub mod feature_list {
pub const FEATURE: u32 = 1;
}
pub mod feature {
pub const BYTES_LIST: u32 = 1;
pub const FLOAT_LIST: u32 = 2;
pub const INT64_LIST: u32 = 3;
}
pub mod bytes_list {
pub const VALUE: u32 = 1;
}
pub mod float_list {
pub const VALUE: u32 = 1;
}
pub mod int64_list {
pub const VALUE: u32 = 1;
}
