//! The ops that reach outside the process, and where each keeps its path or address.

use super::unversioned;

/// What running an op does outside the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EffectKind {
    Python,
    Reads,
    Writes,
    Network,
    /// Runs a graph that it is given as a string, which may do any of these.
    RunsHiddenGraph,
    EndsProcess,
}

/// The name of the input or the attr that holds a path or an address.
pub(crate) type Address = &'static str;

/// Which addresses give an op its effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trigger {
    Always,
    /// An empty one means memory, or nothing at all.
    NotEmpty,
    /// The others are the process's own streams.
    FileUrl,
    /// Descriptors may also be built in, or be the attr's own bytes.
    DescriptorFile,
}

impl Trigger {
    /// Whether an op that is given this address has its effect.
    pub fn fires(self, address: &str) -> bool {
        match self {
            Self::Always => true,
            Self::NotEmpty => !address.is_empty(),
            Self::FileUrl => address.starts_with("file://"),
            Self::DescriptorFile => {
                !(address.is_empty() || address == "local://" || address.starts_with("bytes://"))
            }
        }
    }
}

/// What an op may do outside the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Effect {
    pub kind: EffectKind,
    /// Versions of an op differ in these names, so it need not have them all.
    pub addresses: &'static [Address],
    pub trigger: Trigger,
}

impl Effect {
    pub(super) fn of(op: &str) -> Option<Self> {
        use EffectKind::{EndsProcess, Network, Python, Reads, RunsHiddenGraph, Writes};
        let only_if = |trigger, kind, addresses| Some(Self { kind, addresses, trigger });
        let always = |kind, addresses| only_if(Trigger::Always, kind, addresses);
        match unversioned(op).trim_start_matches("Experimental") {
            "PyFunc" | "PyFuncStateless" | "EagerPyFunc" => always(Python, &[]),
            "DatasetFromGraph" => always(RunsHiddenGraph, &[]),
            "Abort" => always(EndsProcess, &[]),

            "InitializeTRTResource" => always(Reads, &["filename"]),
            "ReadFile" | "InitializeTableFromTextFile" | "Skipgram" => always(Reads, &["filename"]),
            "MatchingFiles" | "MatchingFilesDataset" => always(Reads, &["pattern", "patterns"]),
            "TextLineDataset" | "TFRecordDataset" | "CSVDataset" => always(Reads, &["filenames"]),
            "FixedLengthRecordDataset" | "LMDBDataset" => always(Reads, &["filenames"]),
            "WholeFileReader" | "TextLineReader" | "TFRecordReader" => always(Reads, &[]),
            "FixedLengthRecordReader" | "LMDBReader" => always(Reads, &[]),
            "ImmutableConst" => always(Reads, &["memory_region_name"]),
            "LoadDataset" => always(Reads, &["path"]),
            "SnapshotDatasetReader" => always(Reads, &["shard_dir"]),
            "SnapshotChunkDataset" => always(Reads, &["chunk_file"]),
            "ListSnapshotChunksDataset" => always(Reads, &["snapshot_path"]),
            "LoadAndRemapMatrix" => always(Reads, &["ckpt_path"]),
            "GenerateVocabRemapping" => always(Reads, &["new_vocab_file", "old_vocab_file"]),
            "Restore" | "RestoreSlice" | "DTensorRestore" | "RecordInput" => {
                always(Reads, &["prefix", "file_pattern"])
            }
            "FixedUnigramCandidateSampler" => only_if(Trigger::NotEmpty, Reads, &["vocab_file"]),
            "DecodeProto" | "EncodeProto" => only_if(Trigger::DescriptorFile, Reads, &["descriptor_source"]),

            "WriteFile" | "DatasetToTFRecord" | "SerializeTRTResource" => always(Writes, &["filename"]),
            "Save" | "SaveSlices" => always(Writes, &["prefix", "filename"]),
            "MergeV2Checkpoints" => always(Writes, &["destination_prefix", "checkpoint_prefixes"]),
            "SaveDataset" | "SnapshotDataset" => always(Writes, &["path"]),
            // Its query may be any SQL.
            "SqlDataset" => always(Writes, &["data_source_name"]),
            "CreateSummaryFileWriter" => always(Writes, &["logdir"]),
            "CreateSummaryDbWriter" => always(Writes, &["db_uri"]),
            "DumpTensor" => always(Writes, &["log_dir_path"]),
            "CalibrationStatisticsSaver" => always(Writes, &["output_file_path"]),
            "FileSystemSetConfiguration" | "StoreMinibatchStatisticsInFdo" => always(Writes, &[]),
            "CacheDataset" => only_if(Trigger::NotEmpty, Writes, &["filename"]),
            "Print" => only_if(Trigger::FileUrl, Writes, &["output_stream"]),
            "DebugIdentity" | "DebugNanCount" | "DebugNumericSummary" => {
                only_if(Trigger::NotEmpty, Writes, &["debug_urls"])
            }

            "Rpc" | "TryRpc" | "DataServiceDataset" | "RegisterDataset" => always(Network, &["address"]),
            "RpcClient" | "RpcServer" | "RpcCall" => always(Network, &["server_address"]),
            "DistributedSave" => always(Network, &["address", "directory"]),
            _ => None,
        }
    }
}
